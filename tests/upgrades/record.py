"""Saves what this version stores and offers, for later versions to be tested against.

Before a release that changes a table, a stored document, a workflow or the interface, run
`.venv/bin/python -m tests.upgrades.record` and commit the new folder.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select, update

from tests.actions.notes_http import notes_over_http
from tests.deployment import deployed, eventually
from tests.postgres import find_programs, postgres_server, run
from tests.tour import Tour
from tests.upgrades import formats, interface
from turnout.core.caller import Caller
from turnout.core.db.base import Table, now
from turnout.core.logs import configure_logging
from turnout.core.requests import Request
from turnout.operation.retention import Retention
from turnout.operation.workspaces import NewWorkspace
from turnout.workspaces.oidc import SignIn
from worker.schedules import keep_schedules, schedules

LISTS = """keys connections repositories triggers agents workflows tool-servers tool-calls documents memories
requests conversations runs sprints routing/rules routing/decisions people changes""".split()  # noqa: SIM905
SHOWN = ("agents", "workflows", "tool-servers", "tool-calls", "documents", "requests", "runs", "sprints")


async def answers(team):
    """What a user sees of the stored data, by path."""
    found = {}
    for kind in LISTS:
        found[f"/api/{kind}"] = await team.get(f"/api/{kind}")
        for item in found[f"/api/{kind}"]["items"] if kind in SHOWN else ():
            found[f"/api/{kind}/{item['id']}"] = await team.get(f"/api/{kind}/{item['id']}")
    return found


async def let_a_ticket_expire(team):
    issue = team.jira.add_issue("From long ago", project="OLD")
    team.model.script = lambda messages: "Nobody."
    await team.request((await team.deliver(issue)).json()["request_id"])
    past = now().replace(year=2000)
    async with team.services.db.write() as session:
        await session.execute(update(Request).values(created_at=past, dispatched_at=past))
    await Retention(team.services.db, 90).sweep()


async def add_single_sign_on(services):
    sign_in = SignIn(issuer="https://issuer.example", organization="org_1", client_id="turnout")
    workspace = await services.workspaces.create(NewWorkspace(name="Signed in", sign_in=sign_in))
    await services.authenticator.sessions.of_person(Caller.operator(workspace.id))


async def scheduled_histories(deployment):
    client = await deployment.services.runner.client()
    settings = deployment.services.settings.model_copy(update={"poll_seconds": 3600, "retention_days": 90})
    await keep_schedules(client, settings)
    histories = []
    for name in schedules(settings):
        schedule = client.get_schedule_handle(name)
        await schedule.trigger()

        async def started(schedule=schedule):
            return (await schedule.describe()).info.recent_actions

        workflow_id = (await eventually(started))[0].action.workflow_id
        await deployment.services.runner.wait_for(workflow_id, 90)
        histories.append(await deployment.history(workflow_id))
    for workspace_id in await deployment.services.poller.workspaces():
        await deployment.services.runner.wait_for(f"poll-{workspace_id}", 90)
        histories.append(await deployment.history(f"poll-{workspace_id}"))
    return histories


def anonymous(value):
    """Without the recording machine's name and paths."""
    if isinstance(value, list):
        return [anonymous(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "normalName" in value:  # a worker's own queue
        return {"name": value["normalName"]}
    return {key: anonymous(each) for key, each in value.items() if key not in ("identity", "stackTrace")}


async def dump(database_url):
    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            return "\n".join(connection.iterdump())
    dumped = await run(await find_programs() / "pg_dump", "--inserts", "--no-owner", database_url)
    dumped.check_returncode()
    # psql's own commands, and a setting that older servers lack.
    unwanted = ("\\restrict", "\\unrestrict", "SET transaction_timeout")
    return "\n".join(line for line in dumped.stdout.split("\n") if not line.startswith(unwanted))


async def record(kind, database_url, scratch, out):
    async with (
        deployed(scratch, database_url) as deployment,
        deployment.team(scratch) as team,
        notes_over_http() as notes,
    ):
        await let_a_ticket_expire(team)
        histories = await scheduled_histories(deployment)  # before there are tickets to poll
        tour = await Tour.of(team, notes, scratch)
        histories += await tour.histories()
        await add_single_sign_on(team.services)
        async with team.services.db.read() as session:
            rows = {
                name: await session.scalar(select(func.count()).select_from(table))
                for name, table in Table.metadata.tables.items()
            }
        assert all(rows.values()), f"The tour must fill every table: {rows}"
        saved = {"key": team.key, "jira_token": team.jira.token, "ids": tour.ids, "rows": rows}
        saved |= {"answers": await answers(team), "sql": await dump(database_url)}
        formats.write(out / f"{kind}.json.gz", saved)
        if kind == "sqlite":
            listed = [(each.workflow_id, anonymous(json.loads(each.to_json()))) for each in histories]
            formats.write(out / "histories.json.gz", listed)
            formats.write(out / "openapi.json.gz", await team.get("/openapi.json"))
            formats.write(out / "commands.json.gz", interface.commands())


async def main():
    configure_logging("error")
    out = formats.FOLDER / f"{len(formats.FORMATS) + 1:04}"
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        await record("sqlite", f"sqlite:///{first}/turnout.db", Path(first), out)
        async with postgres_server() as postgres:
            await record("postgresql", await postgres.new_database(), Path(second), out)


if __name__ == "__main__":
    asyncio.run(main())
