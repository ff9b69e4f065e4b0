"""Screenshots of a made-up workspace, for the README or, with --all, of every page.

Run with `.venv/bin/python -m tests.web.gallery docs/images`. The model is scripted, and the
charts' history is generated: none of it is a measurement.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.web import add_decisions
from cli.demo import script
from tests.deployment import deployed
from tests.office import Office, is_routing
from tests.web.browser import DESKTOP, PHONE, Tab, chromium
from turnout.core.logs import configure_logging
from turnout.triage.records import Step

REPLIES = {
    "Why was invoice 2041 higher than the last?": "Three seats were added on the 12th, charged for "
    "the rest of the month.\n\n| Item | Nov | Dec |\n|---|---|---|\n| Team plan | $480.00 | $480.00 |"
    "\n| 3 more seats | | $46.45 |\n\nFrom January the invoice is **$552.00**.",
    "Find me a flight to Lisbon on Tuesday": "Two direct flights fit:\n\n- **07:10**, landing at 09:55"
    "\n- **09:40**, landing at 12:25\n\nShall I hold a seat on the first?",
}
TICKETS = [
    {"id": "PILOT-7", "summary": "Rate-limit the API", "labels": ["backend", "api"], "components": ["api"]},
    {"id": "PILOT-8", "summary": "Tidy up before the launch"},
]
EVERY_PAGE = """/ /memory /runs /runs/new /runs/recipes /runs/outcomes /runs/sprints
    /routing /routing/decisions
/routing/review /routing/unrouted /routing/rules /setup /setup/tools
/setup/agents /setup/agents/new /setup/recipes /setup/recipes/new
/setup/documents /setup/documents/new
/setup/connections /setup/repositories /setup/repositories/new /setup/triggers /setup/keys
/setup/slack /runs/999 /sign-in""".split()  # noqa: SIM905


async def furnish(team, *, failing):
    """Gives the pages that show it best, by name."""
    office = await Office.of(team)
    key = (await team.post("/api/keys", name="Platform team", role="admin"))["key"]
    team.key = team.api.headers["X-API-Key"] = key
    await team.api.patch("/api/repositories/1/options", json={"run_tests": True})
    model = next(each for each in await team.items("/api/connections") if each["kind"] == "model")
    await team.api.patch(f"/api/connections/{model['id']}", json={"model": "gpt-4.1-mini"})

    def answer(messages):
        if is_routing(messages):
            return office.route(messages).replace("0.9,", "0.92,")
        return REPLIES.get(str(messages[-1]["content"])) or script.answer(messages)

    team.model.script = answer
    await team.chat("Send the March invoice to accounting")
    conversation = None
    for message in REPLIES:
        conversation = (await team.chat(message, conversation_id=conversation)).conversation_id
    _, run = await team.triage()
    await add_decisions(team.services.db, team.caller.workspace_id, 3000, days=14)
    pages = {"chat": f"/chat/{conversation}", "run": f"/runs/{run['id']}", "routing": "/routing"}
    if failing:
        await office.send("Something for nobody")
        await team.post("/api/routing/rules", intent_keywords=["refund"], target_agent_id=office.billing)
        team.world.refuse(Step.PR)
        pages["run-failed"] = f"/runs/{(await team.triage())[1]['id']}"
        pages["sprint"] = f"/runs/sprints/{(await team.post('/api/sprints', tickets=TICKETS))['id']}"
    return pages


async def main(out, everything):
    configure_logging("error")
    with tempfile.TemporaryDirectory() as folder:
        async with (
            deployed(Path(folder), f"sqlite:///{folder}/turnout.db") as deployment,
            deployment.team(Path(folder)) as team,
            chromium() as browser,
        ):
            pages, looks = await furnish(team, failing=everything), {"": (DESKTOP, "light")}
            if everything:
                pages |= {path.strip("/").replace("/", "-") or "home": path for path in EVERY_PAGE}
                looks["-phone"] = (PHONE, "dark")
            for suffix, (size, scheme) in looks.items():
                async with Tab.opened(
                    browser, deployment.url, team.key, viewport=size, color_scheme=scheme
                ) as tab:
                    tab.expected = ["404"]
                    for name, path in pages.items():
                        await tab.page.goto(path)
                        await tab.page.screenshot(path=out / f"{name}{suffix}.png")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), "--all" in sys.argv))
