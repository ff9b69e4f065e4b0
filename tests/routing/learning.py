"""For tests of the learned tiers inside the product, with the real encoder."""

from tests.deployment import eventually
from tests.office import Office
from turnout.workspaces.routing_state import count


def way(decision):
    return decision["tier"], decision["agent_id"]


async def learning_office(team):
    await team.api.patch("/api/routing/learning", json={"learning": True})
    return await trained(await Office.of(team))


async def trained(office):
    async def caught_up():
        state = await office.team.get("/api/routing/learning")
        return state["version"] and not (state["edits"] or state["answers"])

    await eventually(caught_up)
    return office


async def retrained(office):
    """A few answers of the model's are not yet worth a training, so this asks for one."""
    async with office.team.services.db.write() as session:
        await count(session, office.team.caller.workspace_id, edits=1)
    await trained(office)


async def decided(office, content, tier, **fields):
    """The agent, once that tier decides. The older classifier still answers while the newest one loads."""

    async def agent():
        decision = await office.preview(content, **fields)
        return decision["tier"] == tier and decision["agent_id"]

    return await eventually(agent)
