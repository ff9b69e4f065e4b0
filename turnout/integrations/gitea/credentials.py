from typing import Literal

from pydantic import Field

from turnout.core.fields import BaseUrl, Token
from turnout.core.roles.credentials import HostCredentials, TrackerCredentials, new_secret
from turnout.core.settings import Settings
from turnout.integrations.forge.models import ISSUE_KEY
from turnout.integrations.gitea.client import SCOPES, GiteaClient
from turnout.integrations.gitea.host import GiteaHost
from turnout.integrations.gitea.issues import GiteaFeed, GiteaIngestor, GiteaTracker
from turnout.integrations.gitea.reviews import GiteaReviews


class GiteaCredentials(TrackerCredentials, HostCredentials):
    title = "Gitea"
    key_pattern = ISSUE_KEY
    ingestor = GiteaIngestor()

    kind: Literal["gitea"] = "gitea"
    base_url: BaseUrl = Field(description="Its home page, such as https://gitea.acme.example")
    token: Token = Field(description=f"An access token with the scopes {SCOPES}.")
    webhook_secret: Token = Field(default_factory=new_secret)

    @property
    def site(self) -> str:
        return self.base_url.removesuffix("/api/v1")

    async def check(self, settings: Settings) -> str:
        return f"Signed in to {self.site} as {(await self._client(settings).myself()).login}"

    def tracker(self, settings: Settings) -> GiteaTracker:
        return GiteaTracker(self._client(settings))

    def feed(self, settings: Settings) -> GiteaFeed:
        return GiteaFeed(self._client(settings))

    def host(self, settings: Settings, full_name: str) -> GiteaHost:
        return GiteaHost(self._client(settings), full_name)

    def reviews(self, settings: Settings, full_name: str) -> GiteaReviews:
        return GiteaReviews(self._client(settings), full_name)

    def _client(self, settings: Settings) -> GiteaClient:
        return GiteaClient(
            self.site,
            self.token.get_secret_value(),
            timeout=settings.http_timeout_seconds,
            allow_private=settings.allow_private_addresses,
            breaker=self.breaker,
        )
