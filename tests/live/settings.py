"""The settings of each part of `make live`, from the environment and `.env`. docs/live.md explains them."""

from typing import Annotated, ClassVar

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from turnout.core.errors import Invalid, NotConfigured
from turnout.core.fields import BaseUrl, Token, describe_errors
from turnout.integrations.forge.models import REPOSITORY


class Part(BaseSettings):
    model_config = SettingsConfigDict(env_file=".env", env_ignore_empty=True, extra="ignore")

    @classmethod
    def variable(cls, field):
        return f"{cls.model_config['env_prefix']}{field}".upper()

    @classmethod
    def load(cls):
        """Raises `NotConfigured` if none of its settings is there, and `Invalid` if only some are."""
        try:
            return cls()
        except ValidationError as error:
            errors = error.errors()
        missing = [each for each in errors if each["type"] == "missing"]
        if not missing:
            raise Invalid(describe_errors(errors, rename=cls.variable))
        has_some = missing[0]["input"].keys() & cls.model_fields.keys()
        names = ", ".join(cls.variable(each["loc"][0]) for each in missing)
        raise (Invalid if has_some else NotConfigured)(f"Set {names}.")

    @property
    def secrets(self):
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


class Listening(Part):
    model_config = SettingsConfigDict(env_prefix="TURNOUT_LIVE_")

    port: Annotated[int, Field(gt=0, lt=2**16)] = 8765
    public_url: BaseUrl | None = None


class JiraSettings(Part):
    model_config = SettingsConfigDict(env_prefix="TURNOUT_LIVE_JIRA_")

    url: BaseUrl
    token: Token
    project: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")]
    email: str | None = None
    issue_type: str = "Bug"
    status: str = "In Review"


class ForgeSettings(Part):
    kind: ClassVar[str]

    url: BaseUrl
    token: Token
    repo: Annotated[str, Field(pattern=f"^{REPOSITORY}$")]
    reviewer_token: Token | None = None
    reader_token: Token | None = None


class GitHubSettings(ForgeSettings):
    model_config = SettingsConfigDict(env_prefix="TURNOUT_LIVE_GITHUB_")
    kind = "github"

    url: BaseUrl = "https://api.github.com"


class GiteaSettings(ForgeSettings):
    model_config = SettingsConfigDict(env_prefix="TURNOUT_LIVE_GITEA_")
    kind = "gitea"


class SignInSettings(Part):
    model_config = SettingsConfigDict(env_prefix="TURNOUT_LIVE_OIDC_")

    issuer: BaseUrl
    client_id: str
    organization: str
    organization_claim: str | None = None
    scopes: str | None = None


VARIABLES = [
    part.variable(field)
    for part in (Listening, JiraSettings, GitHubSettings, GiteaSettings, SignInSettings)
    for field in part.model_fields
]
