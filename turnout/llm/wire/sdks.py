"""The library's model for each vendor. An SDK is imported when its vendor is first used."""

from typing import Any

import httpx2
from pydantic_ai.models import Model

from turnout.core.errors import NotConfigured
from turnout.llm.vendors import Endpoint

_NO_KEY = "unused"  # given none, an SDK looks for the operator's. The HTTP client sets the real one.
# Whichever server has the model, schemas and prompts are sent unchanged.
_AS_GIVEN: Any = {
    "json_schema_transformer": None,
    "openai_supports_strict_tool_definition": False,
    "may_tokenize_special_tokens_in_content": False,
    "supports_json_schema_output": True,
    "supports_json_object_output": True,
    "openai_system_prompt_role": "system",
    "openai_chat_function_tools_require_reasoning_off": False,
}


def model_for(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    try:
        if endpoint.vendor in ("anthropic", "bedrock"):
            return _claude(endpoint, http)
        return _gemini(endpoint, http) if endpoint.vendor == "gemini" else _through_openai(endpoint, http)
    except ImportError:
        raise NotConfigured(
            f"Models at {endpoint.vendor.title()} need their SDK. Install Turnout with the extra "
            f"turnout[{endpoint.vendor}]: in its checkout, run uv tool install '.[{endpoint.vendor}]'."
        ) from None


def _through_openai(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    name, url = endpoint.name, endpoint.base_url.rstrip("/")
    if endpoint.vendor in ("azure", "ollama") and not url.endswith("/v1"):
        url = f"{url.removesuffix('/openai')}/openai/v1" if endpoint.vendor == "azure" else f"{url}/v1"
    if endpoint.vendor == "azure":
        azure = AzureProvider(azure_endpoint=url, api_key=_NO_KEY, http_client=http)
        azure.client.max_retries = 0
        return OpenAIResponsesModel(name, provider=azure)
    client = AsyncOpenAI(base_url=url, api_key=_NO_KEY, http_client=http, max_retries=0, timeout=http.timeout)
    if endpoint.vendor == "openai":
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
    if endpoint.vendor == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel

        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
    if endpoint.vendor == "ollama":
        # The window is the server's setting there, not the model's.
        local = _AS_GIVEN | {"context_window": None}
        return OpenAIChatModel(name, provider=OllamaProvider(openai_client=client), profile=local)
    profile = _AS_GIVEN | {
        "openai_chat_supports_max_completion_tokens": endpoint.max_tokens_field == "max_completion_tokens",
        "openai_chat_streaming_repeats_usage_totals": True,
    }
    provider = OpenAICompatibleProvider("compatible", openai_client=client)
    return OpenAIChatModel(name, provider=provider, profile=profile)


def _claude(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrock
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client: AsyncAnthropic | AsyncAnthropicBedrock
    shared: dict[str, Any] = {"http_client": http, "max_retries": 0, "timeout": http.timeout}
    if endpoint.vendor == "bedrock":
        import botocore  # noqa: F401  # the SDK would miss it only in the middle of a reply

        key, region = (None, endpoint.aws_region) if endpoint.aws_region else (_NO_KEY, "unused")
        client = AsyncAnthropicBedrock(base_url=endpoint.base_url, api_key=key, aws_region=region, **shared)
    else:
        client = AsyncAnthropic(base_url=endpoint.base_url.removesuffix("/v1"), api_key=_NO_KEY, **shared)
    return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=client))


def _gemini(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    url = endpoint.base_url.removesuffix("/v1beta")
    return GoogleModel(
        endpoint.name, provider=GoogleProvider(api_key=_NO_KEY, base_url=url, http_client=http)
    )
