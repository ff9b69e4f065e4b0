"""The JSON that the GitHub stand-in answers with, holding every field that GitHub promises."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from cli.standins.server import Reply, Request

Json = dict[str, Any]
Item = TypeVar("Item")

APP_NAME = "Turnout"
_DATES = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}


def timestamp() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Comment:
    id: int
    author: str | None  # None once the account is deleted
    body: str
    created_at: str = field(default_factory=timestamp)


@dataclass(kw_only=True)
class Review(Comment):
    state: str
    commit: str


@dataclass(kw_only=True)
class InlineComment(Comment):
    review: Review
    path: str
    line: int | None  # None for the whole file
    hunk: str
    first: "InlineComment | None"  # of the thread that it replies in
    is_resolved: bool = False


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    head_commit: str
    base_commit: str
    author: str
    state: str = "open"
    merged: bool = False
    closed_at: str = field(default_factory=timestamp)
    reviews: list[Review] = field(default_factory=list)
    inline: list[InlineComment] = field(default_factory=list)
    requested_reviewers: list[str] = field(default_factory=list)
    requested_teams: list[str] = field(default_factory=list)


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    author: str
    type: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # each name, and when it was put on
    comments: list[Comment] = field(default_factory=list)
    state: str = "open"
    created_at: str = field(default_factory=timestamp)
    updated_at: str = field(default_factory=timestamp)
    is_pull: bool = False
    deleted: bool = False
    moved_at: str | None = None  # when it came from another repository
    moved_to: str | None = None  # its path in the API, once it is transferred


@dataclass
class Answers:
    """Answers carry the stand-in's own addresses, because clients follow them."""

    site: str
    api: str

    def page(
        self, request: Request, items: list[Item], show: Callable[[Item], Json], *, under: str = ""
    ) -> Reply:
        """`under` names the field for the list, where GitHub wraps it in an object."""
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        shown = [show(each) for each in items[size * (page - 1) : size * page]]
        reply = Reply(json={"total_count": len(items), under: shown} if under else shown)
        if len(items) > size * page:
            onward = f"{self.site}{request.path}?{urlencode(request.query | {'page': str(page + 1)})}"
            reply.headers = {"Link": f'<{onward}>; rel="next"'}
        return reply

    def account(self, login: str) -> Json:
        url = f"{self.api}/users/{login}"
        return {
            **links(url, "avatar events followers following gists organizations received_events repos"),
            **links(url, "starred subscriptions"),
            **identity(zlib.crc32(login.lower().encode()), url, f"{self.site}/{login}"),
            "login": login,
            "gravatar_id": "",
            "type": "Bot" if login.endswith("[bot]") else "User",
            "site_admin": False,
        }

    def profile(self, login: str) -> Json:
        return {
            **self.account(login),
            **_all(None, "bio blog company email hireable location name"),
            **_all(0, "followers following public_gists public_repos"),
            **_DATES,
        }

    def installation(self, installation_id: int, app_id: int, owner: str, permissions: Json) -> Json:
        return {
            **_all(None, "single_file_name suspended_by suspended_at"),
            **_DATES,
            "id": installation_id,
            "app_id": app_id,
            "app_slug": APP_NAME.lower(),
            "account": self.account(owner),
            "target_id": 1,
            "target_type": "User",
            "repository_selection": "selected",
            "permissions": permissions,
            "events": [],
            "access_tokens_url": f"{self.api}/app/installations/{installation_id}/access_tokens",
            "repositories_url": f"{self.api}/installation/repositories",
            "html_url": f"{self.site}/settings/installations/{installation_id}",
        }

    def repository(self, full_name: str, default_branch: str) -> Json:
        url = f"{self.api}/repos/{full_name}"
        owner, name = full_name.split("/")
        return {
            **links(url, "archive assignees blobs branches collaborators comments commits compare contents"),
            **links(url, "contributors deployments downloads events forks git_commits git_refs git_tags"),
            **links(url, "hooks issue_comment issue_events issues keys labels languages merges milestones"),
            **links(url, "notifications pulls releases stargazers statuses subscribers subscription tags"),
            **links(url, "teams trees"),
            **_all(f"{self.site}/{full_name}.git", "clone_url git_url ssh_url svn_url"),
            **_all(None, "description homepage language license mirror_url"),
            **_all(False, "archived disabled fork has_discussions has_downloads has_pages has_projects"),
            **_all(0, "forks forks_count network_count open_issues open_issues_count size"),
            **_all(0, "stargazers_count subscribers_count watchers watchers_count"),
            **_all(True, "private has_issues has_wiki"),
            **identity(1, url, f"{self.site}/{full_name}"),
            **_DATES,
            "name": name,
            "full_name": full_name,
            "owner": self.account(owner),
            "default_branch": default_branch,
            "pushed_at": _DATES["updated_at"],
        }

    def listed_pull(self, pull: Pull, repository: Json) -> Json:
        url = f"{repository['url']}/pulls/{pull.number}"
        relations = "comments commits statuses html issue review_comments review_comment self"

        def end(branch: str, commit: str) -> Json:
            owner = repository["owner"]
            label = f"{owner['login']}:{branch}"
            return {"label": label, "ref": branch, "sha": commit, "repo": repository, "user": owner}

        return {
            **links(url, "comments commits diff issue patch review_comment review_comments statuses"),
            **_all(None, "assignee auto_merge merge_commit_sha milestone"),
            **identity(pull.number, url, f"{repository['html_url']}/pull/{pull.number}"),
            **_DATES,
            "node_id": f"PR_{repository['full_name']}#{pull.number}",
            "requested_reviewers": [self.account(each) for each in pull.requested_reviewers],
            "_links": _all({"href": url}, relations),
            "number": pull.number,
            "title": pull.title,
            "body": pull.body or None,
            "state": pull.state,
            "draft": pull.draft,
            "head": end(pull.branch, pull.head_commit),
            "base": end(pull.base, pull.base_commit),
            "closed_at": pull.closed_at if pull.state == "closed" else None,
            "merged_at": pull.closed_at if pull.merged else None,
            "user": self.account(pull.author),
            "author_association": "MEMBER",
            "labels": [],
            "locked": False,
        }

    def pull(self, pull: Pull, repository: Json, *, mergeable: bool | None) -> Json:
        return {
            **self.listed_pull(pull, repository),
            **_all(0, "additions changed_files comments commits deletions review_comments"),
            "merged_by": None,
            "mergeable": mergeable,
            "merged": pull.merged,
            "mergeable_state": {True: "clean", False: "dirty", None: "unknown"}[mergeable],
            "maintainer_can_modify": False,
        }

    def issue(self, issue: Issue, full_name: str) -> Json:
        repository = f"{self.api}/repos/{full_name}"
        url, page = f"{repository}/issues/{issue.number}", f"{self.site}/{full_name}/issues/{issue.number}"
        kind = issue.type and {"id": 1, "node_id": "node-1", "name": issue.type, "description": None}
        pull = {"pull_request": _all(url, "url html_url diff_url patch_url")} if issue.is_pull else {}
        return {
            **links(url, "comments events labels"),
            **_all(None, "assignee closed_at milestone"),
            **identity(issue.number, url, page),
            **pull,
            "number": issue.number,
            "title": issue.title,
            "body": issue.body or None,
            "user": self.account(issue.author),
            "type": kind,
            "labels": [self.label(name, full_name) for name in issue.labels],
            "state": issue.state,
            "locked": False,
            "comments": len(issue.comments),
            "repository_url": repository,
            "created_at": issue.created_at,
            "updated_at": issue.updated_at,
        }

    def comment(self, comment: Comment, issue: Json) -> Json:
        url = f"{issue['repository_url']}/issues/comments/{comment.id}"
        return {
            **identity(comment.id, url, f"{issue['html_url']}#issuecomment-{comment.id}"),
            **_all(comment.created_at, "created_at updated_at"),
            "issue_url": issue["url"],
            "user": comment.author and self.account(comment.author),
            "body": comment.body,
        }

    def label(self, name: str, full_name: str) -> Json:
        return {
            **_all(None, "description archived_at archived_by"),
            "id": 1,
            "node_id": "node-1",
            "url": f"{self.api}/repos/{full_name}/labels/1",
            "name": name,
            "color": "ededed",
            "default": False,
        }

    def event(self, label: str | None, at: str, issue: Json) -> Json:
        """A labelling, or else the issue's transfer."""
        return {
            **_all(None, "commit_id commit_url performed_via_github_app"),
            "id": 1,
            "node_id": "node-1",
            "url": issue["events_url"],
            "actor": issue["user"],
            "event": "labeled" if label else "transferred",
            **({"label": {"name": label, "color": "ededed"}} if label else {}),
            "created_at": at,
        }

    def hook(self, hook: Json, full_name: str) -> Json:
        url = f"{self.api}/repos/{full_name}/hooks/{hook['id']}"
        return {
            **hook,
            **links(url, "ping test"),
            **_DATES,
            "url": url,
            "type": "Repository",
            "config": hook["config"] | {"secret": "********"},
            "last_response": {"code": None, "status": "unused", "message": None},
        }


def identity(number: int, url: str, html_url: str) -> Json:
    return {"id": number, "node_id": f"node-{number}", "url": url, "html_url": html_url}


def links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _all(value: object, names: str) -> Json:
    return dict.fromkeys(names.split(), value)


def error(status: int, message: str) -> Reply:
    return Reply(status, {"message": message, "documentation_url": "https://docs.github.com/rest"})
