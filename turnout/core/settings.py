"""The operator's settings, from the environment and `.env`. `.env.example` explains each one."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self
from uuid import UUID

from platformdirs import user_cache_path, user_data_path
from pydantic import (
    AfterValidator,
    AliasChoices,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from turnout.core.errors import NotConfigured
from turnout.core.fields import BaseUrl, Token, describe_errors

OPENAI_URL = "https://api.openai.com/v1"

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _long_enough_keys(keys: SecretStr) -> SecretStr:
    if any(len(key.strip()) < 32 for key in keys.get_secret_value().split(",")):
        raise ValueError("each key needs 32 characters or more; make one with `openssl rand -base64 32`")
    return keys


def _host_and_port(address: str) -> str:
    if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", address):
        raise ValueError("must look like host:7233")
    return address


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TURNOUT_", env_file=".env", env_ignore_empty=True, extra="ignore", frozen=True
    )

    # What a workspace may reach is the operator's choice. A data folder has one user, and allows it all.
    PERMISSIONS: ClassVar = (
        "allow_private_addresses",
        "allow_local_paths",
        "allow_install_network",
        "allow_programs",
    )

    data_dir: Folder = user_data_path("turnout")
    cache_dir: Folder = user_cache_path("turnout")
    admin_key: SecretStr | None = None
    public_url: BaseUrl | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    temporal_address: Annotated[str, AfterValidator(_host_and_port)] = "127.0.0.1:7233"
    temporal_namespace: str = "default"
    temporal_ui_url: BaseUrl | None = None
    temporal_api_key: Token | None = None
    temporal_tls: bool | None = None
    temporal_tls_ca_file: FilePath | None = None
    temporal_tls_cert_file: FilePath | None = None
    temporal_tls_key_file: FilePath | None = None
    temporal_tls_server_name: str | None = None
    metrics_token: Token | None = None
    shutdown_seconds: PositiveInt = 25
    retention_days: Annotated[int, Field(ge=0, le=36_500)] = 90
    encryption_keys: Annotated[SecretStr, AfterValidator(_long_enough_keys)] | None = None
    allow_private_addresses: bool = False
    allow_local_paths: bool = False
    allow_install_network: bool = False
    allow_programs: bool = False

    sandbox: Literal["auto", "bubblewrap", "container", "none"] = "auto"
    bubblewrap: Folder | None = None
    sandbox_image: str = "node:22-bookworm"

    session_hours: Annotated[float, Field(gt=0, le=24 * 365)] = 12
    wrong_keys_per_minute: PositiveInt = 20
    trusted_proxies: str | None = None
    oidc_client_secrets: dict[str, SecretStr] = {}

    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: BaseUrl | None = Field(None, validation_alias="OPENAI_BASE_URL")
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: BaseUrl | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")
    gemini_api_key: SecretStr | None = Field(None, validation_alias="GEMINI_API_KEY")
    gemini_base_url: BaseUrl | None = Field(None, validation_alias="GEMINI_BASE_URL")
    azure_api_key: SecretStr | None = Field(
        None, validation_alias=AliasChoices("AZURE_API_KEY", "AZURE_OPENAI_API_KEY")
    )
    azure_base_url: BaseUrl | None = Field(
        None, validation_alias=AliasChoices("AZURE_BASE_URL", "AZURE_OPENAI_ENDPOINT")
    )
    bedrock_api_key: SecretStr | None = Field(
        None, validation_alias=AliasChoices("BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")
    )
    bedrock_base_url: BaseUrl | None = Field(None, validation_alias="BEDROCK_BASE_URL")
    aws_region: str | None = Field(None, validation_alias="AWS_REGION")
    openrouter_api_key: SecretStr | None = Field(None, validation_alias="OPENROUTER_API_KEY")
    openrouter_base_url: BaseUrl | None = Field(None, validation_alias="OPENROUTER_BASE_URL")
    ollama_api_key: SecretStr | None = Field(None, validation_alias="OLLAMA_API_KEY")
    ollama_base_url: BaseUrl | None = Field(None, validation_alias="OLLAMA_BASE_URL")
    model: str | None = None
    routing_model: str | None = None
    chat_model: str | None = None
    fix_model: str | None = None
    routing_effort: Effort | None = None
    chat_effort: Effort | None = None
    fix_effort: Effort | None = None
    tool_protocol: Literal["auto", "text"] = "auto"
    model_timeout_seconds: PositiveFloat = 120
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    max_prompt_chars: Annotated[int, Field(ge=4000)] = 48_000
    max_reply_tokens: PositiveInt | None = None
    context_tokens: Annotated[int, Field(ge=2000)] | None = None
    model_sees_images: bool | None = None
    prices_file: FilePath | None = None
    max_run_cost_usd: PositiveFloat = 5
    max_run_tokens: PositiveInt = 4_000_000  # each call counts its whole prompt, though most of it is cached
    max_fix_steps: PositiveInt = 60
    max_fix_seconds: PositiveFloat = 1200

    routing_threshold: Annotated[float, Field(ge=0, le=1)] = 0.6
    routing_timeout_seconds: PositiveFloat = 15
    routing_audit_share: Annotated[float, Field(ge=0, le=1)] = 0.02
    routing_cache_ttl_hours: PositiveFloat = Field(24, validation_alias="ROUTING_CACHE_TTL_HOURS")
    encoder: str | None = None
    encoder_url: BaseUrl | None = None
    encoder_api_key: SecretStr | None = None

    composio_base_url: BaseUrl = "https://backend.composio.dev"
    composio_webhook_secret: SecretStr | None = Field(None, validation_alias="COMPOSIO_WEBHOOK_SECRET")

    api_rate_per_minute: PositiveInt = 1200
    chat_rate_per_minute: PositiveInt = 60
    webhook_rate_per_minute: PositiveInt = 120
    max_backlog: PositiveInt = 10_000
    max_body_bytes: PositiveInt = 2 * 1024 * 1024

    http_timeout_seconds: PositiveFloat = 20
    tool_timeout_seconds: PositiveFloat = 60
    confirmation_seconds: PositiveFloat = 600
    step_attempts: PositiveInt = 6
    step_timeout_seconds: PositiveFloat = 1800
    heartbeat_timeout_seconds: PositiveFloat = 30
    first_retry_seconds: PositiveFloat = 2
    owed_seconds: PositiveFloat = 24 * 3600
    max_wait_seconds: PositiveFloat = 14 * 24 * 3600
    poll_seconds: Annotated[int, Field(ge=0, le=24 * 3600)] = 60
    lease_seconds: PositiveFloat = 30
    triage_concurrency: PositiveInt = 8

    @model_validator(mode="after")
    def _certificate_has_its_key(self) -> Self:
        if bool(self.temporal_tls_cert_file) != bool(self.temporal_tls_key_file):
            raise ValueError("Set both TURNOUT_TEMPORAL_TLS_CERT_FILE and TURNOUT_TEMPORAL_TLS_KEY_FILE.")
        return self

    @property
    def held_secrets(self) -> list[str]:
        values = [*dict(self).values(), *self.oidc_client_secrets.values()]
        return [each.get_secret_value() for each in values if isinstance(each, SecretStr)]

    def cache_for(self, purpose: Literal["index", "installs"], workspace_id: UUID, url: str) -> Path:
        """No two workspaces or repositories share a folder."""
        return self.cache_dir / purpose / hashlib.sha256(f"{workspace_id} {url}".encode()).hexdigest()[:16]


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        raise NotConfigured(describe_errors(error.errors(), rename=variable_name)) from None


def variable_name(field: str) -> str:
    return field if field.isupper() else f"TURNOUT_{field.upper()}"
