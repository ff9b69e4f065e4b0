"""The demo's second part: the router needs the model less with every message."""

import asyncio
import json
import re
from typing import Any

import httpx2

from cli.demo.world import post
from cli.terminal import Screen
from turnout.services import Services

AGENTS = {
    "Billing": "Invoices, refunds and payment methods.",
    "IT Help": "Laptops, passwords and access to systems.",
    "People": "Leave, pay and benefits.",
}
TRAINING_WAIT_SECONDS = 20

_CLUES = {"charged": "Billing", "vpn": "IT Help", "expense": "Billing"}  # the last is the script's mistake
_REWORDED = "My VPN connection keeps dropping"
_PAYROLL = "When are my travel expenses paid back?"


def scripted_choice(messages: list[dict[str, Any]]) -> str | None:
    """The scripted model's answer, if this is a routing call."""
    if '"orchestrate"' not in messages[0]["content"]:
        return None
    ids = {name: int(id) for id, name in re.findall(r"(?m)^(\d+)\. (.+?):", messages[0]["content"])}
    name = next((name for clue, name in _CLUES.items() if clue in messages[-1]["content"].lower()), "")
    return json.dumps({"agent_id": ids.get(name), "confidence": 0.9, "reasoning": "The script says so."})


async def show_routing(screen: Screen, services: Services, api: httpx2.AsyncClient) -> None:
    screen.heading(f"Routing between three agents: {', '.join(AGENTS)}")

    async def send(content: str) -> dict[str, Any]:
        sent = await post(api, "/api/requests", content=content)
        decision = sent["decision"]
        way = f"{decision['target'] or 'nobody':<8} {decision['tier']:<11}"
        screen.say(
            f"  {content:<44} → ",
            (way, "bold"),
            ("" if decision["tier"] == "llm" else "no model call", "green"),
        )
        return sent

    async def add(name: str) -> int:
        return int((await post(api, "/api/agents", name=name, description=AGENTS[name]))["id"])

    await add("Billing")
    await add("IT Help")
    await send("The VPN drops every few minutes")
    await send("the vpn drops every few minutes")
    await send("I cannot connect to the VPN")  # training doubts an answer that no other supports
    people = await add("People")  # only now: a new agent starts a training, which a few answers may not
    if await _has_learned(services, api):
        await send(_REWORDED)
    else:
        screen.say("  The learned tier is left out: it is not ready. `turnout doctor` tries its encoder.")
    wrong = await send(_PAYROLL)
    await post(api, "/api/routing/corrections", request_id=wrong["request_id"], correct_agent_id=people)
    screen.say(("    The sender corrects that to People.", "dim"))
    await send(_PAYROLL)


async def _has_learned(services: Services, api: httpx2.AsyncClient) -> bool:
    try:
        async with asyncio.timeout(TRAINING_WAIT_SECONDS):
            if not await services.embeddings.encoder():
                return False
            while (await post(api, "/api/routing/preview", content=_REWORDED))["tier"] != "learned":
                await asyncio.sleep(0.1)
    except TimeoutError:
        return False
    return True
