"""The learned tier inside the product, with the real encoder."""

import pytest

from tests.deployment import eventually
from tests.office import Office, choice
from turnout.routing.training_process import QUICKER_THAN_A_START

CITIES = ["Rome", "Oslo", "Lima", "Cairo", "Tokyo", "Quito"]


@pytest.fixture
async def office(team):
    await team.api.patch("/api/routing/learning", json={"learning": True})
    return await trained(await Office.of(team))


async def learned_agent(office, content):
    """The older classifier still answers while the newest one loads."""

    async def is_learned():
        tier, agent_id = way(await office.preview(content))
        return tier == "learned" and agent_id

    return await eventually(is_learned)


async def trained(office):
    async def caught_up():
        state = await office.team.get("/api/routing/learning")
        return state["version"] and not (state["edits"] or state["answers"])

    await eventually(caught_up)
    return office


def way(decision):
    return decision["tier"], decision["agent_id"]


async def test_the_models_answers_teach_it_and_its_own_do_not(office):
    office.route = lambda messages: choice(office.travel)
    assert (await office.preview("My passport has expired"))["tier"] == "none"
    await office.send("My passport expired last week")
    size = (await (await trained(office)).team.get("/api/routing/learning"))["trained_on"]

    assert way(await office.send("My passport has expired")) == ("learned", office.travel)
    state = await office.team.get("/api/routing/learning")
    assert (office.routing_calls, state["answers"], state["trained_on"]) == (1, 0, size)

    await office.team.api.patch("/api/routing/learning", json={"learning": False})
    assert (await office.preview("My passport has expired"))["tier"] == "none"


async def test_one_correction_outweighs_the_model_and_a_deleted_agent_is_gone_at_once(office):
    office.route = lambda messages: choice(office.travel)
    await office.correct(await office.send("My passport expired last week"), office.billing)
    await trained(office)

    assert await learned_agent(office, "My passport has expired") == office.billing
    await office.team.api.delete(f"/api/agents/{office.billing}")
    assert way(await office.preview("My passport has expired")) == ("none", None)


async def test_an_imported_file_is_learned_in_a_process_of_its_own(office):
    rows = [f"Visa {number} for {CITIES[number % 6]};travel" for number in range(QUICKER_THAN_A_START)]
    file = "\n".join(["Our examples", "", "Text;Agent", *rows, "Tell me a joke;none"])
    replies = [await office.team.api.post("/api/routing/examples", content=file) for _ in range(2)]
    unknown = await office.team.api.post("/api/routing/examples", content="text,route\nHi,Legal")

    assert [reply.json()["new"] for reply in replies] == [len(rows) + 1, 0]
    assert (unknown.status_code, "Legal" in unknown.json()["detail"]) == (422, True)
    await trained(office)
    assert await learned_agent(office, "I need a visa for Lima") == office.travel


async def test_the_audit_asks_the_model_and_falls_back_to_the_learned_answer(office, monkeypatch):
    monkeypatch.setattr(office.team.services.router._free_tiers, "_audit_share", 1)
    agreed = await office.send("Book flights and hotels for my travel")
    office.route = lambda messages: choice(office.billing)
    await office.send("Travel bookings for flights and trains")
    office.team.model.has_quota = False
    unasked = await office.send("Refunds and payments on a customer's card")

    assert (way(agreed), way(unasked)) == (("llm", office.travel), ("learned", office.billing))
    (week,) = await office.team.items("/api/routing/stats", weeks=1)
    assert (week["audited"], week["audit_agreement"]) == (2, 0.5)
