import json
import threading
import traceback

import httpx2
import pytest
from pydantic import BaseModel

from cli.standins.model import Calls
from cli.standins.server import Reply, lose_reply
from tests.llm.asking import ANSWER, CHAT, QUESTION, SSE, SWITCH, Ear, ask, event
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data
from turnout.core.errors import Forbidden, Invalid, Refused, Unavailable
from turnout.core.settings import Settings
from turnout.llm.choice import choose
from turnout.llm.json_replies import parse_reply
from turnout.llm.messages import Completion, Message


class Choice(BaseModel):
    agent: str
    confidence: float = 1.0


async def stream(client, **options):
    ear = Ear()
    return await ask(client, listener=ear, **options), ear.shown


async def test_a_reasoning_model_answers_and_bills_its_thinking(server, connect):
    server.reasoning_tokens = 30
    assert await ask(connect()) == Completion(text=ANSWER, input_tokens=5, output_tokens=35, truncated=False)
    assert set(server.requests[0]) == {
        "model",
        "messages",
        "max_completion_tokens",
        "stream",
        "stream_options",
    }


@needs_data
async def test_requests_and_replies_fit_openais_description(server, connect):
    client = connect()
    await ask(client, schema=Choice)
    await ask(connect(max_tokens_field="max_tokens"), max_tokens=1)
    server.response_formats = ["json_object"]
    await stream(client, schema=Choice)
    httpx2.get(f"{server.base_url}/models", headers={"Authorization": f"Bearer {server.api_key}"})
    assert [reply.status for _, reply in server.exchanges] == [200, 200, 400, 200, 200]
    assert_fits(
        "openai.json",
        server.exchanges,
        path=lambda path: path.removeprefix("/v1"),
        allow=["undocumented status 400"],  # the description lists no errors
    )


async def test_a_cap_spent_on_thinking_can_still_be_billed(server, connect):
    server.reasoning_tokens = 500
    spent = Completion(text="", input_tokens=5, output_tokens=100, truncated=True)
    assert await ask(connect()) == spent
    server.reports_usage = False
    assert await stream(connect()) == (spent, [])


async def test_the_name_of_the_cap_is_a_setting(server, connect):
    client = connect(max_tokens_field="max_tokens")
    completion = await ask(client, max_tokens=2)
    assert (completion.text, completion.truncated) == ("Take the", True)
    server.reasoning_tokens = 1
    with pytest.raises(Refused, match="Use 'max_completion_tokens'"):
        await ask(client)


async def test_a_stream_gives_each_token_and_the_usage(server, connect):
    server.script, server.reasoning_tokens = lambda messages: "één\u2028twee\n\n🚂", 30
    completion, tokens = await stream(connect())
    assert tokens == ["één\u2028", "één\u2028twee\n\n", "één\u2028twee\n\n🚂"]
    assert (completion.text, completion.output_tokens) == (tokens[-1], 33)


async def test_a_server_that_neither_streams_nor_counts(server, connect):
    server.streams = server.reports_usage = False
    estimated = Completion(text=ANSWER, input_tokens=5, output_tokens=5, truncated=False)
    assert await stream(connect()) == (estimated, [ANSWER])


@pytest.mark.parametrize("failure", [ValueError("mine"), TimeoutError("mine")])
async def test_a_failure_of_the_listener_is_not_blamed_on_the_server(connect, failure):
    class Deaf(Ear):
        async def show(self, text):
            raise failure

    with pytest.raises(type(failure), match="mine"):
        await ask(connect(), listener=Deaf())


@pytest.mark.parametrize(
    ("formats", "tried"),
    [
        (["json_schema"], ["json_schema"]),
        (["json_object"], ["json_schema", "json_object"]),
        ([], ["json_schema", "json_object", None]),
    ],
)
async def test_json_modes_fall_back_and_the_working_one_is_remembered(server, connect, formats, tried):
    server.response_formats = formats
    client = connect()
    assert (await ask(client, schema=Choice)).text == ANSWER
    await ask(client, schema=Choice)
    assert [body.get("response_format", {}).get("type") for body in server.requests] == [*tried, tried[-1]]
    assert "confidence" in json.dumps(server.requests[-1])
    assert [message["role"] for message in server.requests[-1]["messages"]] == ["system", "user"]


@pytest.mark.parametrize(
    ("quirk", "value", "cause"),
    [
        ("has_quota", False, "no quota left"),
        ("models", ["large"], "has no model 'small'"),
        ("context_tokens", 2, "too long for the context window of 'small'"),
    ],
)
async def test_final_failures_are_named_and_not_repeated(server, connect, quirk, value, cause):
    setattr(server, quirk, value)
    with pytest.raises(Refused, match=cause):
        await ask(connect(), schema=Choice)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "refused the API key"), (400, "HTTP 400"), (403, "HTTP 403"), (500, "HTTP 500")],
)
async def test_a_key_that_the_server_echoes_is_not_passed_on(server, connect, status, cause):
    server.refuse("POST", CHAT, Reply(status, {"error": {"message": f"No: {server.api_key}"}}))
    with pytest.raises((Refused, Unavailable), match=cause) as caught:
        await ask(connect(), schema=Choice)
    assert server.api_key not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("status", "header", "wait"), [(429, "7", 7), (503, "2", 2), (500, "nan", None)])
async def test_passing_failures_are_left_for_the_caller_to_retry(server, connect, status, header, wait):
    server.refuse("POST", CHAT, Reply(status, headers={"Retry-After": header}), times=1)
    with pytest.raises(Unavailable, match=f"HTTP {status}") as caught:
        await ask(connect())
    assert (caught.value.retry_after, server.requests) == (wait, [])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(chunks=[b"<html>Sign in</html>"]), "not with a chat completion"),
        (Reply(json={"choices": []}), "not with a chat completion"),
        (Reply(json={"choices": [{"message": {"content": 5}}]}), "not with a chat completion"),
        (Reply(json={"error": {"message": "Provider is down"}}), "Provider is down"),
        (Reply(headers={"Content-Length": "99"}, chunks=[b"{"]), "dropped the connection"),
        (Reply(headers=SSE, chunks=[event("Take")]), "broke off"),
        (Reply(headers=SSE, chunks=[event("Take"), b'data: {"choi\n\n']), "garbled"),
        (Reply(headers=SSE, chunks=[event("Take"), b"data: [1]\n\n"]), "garbled"),
        (Reply(headers=SSE, chunks=[b'data: {"error": {"message": "Overloaded"}}\n\n']), "Overloaded"),
    ],
)
async def test_replies_that_are_not_what_the_api_promises(server, connect, reply, cause):
    server.refuse("POST", CHAT, reply)
    with pytest.raises(Unavailable, match=cause):
        await stream(connect())


async def test_half_an_emoji_does_not_stop_a_prompt(server, connect):
    await ask(connect(), [Message(role="user", content="Broken \ud83d")])
    assert server.requests[0]["messages"] == [{"role": "user", "content": "Broken \ufffd"}]


async def test_a_lost_reply(server, connect):
    server.interfere("POST", CHAT, lose_reply)
    with pytest.raises(Unavailable, match="dropped the connection"):
        await ask(connect())
    assert len(server.requests) == 1


async def test_a_stream_times_out_when_it_is_idle_and_not_when_it_is_long(server, connect):
    over, bills = threading.Event(), []

    def trickle(*ending):
        for _ in range(30):
            over.wait(0.1)
            yield event("and ")
        yield from ending or [over.wait(60) and b""]

    client = connect(timeout=2)
    server.refuse("POST", CHAT, Reply(headers=SSE, chunks=trickle(event("", "stop"))), times=1)
    assert (await ask(client)).text == "and " * 30
    server.refuse("POST", CHAT, Reply(headers=SSE, chunks=trickle()))
    with pytest.raises(Unavailable, match="sent nothing for 2 s"):
        await ask(client, bills=bills)
    over.set()
    assert [tokens.output_tokens for _, tokens in bills] == [30]


@pytest.mark.parametrize("api_key", [None, "", "own-key"])
async def test_the_operators_variables_never_reach_a_server(server, connect, monkeypatch, api_key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "operator")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/operator")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer operator\nX-Gateway-Key: operator")
    server.api_key = api_key or ""
    await ask(connect(api_key=api_key))
    [(request, _)] = server.exchanges
    assert "operator" not in str(request.headers)
    assert request.headers["Authorization"] == (f"Bearer {api_key}" if api_key else None)


async def test_a_private_address_is_not_called(server, connect):
    with pytest.raises(Forbidden, match="private address"):
        await ask(connect(allow_private=False))
    assert server.exchanges == []


async def test_a_redirect_is_not_followed(server, connect):
    server.refuse("POST", CHAT, Reply(307, headers={"Location": server.url + CHAT}), times=1)
    with pytest.raises(Refused, match="redirects"):
        await ask(connect())
    assert server.exchanges == []


async def test_settings_as_people_type_them(server, connect):
    def typed(url, key):
        endpoint = choose(Settings(OPENAI_BASE_URL=url, OPENAI_API_KEY=key), None, "chat").endpoint
        return connect(base_url=endpoint.base_url, api_key=endpoint.api_key)

    assert (await ask(typed(f" {server.base_url}/", f"{server.api_key}\n"))).text == ANSWER
    with pytest.raises(Refused, match="usually ends in /v1"):
        await ask(typed(server.url, server.api_key))
    with pytest.raises(Refused, match="needs an API key"):
        await ask(typed(server.base_url, None))
    with pytest.raises(Invalid, match="Copy it again"):
        typed(server.base_url, "sk-…abcd")


@pytest.mark.parametrize(
    "text",
    [
        '{"agent": "billing"}',
        'Sure!\n```json\n{\n  "agent": "billing"\n}\n```\nAnything else?',
        'For {user}, whose settings are {} or {"a long and unrelated key": 1}: {"agent": "billing"}.',
        '<think>Perhaps {"agent": "sales", "confidence": 0.1}?</think>{"agent": "billing"}',
        'Perhaps {"agent": "sales", "confidence": 0.1}?\n</think>\n\n{"agent": "billing"}',
        '{"agent": "billing", "why": "it quotes\n</think>\n"}',
        '{"agent": "billing", "why": "it has ```code``` and }\non two lines"}',
    ],
)
def test_the_object_is_found(text):
    assert parse_reply(text, Choice) == Choice(agent="billing")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no JSON object"),
        ("Billing, I think.", "no JSON object.*keys: agent, confidence"),
        ('<think>Perhaps {"agent": "sales"}', "no JSON object"),
        ("{'agent': 'billing'}", "double quotes"),
        ('{"runner_up": {"agent": "sales"}, "agent": "bil', "Unterminated string"),
        ('{"confidence": "high"}', "agent: Field required; confidence: Input should be a valid number"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param('{"a" ' * 100_000, "not valid", id="many"),
    ],
)
def test_a_wrong_reply_is_explained(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse_reply(text, Choice)


@pytest.mark.parametrize("streams", [False, True])
async def test_tool_calls_come_whole_and_can_be_answered(server, connect, streams):
    server.script = lambda messages: Calls([("switch", {"to": "left"}), ("switch", {"to": "right"})])
    server.streams, client = streams, connect()
    reply = await ask(client, tools=[SWITCH])
    assert [json.loads(call.arguments)["to"] for call in reply.tool_calls] == ["left", "right"]

    server.script = lambda messages: messages[-1]["content"]
    results = [Message(role="tool", tool_call_id=call.id, content="Done.") for call in reply.tool_calls]
    assert (await ask(client, [*QUESTION, reply.message, *results], tools=[SWITCH])).text == "Done."


async def test_a_server_that_refuses_tools_is_asked_without_them_and_the_reason_is_kept(server, connect):
    server.takes_tools, client = False, connect()
    for _ in range(2):
        assert (await ask(client, tools=[SWITCH])).text == ANSWER
    assert ["tools" in request for request in server.requests] == [True, False, False]
    assert "does not support tools" in client.why_no_tools


def test_half_an_emoji_in_a_reply_is_replaced():
    assert parse_reply('{"agent": "a\\ud83d"}', Choice).agent == "a?"


@pytest.mark.parametrize(("status", "headers"), [(200, {}), (200, SSE), (500, {})])
async def test_a_reply_is_read_up_to_a_limit(server, connect, monkeypatch, status, headers):
    monkeypatch.setattr("turnout.llm.wire.http.MAX_REPLY_MEGABYTES", 1)
    server.refuse("POST", CHAT, Reply(status, headers=headers, chunks=[b" " * 1_000_001]))
    with pytest.raises(Refused, match="over 1 MB"):
        await ask(connect())
