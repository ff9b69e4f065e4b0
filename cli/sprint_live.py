"""The rest of `turnout sprint`: routings that read Jira and are stored, and so need the services."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from cli.runtime.access import Access, DataDir, WorkspaceName, as_operator, ask
from cli.sprint import DEFAULT_CONFIG, app, read_config, read_threshold, render
from cli.terminal import AsJson, Screen
from turnout.core.errors import Refused
from turnout.core.fields import MAX_ID, checked
from turnout.core.jobs import AGENT_QUEUE
from turnout.sprint.models import Plan
from turnout.sprint.routing import installed_agents
from turnout.sprint.service import NewSprint, Settlement, SprintView
from worker.workers import in_background, work

__all__ = ["app"]

SprintId = Annotated[int, typer.Argument(min=0, max=MAX_ID, metavar="ID", help="From `turnout sprint live`.")]


@app.command()
def live(
    sprint: Annotated[str | None, typer.Option(help="Its name or id.")] = None,
    project: Annotated[str | None, typer.Option(metavar="KEY", help="Alone: its open sprints.")] = None,
    jql: Annotated[str | None, typer.Option(help="Any query, instead.")] = None,
    config: Annotated[Path, typer.Option(metavar="FILE")] = DEFAULT_CONFIG,
    guidelines: Annotated[list[Path] | None, typer.Option(metavar="FILE")] = None,
    threshold: Annotated[str | None, typer.Option(metavar="N")] = None,
    root: Annotated[Path, typer.Option(metavar="DIR", help="Where the agents' config files are.")] = Path(),
    write_labels: Annotated[bool, typer.Option("--write-labels", help="Label the tickets in Jira.")] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Route a sprint from the connected Jira, and store the result."""
    new = checked(
        NewSprint,
        sprint=sprint,
        project=project,
        jql=jql,
        config=read_config(config).model_dump(mode="json"),
        threshold=str(read_threshold(guidelines or [], threshold)),
        installed=installed_agents(root),
        write_labels=write_labels,
    )
    view, plan = _to_the_end(lambda it: it.services.sprints.start(it.caller, new), workspace, data_dir)
    typer.echo(render(plan, "json" if as_json else None), nl=False)
    Screen(stderr=True).say(f"Stored as {view.id}, for `turnout sprint show`, `settle` and `labels`.")
    _report_labels(view)


@app.command()
def show(
    id: SprintId,
    explain: Annotated[str | None, typer.Option(metavar="KEY", help="Show one ticket's signals.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown")] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show a stored routing."""

    async def read(access: Access) -> tuple[SprintView, Plan]:
        sprints = access.services.sprints
        return await sprints.get(access.caller, id), await sprints.plan(access.caller, id)

    view, plan = ask(read, workspace, data_dir)
    form = "json" if as_json else "csv" if as_csv else "md" if as_markdown else None
    typer.echo(render(plan, form, explain), nl=False)
    if view.error:
        Screen(stderr=True).say((view.error, "red"))


@app.command()
def settle(
    id: SprintId, ticket: str, agent: str, workspace: WorkspaceName = None, data_dir: DataDir = None
) -> None:
    """Give a flagged ticket to an agent."""
    choice = checked(Settlement, ticket_id=ticket, agent=agent)
    view = ask(lambda it: it.services.sprints.settle(it.caller, id, choice), workspace, data_dir)
    Screen().say(f"Settled {ticket}. Still flagged: {view.flagged}.")


@app.command()
def labels(id: SprintId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Write a stored routing's assignments to Jira as labels. Safe to repeat."""
    view, _ = _to_the_end(lambda it: it.services.sprints.write_labels(it.caller, id), workspace, data_dir)
    _report_labels(view)


def _to_the_end(
    start: Callable[[Access], Awaitable[SprintView]], workspace: str | None, data_dir: Path | None
) -> tuple[SprintView, Plan]:
    async def run() -> tuple[SprintView, Plan]:
        async with as_operator(data_dir, workspace, servers=True) as access, AsyncExitStack() as stack:
            if not access.is_served:
                await stack.enter_async_context(
                    in_background(work(access.temporal, access.services, AGENT_QUEUE))
                )
            view, sprints = await start(access), access.services.sprints
            while view.status in ("routing", "labelling"):
                await asyncio.sleep(1)
                view = await sprints.get(access.caller, view.id)
            return view, await sprints.plan(access.caller, view.id)

    return asyncio.run(run())


def _report_labels(view: SprintView) -> None:
    if report := view.labels:
        screen = Screen(stderr=True)
        screen.say(f"Labels: {report.counts}.")
        screen.facts(dict(report.failed))
    if view.error:
        raise Refused(view.error)
