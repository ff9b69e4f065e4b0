from typing import Any, Literal

from pydantic import Field

from turnout.agents.tools.toolkits import ToolkitCredentials
from turnout.core.errors import Conflict
from turnout.core.fields import Name, Token, reveal
from turnout.core.roles.credentials import ForwarderCredentials
from turnout.core.settings import Settings
from turnout.integrations.composio.client import ComposioClient
from turnout.integrations.composio.ingestor import ComposioIngestor
from turnout.llm.messages import ToolSpec


class ComposioCredentials(ForwarderCredentials, ToolkitCredentials):
    title = "Composio"
    tracker_kind = "jira"
    ingestor = ComposioIngestor()

    kind: Literal["composio"] = "composio"
    api_key: Token
    user_id: Name
    webhook_secret: Token | None = Field(None, description="COMPOSIO_WEBHOOK_SECRET applies if left out.")

    @classmethod
    def shared_secrets(cls, settings: Settings) -> list[str]:
        listed = (reveal(settings.composio_webhook_secret) or "").split(",")
        return [each.strip() for each in listed if each.strip()]

    async def check(self, settings: Settings) -> str:
        url = await self._client(settings).webhook_url()
        return f"Delivers to {url}" if url else "The key works; no webhook URL is set yet"

    async def subscribe(self, settings: Settings, project_key: str) -> str:
        return await self._client(settings).create_trigger(user_id=self.user_id, project_key=project_key)

    async def unsubscribe(self, settings: Settings, trigger_id: str) -> None:
        await self._client(settings).delete_trigger(trigger_id)

    async def register_webhook(self, settings: Settings, url: str, *, replace: bool) -> str:
        client = self._client(settings)
        current = await client.webhook_url()
        if current not in (None, url) and not replace:
            raise Conflict(f"This Composio project delivers to {current}, and can have only one address.")
        return await client.set_webhook_url(url)

    async def tools(self, settings: Settings, toolkit: str) -> list[ToolSpec]:
        return await self._client(settings).tools(toolkit)

    async def execute(self, settings: Settings, tool: str, arguments: dict[str, Any]) -> Any:
        return await self._client(settings).execute(tool, arguments, user_id=self.user_id)

    def _client(self, settings: Settings) -> ComposioClient:
        return ComposioClient(
            base_url=settings.composio_base_url,
            api_key=self.api_key.get_secret_value(),
            timeout=settings.http_timeout_seconds,
            breaker=self.breaker,
        )
