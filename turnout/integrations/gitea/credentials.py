from typing import Annotated, Literal

from pydantic import Field

from turnout.core.fields import BaseUrl, Token, pasted
from turnout.core.pasted import site_of_repository, with_scheme
from turnout.core.roles.credentials import HostCredentials, TrackerCredentials, new_secret
from turnout.core.settings import Settings
from turnout.integrations.forge.author import CommitEmail, CommitName, SigningKey, author_of
from turnout.integrations.forge.models import ISSUE_KEY
from turnout.integrations.gitea.client import SCOPES, GiteaClient
from turnout.integrations.gitea.host import GiteaHost
from turnout.integrations.gitea.issues import GiteaFeed, GiteaIngestor, GiteaTracker
from turnout.integrations.gitea.reviews import GiteaReviews
from turnout.integrations.gitea.rules import requires_signatures


def _home_page(text: str) -> str:
    return site_of_repository(with_scheme(text)) or with_scheme(text)


class GiteaCredentials(TrackerCredentials, HostCredentials):
    title = "Gitea"
    key_pattern = ISSUE_KEY
    ingestor = GiteaIngestor()

    kind: Literal["gitea"] = "gitea"
    base_url: Annotated[BaseUrl, pasted(_home_page)] = Field(
        description="Its home page, such as https://gitea.acme.example"
    )
    token: Token = Field(description=f"An access token with the scopes {SCOPES}.")
    webhook_secret: Token = Field(default_factory=new_secret)
    commit_name: CommitName = None
    commit_email: CommitEmail = None
    signing_key: SigningKey = None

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
        author = author_of(self.commit_name, self.commit_email, self.signing_key)
        return GiteaHost(self._client(settings), full_name, author)

    def reviews(self, settings: Settings, full_name: str) -> GiteaReviews:
        return GiteaReviews(self._client(settings), full_name)

    async def repositories(self, settings: Settings) -> list[str]:
        return await self._client(settings).repositories()

    async def requires_signatures(self, settings: Settings, full_name: str, branch: str) -> bool | None:
        return await requires_signatures(self._client(settings), full_name, branch)

    def _client(self, settings: Settings) -> GiteaClient:
        return GiteaClient(
            self.site,
            self.token.get_secret_value(),
            timeout=settings.http_timeout_seconds,
            allow_private=settings.allow_private_addresses,
            breaker=self.breaker,
        )
