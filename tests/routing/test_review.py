from tests.office import choice
from tests.routing.learning import decided, learning_office, retrained

MISROUTED = "The hotel lost my booking"


async def test_a_repeated_mistake_is_queued_and_one_answer_mends_it(team, monkeypatch):
    office = await learning_office(team)
    office.route = lambda messages: choice(office.billing)
    with monkeypatch.context() as audit:
        audit.setattr(team.services.router._free_tiers, "_audit_share", 1)
        for message in (MISROUTED, "My train booking is lost", "A refund of the payment on my card"):
            await office.send(message)
    await retrained(office)
    queue = {each["text"]: each for each in await team.items("/api/routing/review")}

    assert queue.keys() == {MISROUTED, "My train booking is lost"}
    example = queue[MISROUTED]
    assert (example["agent_id"], example["rival_agent_id"]) == (office.billing, office.travel)
    assert (example["likely_wrong"], (await office.preview(MISROUTED))["tier"]) == (True, "cache")

    path = f"/api/routing/review/{example['id']}"
    assert (await team.api.put(path, json={"agent_id": 999_999})).status_code == 404
    assert (await team.api.put(path, json={"agent_id": office.travel})).json()["agent_id"] == office.travel
    assert MISROUTED not in [each["text"] for each in await team.items("/api/routing/review")]
    assert [each["text"] for each in await team.items("/api/routing/review/answered")] == [MISROUTED]
    await retrained(office)
    assert await decided(office, MISROUTED, "learned") == office.travel
