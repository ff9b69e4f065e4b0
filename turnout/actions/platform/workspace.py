"""Actions for usage, health, people and set-up."""

from turnout.actions.registry import Actor, App, Listing, Nothing, action
from turnout.actions.tools import READ
from turnout.reports.periods import Period
from turnout.reports.usage import CostQuery, RankingQuery


@action(
    READ,
    examples=[
        "show our token consumption",
        "how many model calls have we made?",
        "LLM usage statistics for the week",
        "how many prompt tokens were used this month",
    ],
)
async def get_llm_usage_stats(app: App, caller: Actor, args: Period) -> object:
    """Report the usage of language models in a period: tokens and calls."""
    return await app.reports.usage(caller, args)


@action(
    READ,
    admin=True,
    examples=[
        "what did we spend this month?",
        "break down the costs by model",
        "how much are we paying for AI",
        "which agent is the most expensive",
        "show the bill so far",
    ],
)
async def get_cost_breakdown(app: App, caller: Actor, args: CostQuery) -> object:
    """Report spending in dollars, split by model, agent, purpose, user, ticket or day."""
    return await app.reports.costs(caller, args)


@action(
    READ,
    examples=[
        "which agents perform best?",
        "show the agent leaderboard",
        "what is our most used assistant",
        "compare agents by how many requests they handle",
        "which bots are idle or rarely used",
    ],
)
async def get_agent_ranking(app: App, caller: Actor, args: RankingQuery) -> object:
    """Rank the agents by requests handled, success rate or cost."""
    return await app.reports.agent_ranking(caller, args)


@action(
    READ,
    examples=[
        "is the system healthy?",
        "is anything down or broken",
        "check that the services are working",
        "is the server running normally",
    ],
)
async def get_system_health(app: App, caller: Actor, args: Nothing) -> object:
    """Check the platform's status: the database, Redis, Temporal and the model."""
    return await app.overview.health(caller)


@action(
    READ,
    examples=["tell me about this workspace", "who am I signed in as?", "show my organisation's details"],
)
async def get_workspace_info(app: App, caller: Actor, args: Nothing) -> object:
    """Show the current workspace: its name, what it holds, and this person's role."""
    return await app.overview.workspace(caller)


@action(
    READ,
    admin=True,
    examples=[
        "who is on my team?",
        "list the users and their roles",
        "who can sign in",
        "which people belong to this workspace",
    ],
)
async def list_team_members(app: App, caller: Actor, args: Nothing) -> object:
    """List the members of the workspace: the people and API keys that have access."""
    return await app.overview.team(caller)


@action(
    READ,
    admin=True,
    examples=["which services are connected?", "show our integrations", "are we linked to Jira and GitHub"],
)
async def list_connections(app: App, caller: Actor, args: Listing) -> object:
    """List the connected accounts: Jira, GitHub, Composio, databases and the model."""
    return await app.connections.page(caller, args.paging)
