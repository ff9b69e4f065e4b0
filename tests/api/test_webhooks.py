import hmac
import json
import time

import pytest

from tests.deployment import deployed, eventually, own_comments
from tests.shared_data import DATA, needs_data


async def send(team, body):
    digest = hmac.digest(team.connection["webhook_secret"].encode(), body, "sha256").hex()
    return await team.api.post(team.webhook, content=body, headers={"X-Hub-Signature": f"sha256={digest}"})


def composio_headers(composio, body, name="msg_1"):
    now = str(int(time.time()))
    return {
        "webhook-id": name,
        "webhook-timestamp": now,
        "webhook-signature": composio.signature(name, now, body),
    }


@pytest.mark.parametrize("headers", [{}, {"X-Hub-Signature": "sha256=00"}, {"Authorization": "Bearer wrong"}])
async def test_a_wrong_or_missing_signature_gets_401(one_team, headers):
    body, _ = one_team.jira.delivery(one_team.world.report_bug(), "another secret")
    for path in (one_team.webhook, "/api/composio/webhook", "/api/jira/webhook/999999"):
        response = await one_team.api.post(path, content=body, headers=headers)
        assert (response.status_code, response.headers["content-type"]) == (401, "application/problem+json")
    assert await one_team.items("/api/events") == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{not json", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b'{"a":' * 5000, 413),
        (b" " * 3_000_000, 413),
        (b'{"a":[' + b"0," * 900_000 + b"0]}", 413),
    ],
    ids=["not JSON", "a list", "not text", "deep", "large", "many values"],
)
async def test_a_bad_body_is_refused_with_the_cause(one_team, body, status):
    response = await send(one_team, body)

    assert (response.status_code, bool(response.json()["detail"])) == (status, True)


async def test_automation_may_send_the_secret_as_a_bearer_token(one_team):
    headers = {"Authorization": f"Bearer {one_team.connection['webhook_secret']}"}
    ticket = {"key": "OTHER-1", "id": 5, "fields": {"summary": "Broken"}}

    assert (await one_team.api.post(one_team.webhook, json=ticket, headers=headers)).json()[
        "status"
    ] == "pending"


async def test_unknown_events_and_excluded_types_are_ignored_with_the_reason(team):
    task = team.jira.add_issue("Tidy up", issue_type="Task")
    unknown = await send(team, b'{"webhookEvent": "sprint_started"}')
    excluded = await team.request((await team.deliver(task)).json()["request_id"])

    assert (unknown.status_code, unknown.json()["status"]) == (200, "ignored")
    assert (excluded["status"], own_comments(task)) == ("ignored", [])
    assert "type is Task" in excluded["reason"]


async def test_our_own_echoes_start_nothing(one_team):
    await one_team.post(f"/api/connections/{one_team.connection['id']}/webhook")
    (webhook,) = one_team.jira.webhooks
    webhook.events += ["jira:issue_updated"]
    issue, _ = await one_team.triage()

    async def echoed():
        return len(await one_team.items("/api/events", status="ignored")) >= 3

    await eventually(echoed)
    assert (len(await one_team.items("/api/runs")), len(own_comments(issue))) == (1, 2)


async def test_a_ticket_with_no_trigger_waits_in_the_unrouted_queue_for_a_replay(team):
    issue = team.jira.add_issue("Printer on fire", project="OTHER")
    event = await team.request((await team.deliver(issue)).json()["request_id"])

    assert [each["id"] for each in await team.items("/api/requests", status="unrouted")] == [event["id"]]
    assert own_comments(issue) == []

    agent = await team.post("/api/agents", name="Facilities", description="Printers and fires")
    await team.post(
        "/api/triggers", connection_id=team.connection["id"], project_key="OTHER", agent_id=agent["id"]
    )
    decision = (await team.post(f"/api/requests/{event['id']}/replay"))["decision"]

    assert (decision["tier"], decision["agent_id"]) == ("rule", agent["id"])
    assert "scripted" in (await team.request(event["id"]))["result"]
    assert (await team.api.post(f"/api/requests/{event['id']}/replay")).status_code == 409


async def test_stored_payloads_are_sanitised(team):
    ticket = {
        "key": "OTHER-1",
        "summary": "Nul \0 and half \ud83d",
        "auth": {"access_token": "hunter2hunter2"},
    }
    event = await team.request((await send(team, json.dumps(ticket).encode())).json()["request_id"])

    assert "hunter2" not in json.dumps(event)
    assert event["envelope"]["metadata"]["issue_key"] == "OTHER-1"


async def test_events_past_the_rate_wait_and_only_a_full_backlog_is_refused(tmp_path):
    limits = {"webhook_rate_per_minute": 2, "max_backlog": 3}
    async with deployed(tmp_path, f"sqlite:///{tmp_path}/db", **limits) as it, it.team(tmp_path) as team:
        tasks = [team.jira.add_issue(f"Task {number}", issue_type="Task") for number in range(6)]
        for task in tasks[:2]:
            await team.request((await team.deliver(task)).json()["request_id"])
        replies = [await team.deliver(task) for task in tasks[2:]]

        assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
        assert replies[-1].headers["Retry-After"]
        async with it.team(tmp_path) as other:
            assert (await other.triage())[1]["status"] == "succeeded"
        assert len(await team.items("/api/events", status="pending")) == 3


async def test_composios_webhook_url_is_replaced_only_on_request(one_team):
    composio = one_team.deployment.composio
    composio.webhook_url = "https://elsewhere.example/hook"
    relay = await one_team.post("/api/connections", kind="composio", api_key=composio.api_key, user_id="u")
    path = f"/api/connections/{relay['id']}/webhook"

    assert (await one_team.api.post(path)).status_code == 409
    assert composio.webhook_url == "https://elsewhere.example/hook"
    assert (await one_team.post(path, replace=True))["url"] == composio.webhook_url


@needs_data
async def test_every_public_payload_gives_its_expected_result(team):
    folder, composio = DATA / "webhooks", team.deployment.composio
    (trigger,) = await team.items("/api/triggers")
    await team.api.delete(f"/api/triggers/{trigger['id']}")
    agent = await team.post("/api/agents", name="Reader", description="Reads tickets")
    secrets = {"api_key": composio.api_key, "webhook_secret": composio.secret}
    relay = await team.post("/api/connections", kind="composio", user_id="pilot-workspace", **secrets)
    to_agent = {"project_key": "PILOT", "agent_id": agent["id"]}
    await team.post("/api/triggers", connection_id=team.connection["id"], **to_agent)
    await team.post("/api/triggers", connection_id=relay["id"], trigger_id="ti_pilot0000001", **to_agent)

    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        body = (folder / name).read_bytes()
        if expected["endpoint"] == "jira":
            response = await send(team, body)
        else:
            headers = composio_headers(composio, body, name)
            response = await team.api.post("/api/composio/webhook", content=body, headers=headers)
        assert response.status_code == 200, name
        event = await team.request(response.json()["request_id"])
        assert event["status"] == expected["outcome"], name
        if expected["outcome"] == "routed":
            envelope = event["envelope"]
            assert envelope["content"].startswith(f"[{expected['issue_key']}] {expected['summary']}"), name
            assert all(part in envelope["content"] for part in expected["description_contains"]), name
