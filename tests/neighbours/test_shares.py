"""Beside a workspace that hangs or floods, another goes on. The hang lasts until the test ends it."""

import threading
from collections import deque
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from sqlalchemy import update

from activities import interceptor
from activities.polling import PollingActivities
from tests.deployment import deployed, eventually
from tests.operation.test_monitoring import scrape
from tests.triage.checks import assert_fixed_once
from turnout.core.db.base import now
from turnout.core.jobs import Timing, TrainingJob
from turnout.core.requests import Request
from turnout.routing.tables import Trigger
from worker import workers

BACKLOG = 6


@pytest.fixture(scope="module")
async def small(tmp_path_factory):
    """Its worker has two slots on each queue."""
    folder = tmp_path_factory.mktemp("small")
    limits = {"triage_concurrency": 2, "max_backlog": BACKLOG}
    patient = {"routing_timeout_seconds": 600, "http_timeout_seconds": 600, "model_timeout_seconds": 600}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "SLOTS", 2)
        async with deployed(folder, f"sqlite:///{folder}/turnout.db", **limits, **patient) as deployment:
            yield deployment


@pytest.fixture
async def loud(small, tmp_path):
    async with small.team(tmp_path) as team:
        yield team


@pytest.fixture
async def quiet(small, tmp_path):
    async with small.team(tmp_path) as team:
        yield team


@contextmanager
def hanging(service):
    """Gives the calls that it holds."""
    held, release = [], threading.Event()

    def act(request, serve):
        held.append(request)
        release.wait()
        return serve()

    for method in ("GET", "POST"):
        service.interfere(method, ".*", act)
    try:
        yield held
    finally:
        release.set()


async def send(team, issue):
    return (await team.deliver(issue)).json()["request_id"]


async def test_a_hanging_model_stops_no_other_triage_and_waiting_uses_no_try(loud, quiet, monkeypatch):
    monkeypatch.setattr(interceptor, "SLOT_WAIT_SECONDS", 0.05)
    monkeypatch.setattr("workflows.interceptor.SHORTEST_PAUSE", timedelta(seconds=0.2))

    async def postponed():
        return (await scrape(quiet.api))("turnout_step_seconds_count", outcome="postponed")

    async def has_waited_often():
        return await postponed() > before + 2 * loud.services.settings.step_attempts

    before = await postponed()
    with hanging(loud.model) as held:
        runs = [(await loud.report())[1] for _ in range(2)]
        await eventually(lambda: len(held) == 2)
        (_, waiting), (_, cancelled) = await loud.report(), await loud.report()

        assert_fixed_once(quiet, *await quiet.triage())

        await eventually(has_waited_often)
        assert len(held) == 2
        await loud.post(f"/api/runs/{cancelled}/cancel")
        assert (await loud.ended(cancelled))["status"] == "cancelled"  # its undo needs no model
        for run in runs:
            await loud.post(f"/api/runs/{run}/cancel")
            await loud.ended(run)
    run = await loud.ended(waiting)
    assert (run["status"], {step["tries"] for step in run["steps"]}) == ("succeeded", {1})


async def test_a_hanging_model_stops_no_other_chat(loud, quiet):
    agent = await loud.post("/api/agents", name="Support", description="Answers questions.")
    with hanging(loud.model) as held:
        sent = [await loud.post("/api/requests", content="Hello", agent_id=agent["id"]) for _ in range(4)]
        await eventually(lambda: len(held) == 2)
        assert (await quiet.chat("Hello")).done["status"] == "succeeded"
    for each in sent:
        assert (await loud.request(each["request_id"]))["work_status"] == "succeeded"

    started = (await loud.deployment.history(f"work-api-{sent[0]['request_id']}-1")).events[0]
    key = started.workflow_execution_started_event_attributes.priority.fairness_key
    assert key == str(loud.caller.workspace_id)


async def test_a_ticket_that_needs_no_model_does_not_wait_for_those_that_do(loud, monkeypatch):

    async def read(*given, wait):  # with no limit, so that a wait for the model would be for good
        await eventually(lambda: original(*given, wait=0.1))

    original = loud.services.relay._streams.read
    monkeypatch.setattr(loud.services.relay, "_streams", type("Streams", (), {"read": staticmethod(read)}))
    await loud.post("/api/agents", name="Support", description="Answers questions.")
    with hanging(loud.model) as held:
        for number in range(4):
            await send(loud, loud.jira.add_issue(f"Question {number}", project="HELP", issue_type="Task"))
        story = await loud.request(await send(loud, loud.jira.add_issue("A story", issue_type="Story")))
        await eventually(lambda: held)
        assert story["status"] == "ignored"
        assert len(await loud.items("/api/events", status="pending")) == 4


async def test_the_relay_serves_workspaces_in_turn(deployment, tmp_path):
    services = deployment.services
    async with deployment.team(tmp_path) as loud, deployment.team(tmp_path) as quiet:
        for team in (loud, quiet):
            services.relay._inbox.hold_back(team.caller.workspace_id, 600)
        sent = [
            UUID(await send(team, team.jira.add_issue("A story", issue_type="Story")))
            for team in [loud] * 5 + [quiet]
        ]
        for team in (loud, quiet):
            services.relay._inbox.hold_back(team.caller.workspace_id, 0)
        await loud.request(sent[-2])
        await quiet.request(sent[-1])

        async with services.db.read() as session:
            rows = await session.scalars(Request.of(loud.caller.workspace_id).order_by(Request.dispatched_at))
            louds, quiets = rows.all(), await Request.find(session, quiet.caller.workspace_id, sent[-1])
    assert [each.id for each in louds] == sent[:-1]
    assert quiets.dispatched_at < louds[1].dispatched_at


async def test_a_backlog_gives_way_while_routing_is_slow_and_a_fresh_event_does_not(loud, monkeypatch):
    relay, held = loud.services.relay, []
    monkeypatch.setattr(relay._inbox, "hold_back", lambda workspace_id, seconds: held.append(workspace_id))
    monkeypatch.setattr(relay, "_latest_seconds", deque([0.05]))
    old, fresh = (
        Request(workspace_id=uuid4(), created_at=now() + timedelta(hours=hours)) for hours in (-1, 1)
    )

    relay._give_way(old, 0.06)
    relay._give_way(fresh, 0.2)
    relay._give_way(old, 0.2)

    assert (held.count(old.workspace_id), held.count(fresh.workspace_id)) == (1, 0)


async def test_a_hanging_jira_stops_no_other_poll(loud, quiet):
    async with loud.services.db.write() as session:
        ours = Trigger.workspace_id.in_([loud.caller.workspace_id, quiet.caller.workspace_id])
        await session.execute(update(Trigger).where(ours).values(created_at=now() - timedelta(hours=1)))

    async def is_found(count):
        await PollingActivities(loud.services).poll()
        return len(await quiet.items("/api/events")) == count

    with hanging(loud.jira) as held:
        for count in (1, 2):
            quiet.world.report_bug()
            await eventually(lambda count=count: is_found(count))
        assert len(await eventually(lambda: held)) == 1


async def test_only_the_newest_ignored_events_are_kept_and_tickets_still_get_in(loud):
    story = await send(loud, loud.jira.add_issue("A story", issue_type="Story"))
    await loud.request(story)
    bearer = {"Authorization": f"Bearer {loud.connection['webhook_secret']}"}
    sent = []
    for number in range(BACKLOG + 4):
        event = {"webhookEvent": "sprint_started", "timestamp": number}
        sent.append((await loud.api.post(loud.webhook, json=event, headers=bearer)).json()["request_id"])

    assert {each["id"] for each in await loud.items("/api/events")} == {story, *sent[-BACKLOG:]}
    assert (await loud.deliver(loud.jira.add_issue("Another", issue_type="Story"))).status_code == 200


async def test_a_queue_that_no_worker_serves_shows_its_wait(small):
    client = await small.services.runner.client()
    job = TrainingJob(workspace_id=UUID(int=1), timing=Timing.of(small.services.settings))
    await client.start_workflow("TrainRouter", job, id="unserved", task_queue="unserved")

    assert await eventually(lambda: small.services.runner.longest_wait("unserved")) > 0
