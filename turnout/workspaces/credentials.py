"""The kinds of connection. Every `SecretStr` field is stored encrypted and never shown."""

import re
import secrets
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import Field, PositiveInt, SecretStr, field_validator, model_validator
from sqlalchemy import URL, exc, make_url

from turnout.core.fields import BaseUrl, Input, Name, Token
from turnout.core.settings import OPENAI_URL

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_DATABASE_URLS = "give postgresql://user:password@host:5432/name, or sqlite:////absolute/path.db"


class JiraCredentials(Input):
    kind: Literal["jira"] = "jira"
    base_url: BaseUrl
    browse_url: BaseUrl | None = Field(None, description="The site's own address, if base_url is a gateway.")
    email: Name | None = Field(None, description="Leave out for a Data Center personal access token.")
    api_token: Token
    webhook_secret: Token = Field(default_factory=lambda: SecretStr(secrets.token_urlsafe(32)))

    @property
    def site(self) -> str:
        return self.browse_url or self.base_url


class GitHubCredentials(Input):
    kind: Literal["github"] = "github"
    base_url: BaseUrl = Field("https://api.github.com", description="Enterprise Server: https://HOST/api/v3")
    token: Token | None = None
    app_id: PositiveInt | None = None
    private_key: SecretStr | None = None
    installation_id: PositiveInt | None = None

    @model_validator(mode="after")
    def _token_or_app(self) -> Self:
        if bool(self.token) == bool(self.app_id) or bool(self.app_id) != bool(self.private_key):
            raise ValueError("give either token, or app_id and private_key")
        if self.private_key:
            try:
                load_pem_private_key(
                    self.private_key.get_secret_value().encode(), None, unsafe_skip_rsa_key_validation=True
                )
            except (ValueError, TypeError):
                raise ValueError("private_key must be the text of the App's .pem file") from None
        return self


class ComposioCredentials(Input):
    kind: Literal["composio"] = "composio"
    api_key: Token
    user_id: Name
    webhook_secret: Token | None = Field(None, description="COMPOSIO_WEBHOOK_SECRET applies if left out.")


class ModelCredentials(Input):
    kind: Literal["model"] = "model"
    base_url: BaseUrl = OPENAI_URL
    api_key: Token | None = None
    model: Name
    routing_model: Name | None = None
    chat_model: Name | None = None
    fix_model: Name | None = None
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"


class DatabaseCredentials(Input):
    kind: Literal["database"] = "database"
    name: Name = "default"
    url: SecretStr = Field(max_length=4000, description=f"Best with a read-only user: {_DATABASE_URLS}.")
    description: str | None = Field(None, max_length=4000, description="What the model should know of it.")
    admins_only: bool = False

    @field_validator("url")
    @classmethod
    def _usable(cls, url: SecretStr) -> SecretStr:
        database_address(url.get_secret_value())
        return url


Credentials = Annotated[
    JiraCredentials | GitHubCredentials | ComposioCredentials | ModelCredentials | DatabaseCredentials,
    Field(discriminator="kind"),
]


def database_address(text: str) -> URL:
    """One host or one file. A driver's other options could name a second host, or the operator's files."""
    try:
        url = make_url(text.strip())
    except (exc.ArgumentError, ValueError):
        raise ValueError(_DATABASE_URLS) from None
    if not all(str(part).isprintable() for part in url):
        raise ValueError("must be one line of plain characters")
    if url.get_backend_name() == "sqlite":
        if url.host or url.query or not Path(url.database or "").is_absolute():
            raise ValueError("give sqlite:////absolute/path.db, with four slashes and no options")
        return url.set(drivername="sqlite")
    complete = url.username and url.database and re.fullmatch(r"[\w.:-]+", url.host or "")
    if (
        url.get_backend_name() not in ("postgresql", "postgres")
        or not complete
        or not 0 <= (url.port or 0) < 2**16
    ):
        raise ValueError(_DATABASE_URLS)
    if url.query.keys() - {"sslmode"} or url.query.get("sslmode", "prefer") not in _SSL_MODES:
        raise ValueError(f"the only option is sslmode, one of {', '.join(_SSL_MODES)}")
    return url.set(drivername="postgresql")


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
