"""Routing in the middle of a conversation."""

import pytest

from tests.office import Office, choice
from tests.routing.learning import decided, learning_office, retrained, way


@pytest.fixture
async def office(one_team):
    return await learning_office(one_team)


async def through_v1(office, *said):
    roles = ["user", "assistant"] * len(said)
    messages = [{"role": role, "content": text} for role, text in zip(roles, said, strict=False)]
    return (await office.team.post("/v1/chat/completions", model="auto", messages=messages))["turnout"]


async def test_staying_is_learned_in_any_language_and_holds_on_every_channel(office, monkeypatch):
    team, yes = office.team, "Sí, me parece muy bien"
    opening = await team.chat("Book a flight")
    same, after_travel = {"conversation_id": opening.conversation_id}, {"previous_agent_id": office.travel}
    office.route = lambda messages: choice(None, follow_up=True)
    with monkeypatch.context() as audit:  # the model gets them all, however soon a training ends
        audit.setattr(team.services.router._free_tiers, "_audit_share", 1)
        for text in ("Sí, me parece bien", "Sí, muy bien", "Me parece muy bien", f"{yes}, gracias"):
            assert way((await team.chat(text, **same)).decision) == ("llm", office.travel)
    await retrained(office)
    await decided(office, yes, "conversation", **after_travel)
    calls = office.routing_calls

    stayed = (await team.chat(yes, **same)).decision
    elsewhere = await through_v1(office, "Book a flight", opening.done["text"], yes)
    moved = (await team.chat("Refunds and payments on a customer's card", **same)).decision

    assert way(stayed) == way(elsewhere) == ("conversation", office.travel)
    assert (way(moved), office.routing_calls) == (("learned", office.billing), calls)
    assert "stays with Travel" in stayed["reasoning"]
    assert "moves on from Travel" in moved["reasoning"]
    # By itself, a message that stayed was neither cached nor learned.
    assert (await office.preview("Sí, muy bien", source="chatbot"))["asks_model"]

    await team.post("/api/routing/rules", source_pattern="*", target_agent_id=office.billing)
    assert way(await office.preview(yes, **after_travel)) == ("conversation", office.travel)
    await team.post("/api/routing/rules", intent_keywords=["parece"], target_agent_id=office.billing)
    assert way(await office.preview(yes, **after_travel)) == ("rule", office.billing)


async def test_a_correction_teaches_that_such_a_turn_moves_on(office):
    same = {"conversation_id": (await office.team.chat("Book a flight")).conversation_id}
    office.route = lambda messages: choice(office.travel)
    stayed = await office.team.chat("Wie viel wurde mir dafür abgebucht?", **same)
    await office.correct({"request_id": stayed.request_id}, office.billing)
    await retrained(office)

    again = "Und wie viel wurde mir dafür abgebucht?"
    assert await decided(office, again, "learned", previous_agent_id=office.travel) == office.billing


async def test_a_choice_that_the_examples_speak_against_is_not_inherited(office, monkeypatch):
    with monkeypatch.context() as audit:
        audit.setattr(office.team.services.router._free_tiers, "_audit_share", 1)
        office.route = lambda messages: choice(office.billing)
        slip = await office.team.chat("Book flights and hotels for my travel")
    same = {"conversation_id": slip.conversation_id}
    follow_up = await office.team.chat("yes", **same)
    checked = await office.team.chat("Lo antes posible, por favor", **same)

    assert [turn.decision["doubted"] for turn in (slip, follow_up, checked)] == [True, True, False]
    assert (follow_up.decision["tier"], checked.decision["tier"]) == ("conversation", "llm")
    prompt = next(each for each in reversed(office.team.model.requests) if "Earlier:" in str(each))
    assert f"Agent number {office.billing} gave that answer" in prompt["messages"][0]["content"]


async def test_the_last_agent_keeps_what_the_model_cannot_place_but_not_what_fits_no_agent(one_team):
    team = one_team
    office = await Office.of(team)
    same = {"conversation_id": (await team.chat("Book a flight")).conversation_id}
    office.route = lambda messages: choice(office.billing, 0.2)
    unsure = (await team.chat("Mejor por la tarde", **same)).decision
    office.route = lambda messages: choice(None)
    for_nobody = (await team.chat("Cuéntame un chiste", **same)).decision

    assert [(each["target"], each["fallback"]) for each in (unsure, for_nobody)] == [
        ("Travel", True),
        ("Assistant", True),
    ]


async def test_v1_tells_conversations_apart_when_agents_give_the_same_reply(team):
    office = await Office.of(team)
    office.reply = lambda messages: "100% done.\n"
    for opening in ("A flight", "An invoice"):
        await through_v1(office, opening)

    assert way(await through_v1(office, "A flight", "100% done.", "yes")) == ("conversation", office.travel)
    assert way(await through_v1(office, "An invoice", "100% done.", "yes")) == (
        "conversation",
        office.billing,
    )


async def test_a_follow_up_to_a_reply_from_elsewhere_is_not_cached(one_team):
    office = await Office.of(one_team)
    office.route = lambda messages: choice(office.travel, follow_up="Which day?" in messages[-1]["content"])

    assert way(await through_v1(office, "A flight", "Which day?", "El lunes")) == ("llm", office.travel)
    assert (await office.preview("El lunes", source="chatbot"))["asks_model"]
