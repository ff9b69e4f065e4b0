from typing import TYPE_CHECKING

from temporalio import activity

from turnout.core.jobs import PullJob, RevisionJob
from turnout.core.payloads import RevisionEnd, Sighting, StepResult

if TYPE_CHECKING:
    from turnout.triage.following.follower import Follower
    from turnout.triage.following.reviser import Reviser


class FollowingActivities:
    def __init__(self, follower: "Follower") -> None:
        self._follower = follower

    @activity.defn(name="look_at_pull")
    async def look(self, job: PullJob) -> Sighting:
        return await self._follower.look(job)

    @activity.defn(name="tell_ticket_of_pull")
    async def tell_ticket(self, job: PullJob) -> str:
        return await self._follower.tell_ticket(job)


class RevisionActivities:
    def __init__(self, reviser: "Reviser") -> None:
        self._reviser = reviser

    @activity.defn(name="write_revision")
    async def write(self, revision: RevisionJob) -> StepResult:
        return await self._reviser.write(revision)

    @activity.defn(name="push_revision")
    async def push(self, revision: RevisionJob) -> StepResult:
        return await self._reviser.push(revision)

    @activity.defn(name="fail_revision")
    async def fail(self, failure: RevisionEnd) -> None:
        await self._reviser.fail(failure.job, failure.reason or "")

    @activity.defn(name="answer_revision")
    async def answer(self, revision: RevisionJob) -> None:
        await self._reviser.answer(revision)

    @activity.defn(name="end_revision")
    async def end(self, end: RevisionEnd) -> str:
        return await self._reviser.end(end.job, unsaid=end.reason)
