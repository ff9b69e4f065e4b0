from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from turnout.core.envelope import ChannelSource
from turnout.core.fields import BaseUrl, Token, reveal
from turnout.core.outside.http import Http
from turnout.core.roles.channel import Delivery
from turnout.core.roles.credentials import ChannelCredentials
from turnout.core.settings import Settings
from turnout.integrations.slack import events

if TYPE_CHECKING:
    from turnout.integrations.slack.channel import SlackChannel

API_URL = "https://slack.com/api"


class SlackCredentials(ChannelCredentials):
    title = "Slack"
    source = ChannelSource.SLACK

    kind: Literal["slack"] = "slack"
    bot_token: Token = Field(description="Under OAuth & Permissions. It starts with xoxb-.")
    signing_secret: Token = Field(description="Under Basic Information.")
    app_token: Token | None = Field(
        None,
        description="For Socket Mode: an app-level token with connections:write, made under "
        "Basic Information. It starts with xapp-.",
    )
    base_url: BaseUrl | None = Field(None, description=f"In place of {API_URL}/, as for GovSlack.")

    @property
    def listens(self) -> bool:
        return self.app_token is not None

    def read(self, headers: Mapping[str, str], body: bytes) -> Delivery:
        events.verify(headers, body, self.signing_secret.get_secret_value())
        return events.read_body(body)

    def channel(self, settings: Settings) -> "SlackChannel":
        # Imported here, since the SDK would slow the start of every command.
        from turnout.integrations.slack.channel import SlackChannel
        from turnout.integrations.slack.client import SlackClient

        http = Http(self.title, settings.http_timeout_seconds, settings.allow_private_addresses, self.breaker)
        client = SlackClient(http, self.base_url or API_URL, self.bot_token.get_secret_value())
        return SlackChannel(client, reveal(self.app_token))

    async def check(self, settings: Settings) -> str:
        return await self.channel(settings).check()
