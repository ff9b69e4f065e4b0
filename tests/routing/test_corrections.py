from tests.office import Office, choice
from tests.routing.learning import way


async def post_as(team, key, path, **body):
    async with team.deployment.client(key) as client:
        return (await client.post(path, json=body)).raise_for_status().json()


async def test_one_correction_holds_for_its_maker_and_two_for_everyone(team):
    office, member = await Office.of(team), await team.member()

    async def for_the_member():
        return way(await post_as(team, member, "/api/routing/preview", content="Invoice for the hotel"))

    first = await office.send("Invoice for the hotel")
    assert await for_the_member() == ("cache", office.billing)
    once, _ = [await office.correct(first, office.travel) for _ in range(2)]

    assert (once["holds_for"], once["decides"], "Travel for you" in once["effect"]) == ("you", False, True)
    assert way((await team.chat("invoice for the HOTEL")).decision) == ("correction", office.travel)
    assert await for_the_member() == ("none", None)

    second = (await post_as(team, member, "/api/requests", content="invoice for  the hotel"))["request_id"]
    twice = await post_as(
        team, member, "/api/routing/corrections", request_id=second, correct_agent_id=office.travel
    )
    assert (twice["holds_for"], twice["decides"]) == ("everyone", True)
    third = await post_as(team, await team.member(), "/api/routing/preview", content="Invoice for the hotel")
    assert way(third) == ("correction", office.travel)
    corrected = await team.items("/api/routing/decisions", was_corrected=True, agent_id=office.billing)
    assert [each["corrected_agent_id"] for each in corrected] == [office.travel] * 2

    await team.api.delete(f"/api/routing/corrections/{second}")
    assert await for_the_member() == ("none", None)


async def test_naming_the_agent_that_had_it_marks_no_mistake(team):
    office = await Office.of(team)
    sent = await office.send("An invoice")
    await office.correct(sent, office.travel)

    assert (await office.correct(sent, office.billing))["holds_for"] == "nobody"
    assert await team.items("/api/routing/decisions", was_corrected=True) == []
    assert (await office.preview("An invoice"))["tier"] != "correction"

    await office.correct(sent, office.travel)
    seconded = await office.correct(await office.send("An invoice"), office.travel)
    (week,) = await team.items("/api/routing/stats", weeks=1)
    assert (seconded["holds_for"], week["correction_rate"]) == ("everyone", 0.5)


async def test_a_corrected_yes_moves_its_own_conversation_and_no_other(team):
    office = await Office.of(team)
    office.route = lambda messages: choice(office.travel)
    scopes = []
    for yes in ("yes", "はい"):
        same = {"conversation_id": (await team.chat("Book a flight")).conversation_id}
        said = await team.chat(yes, **same)
        scopes.append((await office.correct({"request_id": said.request_id}, office.billing))["holds_for"])

        assert (await team.chat("ok", **same)).decision["target"] == "Billing"
        assert (await office.preview(yes, previous_agent_id=office.travel))["tier"] != "correction"
    assert scopes == ["conversation", "you"]
    assert way(await office.preview("はい")) == ("correction", office.billing)


async def test_only_the_latest_decision_of_a_replayed_request_takes_a_correction(team):
    office = await Office.of(team)
    lost = await office.send("Something for nobody")
    await team.post(f"/api/requests/{lost['request_id']}/replay", agent_id=office.billing)
    await office.correct(lost, office.travel)

    rows = await team.items("/api/routing/decisions")
    assert [(row["replayed"], row["was_corrected"]) for row in rows] == [(False, True), (True, False)]
