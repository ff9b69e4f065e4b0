from datetime import timedelta

from sqlalchemy import func, select, update

from tests.deployment import deployed, eventually, own_comments
from turnout.chat.tables import Conversation
from turnout.core.db.base import Table, UtcTime, now
from turnout.core.requests import Request
from turnout.llm.tables import ModelCall
from turnout.operation import retention
from turnout.operation.retention import Retention, dependents
from turnout.triage.following.tables import FollowedPull
from turnout.triage.tables import Run
from worker.schedules import keep_schedules

# A new table has a `request_id`, or is handled in retention.py, or is listed here and in docs/operation.md.
KEPT_UNTIL_DELETED = {
    *("workspaces", "api_keys", "connections", "repositories", "triggers", "agents", "workflows"),
    *("routing_states", "routing_rules", "routing_lessons", "routing_classifiers", "routing_vectors"),
    *("documents", "document_files", "document_indexes", "document_passages", "document_folders", "memories"),
    *("tool_servers", "outside_tools", "expired_tickets", "people", "changes", "findings"),
    "sign_in_passes",  # each sign-in removes the expired ones
}


def test_every_table_is_swept_or_kept_on_purpose():
    swept = {
        "pull_requests",
        "revisions",
        "requests",
        "triage_runs",
        "conversations",
        "sprint_runs",
        "model_calls",
        *(each.name for each in dependents()),
    }

    assert set(Table.metadata.tables) - swept == KEPT_UNTIL_DELETED


def test_no_reference_can_hold_up_a_sweep():
    removed = {Request.__table__, Conversation.__table__, *dependents()}
    blocking = {
        str(key.parent)
        for table in Table.metadata.tables.values()
        for key in table.foreign_keys
        if key.column.table in removed and key.parent.name != "request_id" and not key.ondelete
    }

    assert blocking == {"requests.conversation_id"}


async def age(team, days=91):
    """Move every time of the workspace into the past."""
    async with team.services.db.write() as session:
        for table in Table.metadata.tables.values():
            for column in table.c:
                is_next_look = column is FollowedPull.__table__.c.due_at  # it would undo a test's pull_state
                if isinstance(column.type, UtcTime) and "workspace_id" in table.c and not is_next_look:
                    ours = table.c.workspace_id == team.caller.workspace_id, column.is_not(None)
                    past = {column: now() - timedelta(days=days)}
                    await session.execute(update(table).where(*ours).values(past))


async def sweep(team, days=90):
    return await Retention(team.services.db, days).sweep()


async def change(team, run, **values):
    async with team.services.db.write() as session:
        await session.execute(update(Run).filter_by(id=run["id"]).values(values))


async def count(team, table):
    async with team.services.db.read() as session:
        ours = table.c.workspace_id == team.caller.workspace_id
        return await session.scalar(select(func.count()).select_from(table).where(ours))


async def clear_the_way(team):
    """Sweeps stop at the first newer request, and count what other tests have aged."""
    async with team.services.db.write() as session:
        await session.execute(update(Request).values(created_at=now() - timedelta(days=100)))
    await sweep(team)


async def test_old_text_goes_and_the_old_ticket_is_not_triaged_again(team, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    await clear_the_way(team)
    (model,) = [each for each in await team.items("/api/connections") if each["kind"] == "model"]
    await team.api.patch(f"/api/connections/{model['id']}", json={"model": "gpt-4.1-mini"})
    issue, run = await team.triage()
    await change(team, run, pull_state="merged")
    await team.chat("An old question")
    await age(team)
    new = await team.chat("A new question")
    assert (await sweep(team, days=0)).requests == 0
    outcomes = await team.get("/api/runs/outcomes")

    removed = await sweep(team)

    assert (removed.requests, removed.conversations, removed.runs_emptied) == (2, 1, 1)
    assert [each["id"] for each in await team.items("/api/requests")] == [new.request_id]
    assert [each["id"] for each in await team.items("/api/conversations")] == [new.conversation_id]
    left = await team.get(f"/api/runs/{run['id']}")
    assert (left["status"], left["pull_request"]) == ("succeeded", run["pull_request"])
    assert (left["ticket"], left["plan"], left["patch"]) == (None, None, None)
    assert await count(team, Table.metadata.tables["routing_decisions"]) == 1
    assert await team.get("/api/runs/outcomes") == outcomes
    assert outcomes["cost_per_merged_fix_usd"] == left["usage"]["cost_usd"] == run["usage"]["cost_usd"] > 0
    assert await count(team, ModelCall.__table__) == run["usage"]["calls"] + 1  # and the new question's
    assert not any((await sweep(team)).model_dump().values())

    comments = own_comments(issue)
    again = (await team.deliver(issue)).json()
    assert (again["duplicate"], again["status"]) == (True, "ignored")
    assert (await team.items("/api/events"), own_comments(issue)) == ([], comments)


async def test_a_run_is_emptied_once_its_pull_request_is_closed_and_can_be_run_again(one_team):
    await clear_the_way(one_team)
    _, run = await one_team.triage()
    await age(one_team)
    assert (await sweep(one_team)).runs_emptied == 0
    await change(one_team, run, pull_state="closed")
    assert (await sweep(one_team)).runs_emptied == 1

    rerun = await one_team.ended((await one_team.post(f"/api/runs/{run['id']}/rerun"))["id"])

    assert (rerun["attempt"], rerun["status"]) == (2, "succeeded")


async def test_a_short_retention_does_not_refill_the_months_budget(one_team, monkeypatch):
    await clear_the_way(one_team)
    await one_team.chat("A question")
    await age(one_team, days=2)
    monkeypatch.setattr(retention, "start_of_month", lambda: now() - timedelta(days=3))

    assert (await sweep(one_team, days=1)).requests == 1
    assert await count(one_team, ModelCall.__table__) == 1


async def test_what_is_unfinished_or_owed_stays(one_team):
    team = one_team
    await clear_the_way(team)
    _, run = await team.triage()
    working, waiting = [(await team.chat(text)).request_id for text in ("One", "Two")]
    await age(team)
    await change(team, run, comment="owed", pull_state="closed")
    async with team.services.db.write() as session:
        requests = {
            str(each.id): each for each in await session.scalars(Request.of(team.caller.workspace_id))
        }
        requests[working].work_status = "running"
        requests[waiting].status, requests[waiting].due_at = "pending", now() + timedelta(days=1)

    assert not any((await sweep(team)).model_dump().values())
    assert await count(team, Request.__table__) == 3


async def test_a_poll_does_not_bring_an_old_ticket_back(one_team):
    team = one_team
    await clear_the_way(team)
    trigger = {"connection_id": team.connection["id"], "project_key": "HELP"}
    await team.post("/api/triggers", agent_id=(await team.items("/api/agents"))[0]["id"], **trigger)
    await team.request((await team.deliver(team.jira.add_issue("Old", project="HELP"))).json()["request_id"])
    await age(team)
    assert (await sweep(team)).requests == 1
    new = team.jira.add_issue("New", project="HELP")

    await team.services.poller.poll(team.caller.workspace_id)

    assert [each["envelope"]["metadata"]["issue_key"] for each in await team.items("/api/events")] == [
        new.key
    ]


async def test_the_schedule_sweeps(tmp_path):
    async with (
        deployed(tmp_path, f"sqlite:///{tmp_path}/db", retention_days=90) as deployment,
        deployment.team(tmp_path) as team,
    ):
        await team.chat("An old question")
        await age(team)
        client = await deployment.services.runner.client()
        await keep_schedules(client, deployment.services.settings)

        await client.get_schedule_handle("turnout-retention").trigger()

        async def is_empty():
            return not await team.items("/api/conversations")

        await eventually(is_empty)
