"""From the operator's variables to each vendor's wire format, through its real SDK."""

import json
from contextlib import asynccontextmanager
from typing import get_args

import pytest
from openai.types.shared import chat_model

from cli.standins.server import Reply
from tests.llm import vendor_standins as vendors
from tests.llm.asking import ANSWER, QUESTION, SWITCH, ask
from turnout.core.errors import NotConfigured, Refused, Unavailable
from turnout.core.settings import Settings
from turnout.llm.choice import OwnModel, choose
from turnout.llm.messages import Image, Message
from turnout.llm.prices import Prices, Tokens
from turnout.llm.vendors import CHEAP_MODEL, STRONG_MODEL
from turnout.llm.wire.client import Client
from turnout.llm.wire.shutdowns import openai_shutdowns

each_vendor = pytest.mark.parametrize(
    ("standin", "model", "prefix", "path"),
    [
        (vendors.OpenAI, f"openai:{STRONG_MODEL}", "OPENAI", "/v1"),
        (vendors.OpenAI, STRONG_MODEL, "OPENAI", "/v1"),
        (vendors.OpenAI, f"azure:{STRONG_MODEL}", "AZURE", ""),
        (vendors.Anthropic, "anthropic:claude-sonnet-4-6", "ANTHROPIC", ""),
        (vendors.Bedrock, "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "BEDROCK", ""),
        (vendors.Gemini, "gemini:gemini-3-flash-preview", "GEMINI", ""),
        (vendors.OpenRouter, "openrouter:anthropic/claude-sonnet-4.5", "OPENROUTER", "/v1"),
    ],
    ids=["openai", "gateway", "azure", "anthropic", "bedrock", "gemini", "openrouter"],
)


@asynccontextmanager
async def serving(standin, model, prefix, path, key=vendors.KEY):
    with standin() as server:
        settings = Settings(
            model=model, **{f"{prefix}_API_KEY": key, f"{prefix}_BASE_URL": server.url + path}
        )
        client = Client(choose(settings, None, "fix").endpoint, 60)
        yield server, client
        await client.close()


@each_vendor
async def test_a_tool_is_called_and_its_reasoning_comes_back_from_storage(standin, model, prefix, path):
    async with serving(standin, model, prefix, path) as (_, client):
        bills = []
        options = {"tools": [SWITCH], "max_tokens": 20_000, "effort": "low", "bills": bills}
        reply = await ask(client, **options)
        [call] = reply.tool_calls
        assert (call.name, json.loads(call.arguments)) == ("switch", vendors.ARGUMENTS)

        stored = Message.model_validate_json(reply.message.model_dump_json())
        result = Message(role="tool", content="Done.", tool_call_id=call.id)
        assert (await ask(client, [*QUESTION, stored, result], **options)).text == ANSWER

    assert [tokens for _, tokens in bills] == [Tokens(1000, 50, cache_read_tokens=800)] * 2
    cached, uncached = (Prices.load().cost(client.endpoint, each) for each in (bills[0][1], Tokens(1000, 50)))
    assert 0 < cached < uncached


@each_vendor
async def test_an_image_reaches_the_model(standin, model, prefix, path):
    look = Message(role="user", content="Look.", images=[Image(media_type="image/png", data="cGljdHVyZSEh")])
    async with serving(standin, model, prefix, path) as (server, client):
        await ask(client, [look], tools=[SWITCH])
    assert "cGljdHVyZSEh" in json.dumps(server.bodies[-1])


@each_vendor
async def test_failures_are_typed_and_the_sdk_does_not_retry(standin, model, prefix, path):
    async with serving(standin, model, prefix, path, key="wrong") as (server, client):
        limited = Reply(429, {"error": {"code": 429, "message": "Slow down"}}, {"Retry-After": "7"})
        server.refuse("POST", ".*", limited, times=1)
        with pytest.raises(Unavailable, match="Slow down") as caught:
            await ask(client, tools=[SWITCH])
        assert (caught.value.retry_after, server.exchanges) == (7, [])
        with pytest.raises(Refused, match="refused the API key"):
            await ask(client, tools=[SWITCH])


async def test_claude_is_told_what_to_cache():
    async with serving(vendors.Anthropic, "anthropic:claude-sonnet-4-6", "ANTHROPIC", "") as (server, client):
        await ask(client, tools=[SWITCH])
    [body] = server.bodies
    for part in (body["tools"][-1], body["system"][-1], body["messages"][-1]["content"][-1]):
        assert part["cache_control"]["type"] == "ephemeral"


async def test_ollama_gets_the_only_cap_that_it_knows(server, connect):
    await ask(connect(vendor="ollama", base_url=server.url))
    assert server.requests[0]["max_tokens"] == 100


def test_a_key_alone_gives_a_cheap_and_a_strong_model_through_the_responses_api():
    settings = Settings(OPENAI_API_KEY="key")
    chosen = [choose(settings, None, purpose).endpoint for purpose in ("routing", "chat", "fix")]
    assert [each.name for each in chosen] == [CHEAP_MODEL, CHEAP_MODEL, STRONG_MODEL]
    assert {each.vendor for each in chosen} == {"openai"}
    cheap, _, strong = (Prices.load().cost(each, Tokens(1000, 1000)) for each in chosen)
    assert 0 < cheap < strong


def test_a_configured_model_serves_each_purpose_that_names_none():
    settings = Settings(OPENAI_API_KEY="key", model="ours", routing_model="tiny", fix_effort="high")
    chosen = [choose(settings, None, purpose) for purpose in ("routing", "chat", "fix")]
    assert [(each.name, each.effort) for each in chosen] == [("tiny", None), ("ours", None), ("ours", "high")]


def test_a_workspaces_model_never_gets_the_operators_key():
    settings, own = (
        Settings(ANTHROPIC_API_KEY="operator"),
        OwnModel(model="m", base_url="https://own.test/v1"),
    )
    endpoint = choose(settings, own, "chat", "anthropic:claude").endpoint
    assert (endpoint.base_url, endpoint.api_key) == ("https://own.test/v1", None)


@pytest.mark.parametrize(
    ("model", "missing"),
    [("anthropic:c", "ANTHROPIC_API_KEY"), ("azure:d", "AZURE_BASE_URL"), ("bedrock:c", "AWS_REGION")],
)
def test_a_missing_setting_is_named(model, missing):
    with pytest.raises(NotConfigured, match=missing):
        choose(Settings(model=model), None, "chat")


def test_openai_has_announced_no_defaults_shutdown():
    ending = openai_shutdowns().keys()
    assert "gpt-4.1-mini" in ending, "the package lists its shutdowns in another way now"
    assert {CHEAP_MODEL, STRONG_MODEL} <= set(get_args(chat_model.ChatModel)) - ending
