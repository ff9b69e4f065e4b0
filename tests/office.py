"""A workspace with two agents, and a scripted model that routes by a word."""

import json
import re

AGENTS = {
    "Billing": "Invoices, payments, refunds and charges on a customer's card",
    "Travel": "Flights, hotels, trains and other travel bookings",
}


def is_routing(messages):
    return messages[0]["content"].startswith("You route")


def choice(agent_id, confidence=0.9, **more):
    return json.dumps({"agent_id": agent_id, "confidence": confidence, "reasoning": "It fits.", **more})


class Office:
    """Set `route` to change what the routing model answers, and `reply` for the agents."""

    def __init__(self, team, ids):
        self.team, self.billing, self.travel = team, ids["Billing"], ids["Travel"]
        team.model.script = lambda messages: (self.route if is_routing(messages) else self.reply)(messages)

    @classmethod
    async def of(cls, team):
        made = [await team.post("/api/agents", name=name, description=text) for name, text in AGENTS.items()]
        return cls(team, {agent["name"]: agent["id"] for agent in made})

    def route(self, messages):
        text = messages[-1]["content"].rpartition("Message:")[2].lower()
        return choice(self.billing if "invoice" in text else self.travel if "flight" in text else None)

    def reply(self, messages):
        return f"{re.match(r'You are (.+?)[.]', messages[0]['content'])[1]} heard: {messages[-1]['content']}"

    @property
    def routing_calls(self):
        return sum(is_routing(request["messages"]) for request in self.team.model.requests)

    async def send(self, content, **fields):
        sent = await self.team.post("/api/requests", content=content, **fields)
        return sent["decision"] | {"request_id": sent["request_id"]}

    async def preview(self, content, **fields):
        return await self.team.post("/api/routing/preview", content=content, **fields)

    async def correct(self, decision, agent_id):
        body = {"request_id": decision["request_id"], "correct_agent_id": agent_id}
        return await self.team.post("/api/routing/corrections", **body)
