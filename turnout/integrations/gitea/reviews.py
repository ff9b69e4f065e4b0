"""Where Gitea's reviews and checks differ from GitHub's."""

import re
from contextlib import suppress
from typing import Literal
from urllib.parse import urljoin, urlsplit

from pydantic import BaseModel

from turnout.core.errors import Refused
from turnout.core.roles.comment import Comment
from turnout.core.roles.reviews import Author, Check, PullStatus, Remark
from turnout.integrations.forge.api import Denied, Missing
from turnout.integrations.forge.review_models import CommitStatus, InlineComment, Review
from turnout.integrations.forge.reviews import ForgeReviews, pointing_at, text_of
from turnout.integrations.gitea.access import can_write
from turnout.integrations.gitea.client import GiteaClient
from turnout.integrations.gitea.host import DRAFT_PREFIX

_DRAFT_MARK = re.compile(r"^(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)
_JOB_PAGE = re.compile(r"/actions/runs/(?P<run>\d{1,18})/jobs/\d+$")


class _Inline(InlineComment):
    position: int = 0  # the line, on the new side
    original_position: int = 0  # or on the old side
    resolver: object = None

    @property
    def thread(self) -> str:
        """Gitea's threads have no ids: all comments on one line are one."""
        place = f"new:{self.position}" if self.position else f"old:{self.original_position}"
        return f"{place}:{self.path}"

    def as_remark(self) -> Remark:
        place = {"path": self.path, "line": self.position or None, "thread": self.thread}
        return self.remark("inline", hunk=self.diff_hunk or "", **place)


class _RunOrJob(BaseModel):
    id: int
    html_url: str


class GiteaReviews(ForgeReviews):
    def __init__(self, client: GiteaClient, full_name: str) -> None:
        super().__init__(client, full_name)
        self._client = client

    async def own_login(self) -> str:
        return (await self._client.myself()).login

    async def can_write(self, author: Author) -> bool:
        return not author.is_bot and await can_write(self._client, self._name, author.login.lower())

    async def status(self, number: int) -> PullStatus:
        """Gitea calls no draft mergeable."""
        status = await super().status(number)
        return status.model_copy(update={"title": _DRAFT_MARK.sub("", status.title)})

    async def resolved_threads(self, number: int) -> set[str]:
        """Gitea marks only the first comment of each review's part of a thread."""
        reviews = [each for each in await self._reviews(number) if each.is_submitted]
        own = await self.own_login()
        firsts: dict[tuple[str, int | None], _Inline] = {}
        for each in await self._comments_of(number, reviews):
            if not (each.user and each.user.login == own):
                firsts.setdefault((each.thread, each.pull_request_review_id), each)
        still_open = {each.thread for each in firsts.values() if not each.resolver}
        return {thread for thread, _ in firsts} - still_open

    async def checks(self, commit: str) -> list[Check]:
        latest = {each.context: each for each in await self._statuses(commit)}
        return [
            Check(
                name=each.context,
                state=_state_of(each),
                description=each.description or "",
                url=urljoin(self._client.site, each.target_url) if each.target_url else None,
                log_id=commit if _JOB_PAGE.search(each.target_url or "") else None,
            )
            for each in latest.values()
        ]

    async def log(self, check: Check) -> str:
        """A status links to its job's page, whose address does not give the job's id."""
        page = urlsplit(check.url or "").path
        if not (check.log_id and (numbers := _JOB_PAGE.search(page))):
            return ""
        action, query = "find a job's log", {"head_sha": check.log_id}
        try:
            runs = await self._all(_RunOrJob, "/actions/runs", action, under="workflow_runs", query=query)
            run_ids = [run.id for run in runs]
        except (Denied, Missing):  # only an owner may list them, but a run's number may be its id
            run_ids = [int(numbers["run"])]
        for run_id in run_ids:
            with suppress(Denied, Missing):
                for job in await self._all(_RunOrJob, f"/actions/runs/{run_id}/jobs", action, under="jobs"):
                    if urlsplit(job.html_url).path == page:
                        return await self._client.log(self._name, job.id)
        return ""

    async def _path_of_reply(self, number: int, reply: Remark) -> str:
        """A reply is a review with one comment. No review has the id 0."""
        listed = await self._comments_of(
            number, [each for each in await self._reviews(number) if each.is_submitted]
        )
        review = next((each.pull_request_review_id for each in listed if str(each.id) == reply.id), 0)
        return f"/pulls/{number}/reviews/{review}"

    async def describe(self, number: int, *, title: str, body: str) -> None:
        is_draft = (await self._pull(number)).draft
        await super().describe(number, title=DRAFT_PREFIX + title if is_draft else title, body=body)

    async def mark_ready(self, number: int) -> None:
        status = await self.status(number)
        if status.draft:
            await self._edit(number, title=status.title)
            if (await self._pull(number)).draft:
                raise Refused(f"Pull request {number} stays a draft. Take the mark off its title by hand.")

    async def _inline(self, number: int, reviews: list[Review]) -> list[tuple[InlineComment, Remark]]:
        return [(each, each.as_remark()) for each in await self._comments_of(number, reviews)]

    async def _comments_of(self, number: int, reviews: list[Review]) -> list[_Inline]:
        action = f"read the reviews of pull request {number}"
        comments: list[_Inline] = []
        for review in (each for each in reviews if each.comments_count):
            with suppress(Missing):  # deleted since it was listed
                comments += await self._all(_Inline, f"/pulls/{number}/reviews/{review.id}/comments", action)
        return sorted(comments, key=lambda each: each.id)

    async def _reply_in_thread(self, number: int, remark: Remark, comment: Comment) -> None:
        """A review on the same line. That joins the thread in the diff, but not in the conversation."""
        side, line, path = (remark.thread or "").split(":", 2)
        reply = {"path": path, f"{side}_position": int(line), "body": text_of(pointing_at(remark, comment))}
        action = f"reply on pull request {number}"
        await self._send("POST", f"/pulls/{number}/reviews", action, event="COMMENT", comments=[reply])


def _state_of(status: CommitStatus) -> Literal["pending", "passed", "failed"]:
    if status.state in ("success", "skipped", "warning"):
        return "passed"
    is_cancelled = status.description == "Has been cancelled"  # Gitea Actions reports that as a failure
    return "failed" if status.state in ("failure", "error") and not is_cancelled else "pending"
