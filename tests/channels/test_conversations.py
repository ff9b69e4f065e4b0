import threading

from cli.standins.server import Reply
from cli.standins.slack.deliveries import events_of, press, signed
from cli.standins.slack.records import BOT_USER
from tests.actions.desk import Desk, call
from tests.deployment import eventually
from tests.office import Office, is_routing
from tests.slack import CHANNEL, MENTION, slack_of


async def test_a_thread_is_one_conversation_in_which_everybody_is_answered_in_turn(team):
    office = await Office.of(team)
    async with slack_of(team) as slack:
        first = await slack.write(slack.ann, f"{MENTION} Is invoice 7 &lt;paid&gt;?")
        await slack.write(slack.bob, "Please book a flight to Oslo", under=first)
        await slack.write(slack.bob, f"<@{slack.ann}> did you see that?", under=first)
        await slack.settled()

        billing, travel = slack.replies(first)
        assert billing.shown.startswith("*Billing*\nBilling heard: Is invoice 7 &lt;paid&gt;?")
        assert travel.shown.startswith("*Travel*\nTravel heard: Please book a flight to Oslo")
        assert [each["content"] for each in team.model.requests[-1]["messages"][1:]] == [
            "(Ann wrote:) Is invoice 7 <paid>?",
            "Billing heard: Is invoice 7 <paid>?",
            "Please book a flight to Oslo",
        ]
        second, opening = await team.items("/api/requests")
        assert (opening["turn"], second["turn"]) == (1, 2)
        assert (second["envelope"]["source"], second["envelope"]["previous_agent_id"]) == (
            "slack",
            office.billing,
        )

        direct = await slack.ask(slack.ann, "Something for nobody", channel="D0ANN")
        assert direct.shown.startswith("*Assistant*\n")
        assert len(team.model.requests[-1]["messages"]) == 2


async def test_repeats_edits_bots_and_other_peoples_talk_start_nothing(office, slack):
    asked = await slack.write(slack.ann, f"{MENTION} an invoice")
    other = slack.server.add_message(slack.ann, f"{MENTION} a flight", CHANNEL, asked.ts)
    robot = slack.server.add_user("Robot", is_bot=True)
    for event in [
        *events_of(asked),
        *events_of(other, edited={"user": slack.ann}),
        *events_of(other, subtype="message_changed", message=other.as_json()),
        *events_of(other, subtype="channel_join"),
        *events_of(other, bot_id="B0OTHER"),
        *events_of(other, user=None),
        *events_of(other, ts="1.1", user=robot),
        *events_of(other, ts="1.2", user=BOT_USER),
        {"type": "event_callback", "event": ["odd"]},
        {"type": "app_rate_limited"},
        {"type": "block_actions", "actions": 3},
    ]:
        await slack.deliver(event)
    elsewhere = await slack.write(slack.bob, "Lunch, anybody?")
    await slack.write(slack.ann, "Yes, after this invoice", under=elsewhere)
    await slack.settled()

    assert len(await office.team.items("/api/requests")) == 1
    assert [each.root for each in slack.server.messages if each.user == BOT_USER] == [asked.ts]


async def test_only_a_fresh_signature_by_the_connections_secret_opens_the_door(slack):
    team, secret, url = slack.team, slack.server.signing_secret, slack.connection["webhook_url"]
    challenge = {"type": "url_verification", "challenge": "größer"}
    assert await slack.deliver(challenge) == {"challenge": "größer"}

    body, good = signed(challenge, secret)
    for address, (content, headers) in [
        (url, signed(challenge, "another secret")),
        (url, signed(challenge, secret, age=310)),
        (url, signed(challenge, secret, age=-310)),
        (url, signed({"type": "block_actions"}, "another secret")),
        (url, (body + b" ", good)),
        (url, (b"\xff", good)),
        (url, (body, {})),
        (url, (body, good | {"X-Slack-Request-Timestamp": "soon"})),
        (url, (body, good | {"X-Slack-Signature": "v0=é".encode()})),
        (f"/api/slack/events/{team.connection['id']}", (body, good)),
    ]:
        assert (await team.api.post(address, content=content, headers=headers)).status_code == 401


async def test_a_reply_grows_while_the_model_writes_and_never_shows_a_secret(office, slack):
    secret, go_on = "ghp_" + "Zq7k" * 9, threading.Event()
    office.reply = lambda messages: f"The first words, {secret} and the last."

    def halting(request, serve):
        whole = serve()

        def chunks():
            for chunk in whole.chunks:
                if b"last." in chunk:
                    go_on.wait(60)
                yield chunk

        return Reply(headers=whole.headers, chunks=chunks())

    office.team.model.interfere(
        "POST", ".*", halting, when=lambda request: not is_routing(request.json["messages"])
    )
    asked = await slack.write(slack.ann, f"{MENTION} an invoice")
    await eventually(lambda: any("first words" in each.shown for each in slack.replies(asked)))
    (reply,) = slack.replies(asked)
    assert reply.shown.startswith("*Billing*") and reply.shown.endswith("Working…")

    go_on.set()
    await slack.settled()
    assert slack.replies(asked) == [reply]
    assert "and the last." in reply.shown and "Working" not in reply.shown
    assert not any("Zq7k" in each for each in reply.versions)


async def test_a_reply_cites_its_sources_and_each_person_has_their_own_memory(slack):
    team, desk = slack.team, await Desk.of(slack.team)
    await team.post("/api/documents/text", name="leave.md", content="# Holidays\nThirty days of leave.")
    desk.replies = [call("search_knowledge", query="leave"), "Thirty days."]
    cited = await slack.ask(slack.ann, "What does the handbook say about leave?")
    assert "Thirty days.\nSources: leave.md, Holidays" in cited.shown

    desk.replies = [call("store_memory", text="I live in Zanzibar")]
    await slack.ask(slack.ann, "Remember that I live in Zanzibar", channel="D0ANN")
    recall = [call("recall_memory"), lambda messages: f"I know: {messages[-1]['content']}"]
    desk.replies = list(recall)
    assert "Zanzibar" in (await slack.ask(slack.ann, "What do you remember about me?", under=cited)).shown
    desk.replies = ["In short: Zanzibar."]
    await slack.ask(slack.ann, "shorter please", under=cited)

    team.model.requests.clear()
    desk.replies = list(recall)
    assert "I know" in (await slack.ask(slack.bob, "And what do you remember about me?", under=cited)).shown
    assert "Thirty days." in str(desk.asked)
    assert "Zanzibar" not in str(team.model.requests)


async def test_guests_and_outsiders_are_refused_until_an_admin_lets_them_in(office, slack):
    add = slack.server.add_user
    guests = [add("Gus", is_restricted=True), add("Una", is_ultra_restricted=True)]
    outsider = add("Otto", team_id="T0OTHER", is_stranger=False)
    for person in (*guests, outsider):
        refused = await slack.write(person, f"{MENTION} an invoice")
    await slack.settled()
    await slack.write(slack.ann, "I will look at your invoice", under=refused)
    await slack.settled()
    told = dict(slack.whispers)
    assert all("does not answer guests" in told[each] for each in guests) and "outside" in told[outsider]
    assert office.team.model.requests == []

    await slack.grant(outsider, role="member")
    assert "Billing heard" in (await slack.ask(outsider, "an invoice")).shown

    members = await office.team.post("/api/actions/list_team_members/run")
    assert "Otto" in str(members)

    (otto,) = [each for each in await office.team.items("/api/people") if each["name"] == "Otto"]
    await office.team.api.delete(f"/api/people/{otto['id']}")
    await slack.write(outsider, f"{MENTION} an invoice")
    await slack.settled()
    assert slack.whispers[-1] == (outsider, "An admin has removed you from this workspace.")


async def test_only_whoever_asked_confirms_a_destructive_action(slack):
    desk = await Desk.of(slack.team)
    delete = call("delete_agent", agent_id=await desk.agent("Spare"))
    desk.replies = [delete]
    assert not (await slack.ask(slack.ann, "Delete the agent Spare")).controls.keys() & {"Allow"}

    await slack.grant(slack.ann, role="admin")
    for label, outcome, left in [
        ("Decline", "Not done (declined)", ["Spare"]),
        ("Allow", "Done: Delete", []),
    ]:
        desk.replies = [delete]
        reply = await slack.ask(slack.ann, "Delete the agent Spare")
        assert "*Confirm:* Delete" in reply.shown
        assert "Done." in (await slack.ask(slack.bob, "Meanwhile, hello", under=reply)).shown

        await slack.press(slack.bob, reply, label)
        assert slack.whispers[-1] == (slack.bob, "Only the person who made the request can answer this.")
        assert await desk.agent_names() == ["Spare"]

        pressed = press(slack.ann, reply, reply.controls[label])
        for _ in range(2):
            await slack.deliver(pressed)
        await eventually(lambda reply=reply, outcome=outcome: outcome in reply.shown, 30)
        await slack.settled()
        assert "Allow" not in reply.controls
        assert await desk.agent_names() == left


async def test_a_button_corrects_the_route_and_says_for_whom_that_holds(office, slack):
    wish = "The invoice for my trip to Oslo is missing"
    reply = await slack.ask(slack.ann, wish)
    assert list(reply.controls) == ["Assistant", "Travel"]

    await slack.press(slack.bob, reply, "Travel")
    assert slack.whispers == [(slack.bob, "Only the person who asked, or an admin, can correct this.")]
    await slack.press(slack.ann, reply, "Assistant")
    await slack.press(slack.ann, reply, "Undo")
    await slack.press(slack.ann, reply, "Travel")
    assert "Corrected by Ann. This message now goes to Travel for you." in reply.shown

    for _ in range(2):
        await slack.press(slack.ann, reply, "Ask Travel now")
    _, again = slack.replies(reply)
    assert f"Travel heard: {wish}" in again.shown

    bobs = await slack.ask(slack.bob, wish)
    await slack.press(slack.bob, bobs, "Travel")
    assert "This message now goes to Travel for everyone." in bobs.shown

    await slack.deliver(press(slack.ann, reply, {"value": "correct 1 2"}))
    await slack.settled()
    assert slack.whispers[-1] == (slack.ann, "Turnout does not know that button.")


async def test_what_cannot_be_answered_gets_the_reason(office, slack):
    assert "reads no attached files" in (await slack.ask(slack.ann, "")).shown
    assert "at most 32000 characters" in (await slack.ask(slack.ann, "word " * 7000)).shown
    office.team.model.has_quota = False
    assert "*Could not answer:*" in (await slack.ask(slack.ann, "an invoice")).shown
