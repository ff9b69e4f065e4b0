import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from cli.run_report import follow, follow_revision, show_outcome, show_work
from cli.runtime.access import Access, DataDir, WorkspaceName, as_operator, interruption
from cli.terminal import AsJson, Screen, print_json
from turnout.core.errors import Invalid
from turnout.core.fields import checked
from turnout.triage.records import RunStatus
from turnout.triage.report import markdown_report
from turnout.triage.runs import NewRun
from turnout.triage.ticket_file import ticket_from_file, with_linked_images
from turnout.triage.views import RunView
from turnout.workspaces.repository_options import RepositoryOptions
from worker.workers import in_background, work

DECLINED_EXIT_CODE = 3

Hint = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What the model should know beside the ticket.")
]


def triage(
    key: Annotated[str | None, typer.Argument(help="A ticket, such as PILOT-12 or acme/shop#12.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan and the diff; write nothing.")
    ] = False,
    repo: Annotated[Path | None, typer.Option(metavar="PATH", help="A local git repository.")] = None,
    ticket: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Markdown whose first line is the summary.")
    ] = None,
    hint: Hint = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="SHELL", help="With --repo: in place of the detected one.")
    ] = None,
    install_command: Annotated[str | None, typer.Option(metavar="SHELL", help="With --test-command.")] = None,
    no_tests: Annotated[bool, typer.Option("--no-tests", help="With --repo: run nothing.")] = False,
    tracker: Annotated[
        int | None,
        typer.Option(
            "--tracker", "--jira-connection", metavar="ID", help="Its connection, if there are several."
        ),
    ] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Triage one bug: a ticket by its KEY, or a --ticket file against a local --repo."""
    if key and not (repo or ticket or test_command or install_command or no_tests):
        new = checked(NewRun, issue_key=key, dry_run=dry_run, hint=hint, tracker_connection_id=tracker)
        carry_out(lambda it: it.services.runs.start(it.caller, new), workspace, data_dir, as_json)
    elif repo and ticket and not (key or dry_run):
        read = asyncio.run(with_linked_images(ticket_from_file(ticket), ticket.parent))
        if not repo.is_dir():
            raise Invalid(f"The repository {repo} is not a folder.")
        options = checked(
            RepositoryOptions, run_tests=not no_tests, projects=projects_of(test_command, install_command)
        )
        carry_out(
            lambda it: it.services.runs.start_local(it.caller, repo, read, options, hint),
            workspace,
            data_dir,
            as_json,
        )
    else:
        raise Invalid(
            "Run either `turnout triage KEY [--dry-run]` or `turnout triage --repo PATH --ticket FILE`."
        )


def projects_of(test_command: str | None, install_command: str | None) -> list[dict[str, str | None]]:
    if install_command and not test_command:
        raise Invalid("--install-command needs --test-command: together they replace what is detected.")
    return [{"test": test_command, "install": install_command}] if test_command else []


def carry_out(
    start: Callable[[Access], Awaitable[RunView]],
    workspace: str | None,
    data_dir: Path | None,
    as_json: bool,
    *,
    wanted: RunStatus = "succeeded",
) -> None:
    """Follow a run to its end, running a worker here if needed. Exits non-zero unless it ends as wanted."""
    screen = Screen(stderr=as_json)

    async def to_the_end() -> tuple[RunView, Path | None, bool]:
        async with as_operator(data_dir, workspace, servers=True) as access:
            started = await start(access)
            run = await _work_on(screen, access, started, past_waits=wanted == "cancelled")
            if not access.is_served:
                run.temporal_url = None  # that server stops with this command
            report = _save_report(access.services.settings.data_dir, run) if run.mode == "local" else None
            return run, report, _is_a_revision(started) and access.is_served

    run, report, was_revised = asyncio.run(to_the_end())
    if as_json:
        print_json(run.model_dump() | {"report": report})
    else:
        show_work(screen, run)
        show_outcome(screen, run, Report=report)
    if was_revised and run.following:
        outcomes = [each.outcome for each in run.following.revisions]
        raise typer.Exit(run.following.state != "on" or outcomes[-1:] in (["failed"], ["dropped"]))
    if run.status not in (wanted, "skipped", "waiting"):
        raise typer.Exit(DECLINED_EXIT_CODE if run.status == "declined" else 1)


async def _work_on(screen: Screen, access: Access, run: RunView, *, past_waits: bool) -> RunView:
    services, caller = access.services, access.caller
    if _is_a_revision(run):
        if access.is_served:
            return await follow_revision(screen, services, caller, run.id)
        screen.say("The revision is asked for. It begins once `turnout dev` is running.")
        return run
    async with AsyncExitStack() as stack:
        if run.mode == "local" or not access.is_served:
            queue = await services.runs.queue_of(caller, run.id)
            await stack.enter_async_context(in_background(work(access.temporal, services, queue)))
        with interruption() as cancel:
            return await follow(screen, services, caller, run.id, cancel=cancel, past_waits=past_waits)


def _is_a_revision(run: RunView) -> bool:
    """A hint for an open pull request starts no attempt, and gives the run that opened it."""
    return bool(run.ended_at and run.following)


def _save_report(data_dir: Path, run: RunView) -> Path:
    file = data_dir / "reports" / f"{run.issue_key}-run-{run.id}.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(markdown_report(run), encoding="utf-8", errors="replace")
    return file
