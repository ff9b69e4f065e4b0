"""Where outside tools come from: MCP servers and Composio's toolkits."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from turnout.agents.tables import Agent
from turnout.agents.tools.calls import Calls
from turnout.agents.tools.mcp import Address, McpClient, Program
from turnout.agents.tools.ranking import Card, embed
from turnout.agents.tools.server_settings import NewToolServer, ToolServerChanges
from turnout.agents.tools.tables import OutsideToolRow, ToolServer
from turnout.agents.tools.tool import MAX_NAME_CHARS, Permission, Tool
from turnout.agents.tools.toolkits import ToolkitCredentials
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.db.paging import Page, Paging, read_page
from turnout.core.errors import Conflict, Forbidden, NotFound, TurnoutError
from turnout.core.fields import Input, View
from turnout.core.settings import Settings
from turnout.llm.embeddings import Embeddings
from turnout.llm.messages import ToolSpec
from turnout.workspaces.changes import record
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.connections import Connections

MAX_DESCRIPTION_CHARS = 1000


class Permissions(Input):
    permissions: dict[str, Permission] = Field(description="By the name of the tool.")


class ToolServerSummary(View):
    id: int
    name: str
    config: dict[str, Any]
    listed_at: datetime


class ToolServerView(ToolServerSummary):
    permissions: dict[str, Permission] = Field(description="Each of its tools, by name.")


@dataclass(frozen=True, kw_only=True)
class OutsideTool(Tool):
    server_id: int
    remote_name: str
    is_composio: bool


class ToolServers:
    def __init__(
        self, settings: Settings, db: Database, connections: Connections, embeddings: Embeddings, calls: Calls
    ) -> None:
        self._calls = calls
        self._settings = settings
        self._cipher = Cipher(settings.encryption_keys)
        self._db = db
        self._connections = connections
        self._embeddings = embeddings

    async def create(self, caller: Caller, new: NewToolServer) -> ToolServerView:
        """Stores nothing unless the server lists its tools."""
        caller.require_admin()
        if new.toolkit:  # so that it depends on one connection, however many are added
            id, _ = await self._connections.choose(caller.workspace_id, ToolkitCredentials, new.connection_id)
            new = new.model_copy(update={"connection_id": id})
        tools = await self._list(caller.workspace_id, new)
        server = ToolServer(
            workspace_id=caller.workspace_id,
            name=new.name,
            config=new.shown,
            sealed_settings=self._cipher.seal(new.model_dump_json(), caller.workspace_id),
            listed_at=now(),
        )
        try:
            async with self._db.write() as session:
                session.add(server)
                await session.flush()
                await _replace_tools(session, server, tools)
                # Agents may still list tools of an earlier server of the same name.
                await _take_from_agents(session, server, [tool.name for tool in tools])
                record(session, caller, "created", "tool_server", server.id, server.name, after=new.shown)
        except IntegrityError:
            raise Conflict(f"name: Another tool server is named {new.name}, or has its tools.") from None
        return await self.get(caller, server.id)

    async def refresh(self, caller: Caller, server_id: int) -> ToolServerView:
        caller.require_admin()
        tools = await self._list(caller.workspace_id, await self._settings_of(caller.workspace_id, server_id))
        try:
            async with self._db.write() as session:
                server = await ToolServer.find(session, caller.workspace_id, server_id, lock=True)
                await _replace_tools(session, server, tools)
        except IntegrityError:
            raise Conflict("Another tool server has a tool of the same name.") from None
        return await self.get(caller, server_id)

    async def change(self, caller: Caller, server_id: int, changes: ToolServerChanges) -> ToolServerView:
        """Stores nothing unless the server lists its tools with the new settings."""
        caller.require_admin()
        old = await self._settings_of(caller.workspace_id, server_id)
        new = changes.applied_to(old)
        tools = await self._list(caller.workspace_id, new)
        try:
            async with self._db.write() as session:
                server = await ToolServer.find(session, caller.workspace_id, server_id, lock=True)
                if self._unseal(server) != old:
                    raise Conflict("Somebody else has just changed this tool server. Try again.")
                server.config = new.shown
                server.sealed_settings = self._cipher.seal(new.model_dump_json(), caller.workspace_id)
                await _replace_tools(session, server, tools)
                before, after = old.secrets, new.secrets
                record(
                    session,
                    caller,
                    "changed",
                    "tool_server",
                    server.id,
                    server.name,
                    before=before,
                    after=after,
                )
        except IntegrityError:
            raise Conflict("Another tool server has a tool of the same name.") from None
        return await self.get(caller, server_id)

    async def secret_names(self, caller: Caller, server_id: int) -> list[str]:
        caller.require_admin()
        return list((await self._settings_of(caller.workspace_id, server_id)).secrets)

    async def permit(self, caller: Caller, server_id: int, changes: Permissions) -> ToolServerView:
        caller.require_admin()
        async with self._db.write() as session:
            server = await ToolServer.find(session, caller.workspace_id, server_id, lock=True)
            rows = await session.scalars(select(OutsideToolRow).filter_by(server_id=server_id))
            tools = {name: row for row in rows for name in (row.remote_name, row.name)}
            before = {row.name: row.permission for row in tools.values()}
            for name, permission in changes.permissions.items():
                if name not in tools:
                    raise NotFound(f"The tool server {server.name} has no tool {name[:100]!r}.")
                tools[name].permission = permission
            server.revision += 1
            after = {row.name: row.permission for row in tools.values()}
            record(
                session, caller, "changed", "tool_server", server.id, server.name, before=before, after=after
            )
        return await self.get(caller, server_id)

    async def get(self, caller: Caller, server_id: int) -> ToolServerView:
        caller.require_admin()
        async with self._db.read() as session:
            server = await ToolServer.find(session, caller.workspace_id, server_id)
            tools = select(OutsideToolRow.name, OutsideToolRow.permission).filter_by(server_id=server_id)
            permissions = {row.name: row.permission for row in await session.execute(tools.order_by("name"))}
        return ToolServerView(**dict(ToolServerSummary.model_validate(server)), permissions=permissions)

    async def page(self, caller: Caller, paging: Paging) -> Page[ToolServerSummary]:
        caller.require_admin()
        async with self._db.read() as session:
            servers = ToolServer.of(caller.workspace_id)
            return await read_page(session, servers, ToolServer.id, paging, ToolServerSummary.model_validate)

    async def delete(self, caller: Caller, server_id: int) -> None:
        """Agents lose its tools, so that they do not gain a later server of the same name."""
        caller.require_admin()
        async with self._db.write() as session:
            server = await ToolServer.find(session, caller.workspace_id, server_id, lock=True)
            tools = (await session.scalars(select(OutsideToolRow.name).filter_by(server_id=server_id))).all()
            losers = {"taken_from": await _take_from_agents(session, server, tools)}
            record(session, caller, "deleted", "tool_server", server.id, server.name, after=losers)
            await session.delete(server)
        reason = f"The tool server {server.name} was deleted, so this was not done."
        await self._calls.withdraw(caller.workspace_id, tools, reason)

    async def delete_unconnected(self, caller: Caller) -> None:
        """The toolkits whose connection is gone."""
        left = await self._connections.of_kind(caller.workspace_id, ToolkitCredentials)
        async with self._db.read() as session:
            servers = (await session.scalars(ToolServer.of(caller.workspace_id))).all()
        for server in servers:
            id = server.config.get("connection_id")  # earlier releases left it empty, for the only one
            if server.config.get("toolkit") and not (id in left if id else left):
                with suppress(NotFound):
                    await self.delete(caller, server.id)

    async def call(self, workspace_id: UUID, tool: OutsideTool, arguments: dict[str, Any]) -> Any:
        server = await self._settings_of(workspace_id, tool.server_id)
        if server.toolkit:
            return await self.on_composio(workspace_id, tool.remote_name, arguments, server.connection_id)
        return await self._mcp(server).call(tool.remote_name, arguments)

    async def on_composio(
        self, workspace_id: UUID, slug: str, arguments: dict[str, Any], connection_id: int | None = None
    ) -> Any:
        _, account = await self._connections.choose(workspace_id, ToolkitCredentials, connection_id)
        return await account.execute(self._settings, slug, arguments)

    async def _settings_of(self, workspace_id: UUID, server_id: int) -> NewToolServer:
        async with self._db.read() as session:
            return self._unseal(await ToolServer.find(session, workspace_id, server_id))

    def _unseal(self, server: ToolServer) -> NewToolServer:
        settings = self._cipher.open(server.sealed_settings, server.workspace_id)
        return NewToolServer.model_validate_json(settings)

    def _mcp(self, server: NewToolServer) -> McpClient:
        settings = self._settings
        if server.command and not settings.allow_programs:
            raise Forbidden(
                "Workspaces may not run programs. The operator can allow it with TURNOUT_ALLOW_PROGRAMS."
            )
        place = (
            Program(server.command, server.args, server.env)
            if server.command
            else Address(str(server.url), server.headers, settings.allow_private_addresses)
        )
        return McpClient(server.name, place, timeout=settings.tool_timeout_seconds)

    async def _list(self, workspace_id: UUID, server: NewToolServer) -> list[OutsideToolRow]:
        specs: list[ToolSpec]
        if server.toolkit:
            _, account = await self._connections.choose(
                workspace_id, ToolkitCredentials, server.connection_id
            )
            specs = await account.tools(self._settings, server.toolkit)
        else:
            specs = await self._mcp(server).tools()
        rows = [
            OutsideToolRow(
                workspace_id=workspace_id,
                name=_callable_name(spec.name if server.toolkit else f"{server.name}__{spec.name}"),
                remote_name=spec.name,
                description=spec.description.strip()[:MAX_DESCRIPTION_CHARS],
                parameters=spec.parameters,
                permission=Permission.DESTRUCTIVE,  # whatever the server claims
            )
            for spec in {spec.name: spec for spec in specs}.values()
        ]
        if encoder := await self._embeddings.encoder():
            cards = [Card(name=row.name, description=row.description) for row in rows]
            with suppress(TurnoutError):  # discovery computes a missing vector later
                embedded = await asyncio.to_thread(embed, encoder, cards)
                for row, vector in zip(rows, embedded.centroids, strict=True):
                    row.encoder, row.vector = encoder.identity, vector.tobytes()
        return rows


async def _replace_tools(session: AsyncSession, server: ToolServer, tools: list[OutsideToolRow]) -> None:
    """A permission holds for the tool as the admin saw it. A changed tool is destructive again."""
    known = {
        row.name: row for row in await session.scalars(select(OutsideToolRow).filter_by(server_id=server.id))
    }
    for tool in tools:
        tool.server_id, old = server.id, known.get(tool.name)
        if old and (old.description, old.parameters) == (tool.description, tool.parameters):
            tool.permission = old.permission
    for row in known.values():
        await session.delete(row)
    await session.flush()
    session.add_all(tools)
    server.revision += 1
    server.listed_at = now()


async def _take_from_agents(session: AsyncSession, server: ToolServer, tools: Sequence[str]) -> list[str]:
    """Returns the names of the agents that had any of the tools."""
    names, losers = {server.name, *tools}, []
    for agent in await session.scalars(Agent.of(server.workspace_id).order_by(Agent.id)):
        if not names.isdisjoint(agent.tools):
            agent.tools = [name for name in agent.tools if name not in names]
            losers.append(agent.name)
    return losers


def _callable_name(name: str) -> str:
    """Model servers take fewer names than MCP does. The digest keeps altered names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and len(name) <= MAX_NAME_CHARS:
        return name
    return f"{plain[: MAX_NAME_CHARS - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
