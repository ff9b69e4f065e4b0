"""A workspace whose model follows a list of replies."""

from cli.standins.model import Calls
from tests.deployment import eventually
from tests.office import choice, is_routing


def call(name, /, **arguments):
    return Calls([(name, arguments)])


class Desk:
    def __init__(self, team, assistant):
        self.team, self.api, self.assistant = team, team.api, assistant
        self.replies = []
        team.model.script = self.respond

    @classmethod
    async def of(cls, team):
        (assistant,) = await team.items("/api/agents")
        return cls(team, assistant["id"])

    def respond(self, messages):
        if is_routing(messages):
            return choice(self.assistant)
        reply = self.replies.pop(0) if self.replies else "Done."
        return reply(messages) if callable(reply) else reply

    @property
    def asked(self):
        return [request for request in self.team.model.requests if not is_routing(request["messages"])]

    def offered(self, number=-1):
        return [tool["function"]["name"] for tool in self.asked[number].get("tools", ())]

    @property
    def told(self):
        return self.asked[-1]["messages"][-1]["content"]

    async def start(self, *replies, content="Please do it.", api=None, **target):
        self.replies = list(replies)
        body = {"content": content} | (target or {"agent_id": self.assistant})
        response = await (api or self.api).post("/api/requests", json=body)
        assert response.status_code == 200, response.text
        return response.json()["request_id"]

    async def turn(self, *replies, **options):
        return await self.team.request(await self.start(*replies, **options))

    async def question(self):
        (waiting,) = await eventually(
            lambda: self.team.items("/api/tool-calls", status="awaiting_confirmation")
        )
        return waiting

    async def answer(self, waiting, approve, api=None):
        path = f"/api/tool-calls/{waiting['id']}/confirmation"
        return await (api or self.api).post(path, json={"approve": approve})

    async def agent(self, name="Billing", **fields):
        return (await self.team.post("/api/agents", name=name, description=f"For {name}", **fields))["id"]

    async def agent_names(self):
        return [agent["name"] for agent in await self.team.items("/api/agents")][1:]


def statuses(request):
    return [each["status"] for each in request["tool_calls"]]
