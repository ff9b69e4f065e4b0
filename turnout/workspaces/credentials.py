"""The kinds of connection. Every `SecretStr` field is stored encrypted and never shown."""

import secrets
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import Field, PositiveInt, SecretStr, model_validator

from turnout.fields import BaseUrl, Input, Name, Token
from turnout.settings import OPENAI_URL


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


Credentials = Annotated[
    JiraCredentials | GitHubCredentials | ComposioCredentials | ModelCredentials, Field(discriminator="kind")
]


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
