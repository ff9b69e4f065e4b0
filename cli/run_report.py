"""A triage run on the screen: as it goes, and once it has ended."""

import asyncio

from rich.text import Text

from cli.terminal import Screen, printable
from turnout.core.caller import Caller
from turnout.services import Services
from turnout.triage.following.views import RevisionView
from turnout.triage.records import UNFINISHED, Step, StepRecord
from turnout.triage.views import RunSummary, RunView

POLL_SECONDS = 0.1
COMMENT_WAIT_SECONDS = 3  # a closing comment that is not posted by then is left to a worker

_MARKS = {
    "waiting": ("·", "dim"),
    "running": ("…", "yellow"),
    "done": ("✓", "green"),
    "declined": ("-", "yellow"),
    "failed": ("✗", "red"),
    "cancelled": ("✗", "yellow"),
}


async def follow(
    screen: Screen,
    services: Services,
    caller: Caller,
    run_id: int,
    *,
    cancel: asyncio.Event | None = None,
    past_waits: bool = False,
) -> RunView:
    """Print each step as it ends, until the run ends or waits. Setting `cancel` cancels the run."""
    shown = 0
    with screen.console.status("") as spinner:
        while True:
            run = await services.runs.get(caller, run_id)
            while shown < len(run.steps) and run.steps[shown].ended_at:
                show_step(screen, run.steps[shown])
                shown += 1
            if run.status not in UNFINISHED:
                await services.runner.wait_for(run.workflow_id, COMMENT_WAIT_SECONDS)
                return await services.runs.get(caller, run_id)
            if run.status == "waiting" and not past_waits:
                return run
            if cancel and cancel.is_set():
                screen.say("Cancelling the run, and undoing its work...")
                await services.runs.cancel(caller, run_id)
                cancel, past_waits = None, True
            spinner.update(Text(printable(_doing(run))))
            await asyncio.sleep(POLL_SECONDS)


async def follow_revision(screen: Screen, services: Services, caller: Caller, run_id: int) -> RunView:
    """Until the run's pull request has no revision under way, or cannot be read."""
    with screen.console.status("") as spinner:
        while True:
            run = await services.runs.get(caller, run_id)
            if not (following := run.following) or not following.is_busy or following.problem:
                return run
            work = [line for each in following.revisions if not each.ended_at for line in each.work]
            spinner.update(Text(printable(": ".join(["Revising", *work[-1:]]))))
            await asyncio.sleep(POLL_SECONDS)


def show_step(screen: Screen, record: StepRecord) -> None:
    step, ended, started = record.step, record.ended_at, record.started_at
    took = f" ({(ended - started).total_seconds():.1f} s)" if ended and started else ""
    label = f" {step.number}/{len(Step)} {step.label:<14}"
    screen.say("  ", _MARKS[record.status], (label, "bold"), record.summary, (took, "dim"))


def show_work(screen: Screen, run: RunView) -> None:
    if run.submission:
        screen.heading(run.submission.title)
        screen.passage(run.submission.summary)
    elif run.plan:
        screen.heading("Cause")
        screen.passage(run.plan.cause)
        screen.heading("Change")
        screen.passage(run.plan.change)
    if run.patch:
        screen.heading("Diff")
        screen.diff(run.patch)
    if run.proof:
        for title, output in {
            "Tests before the fix": run.proof.before,
            "Tests after the fix": run.proof.after,
        }.items():
            if output:
                screen.heading(title)
                screen.listing(output)
    elif run.work:
        screen.heading("What the model tried")
        screen.passage("\n".join(run.work))
    for revision in run.following.revisions if run.following else ():
        show_revision(screen, revision)


def show_revision(screen: Screen, revision: RevisionView) -> None:
    screen.heading(f"Revision {revision.number}, for {revision.why}: {revision.outcome or 'under way'}")
    for place, remark in enumerate(revision.remarks, 1):
        where = f" on {remark.path}" if remark.path else ""
        screen.passage(f"{remark.author.login if remark.author else ''}{where}: {remark.body}")
        if reply := revision.replies.get(place):
            screen.passage(f"Reply: {reply}")
    if revision.diff:
        screen.diff(revision.diff)
    screen.facts(
        {
            "Tests": revision.proof and revision.proof.summary,
            "Weakened": revision.proof and " ".join(revision.proof.weakened),
            "Not done": " ".join(revision.withheld),
            "Commit": revision.outcome == "pushed" and revision.commit,
            "Why": revision.reason,
            "Not told": revision.unsaid,
            "Model": revision.usage,
        }
    )


def status_of(run: RunSummary) -> str:
    return f"{run.status} ({', '.join(run.caveats)})" if run.caveats else run.status


def show_outcome(screen: Screen, run: RunView, **more: object) -> None:
    screen.heading(f"Run {run.id} of {run.issue_key}, attempt {run.attempt}: {status_of(run)}")
    remains = run.status == "succeeded" or run.cleanup.kept or run.cleanup.owed
    screen.facts(
        {
            "Tests": run.proof and run.proof.summary,
            "Weakened": run.proof and " ".join(run.proof.weakened),
            "Not done": " ".join(run.withheld),
            "Waiting for": run.waiting_for,
            "Approval": run.approval and run.approval.by and f"{run.approval.status} by {run.approval.by}",
            "Why": run.ending and run.ending.reason,
            "Questions": run.ending and " ".join(run.ending.questions),
            "Not read": run.ticket and "; ".join(run.ticket.unread),
            "May be misread": run.ticket and " ".join(run.ticket.warnings),
            "Undone": " ".join(run.cleanup.undone),
            "Not undone": " ".join([*run.cleanup.kept, run.cleanup.owed or ""]).strip(),
            "Branch": remains and run.branch,
            "Pull request": remains and run.pull_request and run.pull_request.url,
            "Following": run.following and run.following.standing,
            "Last read": run.following and run.following.problem,
            "Not counted": run.following and " ".join(run.following.ignored),
            "Next": f"Run {run.next_run_id} has followed it." if run.next_run_id else run.next_step,
            "Model": run.usage,
            "Temporal UI": run.temporal_url,
            **more,
        }
    )


def _doing(run: RunView) -> str:
    if run.status == "undoing":
        return "Undoing"
    record = next((each for each in run.steps if not each.ended_at), run.steps[-1])
    if record.status == "waiting":
        return f"{record.step.label}: waiting for a worker"
    if record.step in (Step.PLAN, Step.FIX) and run.work and not record.summary:
        return f"{record.step.label}: {run.work[-1]}"
    return record.step.label + (f" (trying again: {record.summary})" if record.summary else "")
