import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import Field, PositiveInt, SecretStr, model_validator

from turnout.core.fields import BaseUrl, Token, pasted, reveal
from turnout.core.outside.http import Http
from turnout.core.pasted import site_of_repository, with_scheme
from turnout.core.roles.credentials import HostCredentials, TrackerCredentials, new_secret
from turnout.core.settings import Settings
from turnout.integrations.forge.author import CommitEmail, CommitName, SigningKey, author_of
from turnout.integrations.forge.models import ISSUE_KEY
from turnout.integrations.github.client import FOR_CHECKS, FOR_CODE, FOR_ISSUES, GitHubClient, addresses
from turnout.integrations.github.host import GitHubHost
from turnout.integrations.github.issues import GitHubFeed, GitHubIngestor, GitHubTracker
from turnout.integrations.github.reviews import GitHubReviews
from turnout.integrations.github.rules import requires_signatures


def _api_url(text: str) -> str:
    url = with_scheme(text)
    if re.match(r"https://(www\.)?github\.com[/?#].", url):
        return "https://api.github.com"
    site = site_of_repository(url)
    return f"{site.removesuffix('/repos').removesuffix('/api/v3')}/api/v3" if site else url


class GitHubCredentials(TrackerCredentials, HostCredentials):
    title = "GitHub"
    key_pattern = ISSUE_KEY
    ingestor = GitHubIngestor()

    kind: Literal["github"] = "github"
    base_url: Annotated[BaseUrl, pasted(_api_url)] = Field(
        "https://api.github.com", description="Enterprise Server: https://HOST/api/v3"
    )
    token: Token | None = Field(
        None, description="Give this, or an App. The one given last replaces the other."
    )
    app_id: PositiveInt | None = None
    private_key: SecretStr | None = Field(None, description="The text of the App's .pem file.")
    installation_id: PositiveInt | None = Field(None, description="Found by itself if left out.")
    webhook_secret: Token = Field(default_factory=new_secret, description="For GitHub Issues.")
    commit_name: CommitName = None
    commit_email: CommitEmail = None
    signing_key: SigningKey = None

    @model_validator(mode="after")
    def _token_or_app(self) -> Self:
        if bool(self.token) == bool(self.app_id) or bool(self.app_id) != bool(self.private_key):
            raise ValueError("give either a token, or an App's id and its private key")
        if self.private_key:
            try:
                load_pem_private_key(
                    self.private_key.get_secret_value().encode(), None, unsafe_skip_rsa_key_validation=True
                )
            except (ValueError, TypeError):
                raise ValueError("the private key must be the text of the App's .pem file") from None
        return self

    @classmethod
    def superseded_by(cls, changes: Mapping[str, object]) -> tuple[str, ...]:
        if changes.get("private_key"):
            return ("token",)
        return ("app_id", "private_key", "installation_id") if changes.get("token") else ()

    @property
    def site(self) -> str:
        return addresses(self.base_url)[1]

    async def check(self, settings: Settings) -> str:
        return f"Signed in as {await self._client(settings).whoami()}"

    def host(self, settings: Settings, full_name: str) -> GitHubHost:
        author = author_of(self.commit_name, self.commit_email, self.signing_key)
        return GitHubHost(self._client(settings), full_name, author)

    def reviews(self, settings: Settings, full_name: str) -> GitHubReviews:
        return GitHubReviews(self._client(settings, reads=FOR_CHECKS), full_name, self._files(settings))

    def tracker(self, settings: Settings) -> GitHubTracker:
        return GitHubTracker(self._client(settings, FOR_ISSUES), self.site, self._files(settings))

    def feed(self, settings: Settings) -> GitHubFeed:
        return GitHubFeed(self._client(settings, FOR_ISSUES))

    async def repositories(self, settings: Settings) -> list[str]:
        return await self._client(settings).repositories()

    async def requires_signatures(self, settings: Settings, full_name: str, branch: str) -> bool | None:
        return await requires_signatures(self._client(settings), full_name, branch)

    def _files(self, settings: Settings) -> Http:
        return Http(self.title, settings.http_timeout_seconds, settings.allow_private_addresses)

    def _client(
        self, settings: Settings, writes: tuple[str, ...] = FOR_CODE, reads: tuple[str, ...] = ()
    ) -> GitHubClient:
        return GitHubClient(
            base_url=self.base_url,
            token=reveal(self.token),
            app_id=self.app_id,
            private_key=reveal(self.private_key),
            installation_id=self.installation_id,
            timeout=settings.http_timeout_seconds,
            allow_private=settings.allow_private_addresses,
            breaker=self.breaker,
            writes=writes,
            reads=reads,
        )
