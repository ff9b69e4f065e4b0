"""Actions that list the workspace's tools, and run those of Composio."""

from turnout.actions.registry import Actor, App, action
from turnout.actions.tools import DESTRUCTIVE, READ
from turnout.agents.tools.action import ComposioCall
from turnout.agents.tools.discovery import Search
from turnout.agents.tools.toolkits import ToolkitCredentials


@action(READ, examples=["what can you do?", "which tools could I give to an agent"])
async def list_tools(app: App, caller: Actor, args: Search) -> object:
    """Look up the tools of this workspace that fit a purpose, with the names to assign them by."""
    return await app.discovery.search(caller, args.query, limit=20)


async def _composio_call(app: App, caller: Actor, args: ComposioCall) -> str:
    await app.connections.choose(caller.workspace_id, ToolkitCredentials, None)
    return f"Run {args.tool_slug} through Composio"


@action(
    DESTRUCTIVE,
    outside=True,
    target=_composio_call,
    examples=[
        "send a message to my colleagues",
        "write an email to the customer",
        "notify the channel on Slack",
        "put an event in my calendar",
        "share the news with the team",
        "update a spreadsheet or a Notion page",
        "tell everybody about the change",
        "text or mail someone for me",
    ],
)
async def composio_execute(app: App, caller: Actor, args: ComposioCall) -> object:
    """Act in a connected app through Composio: send an email, a chat message or an update to people,
    schedule a meeting, edit a sheet. Covers Gmail, Slack, calendars, drives and more."""
    return await app.tool_servers.on_composio(caller.workspace_id, args.tool_slug, args.arguments)
