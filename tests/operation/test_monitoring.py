import asyncio
import json
import logging
from contextlib import aclosing

import httpx2
import pytest
import structlog
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import event

from api.app import create_app
from cli.runtime.access import opened
from cli.runtime.ports import LOOPBACK, ReservedPort
from tests.commands import running, variables_of
from tests.deployment import QUICK, deployed, eventually
from tests.triage.checks import hold
from turnout.core.logs import configure_logging
from turnout.core.settings import Settings
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.services import Services
from turnout.triage.records import Step
from worker.temporal import Temporal


async def scrape(client, **options):
    """Gives a function that sums the samples of a name which have the given labels."""
    response = await client.get("/metrics", **options)
    samples = [each for family in text_string_to_metric_families(response.text) for each in family.samples]
    return lambda name, **labels: sum(
        each.value for each in samples if each.name == name and labels.items() <= each.labels.items()
    )


def door(services, caller=LOOPBACK):
    transport = httpx2.ASGITransport(create_app(services), client=(caller, 1))
    return httpx2.AsyncClient(transport=transport, base_url="http://localhost")


@pytest.fixture
def closed_port():
    port = ReservedPort()
    yield port.number
    port.release()


async def test_a_triage_shows_in_the_metrics(one_team):
    before = await scrape(one_team.api)
    issue, run = await one_team.triage()
    await one_team.deliver(issue)
    after = await scrape(one_team.api)

    def rise(name, **labels):
        return after(f"turnout_{name}", **labels) - before(f"turnout_{name}", **labels)

    assert (rise("events_total", outcome="stored"), rise("events_total", outcome="duplicate")) == (1, 1)
    assert rise("decision_seconds_count", tier="rule") == 1
    assert rise("step_seconds_count", step="open_draft_pr", outcome="succeeded") == 1
    assert rise("triages_total", outcome="succeeded") == 1
    assert rise("model_tokens_total", purpose="fix", direction="input") == run["usage"]["input_tokens"]
    assert rise("http_seconds_count", route="/api/jira/webhook/{connection_id}", status="200") == 2
    assert after("turnout_dependency_up") == 3


async def test_an_owed_comment_shows_until_it_is_posted(one_team):
    async def owed():
        return (await scrape(one_team.api))("turnout_owed_comments")

    before = await owed()
    one_team.world.refuse(Step.ANALYZE)
    reached, release = hold(one_team.jira, "POST", ".*/comment")
    _, run_id = await one_team.report()
    await eventually(reached.is_set)
    assert await owed() == before + 1
    release.set()
    await one_team.ended(run_id)
    assert await owed() == before


async def test_a_lost_database_gives_503_and_the_process_stays_alive(closed_port):
    nowhere = f"{LOOPBACK}:{closed_port}"
    settings = Settings(**QUICK, database_url=f"postgresql://turnout@{nowhere}/x", temporal_address=nowhere)
    async with aclosing(Services(settings, Temporal(settings))) as services, door(services) as api:
        with structlog.testing.capture_logs() as log:
            answers = [
                await api.get("/healthz"),
                await api.get("/readyz"),
                await api.post("/api/jira/webhook/1"),
            ]
        assert [each.status_code for each in answers] == [200, 503, 503]
        assert str(closed_port) in str(log)
        assert [each.text for each in answers if str(closed_port) in each.text] == []
        assert 'turnout_dependency_up{name="database"} 0.0' in (await api.get("/metrics")).text


async def test_a_full_disk_gives_503_and_the_inbox_shows_what_waits(tmp_path, closed_port):
    places = {"database_url": f"sqlite:///{tmp_path}/db", "temporal_address": f"{LOOPBACK}:{closed_port}"}
    async with opened(Settings(**QUICK, **places), migrate=True) as (services, _), door(services) as api:
        site = JiraCredentials(base_url="https://jira.example", api_token="a", webhook_secret="the-secret")
        jira = await services.connections.create(await services.workspaces.operator_of(None), site)

        async def deliver(number):
            ticket = {"key": f"A-{number}", "id": number, "fields": {"summary": "Long " * 5000}}
            return await api.post(
                jira.webhook_url, json=ticket, headers={"Authorization": "Bearer the-secret"}
            )

        def no_room(connection, *_):
            connection.execute("PRAGMA max_page_count=1")  # SQLite then fails as it does on a full disk

        assert (await deliver(1)).status_code == 200
        event.listen(services.db.engine.sync_engine, "checkout", no_room)
        with structlog.testing.capture_logs() as log:
            refused = await deliver(2)
        assert (refused.status_code, "full" in str(log)) == (503, True)
        gauge = await scrape(api)
        assert (gauge("turnout_inbox_pending"), gauge("turnout_inbox_age_seconds") > 0) == (1, True)

        event.remove(services.db.engine.sync_engine, "checkout", no_room)
        await services.db.engine.dispose()
        assert (await deliver(2)).json()["duplicate"] is False


@pytest.mark.parametrize(
    ("token", "caller", "sent", "status"),
    [(None, "192.0.2.1", "", 401), ("right", LOOPBACK, "wrong", 401), ("right", "192.0.2.1", "right", 200)],
)
async def test_metrics_need_their_token_or_loopback(on_sqlite, token, caller, sent, status):
    settings = Settings(
        **dict(on_sqlite.services.settings.model_dump(exclude_unset=True), metrics_token=token)
    )
    async with (
        aclosing(Services(settings, on_sqlite.services.runner)) as services,
        door(services, caller) as api,
    ):
        assert (await api.get("/metrics", headers={"Authorization": f"Bearer {sent}"})).status_code == status


@pytest.mark.parametrize(
    "header", ["Forwarded: for=_a", "X-Forwarded-Proto: https", "Via: 1.1 proxy", "Host: turnout.example"]
)
async def test_metrics_are_refused_through_a_proxy_on_this_host(on_sqlite, header):
    async with on_sqlite.client() as api:
        assert (await api.get("/metrics", headers=[header.split(": ")])).status_code == 401


def test_json_logs_stay_json_when_a_secret_is_masked(capsys):
    handlers, config = logging.root.handlers[:], structlog.get_config()
    try:
        configure_logging("warning", as_json=True)
        structlog.get_logger("turnout").warning('It said "password": "hunter2hunter2"', api_key="k3y-k3y-k3y")
        logging.getLogger("library").warning("To postgresql://me:hunter2hunter2@host/name")
    finally:
        logging.root.handlers[:] = handlers
        logging.captureWarnings(False)
        structlog.configure(**config)
    written = capsys.readouterr().err

    assert [json.loads(line)["level"] for line in written.splitlines()] == ["warning", "warning"]
    assert "hunter2" not in written and "k3y" not in written


async def test_a_worker_serves_metrics_logs_ids_and_finishes_its_step_at_sigterm(
    postgres_url, tmp_path, closed_port
):
    async with (
        deployed(tmp_path, postgres_url, workers=False) as deployment,
        deployment.team(tmp_path) as team,
    ):
        environment = variables_of(deployment.services.settings) | {"TURNOUT_SHUTDOWN_SECONDS": "60"}
        reached, release = hold(team.github, "POST", ".*/pulls")
        async with running("worker", "--port", closed_port, cwd=tmp_path, env=environment) as worker:
            _, run_id = await team.report()
            await eventually(reached.is_set)
            worker.terminate()
            await asyncio.sleep(0.5)
            async with httpx2.AsyncClient(
                base_url=f"http://{LOOPBACK}:{closed_port}", trust_env=False
            ) as own:
                assert (await scrape(own))("turnout_step_seconds_count", step="fix") == 1
            release.set()
            _, log = await worker.communicate()
        run = await team.get(f"/api/runs/{run_id}")

    assert worker.returncode == 0
    assert [(step["status"], step["tries"]) for step in run["steps"][4:]] == [("done", 1), ("waiting", 0)]
    lines = [line for line in map(json.loads, log.splitlines()) if line.get("activity") == "open_draft_pr"]
    assert [(line["run_id"], line["request_id"]) for line in lines] == [(run_id, run["request_id"])]
