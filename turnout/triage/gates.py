"""What a live run may have to wait for: a pause, a cap, or a person's approval."""

from datetime import timedelta

from sqlalchemy import func, or_, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.triage.attempt import Attempt, stored
from turnout.triage.endings import Declined
from turnout.triage.records import UNFINISHED, Step
from turnout.triage.tables import Run
from turnout.workspaces.tables import Repository

GATED = (Step.ANALYZE, Step.PLAN, Step.FIX)
APPROVAL = "Approval of the plan"


async def must_wait(attempt: Attempt, step: Step) -> str | None:
    """Checked before a step's first try: one that has begun is let finish."""
    run = attempt.run
    if run.mode != "live" or step not in GATED or run.record_of(step).tries:
        return None
    async with attempt.db.write() as session:
        # The lock has runs take the last free place one at a time.
        repository = await session.scalar(
            select(Repository).filter_by(id=run.repository_id).with_for_update(key_share=True)
        )
        row = await Run.find(session, run.workspace_id, run.id, lock=True)
        if repository:  # what was tightened during a pause holds for the tickets that waited
            row.repository = attempt.repository.model_copy(update={"options": repository.options})
            run.repository = row.repository
        if row.approval and row.approval.status == "rejected":
            raise Declined("rejected", f"{row.approval.by} rejected it. {row.approval.note}".strip())
        reason = await hindrance(session, row)
        since = row.waiting_since or now()
        if reason and now() - since > timedelta(seconds=attempt.settings.max_wait_seconds):
            raise Declined("expired", f"Since {since:%Y-%m-%d} it has waited for this: {reason}.")
        if row.status in ("running", "waiting"):
            row.status, row.waiting_for = "waiting" if reason else "running", reason
            row.waiting_since, row.admitted = since if reason else None, step == Step.FIX and not reason
    return reason


async def hindrance(session: AsyncSession, run: Run) -> str | None:
    """By the repository's options as they are now, not as they were when the run began."""
    if run.approval and run.approval.status == "waiting":
        return APPROVAL
    repository = await session.scalar(Repository.of(run.workspace_id).filter_by(id=run.repository_id))
    if repository is None:
        return None
    options, its_runs = repository.options, Run.repository_id == repository.id
    if options.paused:
        return f"{repository.full_name} to be resumed"
    if options.max_daily_usd:
        today = ModelCall.created_at >= now().replace(hour=0, minute=0, second=0, microsecond=0)
        spent = await usage_of(session, today & ModelCall.run_id.in_(select(Run.id).where(its_runs)))
        if spent.cost_usd >= options.max_daily_usd:
            return f"The next day, since today's ${options.max_daily_usd:g} is spent (max_daily_usd)"
    if options.max_open_pulls:
        under_way = Run.admitted & Run.status.in_(UNFINISHED)
        others = select(func.count(Run.issue_key.distinct())).where(
            its_runs, Run.issue_key != run.issue_key, or_(Run.pull_state == "open", under_way)
        )
        if (await session.execute(others)).scalar_one() >= options.max_open_pulls:
            return f"Fewer than {options.max_open_pulls} open pull requests (max_open_pulls)"
    return None


async def why_approval_is_needed(attempt: Attempt) -> str | None:
    options, reporter = attempt.options, stored(attempt.run.ticket).reporter_id
    if options.require_approval:
        return "This repository has every plan approved."
    if not (group := options.allowed_group):
        return None
    try:
        jira = await attempt.jira()
        if not (reporter and await jira.is_member(reporter, group)):
            return f"The reporter is not in {group}."
        creator = (await jira.issue(attempt.run.issue_key)).creator
        if creator and creator.id != reporter and not await jira.is_member(creator.id, group):
            return f"Somebody outside {group} filed the ticket in the reporter's name."
    except Refused as error:
        return f"It is not known whether the reporter is in {group}. {error}"
    return None
