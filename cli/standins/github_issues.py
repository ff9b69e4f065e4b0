"""One repository's issues, labels and people on the GitHub stand-in."""

import mimetypes
import re
import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import count

from markdown_it import MarkdownIt

from cli.standins.github_answers import Answers, Comment, Issue, Json, error, timestamp
from cli.standins.github_webhooks import Webhooks
from cli.standins.server import Reply, Request

_PERMISSION_OF_ROLE = {"maintain": "write", "triage": "read"}


class Issues:
    """`roles` gives logins a role other than `read`. The token's user needs `admin` to see the webhooks."""

    def __init__(
        self, answers: Answers, full_name: str, webhooks: Webhooks, lock: AbstractContextManager[object]
    ) -> None:
        self.roles: dict[str, str] = {}
        self.teams: set[str] = set()
        self.labels = ["bug", "enhancement", "question"]
        self.webhooks = webhooks
        self._answers = answers
        self._name = full_name
        self._lock = lock
        self._issues: dict[int, Issue] = {}
        self._uploads: dict[str, bytes] = {}
        self._signature = secrets.token_hex(16)
        self._ids = count(2**40)

    def file(
        self,
        title: str,
        body: str | None = None,
        *,
        author: str,
        labels: Iterable[str] = (),
        type: str | None = None,
        is_pull: bool = False,
    ) -> Issue:
        """Issues and pull requests share one series of numbers."""
        with self._lock:
            issue = Issue(len(self._issues) + 1, title, body, author, type, is_pull=is_pull)
            self._issues[issue.number] = issue
            for name in labels:
                self.label(issue, name)
            return issue

    def label(self, issue: Issue, name: str) -> None:
        with self._lock:
            spelt = next((each for each in self.labels if each.lower() == name.lower()), name)
            self.labels += [spelt] if spelt not in self.labels else []
            issue.updated_at = timestamp()
            issue.labels.setdefault(spelt, issue.updated_at)

    def comment(self, issue: Issue, body: str, *, author: str | None) -> Comment:
        with self._lock:
            issue.comments.append(Comment(next(self._ids), author, body))
            issue.updated_at = timestamp()
            self._announce_comment("created", issue, issue.comments[-1], author)
            return issue.comments[-1]

    def edit_comment(self, issue: Issue, comment_id: int, body: str, *, by: str) -> None:
        with self._lock:
            [comment] = [each for each in issue.comments if each.id == comment_id]
            comment.body, issue.updated_at = body, timestamp()
            self._announce_comment("edited", issue, comment, by)

    def get(self, number: int) -> Issue:
        return self._issues[number]

    def is_pull(self, number: int) -> bool:
        return number in self._issues and self._issues[number].is_pull

    def close(self, number: int, *, by: str) -> None:
        with self._lock:
            if (issue := self._issues.get(number)) and not issue.is_pull:
                issue.state, issue.updated_at = "closed", timestamp()
                self.webhooks.announce(
                    "issues", by, action="closed", issue=self._answers.issue(issue, self._name)
                )

    def transfer(self, issue: Issue, to: "Issues") -> Issue:
        moved = to.file(issue.title, issue.body, author=issue.author)
        moved.labels = {name: at for name, at in issue.labels.items() if name in to.labels}
        moved.created_at, moved.moved_at = issue.created_at, moved.updated_at
        issue.moved_to = f"/repos/{to._name}/issues/{moved.number}"
        return moved

    def upload(self, filename: str, content: bytes) -> str:
        """The Markdown that GitHub's editor puts in a text for the file."""
        is_image = filename.endswith((".png", ".jpg"))
        path = f"/user-attachments/{'assets' if is_image else 'files'}/{next(self._ids)}/{filename}"
        self._uploads[path] = content
        return f"{'!' if is_image else ''}[{filename}]({self._answers.site}{path})"

    def delivery(
        self, event: str, action: str, issue: Issue, secret: str, **more: object
    ) -> tuple[bytes, dict[str, str]]:
        """A webhook's body and headers."""
        shown = self._answers.issue(issue, self._name)
        return self.webhooks.signed(event, issue.author, secret, action=action, issue=shown, **more)

    def serve(self, request: Request, path: str, caller: str) -> Reply:
        """`path` is below the repository's."""
        match request.method, path.split("/")[1:]:
            case "GET", ["issues"]:
                return self._list(request)
            case "DELETE", ["issues", "comments", comment_id]:
                for issue in self._issues.values():
                    issue.comments[:] = [each for each in issue.comments if str(each.id) != comment_id]
                return Reply(204)
            case _, ["issues", number, *rest]:
                return self._serve_issue(request, self._issues.get(int(number)), rest, caller)
            case "GET", ["labels"]:
                return self._answers.page(
                    request, self.labels, lambda name: self._answers.label(name, self._name)
                )
            case "GET", ["collaborators", login, "permission"]:
                role = self.roles.get(login.lower(), "none" if login.endswith("[bot]") else "read")
                user = self._answers.account(login) | {"role_name": role}
                return Reply(
                    json={"permission": _PERMISSION_OF_ROLE.get(role, role), "role_name": role, "user": user}
                )
            case _, ["hooks", *rest] if self.roles.get(caller) == "admin":
                return self.webhooks.serve(request, rest)
        return error(404, "Not Found")

    def serve_upload(self, request: Request) -> Reply | None:
        """An image opens only by its signed address."""
        is_open = "/assets/" not in request.path or request.query.get("jwt") == self._signature
        if request.path not in self._uploads or not is_open:
            return None
        media_type = mimetypes.guess_type(request.path)[0] or "application/octet-stream"
        return Reply(headers={"Content-Type": media_type}, chunks=[self._uploads[request.path]])

    def _announce_comment(self, action: str, issue: Issue, comment: Comment, by: str | None) -> None:
        about = self._answers.issue(issue, self._name)
        shown = self._answers.comment(comment, about)
        self.webhooks.announce("issue_comment", by, action=action, issue=about, comment=shown)

    def _list(self, request: Request) -> Reply:
        state, since = request.query.get("state", "open"), request.query.get("since", "")
        issues = [
            each
            for each in self._issues.values()
            if state in ("all", each.state)
            and each.updated_at >= since
            and not (each.deleted or each.moved_to)
        ]
        if request.query.get("sort") == "updated":
            issues.sort(key=lambda each: each.updated_at)
        return self._answers.page(request, issues[::-1], lambda each: self._answers.issue(each, self._name))

    def _serve_issue(self, request: Request, issue: Issue | None, rest: list[str], caller: str) -> Reply:
        if issue is None:
            return error(404, "Not Found")
        if issue.deleted:
            return error(410, "This issue was deleted")
        if issue.moved_to:
            location = "/".join([self._answers.api + issue.moved_to, *rest])
            return Reply(301, {"message": "Moved Permanently", "url": location}, {"Location": location})
        shown = self._answers.issue(issue, self._name)

        def comment(each: Comment) -> Json:
            return self._with_html(request, self._answers.comment(each, shown))

        match request.method, rest:
            case "GET", []:
                return Reply(json=self._with_html(request, shown))
            case "GET", ["comments"]:
                return self._answers.page(request, issue.comments, comment)
            case "POST", ["comments"] if len(request.json["body"]) > 65_536:
                return error(422, "Body is too long (maximum is 65536 characters)")
            case "POST", ["comments"]:
                return Reply(201, comment(self.comment(issue, request.json["body"], author=caller)))
            case "POST", ["labels"]:
                for name in request.json["labels"]:
                    self.label(issue, name)
                return Reply(json=[self._answers.label(name, self._name) for name in issue.labels])
            case "GET", ["events"]:
                events = [*issue.labels.items(), *([(None, issue.moved_at)] if issue.moved_at else [])]
                return self._answers.page(request, events, lambda each: self._answers.event(*each, shown))
        return error(404, "Not Found")

    def _with_html(self, request: Request, post: Json) -> Json:
        if "full+json" not in request.headers.get("Accept", ""):
            return post
        html = MarkdownIt().render(post["body"] or "")
        signed = re.sub(r'/user-attachments/assets/[^"]+', rf"\g<0>?jwt={self._signature}", html)
        return post | {"body_html": signed}
