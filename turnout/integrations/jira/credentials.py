import re
from typing import Annotated, Literal

from pydantic import Field

from turnout.core.envelope import ChannelSource
from turnout.core.errors import NotFound, Refused
from turnout.core.fields import BaseUrl, Name, Token, pasted
from turnout.core.outside.http import Http
from turnout.core.roles.credentials import TrackerCredentials, new_secret
from turnout.core.settings import Settings
from turnout.integrations.jira.client import JiraClient
from turnout.integrations.jira.feed import JiraFeed
from turnout.integrations.jira.ingestor import JiraIngestor
from turnout.integrations.jira.sign_in import explain_refusal, is_gateway, site_of
from turnout.sprint.live import BacklogCredentials

SiteUrl = Annotated[BaseUrl, pasted(site_of)]


class JiraCredentials(TrackerCredentials, BacklogCredentials):
    title = "Jira"
    key_pattern = re.compile(r"(?P<project>[A-Za-z][A-Za-z0-9_]{0,99})-[0-9]{1,18}")
    example_key = "PILOT-12"
    ingestor = JiraIngestor()
    source = ChannelSource.JIRA_TRIGGER

    kind: Literal["jira"] = "jira"
    base_url: SiteUrl = Field(
        description="Such as https://acme.atlassian.net, or the address of any of its boards."
    )
    browse_url: SiteUrl | None = Field(
        None, description="The site's own address, if the base URL is a gateway."
    )
    email: Name | None = Field(
        None, description="That of the token's owner. Leave out for a Data Center personal access token."
    )
    api_token: Token
    webhook_secret: Token = Field(default_factory=new_secret)

    @property
    def site(self) -> str:
        return self.browse_url or self.base_url

    async def check(self, settings: Settings) -> str:
        try:
            found = f"Signed in to {self.site} as {(await self.tracker(settings).myself()).name}"
        except NotFound:
            raise Refused(
                f"There is no Jira at {self.base_url}. Give the address of its home page."
            ) from None
        except Refused as refusal:
            http = Http(self.title, settings.http_timeout_seconds, settings.allow_private_addresses)
            raise Refused(await explain_refusal(http, self.base_url, self.email, str(refusal))) from None
        if is_gateway(self.base_url) and not self.browse_url:
            return (
                f"{found}. Warning: links to tickets will not open until the site is given as the browse URL"
            )
        return found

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
