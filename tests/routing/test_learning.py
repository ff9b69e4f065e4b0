"""The learned tier inside the product, with the real encoder."""

import pytest

from tests.office import choice
from tests.routing.learning import decided, learning_office, trained, way
from turnout.routing.training_process import QUICKER_THAN_A_START

CITIES = ["Rome", "Oslo", "Lima", "Cairo", "Tokyo", "Quito"]


@pytest.fixture
async def office(team):
    return await learning_office(team)


async def test_the_models_answers_teach_it_and_its_own_do_not(office):
    office.route = lambda messages: choice(office.travel)
    assert (await office.preview("My passport has expired"))["tier"] == "none"
    await office.send("My passport expired last week")
    size = (await (await trained(office)).team.get("/api/routing/learning"))["trained_on"]
    await decided(office, "My passport has expired", "learned")

    assert way(await office.send("My passport has expired")) == ("learned", office.travel)
    state = await office.team.get("/api/routing/learning")
    assert (office.routing_calls, state["answers"], state["trained_on"]) == (1, 0, size)

    await office.team.api.patch("/api/routing/learning", json={"learning": False})
    assert (await office.preview("My passport has expired"))["tier"] == "none"


async def test_one_correction_outweighs_the_model_and_a_deleted_agent_is_gone_at_once(office):
    office.route = lambda messages: choice(office.travel)
    await office.correct(await office.send("My passport expired last week"), office.billing)
    await trained(office)

    assert await decided(office, "My passport has expired", "learned") == office.billing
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
    assert await decided(office, "I need a visa for Lima", "learned") == office.travel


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
