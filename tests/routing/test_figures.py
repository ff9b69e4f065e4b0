"""Each figure against the rows that it counts, wherever it is shown."""

from collections import Counter

from cli.routing import _row
from cli.standins.server import Reply
from tests.office import Office, choice


async def this_week(team):
    (week,) = await team.items("/api/routing/stats", weeks=1)
    return week


async def file_a_story(team):
    story = (await team.deliver(team.jira.add_issue("A new page", issue_type="Story"))).json()
    assert (await team.request(story["request_id"]))["status"] == "ignored"
    return story["request_id"]


async def test_every_surface_counts_the_same_rows(team):
    office = await Office.of(team)
    first, *_ = [await office.send(text) for text in ["An invoice"] * 3 + ["Something for nobody"]]
    await office.correct(first, office.travel)
    await office.correct(await office.send("Chosen", agent_id=office.billing), office.travel)
    office.route = lambda messages: "No JSON"
    await office.send("Paid for, and of no use")
    team.model.refuse("POST", ".*", Reply(401, {}))
    assert (await team.chat("Never paid for")).decision["fallback"]
    before = await this_week(team)
    await file_a_story(team)
    week, rows = await this_week(team), await team.items("/api/routing/decisions")

    counted = {"llm": 3, "cache": 2, "override": 1, "none": 1}
    assert week == before | {"ignored": 1}
    assert Counter(row["counted_as"] for row in rows) == counted | {"ignored": 1}
    assert {tier: each["decisions"] for tier, each in week["tiers"].items()} == counted
    assert len(await team.items("/api/routing/decisions", counted_as="llm")) == 3
    assert (week["without_model"], week["corrected"], week["left_to_router"]) == (2, 1, 6)
    assert (week["share_without_model"], week["correction_rate"]) == (2 / 6, 1 / 6)
    assert week["usage"]["calls"] == 3
    assert (await team.get("/api/reports/usage", period="this_week"))["decisions_by_tier"] == counted

    called = await team.post("/api/actions/get_routing_stats/run", weeks=1)
    assert called["result"]["weeks"] == [week]
    (printed,) = map(_row, (await team.services.routing_reports.weeks(team.caller, 1)).items)
    page = (await team.api.get("/routing")).text
    for figure in ("33.3%", "16.7%"):
        assert figure in printed
        assert f"<strong>{figure}</strong>" in page
    assert "price unknown" in printed  # and not $0


async def test_a_replay_changes_no_earlier_row(office):
    team = office.team
    story = await file_a_story(team)
    await team.post(f"/api/requests/{story}/replay", agent_id=office.billing)
    lost = await office.send("Something for nobody")
    await team.post("/api/routing/rules", intent_keywords=["nobody"], target_agent_id=office.travel)
    await team.post(f"/api/requests/{lost['request_id']}/replay")
    rows = await team.items("/api/routing/decisions")

    assert [row["counted_as"] for row in rows] == ["rule", "llm", "override", "ignored"]
    assert (await this_week(team))["share_without_model"] == 0.5
    stale = {"request_id": lost["request_id"], "correct_agent_id": office.billing}
    refused = await team.api.post("/api/routing/corrections", json=stale | {"decision_id": rows[1]["id"]})
    assert (refused.status_code, (await this_week(team))["corrected"]) == (409, 0)


async def test_a_chat_correction_outranks_the_cache_in_a_new_chat_and_in_the_same(office):
    office.route = lambda messages: choice(office.billing)
    first = await office.team.chat("Who pays for the hotel?")
    await office.correct({"request_id": first.request_id}, office.travel)

    for where in ({}, {"conversation_id": first.conversation_id}):
        assert (await office.team.chat("Who pays for the hotel?", **where)).decision["target"] == "Travel"


async def test_rules_are_listed_in_words_as_they_are_tried(office):
    team, billing = office.team, {"target_agent_id": office.billing}
    (triage,) = await team.items("/api/workflows")
    rules = [
        {"source_pattern": "*_trigger", "intent_category": "code", "target_workflow_id": triage["id"]},
        {"source_pattern": "chatbot", "priority": 5, "target_agent_id": office.travel},
        {"intent_keywords": ["refund", "fee", "money back"], "priority": 5, **billing},
    ]
    ids = [(await team.post("/api/routing/rules", **rule))["id"] for rule in rules]
    first = await team.get("/api/routing/rules", order="priority", limit=2)
    rest = await team.get("/api/routing/rules", order="priority", cursor=first["next_cursor"])

    assert [(each["condition"], each["target"]) for each in first["items"] + rest["items"]] == [
        ("A message that comes from Chat", "Travel"),
        ('A message that says "refund", "fee" or "money back"', "Billing"),
        ("A message that comes from Jira or Issues and is in the category code", triage["name"]),
    ]
    assert [each["id"] for each in await team.items("/api/routing/rules")] == ids
    tried = await team.post("/api/actions/preview_routing/run", content="A refund")
    assert tried["result"]["target"] == "Travel"
