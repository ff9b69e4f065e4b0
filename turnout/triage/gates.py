"""What a live run may have to wait for: a pause, a cap, or a person's approval."""

from datetime import timedelta

from sqlalchemy import func, or_, select
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.core.db.base import now
from turnout.core.errors import Refused
from turnout.core.roles.tracker import Person
from turnout.llm.ledger import usage_of
from turnout.llm.tables import ModelCall
from turnout.triage.attempt import Attempt
from turnout.triage.endings import Declined
from turnout.triage.records import UNFINISHED, Step, Ticket
from turnout.triage.tables import Run
from turnout.workspaces.tables import Repository

GATED = (Step.ANALYZE, Step.PLAN, Step.FIX)
APPROVAL = "Approval of the plan"


async def must_wait(attempt: Attempt, step: Step) -> str | None:
    """Checked before a step's first try: one that has begun may finish."""
    run = attempt.run
    if not run.is_live or step not in GATED or run.record_of(step).tries:
        return None
    async with attempt.db.write() as session:
        # The lock keeps two runs from both passing the cap on open pull requests.
        repository = await session.scalar(
            select(Repository).filter_by(id=run.repository_id).with_for_update(key_share=True)
        )
        row = await Run.find(session, run.workspace_id, run.id, lock=True)
        # Options that were changed during a pause apply to the tickets that waited.
        if repository and run.repository:
            row.repository = run.repository.model_copy(update={"options": repository.options})
            run.repository = row.repository
        if row.approval and row.approval.status == "rejected":
            raise Declined("rejected", f"{row.approval.by} rejected it. {row.approval.note}".strip())
        reason = await reason_to_wait(session, row)
        since = row.waiting_since or now()
        if reason and now() - since > timedelta(seconds=attempt.settings.max_wait_seconds):
            raise Declined("expired", f"Since {since:%Y-%m-%d} it has waited for this: {reason}.")
        if row.status in ("running", "waiting"):
            row.status, row.waiting_for = "waiting" if reason else "running", reason
            row.waiting_since, row.admitted = since if reason else None, step == Step.FIX and not reason
    return reason


async def reason_to_wait(session: AsyncSession, run: Run) -> str | None:
    """By the repository's options as they are now, not as they were when the run began."""
    if run.approval and run.approval.status == "waiting":
        return APPROVAL
    repository = await session.scalar(Repository.of(run.workspace_id).filter_by(id=run.repository_id))
    if repository is None:
        return None
    if halted := await why_halted(session, repository):
        return halted
    options, its_runs = repository.options, Run.repository_id == repository.id
    if options.max_open_pulls:
        under_way = Run.admitted & Run.status.in_(UNFINISHED)
        others = select(func.count(Run.issue_key.distinct())).where(
            its_runs, Run.issue_key != run.issue_key, or_(Run.pull_state == "open", under_way)
        )
        if (await session.execute(others)).scalar_one() >= options.max_open_pulls:
            return f"Fewer than {options.max_open_pulls} open pull requests (max_open_pulls)"
    return None


async def why_halted(session: AsyncSession, repository: Repository) -> str | None:
    """What keeps the model from working on the repository, for a ticket or a revision."""
    options, its_runs = repository.options, select(Run.id).filter_by(repository_id=repository.id)
    if options.paused:
        return f"{repository.full_name} to be resumed"
    if options.max_daily_usd:
        today = ModelCall.created_at >= now().replace(hour=0, minute=0, second=0, microsecond=0)
        spent = await usage_of(session, today & ModelCall.run_id.in_(its_runs))
        if spent.cost_usd >= options.max_daily_usd:
            return f"The next day, since today's ${options.max_daily_usd:g} is spent (max_daily_usd)"
    return None


async def why_approval_is_needed(attempt: Attempt, ticket: Ticket) -> str | None:
    options = attempt.run.options
    if not attempt.run.is_live:
        return None
    if options.require_approval:
        return "This repository has every plan approved."
    if ticket.by_outsider and options.approve_outsiders:
        return "The issue's author cannot write to the repository."
    if not (group := options.allowed_group):
        return None
    try:
        tracker = await attempt.tracker()
        issue = await tracker.issue(ticket.key)
        # The reporter of the text that was read, whoever is named now.
        reporter = Person(id=ticket.reporter_id, name=ticket.reporter_id) if ticket.reporter_id else None
        if not (reporter and await tracker.is_member(reporter, group)):
            return f"The reporter is not in {group}."
        creator = issue.creator
        if creator and creator.id != reporter.id and not await tracker.is_member(creator, group):
            return f"Somebody outside {group} filed the ticket in the reporter's name."
    except Refused as error:
        return f"It is not known whether the reporter is in {group}. {error}"
    return None
