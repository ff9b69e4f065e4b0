from abc import ABC, abstractmethod
from contextlib import suppress

from turnout.core import markdown
from turnout.core.errors import Refused
from turnout.core.roles.comment import Comment, as_markdown
from turnout.core.roles.tracker import Attachment, Issue, IssueComment, Person, TicketGone
from turnout.integrations.forge.api import Api, Missing, all_of, parsed
from turnout.integrations.forge.models import (
    MAX_BODY,
    ApiComment,
    ApiIssue,
    Named,
    Post,
    issue_key,
    split_key,
)

_LABEL_COLOR = "5319e7"


class ForgeTracker(ABC):
    """Issues as tickets. Labels stand for types, components and statuses."""

    def __init__(self, api: Api) -> None:
        self._api = api

    @abstractmethod
    def _attachments(self, post: Post) -> list[Attachment]: ...

    @abstractmethod
    async def _can_write(self, login: str, repository: str) -> bool: ...

    async def is_trusted(self, person: Person | None, repository: str) -> bool:
        return person is not None and await self._can_write(person.id, repository)

    async def issue(self, key: str) -> Issue:
        repository, number = split_key(key)
        issue = await self._read(key)
        attachments = self._attachments(issue) + [
            each.model_copy(update={"comment_id": str(comment.id)})
            for comment in await self._comments(key)
            for each in self._attachments(comment)
        ]
        return Issue(
            id=issue_key(repository, number),
            key=issue_key(repository, number),
            project_key=repository,
            summary=issue.title,
            description=issue.body or "",
            url=issue.html_url,
            types=issue.types,
            is_closed=issue.state != "open",
            components=issue.label_names,
            reporter=issue.user.person if issue.user else None,
            attachments=attachments,
        )

    async def comments(self, key: str) -> list[IssueComment]:
        """No editor is named, and none matters: only its author, or somebody trusted, can edit a comment."""
        await self._read(key)
        return [
            IssueComment(
                id=str(each.id), author=each.user.person if each.user else None, body=each.body or ""
            )
            for each in await self._comments(key)
        ]

    async def is_member(self, person: Person, group: str) -> bool:
        raise Refused(
            f"On {self._api.title}, write access to the repository decides who is trusted. "
            "Remove the repository's allowed_group."
        )

    async def matches(self, issue: Issue, query: str) -> bool:
        raise Refused(f"{self._api.title} knows no JQL. Remove the repository's jql, and choose by label.")

    async def add_comment(self, key: str, comment: Comment, *, internal: bool) -> None:
        repository, number = split_key(key)
        await self._read(key)
        body = {"body": markdown.cut(as_markdown(comment), MAX_BODY)}
        await self._api.request(
            repository, "POST", f"/issues/{number}/comments", action=f"comment on issue {number}", body=body
        )

    async def delete_comment(self, key: str, comment_id: str) -> None:
        with suppress(Missing):
            await self._api.request(
                split_key(key)[0], "DELETE", f"/issues/comments/{comment_id}", action="delete a comment"
            )

    async def link(self, key: str, *, url: str, title: str) -> None:  # noqa: B027
        """An issue has no list of links. The comment names the pull request."""

    async def move_to(self, key: str, status: str) -> None:
        repository, _ = split_key(key)
        if _among(status, (await self._read(key)).labels or []):
            return
        labels = await all_of(self._api, Named, repository, "/labels", action="list the labels")
        # Tried even if it is not listed: it may be the organization's, and GitHub makes what is missing.
        if await self._add_label(key, _among(status, labels) or status):
            return
        new = {"name": status, "color": _LABEL_COLOR}
        await self._api.request(repository, "POST", "/labels", action=f"make the label {status}", body=new)
        if not await self._add_label(key, status):
            raise Refused(f"{self._api.title} did not put the label {status} on {key}.")

    async def _add_label(self, key: str, name: str) -> bool:
        """Whether it is on now. Gitea passes over a name that it does not know."""
        repository, number = split_key(key)
        answer = await self._api.request(
            repository,
            "POST",
            f"/issues/{number}/labels",
            action=f"label issue {number}",
            body={"labels": [name]},
        )
        return bool(_among(name, [parsed(self._api, Named, each) for each in answer.json or []]))

    async def _read(self, key: str) -> ApiIssue:
        """Comes before every other call, which could otherwise reach a pull request or another repository."""
        repository, number = split_key(key)
        present_name = (await self._api.repository(repository)).full_name
        try:
            answer = await self._api.request(
                repository, "GET", f"/issues/{number}", action=f"read issue {number}"
            )
        except Missing:
            raise TicketGone(f"{key} does not exist, or was deleted or transferred.") from None
        issue = parsed(self._api, ApiIssue, answer.json)
        if issue.pull_request is not None:
            raise TicketGone(f"{key} is a pull request, not an issue.")
        if issue.repository_url and not issue.repository_url.lower().endswith(f"/{present_name.lower()}"):
            raise TicketGone(f"{key} was transferred to another repository.")
        return issue

    async def _comments(self, key: str) -> list[ApiComment]:
        repository, number = split_key(key)
        action = f"read the comments of issue {number}"
        return await all_of(self._api, ApiComment, repository, f"/issues/{number}/comments", action=action)


def _among(name: str, labels: list[Named]) -> str | None:
    """The label's own spelling."""
    return next((each.name for each in labels if each.name.casefold() == name.casefold()), None)
