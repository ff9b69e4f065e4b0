"""The vendors that a model's name can start with, as in `anthropic:NAME`."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from turnout.core.settings import OPENAI_URL

CHEAP_MODEL = "gpt-6-luna"
STRONG_MODEL = "gpt-6.2-sol"

Vendor = Literal["compatible", "openai", "anthropic", "gemini", "azure", "bedrock", "openrouter", "ollama"]

_PREFIXES: dict[str, Vendor] = {
    "openai": "openai",
    "anthropic": "anthropic",
    "gemini": "gemini",
    "google": "gemini",
    "azure": "azure",
    "bedrock": "bedrock",
    "openrouter": "openrouter",
    "ollama": "ollama",
}
# Azure's and Bedrock's addresses depend on the account.
DEFAULT_URLS: dict[Vendor, str] = {
    "compatible": OPENAI_URL,
    "openai": OPENAI_URL,
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://localhost:11434/v1",
}


def split_name(model: str, otherwise: Vendor = "compatible") -> tuple[Vendor, str]:
    """A colon alone names no vendor: Ollama's own names have one, as in `qwen3:8b`."""
    prefix, _, name = model.strip().partition(":")
    vendor = _PREFIXES.get(prefix.lower())
    return (vendor, name) if vendor and name else (otherwise, model.strip())


def is_openais_own(base_url: str) -> bool:
    return f".{urlsplit(base_url).hostname}".endswith(".api.openai.com")


@dataclass(frozen=True)
class Endpoint:
    """One model at one server, and all that it takes to call it."""

    vendor: Vendor
    name: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    aws_region: str | None = None  # if given, requests are signed with this host's AWS credentials
    allow_private: bool = False
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    tool_protocol: Literal["auto", "text"] = "auto"

    @property
    def may_be_local(self) -> bool:
        """A server for open models may ignore tools, leak its template's markup, or cut a prompt."""
        return self.vendor in ("compatible", "ollama", "openrouter")
