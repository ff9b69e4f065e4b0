import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

from cli.run_report import show_outcome, show_step, show_work, status_of
from cli.runtime.access import Access, DataDir, WorkspaceName, as_operator, ask
from cli.terminal import AsJson, Screen, print_json
from cli.triage import Hint, carry_out
from turnout.core.db.paging import MAX_PAGE, Paging
from turnout.core.fields import MAX_ID, checked
from turnout.triage.control import Decision
from turnout.triage.records import RunStatus
from turnout.triage.views import RunSummary, RunView

RunId = Annotated[int, typer.Argument(min=0, max=MAX_ID, metavar="RUN", help="From `turnout runs list`.")]

app = typer.Typer(no_args_is_help=True, help="List, show, approve, cancel and rerun triages.")


@app.command("list")
def list_runs(
    status: RunStatus | None = None,
    ticket: Annotated[str | None, typer.Option(metavar="KEY")] = None,
    limit: Annotated[int, typer.Option(min=1, max=MAX_PAGE)] = 20,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    page = ask(
        lambda it: it.services.runs.page(it.caller, Paging(limit), status=status, issue_key=ticket),
        workspace,
        data_dir,
    )
    if as_json:
        print_json(page)
    elif page.items:
        Screen().table(("Run", "Ticket", "Started", "Status", "Outcome"), map(_row, page.items))
    else:
        Screen().say("There are no such runs." if status or ticket else "There are no runs yet.")


@app.command()
def show(
    run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False
) -> None:
    """Show a run's steps, plan, diff and cost, and each revision of its pull request."""
    run = ask(lambda it: it.services.runs.get(it.caller, run_id), workspace, data_dir)
    if as_json:
        print_json(run)
        return
    screen = Screen()
    for record in run.steps:
        show_step(screen, record)
    show_work(screen, run)
    show_outcome(screen, run)


@app.command()
def cancel(
    run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False
) -> None:
    """Stop a run. It undoes its work, and says so on the ticket."""
    carry_out(
        lambda it: it.services.runs.cancel(it.caller, run_id),
        workspace,
        data_dir,
        as_json,
        wanted="cancelled",
    )


@app.command()
def rerun(
    run_id: RunId,
    hint: Hint = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Start the next attempt at a run's ticket. With a hint while its pull request is open, revise that."""
    carry_out(lambda it: it.services.runs.rerun(it.caller, run_id, hint), workspace, data_dir, as_json)


@app.command()
def approve(
    run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False
) -> None:
    """Approve a run's plan, and follow the run."""
    carry_out(_deciding(run_id, None, approve=True), workspace, data_dir, as_json)


@app.command()
def reject(
    run_id: RunId,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ticket.")] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Reject a run's plan. The run ends, and says so on the ticket."""
    carry_out(_deciding(run_id, note, approve=False), workspace, data_dir, as_json, wanted="declined")


@app.command()
def finish(run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Retry a run's failed undo, and its closing comment if that was given up."""
    show_outcome(Screen(), ask(lambda it: it.services.runs.finish(it.caller, run_id), workspace, data_dir))


@app.command("stop-following")
def stop_following(run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Leave a run's pull request alone, as `/turnout stop` there does."""
    _switch(run_id, workspace, data_dir, on=False)


@app.command()
def follow(run_id: RunId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Answer reviews of a run's pull request again, as after `/turnout follow` there."""
    _switch(run_id, workspace, data_dir, on=True)


@app.command()
def outcomes(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Count the merged, closed and open pull requests, and show the cost and time of a merge."""
    found = ask(lambda it: it.services.runs.outcomes(it.caller), workspace, data_dir)
    if as_json:
        print_json(found)
        return
    runs = ", ".join(f"{count} {status}" for status, count in found.runs.items())
    Screen().facts({"Runs": runs or "none yet", **found.in_words()})


def _switch(run_id: int, workspace: str | None, data_dir: Path | None, *, on: bool) -> None:
    async def switch() -> RunView:
        async with as_operator(data_dir, workspace, servers=True) as access:
            await access.services.steering.switch(access.caller, run_id, on=on)
            return await access.services.runs.get(access.caller, run_id)

    following = asyncio.run(switch()).following
    Screen().say(following.standing if following else "Done.")


def _deciding(run_id: int, note: str | None, *, approve: bool) -> Callable[[Access], Awaitable[RunView]]:
    decision = checked(Decision, note=note or None)

    async def decide(access: Access) -> RunView:
        await access.services.control.decide(access.caller, run_id, decision, approve=approve)
        return await access.services.runs.get(access.caller, run_id)

    return decide


def _row(run: RunSummary) -> tuple[object, ...]:
    if run.ending:
        outcome = f"{run.ending.step.label}: {run.ending.reason}"
    elif run.waiting_for:
        outcome = f"Waiting for: {run.waiting_for}"
    else:
        latest = next((each.summary for each in reversed(run.steps) if each.summary), "")
        state = f" ({run.pull_state})" if run.pull_state else ""
        outcome = run.pull_request.url + state if run.pull_request else run.branch or latest
    started = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
    return run.id, f"{run.issue_key} #{run.attempt}", started, status_of(run), outcome
