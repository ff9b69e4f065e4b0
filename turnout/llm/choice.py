"""Which model serves a purpose: the workspace's own if it has one, else the operator's. Keys never mix."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, StringConstraints, model_validator

from turnout.core.errors import Invalid, NotConfigured
from turnout.core.fields import BaseUrl, Input, Name, Token, explained
from turnout.core.settings import OPENAI_URL, Effort, Settings
from turnout.llm.ledger import Purpose
from turnout.llm.vendors import (
    CHEAP_MODEL,
    DEFAULT_URLS,
    STRONG_MODEL,
    Endpoint,
    Vendor,
    is_openais_own,
    split_name,
)

# Some vendors take the name as a part of the URL.
ModelName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^\w+([.:/@+-]+\w+)*$"),
    explained("must be the model's name as its server writes it, with no spaces"),
]


class OwnModel(Input):
    """A workspace's model. Whichever vendor a name gives, its key goes only to `base_url`."""

    base_url: BaseUrl = Field(OPENAI_URL, description="If left out, that of the vendor in `model`.")
    api_key: Token | None = None
    model: Name = Field(description="A name at base_url, or a vendor and a name, as in anthropic:NAME.")
    routing_model: Name | None = None
    chat_model: Name | None = None
    fix_model: Name | None = None
    routing_effort: Effort | None = None
    chat_effort: Effort | None = None
    fix_effort: Effort | None = None
    context_tokens: int | None = Field(None, ge=2000, le=100_000_000)
    sees_images: bool | None = None
    tool_protocol: Literal["auto", "text"] = "auto"
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"

    @model_validator(mode="after")
    def _at_its_vendor(self) -> Self:
        vendor, _ = split_name(self.model)
        if self.base_url == OPENAI_URL:
            if vendor not in DEFAULT_URLS:
                raise ValueError(f"a model at {vendor.title()} needs a base_url")
            self.base_url = DEFAULT_URLS[vendor]
        return self


@dataclass(frozen=True)
class Choice:
    endpoint: Endpoint
    effort: Effort | None
    context_tokens: int | None
    sees_images: bool | None

    @property
    def name(self) -> str:
        return self.endpoint.name


def choose(settings: Settings, own: OwnModel | None, purpose: Purpose, named: str | None = None) -> Choice:
    """`named` is an agent's model, which comes before the purpose's."""
    source, for_purpose = own or settings, f"{purpose}_model"
    default = STRONG_MODEL if purpose == "fix" else CHEAP_MODEL
    model = named or getattr(source, for_purpose) or source.model or default
    return Choice(
        _own_endpoint(settings, own, model) if own else _shared_endpoint(settings, model),
        effort=getattr(source, f"{purpose}_effort"),
        context_tokens=source.context_tokens or settings.context_tokens,
        sees_images=own.sees_images if own and own.sees_images is not None else settings.model_sees_images,
    )


def _own_endpoint(settings: Settings, own: OwnModel, model: str) -> Endpoint:
    vendor, name = split_name(model, otherwise=split_name(own.model)[0])
    return _endpoint(
        vendor, name, own.base_url, own.api_key, own, allow_private=settings.allow_private_addresses
    )


def _shared_endpoint(settings: Settings, model: str) -> Endpoint:
    vendor, name = split_name(model)
    prefix = "openai" if vendor == "compatible" else vendor
    key, url = getattr(settings, f"{prefix}_api_key"), getattr(settings, f"{prefix}_base_url")
    region = None
    if vendor == "bedrock" and settings.aws_region:
        url = url or f"https://bedrock-runtime.{settings.aws_region}.amazonaws.com"
        region = None if key else settings.aws_region
    elif vendor == "compatible" and not (key or url):
        raise NotConfigured(
            "No model is set. Set OPENAI_API_KEY, or give the workspace a model with `turnout setup`."
        )
    elif not (url or vendor in DEFAULT_URLS):
        missing = "AWS_REGION" if vendor == "bedrock" else "AZURE_BASE_URL"
        raise NotConfigured(f"The model {model} needs {missing}.")
    elif not (key or url or vendor == "ollama"):
        raise NotConfigured(f"The model {model} needs {vendor.upper()}_API_KEY.")
    url = url or DEFAULT_URLS[vendor]
    return _endpoint(vendor, name, url, key, settings, allow_private=True, aws_region=region)


def _endpoint(
    vendor: Vendor, name: str, url: str, key: SecretStr | None, source: OwnModel | Settings, **reach: Any
) -> Endpoint:
    api_key = key.get_secret_value().strip() if key else ""
    if not (api_key.isascii() and api_key.isprintable()):
        raise Invalid("The model's API key holds a character that no key has. Copy it again.")
    return Endpoint(
        "openai" if vendor == "compatible" and is_openais_own(url) else vendor,
        name,
        url,
        api_key or None,
        max_tokens_field=source.max_tokens_field,
        tool_protocol=source.tool_protocol,
        **reach,
    )
