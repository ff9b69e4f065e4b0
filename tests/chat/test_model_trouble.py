"""What a person who waits for a reply is told and charged when the model fails, and which model answers."""

import asyncio
import re

import pytest

from cli.standins.server import Reply
from tests.actions.desk import Desk, call
from tests.llm.asking import CHAT


async def chat(office):
    return await office.team.chat("Where is my invoice?", agent_id=office.billing)


async def test_a_retry_is_announced_with_its_reason(office):
    office.team.model.refuse("POST", CHAT, Reply(429, {"error": "Slow down"}, {"Retry-After": "1"}), times=1)
    turn = await chat(office)
    assert turn.done["status"] == "succeeded"
    [notice] = turn.all("retry")
    assert notice["text"].endswith("Slow down. Trying again in 1 s.")


async def test_each_retry_of_the_routing_model_is_announced_before_the_decision(office):
    office.team.model.refuse("POST", CHAT, Reply(503, {"error": "Overloaded"}), times=4)
    turn = await office.team.chat("Something that no rule takes")
    assert turn.kinds[:5] == ["accepted", "retry", "retry", "retry", "decision"]
    assert all("Overloaded" in each["text"] for each in turn.all("retry"))


async def test_a_retry_in_a_recipe_s_first_step_is_announced_though_its_text_is_not_shown(office):
    steps = [{"agent_id": each, "prompt": "Do it {{input}}"} for each in (office.billing, office.travel)]
    recipe = await office.team.post("/api/workflows", name="Trip", steps=steps)
    office.team.model.refuse("POST", CHAT, Reply(503), times=1)
    turn = await office.team.chat("now", workflow_id=recipe["id"])
    assert len(turn.all("retry")) == 1
    assert "".join(each["text"] for each in turn.all("token")) == "Travel heard: Do it now"


async def test_a_wait_of_an_hour_fails_at_once_and_says_why(office):
    office.team.model.refuse("POST", CHAT, Reply(429, headers={"Retry-After": "3600"}), times=1)
    turn = await chat(office)
    assert (turn.done["status"], turn.all("retry")) == ("failed", [])
    assert "a wait of 60 minutes" in turn.done["error"]


async def test_routing_does_not_keep_a_person_waiting_for_minutes(office):
    office.team.model.refuse("POST", CHAT, Reply(429, headers={"Retry-After": "240"}))
    turn = await office.team.chat("Something that no rule takes")
    assert "limiting our rate" in turn.decision["reasoning"]


async def test_a_reply_that_breaks_off_on_every_try_keeps_its_text_and_counts_its_cost(office):
    def break_off(request, serve):
        reply = serve()
        return Reply(headers=reply.headers, chunks=reply.chunks[:3])

    office.team.model.interfere("POST", CHAT, break_off)
    done = (await chat(office)).done
    assert (done["status"], done["text"], done["usage"]["calls"]) == ("failed", "Billing heard: ", 3)
    assert done["usage"]["output_tokens"] > 0


async def test_a_reply_with_no_text_says_so(office):
    office.reply = lambda messages: ""
    assert (await chat(office)).done["text"] == "[The model ended without an answer.]"


async def test_an_agent_can_name_its_model_and_give_it_up(office):
    team = office.team
    for name in ("larger", None):
        (await team.api.patch(f"/api/agents/{office.billing}", json={"model": name})).raise_for_status()
        await chat(office)
    named, usual = (request["model"] for request in team.model.requests)
    assert named == "larger" != usual


@pytest.mark.parametrize("model", ["gpt-4o", "one-with-no-price"])
async def test_a_spent_monthly_budget_stops_calls_until_it_is_lifted(office, model):
    team = office.team
    await team.api.patch(f"/api/agents/{office.billing}", json={"model": "gpt-4o"})
    await chat(office)
    await team.api.patch(f"/api/agents/{office.billing}", json={"model": model})
    spent = (await team.get("/api/budget"))["spent_usd"]
    assert spent > 0

    await team.api.put("/api/budget", json={"monthly_budget_usd": spent})
    assert "monthly budget" in (await chat(office)).done["error"]
    assert len(team.model.requests) == 1
    await team.api.put("/api/budget", json={"monthly_budget_usd": None})
    assert (await chat(office)).done["status"] == "succeeded"


async def test_a_member_cannot_change_the_budget(team):
    async with team.deployment.client(await team.member()) as member:
        assert (await member.put("/api/budget", json={"monthly_budget_usd": 1})).status_code == 403


@pytest.mark.parametrize(
    ("changes", "quirks", "warning"),
    [
        ({}, {"takes_tools": False}, "native tools were refused"),
        ({}, {}, "it called no tool"),
        ({}, {"context_tokens": 4000}, "context window is too small"),
        ({"model": "gpt-4.1-mini"}, {}, "shutting it down is 2027-01-14"),
    ],
)
async def test_the_check_of_a_model_warns(office, changes, quirks, warning):
    team, office.reply = office.team, lambda messages: "Ready."
    vars(team.model).update(quirks)
    [id] = [each["id"] for each in await team.items("/api/connections") if each["kind"] == "model"]
    await team.api.patch(f"/api/connections/{id}", json=changes)
    assert warning in (await team.post(f"/api/connections/{id}/test"))["detail"]


async def test_the_next_turn_knows_of_a_deletion_that_no_reply_reported(team):
    desk = await Desk.of(team)
    desk.replies = [call("delete_agent", agent_id=await desk.agent("Billing"))]
    turn = asyncio.create_task(team.chat("Delete Billing", agent_id=desk.assistant))
    waiting = await desk.question()
    team.model.refuse("POST", ".*", Reply(400, {"error": "Out of order"}))
    await desk.answer(waiting, True)
    failed = await turn
    team.model.behave()
    await team.chat("Did it work?", agent_id=desk.assistant, conversation_id=failed.conversation_id)

    assert failed.done["status"] == "failed"
    assert re.search(r"Billing.*succeeded", desk.asked[-1]["messages"][-2]["content"])


async def test_an_openai_clients_history_gains_what_was_confirmed_elsewhere(team):
    desk, said = await Desk.of(team), [{"role": "user", "content": "Delete Billing"}]
    desk.replies = [call("delete_agent", agent_id=await desk.agent("Billing"))]
    question = await team.post("/v1/chat/completions", model="Assistant", messages=said)
    waiting = await desk.question()
    await desk.answer(waiting, True)
    await team.request(waiting["request_id"])
    said += [question["choices"][0]["message"], {"role": "user", "content": "Did it work?"}]
    await team.post("/v1/chat/completions", model="Assistant", messages=said)

    assert re.search(r"Billing.*succeeded", desk.asked[-1]["messages"][-2]["content"])
