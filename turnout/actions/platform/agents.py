from pydantic import Field

from turnout.actions.registry import Actor, App, Listing, action
from turnout.actions.tools import DESTRUCTIVE, READ, WRITE
from turnout.agents.service import AgentChanges, AgentView, NewAgent, Tools
from turnout.core.fields import Id, Input, checked

EXAMPLES_SHOWN = 10


class OneAgent(Input):
    agent_id: Id = Field(description="An id from list_agents.")


class ChangedAgent(AgentChanges, OneAgent):
    pass


class Assignment(OneAgent):
    tools: Tools
    replace: bool = Field(False, description="Take away the tools that it has now.")


def _brief(agent: AgentView) -> AgentView:
    return agent.model_copy(update={"examples": agent.examples[:EXAMPLES_SHOWN]})


@action(
    WRITE,
    admin=True,
    examples=[
        "create me an agent for refunds",
        "make a new agent",
        "set up a bot to handle IT tickets",
        "I want an assistant that deals with recruiting",
        "add a new specialist agent called Nova",
    ],
)
async def create_agent(app: App, caller: Actor, args: NewAgent) -> object:
    """Create a new agent, an assistant for one kind of request. Matching messages are routed to it."""
    return _brief(await app.agents.create(caller, args))


@action(
    READ,
    examples=[
        "list my agents",
        "what agents do we have?",
        "show all the bots and assistants",
        "which agents are available",
    ],
)
async def list_agents(app: App, caller: Actor, args: Listing) -> object:
    """List all agents of the workspace, with their ids and what each is for."""
    page = await app.agents.page(caller, args.paging)
    return page.model_dump(exclude={"items": {"__all__": {"instructions", "examples", "created_at"}}})


@action(
    READ,
    examples=[
        "show the details of the refunds agent",
        "what does the travel bot do?",
        "which prompt and tools does this assistant have",
        "look up agent 2",
    ],
)
async def get_agent(app: App, caller: Actor, args: OneAgent) -> object:
    """Show one agent's configuration: its description, instructions, examples and tools."""
    return _brief(await app.agents.get(caller, args.agent_id))


@action(
    WRITE,
    admin=True,
    examples=[
        "change the refunds agent's instructions",
        "give the bot a different name",
        "tweak the assistant's prompt so that its tone is friendlier",
        "modify an agent's settings",
        "the bot should behave differently, adjust it",
    ],
)
async def update_agent(app: App, caller: Actor, args: ChangedAgent) -> object:
    """Edit an existing agent's name, description, instructions or examples. Give only what changes."""
    changes = checked(AgentChanges, **args.model_dump(exclude={"agent_id"}, exclude_unset=True))
    return _brief(await app.agents.update(caller, args.agent_id, changes))


@action(
    WRITE,
    admin=True,
    examples=[
        "give the refunds agent access to the database",
        "connect GitHub tools to this bot",
        "allow an assistant to use the calendar",
        "take a tool away from an agent",
        "the agent needs permission to search and send mail",
    ],
)
async def assign_tools_to_agent(app: App, caller: Actor, args: Assignment) -> object:
    """Grant an agent the use of tools or apps. list_tools gives their names."""
    kept = [] if args.replace else (await app.agents.get(caller, args.agent_id)).tools
    changes = checked(AgentChanges, tools=[*kept, *args.tools])
    return _brief(await app.agents.update(caller, args.agent_id, changes))


async def _agent(app: App, caller: Actor, args: OneAgent) -> str:
    agent = await app.agents.get(caller, args.agent_id)
    return f"Delete the agent {agent.name} (id {agent.id}), with its rules and examples"


@action(
    DESTRUCTIVE,
    admin=True,
    target=_agent,
    examples=[
        "get rid of the billing bot",
        "delete the refunds agent",
        "remove an assistant permanently",
        "destroy agent 2",
        "shut that agent down forever, nobody uses it",
    ],
)
async def delete_agent(app: App, caller: Actor, args: OneAgent) -> object:
    """Delete an agent, so that requests are no longer routed to it."""
    await app.agents.delete(caller, args.agent_id)
    return {"deleted": args.agent_id}
