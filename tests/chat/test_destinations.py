import json
import threading

import pytest

from cli.standins.server import Reply
from tests.office import Office, choice


async def recipe(office, *prompts):
    agents = [office.billing, office.travel] * 20
    steps = [{"agent_id": agent, "prompt": prompt} for agent, prompt in zip(agents, prompts, strict=False)]
    return await office.team.api.post("/api/workflows", json={"name": "Trip costs", "steps": steps})


async def test_a_recipes_steps_use_earlier_outputs_and_the_last_is_its_result(team):
    office = await Office.of(team)
    made = (await recipe(office, "Price {{input}}", "Book it", "Sum {{ step1 }}")).json()
    await team.post("/api/routing/rules", intent_keywords=["trip"], target_workflow_id=made["id"])
    turn = await team.chat("a trip {{step2}}")
    steps = (await team.request(turn.request_id))["steps"]

    assert (turn.decision["route_type"], turn.decision["target"]) == ("workflow", "Trip costs")
    assert steps[1]["output"] == "Travel heard: Book it\n\nBilling heard: Price a trip {{step2}}"
    assert turn.done["text"] == "Billing heard: Sum Billing heard: Price a trip {{step2}}"
    assert [step["status"] for step in turn.all("step")] == ["running", "done"] * 3
    assert (await team.api.delete(f"/api/agents/{office.travel}")).status_code == 409


async def test_a_failed_step_ends_the_recipe_and_keeps_the_earlier_outputs(office):
    made = (await recipe(office, "One", "Two", "Three")).json()
    office.team.model.interfere(
        "POST", ".*", lambda *_: Reply(400, {"error": "No"}), when=lambda r: b"Two" in r.body
    )
    request = await office.team.request((await office.send("Go", workflow_id=made["id"]))["request_id"])

    assert request["work_status"] == "failed"
    assert [step["status"] for step in request["steps"]] == ["done", "failed", "waiting"]


@pytest.mark.parametrize(("prompts", "cause"), [(["Use {{step2}}", "B"], "{{step2}}"), (["A"] * 21, "20")])
async def test_a_recipe_that_cannot_run_is_refused(office, prompts, cause):
    response = await recipe(office, *prompts)

    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


def orchestrate(office, steps, before_part=lambda: None):
    def reply(messages):
        if messages[0]["content"].startswith("Split"):
            return json.dumps({"steps": steps})
        if messages[0]["content"].startswith("Several"):
            return f"Joined: {messages[-1]['content']}"
        if "Earlier parts" not in messages[-1]["content"]:
            before_part()
        return Office.reply(office, messages)

    office.route, office.reply = lambda messages: choice(None, orchestrate=True), reply


async def test_an_orchestration_that_fails_before_it_has_steps_is_listed(office):
    orchestrate(office, [{"task": "A part"}] * 9)
    await office.team.request((await office.send("Everything at once"))["request_id"])

    assert "needs 9 steps" in (await office.team.api.get("/runs/recipes")).text


async def test_an_orchestration_runs_independent_parts_at_once_and_joins_them(team):
    office, both_running = await Office.of(team), threading.Barrier(2)
    await team.post("/api/routing/rules", intent_keywords=["seat"], target_agent_id=office.travel)
    parts = [
        {"task": "Find the price", "agent_id": office.billing},
        {"task": "Find a seat", "agent_id": office.billing},
        {"task": "Write it up", "agent_id": 999_999, "needs": [1, 2, 3]},
    ]
    orchestrate(office, parts, lambda: both_running.wait(30))
    turn = await team.chat("Plan everything")
    steps = (await team.request(turn.request_id))["steps"]

    assert (turn.decision["route_type"], turn.done["status"]) == ("orchestrate", "succeeded")
    assert [step["agent_name"] for step in steps] == ["Billing", "Travel", "Assistant"]
    assert "Travel heard: Find a seat" in steps[2]["output"]
    assert turn.done["text"].startswith("Joined")


async def test_an_orchestration_stops_at_its_cap_on_steps(office):
    orchestrate(office, [{"task": "Again"}] * 9)

    assert "the cap is 8" in (await office.team.chat("Do it all")).done["error"]


async def test_an_orchestration_stops_at_the_requests_cap_on_tokens(office, monkeypatch):
    models = office.team.services.models
    monkeypatch.setattr(models, "_settings", models._settings.model_copy(update={"max_run_tokens": 900}))
    orchestrate(office, [{"task": "Again " * 40, "needs": [number]} for number in range(8)])
    done = (await office.team.chat("Do it all")).done

    assert "TURNOUT_MAX_RUN_TOKENS" in done["error"]
    assert done["usage"]["input_tokens"] + done["usage"]["output_tokens"] <= 900
