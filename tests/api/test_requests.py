import asyncio
import uuid

import pytest

from turnout.core.envelope import ChannelSource
from turnout.intake.requests import NewRequest


@pytest.fixture
async def agent(team):
    return await team.post("/api/agents", name="Billing", description="Invoices", instructions="Be brief.")


async def test_an_agent_answers_and_the_answer_is_stored_with_its_cost(team, agent):
    (model,) = [each for each in await team.items("/api/connections") if each["kind"] == "model"]
    await team.api.patch(f"/api/connections/{model['id']}", json={"model": "gpt-4.1-mini"})
    sent = await team.post("/api/requests", content="Where is my invoice?", agent_id=agent["id"])
    request = await team.request(sent["request_id"])

    assert (sent["decision"]["tier"], sent["decision"]["route_type"]) == ("override", "agent")
    assert (request["work_status"], request["decision"]) == ("succeeded", sent["decision"])
    assert "scripted" in request["result"]
    assert (request["usage"]["calls"], request["usage"]["cost_usd"] > 0) == (1, True)
    assert "Be brief." in team.model.requests[0]["messages"][0]["content"]


async def test_a_failed_answer_says_why(team, agent):
    team.model.has_quota = False
    request = await team.request(
        (await team.post("/api/requests", content="Hi", agent_id=agent["id"]))["request_id"]
    )

    assert (request["status"], request["work_status"]) == ("routed", "failed")
    assert "quota" in request["error"]

    team.model.has_quota = True
    await team.post(f"/api/requests/{request['id']}/replay")
    assert "scripted" in (await team.request(request["id"]))["result"]
    assert (
        await team.api.post("/api/agents", json={"name": "BILLING", "description": "Twin"})
    ).status_code == 409


async def test_an_idempotency_key_makes_one_request(team, agent):
    async def send(content):
        body = {"content": content, "agent_id": agent["id"]}
        return await team.api.post("/api/requests", json=body, headers={"Idempotency-Key": "once"})

    replies = await asyncio.gather(*(send("Hello") for _ in range(4)))

    assert len({reply.json()["request_id"] for reply in replies}) == 1
    assert (await send("Something else")).status_code == 409


async def test_a_request_can_name_a_ticket_for_triage(one_team):
    issue, (triage,) = one_team.world.report_bug(), await one_team.items("/api/workflows")
    named = await one_team.post(
        "/api/requests", content="Fix the UTF-8 crash in PILOT-1.", workflow_id=triage["id"]
    )
    vague = await one_team.post("/api/requests", content="Please fix it.", workflow_id=triage["id"])

    assert (await one_team.request(named["request_id"]))["work_status"] == "succeeded"
    assert issue.status == "In Review"
    assert "names none" in (await one_team.request(vague["request_id"]))["error"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"content": "  "}, 422, "content"),
        ({"content": "x" * 40_000}, 422, "32000"),
        ({"content": "Hi", "agent": 1}, 422, "agent"),
        ({"content": "Hi", "agent_id": 999_999}, 404, "999999"),
        ({"content": "Hi", "agent_id": 2**70}, 422, "agent_id"),
        ({"content": "Hi", "agent_id": 1, "workflow_id": 1}, 422, "not both"),
    ],
    ids=["empty", "long", "misspelt", "unknown", "huge id", "both"],
)
async def test_a_bad_request_is_refused_with_the_cause(one_team, body, status, cause):
    response = await one_team.api.post("/api/requests", json=body)

    assert response.status_code == status
    assert cause in response.json()["detail"]


async def test_malformed_json_gets_400(one_team):
    headers = {"Content-Type": "application/json"}
    for body in (b"{", b"[" * 100_000, b'{"content": "\xff"}'):
        assert (await one_team.api.post("/api/requests", content=body, headers=headers)).status_code == 400
    assert (await one_team.api.get(f"/api/requests/{uuid.uuid4()}")).status_code == 404


async def test_a_nul_character_does_not_lose_the_request(team, agent):
    sent = await team.post("/api/requests", content="Nul \0 here", agent_id=agent["id"])

    assert (await team.request(sent["request_id"]))["work_status"] == "succeeded"


async def test_lists_come_in_pages(team):
    for number in range(5):
        await team.post("/api/keys", name=f"key {number}")
    first = await team.get("/api/keys", limit=4)
    second = await team.get("/api/keys", limit=4, cursor=first["next_cursor"])

    assert (len(first["items"]), len(second["items"]), second["next_cursor"]) == (4, 2, None)


async def test_a_new_channel_needs_only_to_submit_and_to_follow(one_team):
    team, services = one_team, one_team.services
    agent = await team.post("/api/agents", name="Billing", description="Invoices")
    new = NewRequest(content="Where is my invoice?", agent_id=agent["id"])
    sent = await services.requests.submit(team.caller, new, source=ChannelSource.SLACK)
    events = [event async for event in services.events.follow(team.caller, sent.request_id)]

    (request,) = await team.items("/api/requests", source="slack")
    assert (events[-1].kind, request["work_status"]) == ("done", "succeeded")
