import re

from cli.demo.routing import scripted_choice, show_routing
from cli.terminal import Screen
from tests.deployment import eventually


async def test_the_demo_shows_the_learned_tier_though_training_ends_before_its_first_message(
    one_team, capsys
):
    async def is_trained():
        return not (await one_team.services.lessons.learning(one_team.caller)).edits

    async def let_training_end(response):
        if response.url.path == "/api/agents":
            await eventually(is_trained)

    await one_team.api.patch("/api/routing/learning", json={"learning": True})
    one_team.api.event_hooks["response"].append(let_training_end)
    one_team.model.script = lambda messages: scripted_choice(messages) or "Done."

    await show_routing(Screen(), one_team.services, one_team.api)

    for request in await one_team.items("/api/requests"):
        await one_team.request(request["id"])  # the model must outlive the agents' replies
    tiers = re.findall(r"→ .{8} (\w+)", capsys.readouterr().out)
    assert tiers == ["llm", "cache", "llm", "learned", "llm", "correction"]
