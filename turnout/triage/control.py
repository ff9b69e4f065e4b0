"""People's decisions about plans, and waking the runs that can continue."""

from uuid import UUID

from pydantic import Field

from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import Conflict
from turnout.core.fields import Input, Name, Prose
from turnout.core.jobs import Runner
from turnout.core.redaction import redact
from turnout.triage.gates import reason_to_wait
from turnout.triage.records import Approval
from turnout.triage.tables import Run


class Decision(Input):
    plan_hash: Name | None = Field(None, description="The run's approval.plan_hash, to be sure of the plan.")
    note: Prose | None = None


class Control:
    def __init__(self, db: Database, runner: Runner) -> None:
        self._db = db
        self._runner = runner

    async def decide(self, caller: Caller, run_id: int, decision: Decision, *, approve: bool) -> None:
        """Safe to repeat. The decision is stored first, so it holds even if Temporal is down."""
        caller.require_approver()
        status = "approved" if approve else "rejected"
        async with self._db.write() as session:
            run = await Run.find(session, caller.workspace_id, run_id, lock=True)
            asked = run.approval
            if asked is None or run.plan is None or run.status not in ("running", "waiting"):
                raise Conflict(f"Run {run_id} is {run.status}, and has no plan that waits for approval.")
            if asked.status not in ("waiting", status):
                raise Conflict(f"{asked.by} has {asked.status} that plan already.")
            if {decision.plan_hash or asked.plan_hash, asked.plan_hash} != {run.plan.hash}:
                raise Conflict(f"That is not the plan of run {run_id}. Read the run again.")
            if asked.status == "waiting":
                by = caller.user.name or caller.user.email or caller.user.id
                made = {"status": status, "by": by, "note": redact(decision.note or ""), "decided_at": now()}
                run.approval = Approval.model_validate(dict(asked) | made)
                run.status, run.waiting_for, run.waiting_since = "running", None, None
        await self._runner.signal(run.workflow_id, "wake")

    async def release(self, workspace_id: UUID) -> None:
        """Each woken run checks the caps again, and keeps waiting if another run got in first."""
        async with self._db.read() as session:
            waiting = await session.scalars(Run.of(workspace_id).filter_by(status="waiting").order_by(Run.id))
            free = [run for run in waiting.all() if not await reason_to_wait(session, run)]
        for run in free:
            await self._runner.signal(run.workflow_id, "wake")
