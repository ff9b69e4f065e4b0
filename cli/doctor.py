import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

import typer

from cli.runtime.access import DataDir, WorkspaceName, reach
from cli.terminal import AsJson, Screen, print_json
from turnout.core.errors import NotConfigured, TurnoutError
from turnout.core.jobs import ROUTING_QUEUE, TRIAGE_QUEUE
from turnout.operation.health import Check, check
from turnout.services import Services
from turnout.workspaces.findings import Finding


def doctor(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Try every dependency and connection, and say how to fix each that fails."""
    screen = Screen(stderr=as_json)

    async def examine() -> list[Check]:
        checks = []
        async for each in _checks(workspace, data_dir):
            checks.append(each)
            show_check(screen, each)
        return checks

    checks = asyncio.run(examine())
    healthy = all(each.ok for each in checks)
    if as_json:
        print_json({"ok": healthy, "checks": checks})
    raise typer.Exit(0 if healthy else 1)


def show_check(screen: Screen, check: Check) -> None:
    has_doubts = Finding.passed(check.detail).status == "warning"
    mark = ("✗ ", "red") if not check.ok else ("! ", "yellow") if has_doubts else ("✓ ", "green")
    screen.say(mark, (f"{check.name}: ", "bold"), check.detail)
    if check.remedy:
        screen.say((f"  {check.remedy}", "yellow"))


async def _checks(workspace: str | None, data_dir: Path | None) -> AsyncIterator[Check]:
    yield await check("git", _git(), "Install git and put it on PATH.")
    async with AsyncExitStack() as stack:
        try:
            services, temporal, is_served = await stack.enter_async_context(reach(data_dir, servers=True))
        except TurnoutError as error:
            yield Check(name="Start", ok=False, detail=str(error), remedy="Fix this, then run doctor again.")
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
            async for each in services.setup_checks.everything(await services.workspaces.operator_of(name)):
                yield each.model_copy(update={"name": f"{name}: {each.name}"}) if len(names) > 1 else each


async def _sandbox(services: Services) -> str:
    return f"{(await services.testbeds.sandbox()).name} ran a command"


async def _git() -> str:
    if not (program := shutil.which("git")):
        raise NotConfigured("The git program was not found.")
    process = await asyncio.create_subprocess_exec(program, "--version", stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode().strip()
