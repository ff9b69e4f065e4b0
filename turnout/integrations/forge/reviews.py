"""Pull requests under review, where GitHub and Gitea are alike."""

from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from turnout.core import markdown
from turnout.core.errors import Refused
from turnout.core.roles.comment import Comment, Link, as_markdown
from turnout.core.roles.reviews import PullStatus, Remark
from turnout.integrations.forge.api import Api, Missing, Query, Shape, all_of, parsed
from turnout.integrations.forge.models import MAX_BODY
from turnout.integrations.forge.pulls import pull_title
from turnout.integrations.forge.review_models import (
    ApiPull,
    CommitStatus,
    InlineComment,
    PullComment,
    Review,
)


class ForgeReviews(ABC):
    def __init__(self, api: Api, full_name: str) -> None:
        self._api = api
        self._name = full_name

    @abstractmethod
    async def _inline(self, number: int, reviews: list[Review]) -> list[tuple[InlineComment, Remark]]: ...

    @abstractmethod
    async def _reply_in_thread(self, number: int, remark: Remark, comment: Comment) -> None: ...

    async def status(self, number: int) -> PullStatus:
        pull = await self._pull(number)
        return PullStatus(
            state="merged" if pull.merged else pull.state,
            draft=bool(pull.draft),
            title=pull.title,
            body=pull.body or "",
            head_commit=pull.head.sha,
            base_branch=pull.base.ref,
            merges_cleanly=bool(pull.mergeable),
            updated_at=pull.updated_at,
            merged_at=pull.merged_at,
        )

    async def remarks(self, number: int) -> list[Remark]:
        # Read in this order, so that what asks for a revision never shows without the remarks before it.
        action = f"read the remarks on pull request {number}"
        comments = await self._all(PullComment, f"/issues/{number}/comments", action)
        reviews = await self._reviews(number)
        submitted = [each for each in reviews if each.is_submitted]
        inline = await self._inline(number, submitted)

        pending = {each.id for each in reviews if not each.is_submitted}
        sent_at: dict[int | None, datetime] = {e.id: e.submitted_at or datetime.now(UTC) for e in submitted}
        verdicts = _standing_verdicts(sorted(submitted, key=lambda each: sent_at[each.id]))
        timed = [(sent_at[e.id], e.remark("review", verdict=verdicts.get(e.id))) for e in submitted]
        timed += [
            (max(each.created_at, sent_at.get(each.pull_request_review_id, each.created_at)), remark)
            for each, remark in inline
            if each.pull_request_review_id not in pending
        ]
        timed += [(each.created_at, each.remark("comment")) for each in comments]
        return [remark for _, remark in sorted(timed, key=lambda pair: pair[0])]

    async def comment(self, number: int, comment: Comment) -> None:
        action = f"comment on pull request {number}"
        await self._send("POST", f"/issues/{number}/comments", action, body=text_of(comment))

    async def reply(self, number: int, remark: Remark, comment: Comment) -> None:
        """Falls back to the conversation: the thread may be deleted, or our user have a pending review."""
        if remark.thread:
            try:
                return await self._reply_in_thread(number, remark, comment)
            except Refused:
                pass
        return await self.comment(number, pointing_at(remark, comment))

    async def delete(self, number: int, remark: Remark) -> None:
        path = (
            await self._path_of_reply(number, remark)
            if remark.kind == "inline"
            else f"/issues/comments/{remark.id}"
        )
        with suppress(Missing):
            await self._api.request(self._name, "DELETE", path, action="delete a comment")

    async def _path_of_reply(self, number: int, reply: Remark) -> str:
        return f"/pulls/comments/{reply.id}"

    async def describe(self, number: int, *, title: str, body: str) -> None:
        await self._edit(number, title=pull_title(title), body=markdown.cut(body, MAX_BODY))

    async def request_review(self, number: int, logins: list[str]) -> None:
        """One at a time, since one who cannot be asked fails the whole request."""
        refusals = []
        for login in dict.fromkeys(logins):
            _, is_team, name = login.removeprefix("@").rpartition("/")
            whom = {"team_reviewers" if is_team else "reviewers": [name]}
            try:
                await self._send(
                    "POST", f"/pulls/{number}/requested_reviewers", f"ask {login} for a review", **whom
                )
            except Refused as refusal:
                refusals.append(str(refusal))
        if refusals:
            raise Refused(" ".join(f"{each.rstrip('.')}." for each in refusals))

    async def _pull(self, number: int) -> ApiPull:
        action = f"read pull request {number}"
        answer = await self._api.request(self._name, "GET", f"/pulls/{number}", action=action)
        return parsed(self._api, ApiPull, answer.json)

    async def _edit(self, number: int, **fields: str) -> None:
        await self._send("PATCH", f"/pulls/{number}", f"edit pull request {number}", **fields)

    async def _statuses(self, commit: str) -> list[CommitStatus]:
        """Oldest first. The combined state beside them is no use: it is `pending` when there are none."""
        path, action = f"/commits/{commit}/status", "read a commit's statuses"
        statuses = await self._all(CommitStatus, path, action, under="statuses", query={"page": 1})
        return sorted(statuses, key=lambda each: each.id)

    async def _reviews(self, number: int) -> list[Review]:
        action = f"read the reviews of pull request {number}"
        return await self._all(Review, f"/pulls/{number}/reviews", action, query={"page": 1})

    async def _all(
        self, shape: type[Shape], path: str, action: str, *, under: str = "", query: Query | None = None
    ) -> list[Shape]:
        return await all_of(self._api, shape, self._name, path, action=action, query=query, under=under)

    async def _send(self, method: str, path: str, action: str, /, **body: Any) -> None:
        await self._api.request(self._name, method, path, action=action, body=body)


def text_of(comment: Comment) -> str:
    return markdown.cut(as_markdown(comment), MAX_BODY)


def pointing_at(remark: Remark, comment: Comment) -> Comment:
    """For an answer that does not show beside its remark."""
    label = f"the remark on {remark.path}" if remark.path else "this remark"
    return Comment([Link("In reply to", label, remark.url or ""), *comment.blocks], comment.signature)


def _standing_verdicts(reviews: list[Review]) -> dict[int, str]:
    """By review. A verdict ends when it is dismissed, or when its author gives the opposite one.

    Gitea also marks a verdict as dismissed when its author repeats it, so only the last mark counts.
    """
    standing: dict[int, str] = {}
    last: dict[int, str | None] = {}
    for review in reversed(reviews):
        if not (review.verdict or review.state == "DISMISSED"):
            continue
        author = review.user.id if review.user else 0
        if last.setdefault(author, None if review.dismissed else review.verdict) != review.verdict:
            last[author] = None
        if verdict := last[author]:
            standing[review.id] = verdict
    return standing
