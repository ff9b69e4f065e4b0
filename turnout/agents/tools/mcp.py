"""An MCP server, over streamable HTTP or as a program. Each call has a session of its own, so any worker
can make it, and no program outlives it."""

import asyncio
import base64
import json
import re
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import parse_qsl, urlsplit

import httpx2
from pydantic_core import from_json

from turnout.core.errors import Refused, TooLarge, TurnoutError, Unavailable
from turnout.core.outside.http import Http
from turnout.core.outside.reply_size import SizeLimit
from turnout.core.outside.whole_characters import whole_characters
from turnout.core.redaction import MASK, redact
from turnout.core.text_files import to_text
from turnout.llm.messages import ToolSpec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

MAX_TOOLS = 2000
MAX_REPLY_MEGABYTES = 16  # over HTTP; a program runs only where the operator trusts workspaces with the host
MAX_TEXT_CHARS = 1_000_000  # far more than is kept, and little enough to redact quickly
_LAST_WORDS = 300


@dataclass(frozen=True)
class Address:
    url: str
    headers: Mapping[str, str]
    allow_private: bool


@dataclass(frozen=True)
class Program:
    """It gets `env` and the SDK's few harmless variables, such as PATH, and none of Turnout's own."""

    command: str
    args: Sequence[str]
    env: Mapping[str, str]


class McpClient:
    def __init__(self, name: str, place: Address | Program, *, timeout: float) -> None:
        self._server = f"The MCP server {name}"
        self._place = place
        self._http = Http(self._server, timeout, isinstance(place, Address) and place.allow_private)

    async def tools(self) -> list[ToolSpec]:
        tools: list[ToolSpec] = []
        async with self._session("list its tools") as session:
            cursor = None
            while True:
                page = await session.list_tools(cursor=cursor)
                tools += [
                    ToolSpec(name=tool.name, description=tool.description or "", parameters=tool.input_schema)
                    for tool in page.tools
                ]
                if len(tools) > MAX_TOOLS:
                    raise TooLarge(f"{self._server} has more than {MAX_TOOLS:,} tools.")
                if not (cursor := page.next_cursor):
                    return tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        async with self._session(f"run {tool}") as session:
            result = await session.call_tool(tool, arguments)
        text = await asyncio.to_thread(_whole_text, result)
        if result.is_error:
            raise Refused(f"{tool} failed: {self._without_secrets(text)[:2000]}")
        return await asyncio.to_thread(self._without_secrets, text)

    @asynccontextmanager
    async def _session(self, action: str) -> AsyncIterator["Client"]:
        # The SDK takes half a second to import, and most processes never need it.
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        place, statuses, limit = self._place, [], SizeLimit(self._server, MAX_REPLY_MEGABYTES)

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":  # a server may refuse the SDK's GET and DELETE with 405
                statuses.append(response.status_code)

        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            try:
                async with self._http.deadline(action), AsyncExitStack() as stack:
                    if isinstance(place, Program):
                        program = StdioServerParameters(
                            command=place.command, args=list(place.args), env=dict(place.env)
                        )
                        transport = stdio_client(program, errlog=stderr)
                    else:
                        await self._http.check_address(place.url)
                        hooks: dict[str, Any] = {
                            "event_hooks": {"response": [note_status, limit, whole_characters]}
                        }
                        http = httpx2.AsyncClient(
                            headers=place.headers, **self._http.client_options() | hooks
                        )
                        transport = streamable_http_client(
                            place.url,
                            http_client=await stack.enter_async_context(http),
                            max_sse_event_size=None,
                        )
                    yield await stack.enter_async_context(Client(transport))
            except Exception as error:  # the SDK's, its transports' and the system's, often in groups
                status = statuses[-1] if statuses else 200
                raise limit.failure or self._failure(error, status, stderr) from None

    def _failure(self, error: BaseException, status: int, stderr: TextIO) -> TurnoutError:
        from mcp import ConnectionClosedError, MCPError

        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TurnoutError):
            return error
        if isinstance(error, OSError) and isinstance(self._place, Program):
            return Refused(f"{self._server} cannot be started: {self._place.command}: {error.strerror}.")
        if status in (401, 403):
            return Refused(f"{self._server} refused the credentials (HTTP {status}). Check its headers.")
        if status >= 400:
            return Unavailable(f"{self._server} answered HTTP {status}. Its URL often ends in /mcp.")
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return Refused(f"{self._server} said: {self._without_secrets(str(error))[:2000]}")
        stderr.seek(max(stderr.seek(0, 2) - 10 * _LAST_WORDS, 0))
        said = " ".join(self._without_secrets(stderr.read()).split())[-_LAST_WORDS:]
        return Unavailable(
            f"{self._server} could not be reached, or broke off."
            + (f" It last wrote: {said}" if said else "")
        )

    def _without_secrets(self, text: str) -> str:
        place = self._place
        if isinstance(place, Program):
            given = list(place.env.values())
        else:  # hosted servers often take their key in the URL
            url = urlsplit(place.url)
            parts = [*url.path.split("/"), *(value for _, value in parse_qsl(url.query))]
            given = [*place.headers.values(), *(part for part in parts if re.search(r"\d", part))]
        text = text[:MAX_TEXT_CHARS]
        for value in given:
            # Short values, such as "true" or "UTC", are settings.
            if len(secret := value.removeprefix("Bearer ")) >= 12:
                text = text.replace(secret, MASK)
        return redact(text)


def _whole_text(result: "CallToolResult") -> str:
    """The text, and then the structured data unless the text only repeats it, as most servers' does."""
    blocks, data = [_as_text(block) for block in result.content], result.structured_content
    said = [_parsed(each) for each in blocks]
    repeats = [*blocks, *said, blocks, said]
    # The SDK wraps a value that is no object as its `result`, and gives each item of a list a block.
    if data is not None and not any(data in (each, {"result": each}) for each in repeats if blocks):
        blocks.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(blocks)


def _parsed(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text


def _as_text(block: Any) -> str:
    if block.type == "text":
        return str(block.text)
    if block.type == "resource_link":
        return str(block.uri)
    if block.type == "resource" and hasattr(block.resource, "text"):
        return str(block.resource.text)
    if block.type == "resource" and (block.resource.mime_type or "").startswith("text/"):
        with suppress(ValueError):
            return to_text(base64.b64decode(block.resource.blob))
    return f"[{block.type} content, left out]"
