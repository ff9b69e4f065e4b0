"""An MCP server made with the official SDK. Run as a program, it serves stdio."""

import asyncio
import os

from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import Response

TOKEN = "a-notebook-token"


class Notes:
    def __init__(self):
        self.written, self.may_answer = [], asyncio.Event()
        self.may_answer.set()
        self.server = server = MCPServer("notes", log_level="CRITICAL")

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def read_notes() -> str:
            """Read the shopping list in the kitchen notebook."""
            return "\n".join(self.written) or "Nothing yet."

        @server.tool()
        async def add_note(text: str) -> str:
            """Write an item on the shopping list."""
            self.written.append(text)
            await self.may_answer.wait()
            return "Noted."

        @server.tool(name="env.list")
        def environment() -> str:
            """Show the environment variables."""
            return "\n".join(f"{name} is {value}" for name, value in os.environ.items())

    def app(self):
        inner = self.server.streamable_http_app(json_response=True)

        async def guarded(scope, receive, send):
            allowed = scope["type"] != "http" or (b"x-token", TOKEN.encode()) in scope["headers"]
            await (inner if allowed else Response(status_code=401))(scope, receive, send)

        return guarded

    async def add_to(self, team, **permissions):
        server = await team.post("/api/tool-servers", name="notes", url=self.url, headers={"X-Token": TOKEN})
        changed = await team.api.patch(f"/api/tool-servers/{server['id']}", json={"permissions": permissions})
        assert changed.status_code == 200, changed.text
        return changed.json()


if __name__ == "__main__":
    Notes().server.run()
