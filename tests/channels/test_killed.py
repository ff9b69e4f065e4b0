"""`turnout dev` is one process, so killing it kills the door, the relay and the workers at once."""

import threading

from cli.demo.world import connect_model, post
from cli.standins.model import ModelStandIn
from cli.standins.slack.deliveries import events_of, signed
from cli.standins.slack.server import SlackStandIn, arguments
from tests.commands import dev_stack
from tests.deployment import eventually
from tests.office import choice, is_routing

SETTINGS = {"TURNOUT_HEARTBEAT_TIMEOUT_SECONDS": "4", "TURNOUT_FIRST_RETRY_SECONDS": "0.1"}


async def test_a_killed_process_loses_no_acknowledged_message_and_posts_no_reply_twice(tmp_path):
    killed, caught = threading.Event(), set()

    def catching(name, *, takes_effect):
        """Holds a call until its caller is dead."""

        def act(request, serve):
            if takes_effect:
                serve()
            caught.add(name)
            killed.wait(120)

        return act

    def answer(messages):
        return choice(None) if is_routing(messages) else f"Heard: {messages[-1]['content']}"

    with SlackStandIn() as slack, ModelStandIn(answer) as model:
        for channel, method, takes_effect in [
            ("D0POSTED", "chat.postMessage", True),
            ("D0POSTING", "chat.postMessage", False),
            ("D0EDITED", "chat.update", True),
        ]:
            slack.interfere(
                "POST",
                f"/api/{method}",
                catching(channel, takes_effect=takes_effect),
                times=1,
                when=lambda request, channel=channel: arguments(request)["channel"] == channel,
            )
        model.interfere(
            "POST",
            ".*",
            catching("D0THINKING", takes_effect=False),
            times=1,
            when=lambda request: b"D0THINKING" in request.body and not is_routing(request.json["messages"]),
        )
        ann = slack.add_user("Ann")

        async def deliver(message):
            body, headers = signed(events_of(message)[0], slack.signing_secret)
            path = f"/api/slack/events/{connection['id']}"
            (await api.post(path, content=body, headers=headers)).raise_for_status()
            return message

        async with dev_stack(tmp_path, SETTINGS) as (process, api):
            await connect_model(api, model)
            connection = await post(api, "/api/connections", **slack.connection())
            channels = ("D0POSTED", "D0POSTING", "D0EDITED", "D0THINKING")
            asked = [await deliver(slack.add_message(ann, f"In {each}", each)) for each in channels]
            await eventually(lambda: caught == set(channels))
            asked.append(await deliver(slack.add_message(ann, "Next in turn", "D0THINKING", asked[-1].ts)))
            asked.append(await deliver(slack.add_message(ann, "At the last moment", "D0LAST")))
            process.kill()
            await process.wait()
        killed.set()

        def replies():
            return [(each.root, each.shown.splitlines()[-1]) for each in slack.messages if each.user != ann]

        async with dev_stack(tmp_path, SETTINGS) as (process, api):
            await deliver(asked[0])  # as Slack does, if it missed the acknowledgement
            wanted = sorted((each.root, f"Heard: {each.text}") for each in asked)
            await eventually(lambda: set(replies()) >= set(wanted))
            assert len((await api.get("/api/requests")).json()["items"]) == len(asked)
            process.terminate()
            await process.wait()
        assert sorted(replies()) == wanted
