import re
from typing import Literal

from pydantic import Field

from turnout.core.envelope import ChannelSource
from turnout.core.fields import BaseUrl, Name, Token
from turnout.core.roles.credentials import TrackerCredentials, new_secret
from turnout.core.settings import Settings
from turnout.integrations.jira.client import JiraClient
from turnout.integrations.jira.feed import JiraFeed
from turnout.integrations.jira.ingestor import JiraIngestor
from turnout.sprint.live import BacklogCredentials


class JiraCredentials(TrackerCredentials, BacklogCredentials):
    title = "Jira"
    key_pattern = re.compile(r"(?P<project>[A-Za-z][A-Za-z0-9_]{0,99})-[0-9]{1,18}")
    example_key = "PILOT-12"
    ingestor = JiraIngestor()
    source = ChannelSource.JIRA_TRIGGER

    kind: Literal["jira"] = "jira"
    base_url: BaseUrl
    browse_url: BaseUrl | None = Field(None, description="The site's own address, if base_url is a gateway.")
    email: Name | None = Field(None, description="Leave out for a Data Center personal access token.")
    api_token: Token
    webhook_secret: Token = Field(default_factory=new_secret)

    @property
    def site(self) -> str:
        return self.browse_url or self.base_url

    async def check(self, settings: Settings) -> str:
        return f"Signed in to {self.site} as {(await self.tracker(settings).myself()).name}"

    def tracker(self, settings: Settings) -> JiraClient:
        return JiraClient(
            base_url=self.base_url,
            browse_url=self.browse_url,
            email=self.email,
            api_token=self.api_token.get_secret_value(),
            timeout=settings.http_timeout_seconds,
            allow_private=settings.allow_private_addresses,
            breaker=self.breaker,
        )

    def feed(self, settings: Settings) -> JiraFeed:
        return JiraFeed(self.tracker(settings))

    def backlog(self, settings: Settings) -> JiraClient:
        return self.tracker(settings)
