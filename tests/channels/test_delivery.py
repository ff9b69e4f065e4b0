"""A reply arrives once and whole, whatever Slack does on the way."""

import asyncio
import re
import time

import pytest

from cli.standins.server import Reply, lose_reply
from cli.standins.slack.deliveries import events_of, press, socket_mode
from cli.standins.slack.server import arguments, rate_limit, refusal
from tests.commands import turnout, variables_of
from tests.deployment import eventually
from tests.slack import CHANNEL, MENTION

POST, UPDATE, LOOK = "/api/chat.postMessage", "/api/chat.update", "/api/conversations.replies"


def answers(slack, reply):
    return [each for each in slack.replies(reply) if "heard" in each.shown]


async def test_a_post_whose_outcome_is_unknown_is_found_and_not_made_again(office, slack):
    asked = slack.server.add_message(slack.bob, "A long thread", CHANNEL)
    for _ in range(20):
        slack.server.add_message(slack.bob, "More", CHANNEL, asked.ts)
    slack.server.interfere("POST", POST, lose_reply, times=1)
    slack.server.interfere("POST", UPDATE, lose_reply, times=1)
    reply = await slack.ask(slack.ann, f"{MENTION} an invoice", under=asked)
    assert slack.replies(reply) == answers(slack, reply) == [reply]


@pytest.mark.parametrize("fault", [lose_reply, lambda request, serve: Reply(503, {})])
async def test_a_slack_that_allows_no_lookup_still_gets_the_words_once(office, slack, fault):
    slack.server.refuse("POST", LOOK, refusal("missing_scope"))
    slack.server.interfere("POST", POST, fault, times=1)
    reply = await slack.ask(slack.ann, "an invoice")
    assert answers(slack, reply) == [reply]


async def test_a_slack_that_allows_no_edits_or_whispers_gets_posts(office, slack):
    slack.server.refuse("POST", UPDATE, refusal("cant_update_message"))
    slack.server.refuse("POST", "/api/chat.postEphemeral", refusal("unknown_method"))
    reply = await slack.ask(slack.ann, "an invoice")
    assert answers(slack, reply) == [reply]
    guest = slack.server.add_user("Gus", is_restricted=True)
    assert "does not answer guests" in (await slack.ask(guest, "an invoice")).shown


async def test_a_long_reply_is_split_and_a_rate_limit_is_waited_out(office, slack):
    words = [f"word{number}é" for number in range(1200)]
    office.reply = lambda messages: " ".join(words) + " <!channel> https://example.com/?a=1&b=2"
    posts = []

    def limiting(request, serve):
        posts.append(time.monotonic())
        return rate_limit(1) if len(posts) == 2 else serve()

    slack.server.interfere("POST", POST, limiting)
    parts = slack.replies(await slack.ask(slack.ann, "an invoice"))
    assert len(parts) > 3 and posts[2] - posts[1] >= 1
    assert re.findall(r"word\d+é", " ".join(each.shown for each in parts)) == words
    assert [bool(each.controls) for each in parts] == [False] * (len(parts) - 1) + [True]
    assert "&lt;!channel&gt; `https://example.com/?a=1&amp;b=2`" in parts[-1].shown
    for request, _ in slack.server.exchanges:
        assert request.path != LOOK
        if request.path == POST:
            assert (arguments(request)["unfurl_links"], arguments(request)["unfurl_media"]) == (False, False)


async def test_a_revoked_token_shows_in_set_up_and_a_new_one_gets_the_message_answered(
    office, slack, tmp_path
):
    name = next(
        each.name
        for each in await office.team.services.workspaces.all()
        if each.id == office.team.caller.workspace_id
    )
    team, path = office.team, f"/api/connections/{slack.connection['id']}"
    assert (await team.post(f"{path}/test"))["detail"] == "Signed in to Acme as @turnout, for the Events API"
    slack.server.scopes = "chat:write,users:read,app_mentions:read,groups:history,im:history"
    assert "lacks channels:history" in (await team.post(f"{path}/test"))["detail"]
    slack.server.scopes = None

    slack.server.bot_token = "xoxb-2-the-new-token"
    asked = await slack.write(slack.ann, f"{MENTION} an invoice")

    async def shows():
        return "does not take the bot token" in (await team.api.get("/setup/connections")).text

    await eventually(shows)
    doctor = await turnout(
        "doctor", "--json", "--workspace", name, cwd=tmp_path, env=variables_of(team.services.settings)
    )
    (check,) = [each for each in doctor.json["checks"] if "(slack)" in each["name"]]
    assert not check["ok"] and "wrong or revoked" in check["detail"]

    await team.api.patch(path, json={"bot_token": slack.server.bot_token})
    await slack.settled()
    assert len(answers(slack, asked)) == 1
    assert (await team.post(f"{path}/test"))["ok"] and not await shows()


async def test_socket_mode_needs_no_address_and_outlives_its_connections(office, slack):
    team, path = office.team, f"/api/connections/{slack.connection['id']}"
    async with socket_mode(slack.server) as sockets, asyncio.timeout(90):
        await team.api.patch(path, json={"app_token": "xapp-1-wrong"})
        assert "does not take the app token" in (await team.post(f"{path}/test"))["detail"]
        await team.api.patch(path, json={"app_token": slack.server.app_token})
        slack.deliver = sockets.send

        reply = await slack.ask(slack.ann, "The invoice for my trip is missing")
        assert "Billing heard" in reply.shown

        first = await sockets.connected()
        await first.send_json({"type": "disconnect", "reason": "refresh_requested"})
        await eventually(lambda: first not in sockets.open)
        await sockets.send(press(slack.ann, reply, reply.controls["Travel"]))
        await eventually(lambda: "Corrected by Ann" in reply.shown)

        second = await sockets.connected()
        await second.close()
        await eventually(lambda: second not in sockets.open)
        for event in events_of(slack.server.messages[0]):
            await sockets.send(event)
        assert "Travel heard" in (await slack.ask(slack.bob, "a flight")).shown
        assert len(slack.replies(reply)) == 1

        await team.api.patch(path, json={"app_token": None})
        await eventually(lambda: not sockets.open)


async def test_an_admins_press_asks_again_as_the_sender_and_never_repeats_a_reply(office, slack):
    await slack.ask(slack.bob, "an invoice")
    await slack.grant(slack.bob, role="admin")
    reply = await slack.ask(slack.ann, "The invoice for my trip is missing")
    await slack.press(slack.bob, reply, "Travel")
    await slack.press(slack.bob, reply, "Ask Travel now")
    again, first, _ = (each["envelope"]["user"]["id"] for each in await office.team.items("/api/requests"))
    assert again == first

    posted = len(slack.replies(reply))
    slack.server.refuse("POST", UPDATE, refusal("edit_window_closed"))
    await slack.press(slack.ann, reply, "Undo")
    assert len(slack.replies(reply)) == posted
