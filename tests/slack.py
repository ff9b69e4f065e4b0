"""A team's Slack, with two people in it."""

from contextlib import asynccontextmanager

from sqlalchemy import func, select

from cli.standins.slack.deliveries import events_of, press, signed
from cli.standins.slack.records import BOT_USER
from cli.standins.slack.server import SlackStandIn
from tests.deployment import eventually
from turnout.channels.tables import Task

CHANNEL = "C0GENERAL"
MENTION = f"<@{BOT_USER}>"


class Slack:
    def __init__(self, team, server, connection):
        self.team, self.server, self.connection = team, server, connection
        self.ann, self.bob = server.add_user("Ann"), server.add_user("Bob")

    async def deliver(self, payload):
        body, headers = signed(payload, self.server.signing_secret)
        response = await self.team.api.post(self.connection["webhook_url"], content=body, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()

    async def write(self, user, text, *, channel=CHANNEL, under=None):
        message = self.server.add_message(user, text, *((under.channel, under.root) if under else (channel,)))
        for event in events_of(message):
            await self.deliver(event)
        return message

    async def ask(self, user, text, *, under=None, channel=CHANNEL):
        """Mentions the app unless the message is direct or in a thread. Gives the last of the replies."""
        is_plain = under or channel.startswith("D")
        asked = await self.write(
            user, text if is_plain else f"{MENTION} {text}", channel=channel, under=under
        )
        await self.settled()
        return self.replies(asked)[-1]

    async def press(self, user, message, label):
        await self.deliver(press(user, message, message.controls[label]))
        await self.settled()

    def replies(self, message):
        return self.server.own(message.channel, message.root)

    @property
    def whispers(self):
        return [(each["user"], each["text"]) for each in self.server.whispers]

    async def settled(self):
        """Until Turnout owes Slack nothing, or waits for a person."""
        owed = select(func.count()).where(
            Task.connection_id == self.connection["id"], Task.status != "settled"
        )

        async def owes_nothing():
            async with self.team.services.db.read() as session:
                return not await session.scalar(owed)

        await eventually(owes_nothing)

    async def grant(self, user, **changes):
        people = await self.team.items("/api/people")
        (person,) = [each for each in people if each["user_id"] == f"slack:{user}"]
        response = await self.team.api.patch(f"/api/people/{person['id']}", json=changes)
        assert response.status_code == 200, response.text


@asynccontextmanager
async def slack_of(team):
    with SlackStandIn() as server:
        connection = await team.post("/api/connections", **server.connection())
        try:
            yield Slack(team, server, connection)
        finally:  # or what is owed would be tried for as long as the deployment runs
            await team.api.delete(f"/api/connections/{connection['id']}")
