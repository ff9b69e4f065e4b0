"""What people ask of a pull request from outside it: by the API, the command line or the ticket."""

import secrets

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Conflict
from turnout.core.jobs import PullJob
from turnout.core.redaction import redact_code
from turnout.core.roles.reviews import Author, Remark
from turnout.triage.attempt import AttemptOf
from turnout.triage.following import remarks
from turnout.triage.following.followed import Followed, cut_short
from turnout.triage.following.waking import Waking
from turnout.triage.tables import Run


class Steering:
    def __init__(self, db: Database, attempt_of: AttemptOf, waking: Waking) -> None:
        self._db = db
        self._attempt_of = attempt_of
        self._waking = waking

    async def revise(self, caller: Caller, run: Run, hint: str, command_id: str | None) -> int | None:
        """Have the hint worked into the ticket's open pull request, if it has one. Gives that one's run."""
        for job in await self._open_pulls(run):
            followed = await Followed.load(self._db, self._attempt_of, job)
            if (await (await followed.reviews()).status(followed.pull.number)).state != "open":
                continue
            if followed.is_switched_off:
                raise Conflict(
                    f"Pull request {followed.pull.number} is still open, and its repository has follow_pulls "
                    "switched off. Switch it on for a revision, or close the pull request for a fresh fix."
                )
            by = Author(id=caller.user.id, login=caller.user.name or "an admin")
            hint = redact_code(hint, await followed.attempt.held_secrets())
            remark = Remark(
                kind="comment", id=f"hint{command_id or secrets.token_hex(4)}", author=by, body=hint
            )
            async with followed.editing():
                pull = followed.pull
                known = [*pull.memory.open_remarks, *(r for each in followed.revisions for r in each.remarks)]
                if all(each.key != remark.key for each in known):  # a webhook and a poll can both bring it
                    pull.memory.open_remarks.append(remark)
                    remarks.ask(pull)
                    pull.due_at = pull.changed_at = now()
            await self._waking.wake([job])
            return job.run_id
        return None

    async def switch(self, caller: Caller, run_id: int, *, on: bool) -> None:
        """Follow the open pull request of the run's ticket, or stop."""
        caller.require_admin()
        async with self._db.read() as session:
            run = await Run.find(session, caller.workspace_id, run_id)
        if not (jobs := await self._open_pulls(run)):
            raise Conflict(f"{run.issue_key} has no open pull request from a run that has ended.")
        for job in jobs:
            followed = await Followed.load(self._db, self._attempt_of, job)
            async with followed.editing() as session:
                followed.pull.due_at = followed.pull.changed_at = now()
                if on:
                    followed.pull.following = "on"
                else:
                    remarks.stop(followed.pull, str(len(followed.pull.memory.noticed)))
                    await cut_short(session, job.run_id, "dropped", "Following was stopped.")
        await self._waking.wake(jobs)

    async def _open_pulls(self, run: Run) -> list[PullJob]:
        same_ticket = (
            (Run.workspace_id == run.workspace_id) & (Run.site == run.site) & (Run.issue_key == run.issue_key)
        )
        return await self._waking.jobs(same_ticket & (Run.pull_state == "open"))
