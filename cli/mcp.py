"""`turnout mcp`: Turnout's actions for an editor or another agent, through the HTTP API."""

from __future__ import annotations

import asyncio
import json
import os
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import httpx2
import typer

from turnout.core.errors import Invalid, NotConfigured, Refused, TurnoutError, Unavailable

if TYPE_CHECKING:
    from mcp import types

TIMEOUT_SECONDS = 300


def mcp(
    url: Annotated[
        str, typer.Option(envvar="TURNOUT_URL", help="Where Turnout's API is.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """Serve the read and write actions over MCP on stdio, under the role of the key in TURNOUT_API_KEY."""
    key = os.environ.get("TURNOUT_API_KEY", "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise NotConfigured("Set TURNOUT_API_KEY to an API key. Its role decides which actions are served.")
    asyncio.run(_serve(url.strip(), key))


async def _serve(url: str, key: str) -> None:
    from mcp import stdio_server, types
    from mcp.server import Server

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await _tools(api))

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            call = await _ask(
                api, "POST", f"/api/actions/{quote(asked.name, safe='')}/run", asked.arguments or {}
            )
            failed = call["status"] != "succeeded"
            text = call["error"] if failed else json.dumps(call["result"], ensure_ascii=False)
        except TurnoutError as error:
            failed, text = True, str(error)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    try:
        api = httpx2.AsyncClient(base_url=url, headers={"X-API-Key": key}, timeout=TIMEOUT_SECONDS)
    except httpx2.InvalidURL:
        raise Invalid("--url must look like http://127.0.0.1:8000.") from None
    async with api:
        await _tools(api)  # reports a wrong key or address now, not at the first call
        server = Server(
            "turnout", version=version("turnout"), on_list_tools=list_tools, on_call_tool=call_tool
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


async def _tools(api: httpx2.AsyncClient) -> list[types.Tool]:
    from mcp import types

    return [
        types.Tool(
            name=action["name"],
            description=action["description"],
            input_schema=action["parameters"],
            annotations=types.ToolAnnotations(
                read_only_hint=action["permission"] == "read", destructive_hint=False
            ),
        )
        for action in (await _ask(api, "GET", "/api/actions?limit=1000"))["items"]  # ours come first
        if action["group"] == "platform" and action["permission"] != "destructive"
    ]


async def _ask(api: httpx2.AsyncClient, method: str, path: str, body: object = None) -> Any:
    try:
        response = await api.request(method, path, json=body)
        answer = response.json()
    except (httpx2.RequestError, ValueError):
        raise Unavailable(
            f"Turnout does not answer at {api.base_url}. Start it with `turnout dev`, or give --url."
        ) from None
    if response.is_error:
        raise Refused(str(answer.get("detail", response.reason_phrase)))
    return answer
