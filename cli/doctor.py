import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

import typer

from cli.runtime.access import DataDir, WorkspaceName, reach
from cli.terminal import AsJson, Screen, print_json
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.errors import NotConfigured, TurnoutError
from turnout.core.jobs import ROUTING_QUEUE, TRIAGE_QUEUE
from turnout.core.roles.credentials import ForwarderCredentials, HostCredentials, TrackerCredentials
from turnout.operation.health import Check, check
from turnout.services import Services
from turnout.workspaces.repositories import RepositoryView


def doctor(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Try every dependency and connection, and say how to mend each that fails."""
    screen = Screen(stderr=as_json)

    async def examine() -> list[Check]:
        checks = []
        async for each in _checks(workspace, data_dir):
            checks.append(each)
            screen.say(("✓ ", "green") if each.ok else ("✗ ", "red"), (f"{each.name}: ", "bold"), each.detail)
            if each.remedy:
                screen.say((f"  {each.remedy}", "yellow"))
        return checks

    checks = asyncio.run(examine())
    healthy = all(each.ok for each in checks)
    if as_json:
        print_json({"ok": healthy, "checks": checks})
    raise typer.Exit(0 if healthy else 1)


async def _checks(workspace: str | None, data_dir: Path | None) -> AsyncIterator[Check]:
    yield await check("git", _git(), "Install git and put it on PATH.")
    async with AsyncExitStack() as stack:
        try:
            services, temporal, is_served = await stack.enter_async_context(reach(data_dir, servers=True))
        except TurnoutError as error:
            yield Check(name="Start", ok=False, detail=str(error), remedy="Mend this, then run doctor again.")
            return
        database = "SQLite" if services.db.is_sqlite else "PostgreSQL"
        yield await check(database, services.db.ping(), "Check TURNOUT_DATABASE_URL.")
        yield await check("Temporal", temporal.ping(), "Start it, or correct TURNOUT_TEMPORAL_ADDRESS.")
        yield await check("Redis", services.redis.ping(), "Start it, or correct TURNOUT_REDIS_URL.")
        yield await check(
            "Encoder", services.health.encoder(), "Until then, the model routes what rules do not."
        )
        if services.settings.sandbox != "none":
            yield await check("Sandbox", _sandbox(services), "Without one, every fix is marked not tested.")
        if is_served:
            yield await check("API", temporal.require_worker(ROUTING_QUEUE), "Start `turnout api`.")
            yield await check("Workers", temporal.require_worker(TRIAGE_QUEUE), "Start `turnout worker`.")
        names: list[str | None] = (
            [workspace] if workspace else [each.name for each in await services.workspaces.all()]
        )
        for name in names or [None]:
            async for each in _workspace_checks(services, await services.workspaces.operator_of(name)):
                yield each.model_copy(update={"name": f"{name}: {each.name}"}) if len(names) > 1 else each


async def _workspace_checks(services: Services, caller: Caller) -> AsyncIterator[Check]:
    health, workspace_id = services.health, caller.workspace_id
    mend_model = "Check OPENAI_API_KEY, OPENAI_BASE_URL and TURNOUT_MODEL, or run `turnout setup`."
    yield await check("Model", health.models(workspace_id), mend_model)
    for connection in (await services.connections.page(caller, Paging())).items:
        if connection.kind != "model":
            yield await health.connection(caller, connection.id)

    async def repository(row: RepositoryView) -> str:
        _, host = await services.connections.choose(workspace_id, HostCredentials, row.connection_id)
        return await health.repository(host, row.full_name, row.options.base_branch)

    for row in (await services.repositories.page(caller, Paging())).items:
        remedy = "Give the credentials write access to contents and pull requests, or run `turnout setup`."
        yield await check(f"Repository {row.full_name}", repository(row), remedy)

    async def project(connection_id: int | None, key: str, issue_types: list[str], triaged: bool) -> str:
        kinds = services.connections.kinds(TrackerCredentials)
        # Only a forwarder's trigger names no tracker, and it stands for a tracker of one kind.
        forwarded = next(iter(services.connections.kinds(ForwarderCredentials).values())).tracker_kind
        kind = TrackerCredentials if connection_id else kinds[forwarded]
        _, tracker = await services.connections.choose(workspace_id, kind, connection_id)
        if triaged and not await services.repositories.of_project(workspace_id, key):
            raise NotConfigured(f"Project {key} has no repository.")
        return await health.project(tracker, key, issue_types)

    triage = await services.workflows.bug_triage(caller)
    for trigger in (await services.triggers.page(caller, Paging())).items:
        triaged = trigger.workflow_id == triage.id
        if triaged or trigger.tracker_connection_id:
            trial = project(trigger.tracker_connection_id, trigger.project_key, trigger.issue_types, triaged)
            remedy = (
                f"Check the connection's access, then run `turnout setup --project {trigger.project_key}`."
            )
            yield await check(f"Trigger {trigger.id} ({trigger.project_key})", trial, remedy)


async def _sandbox(services: Services) -> str:
    return f"{(await services.testbeds.sandbox()).name} ran a command"


async def _git() -> str:
    if not (program := shutil.which("git")):
        raise NotConfigured("The git program was not found.")
    process = await asyncio.create_subprocess_exec(program, "--version", stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode().strip()
