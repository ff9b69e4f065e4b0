"""Where servers that call themselves OpenAI-compatible differ from each other."""

import json

import pytest
from pydantic import BaseModel

from cli.standins.model import ModelStandIn
from cli.standins.server import Reply
from turnout.core.errors import Unavailable
from turnout.llm.client import ModelClient
from turnout.llm.messages import Completion, Message, ToolCall, ToolSpec

CHAT = "/v1/chat/completions"
QUESTION = [Message(role="user", content="Which way?")]
SWITCH = ToolSpec(name="switch", description="Set the points.", parameters={"type": "object"})


@pytest.fixture
def server():
    with ModelStandIn(lambda messages: "Left.") as server:
        yield server


@pytest.fixture
async def ask(server):
    client = ModelClient(
        base_url=server.base_url,
        api_key=server.api_key,
        timeout=60,
        max_tokens_field="max_completion_tokens",
        allow_private=True,
    )
    yield lambda messages=QUESTION, **options: client.complete("m", messages, max_tokens=100, **options)
    await client.close()


def streamed(*deltas, finish_reason="stop", usage=None):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"delta": {}, "finish_reason": finish_reason}], "usage": usage})
    events = [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks]
    return Reply(headers={"Content-Type": "text/event-stream"}, chunks=events)


def call_piece(arguments, *, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} | fields]}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param(
            [call_piece("{}", name="a", index=0, id="1"), call_piece("[]", name="b", index=0, id="2")],
            id="one index",
        ),
        pytest.param(
            [call_piece("{}", name="a", id=""), call_piece("[", name="b"), call_piece("]")], id="no index"
        ),
        pytest.param(
            [
                call_piece("{", name="a", index=0, id="1"),
                call_piece("[", name="b", index=1, id="2"),
                call_piece("}", name="a", index=0, id="1"),
                call_piece("]", index=1, id="3"),
            ],
            id="interleaved",
        ),
    ],
)
async def test_parallel_calls_are_kept_apart(server, ask, pieces):
    server.refuse("POST", CHAT, streamed(*pieces))
    calls = (await ask(tools=[SWITCH])).tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("a", "{}"), ("b", "[]")]


async def test_thinking_that_only_the_total_counts_is_billed(server, ask):
    usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 94}
    server.refuse("POST", CHAT, streamed({"content": "Left."}, usage=usage))
    assert await ask() == Completion(text="Left.", input_tokens=20, output_tokens=74, truncated=False)


async def test_content_in_parts_gives_its_text_and_not_its_thinking(server, ask):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Right?"}]}
    deltas = [
        {"content": [thinking]},
        {"content": [thinking, {"type": "text", "text": "Le"}]},
        {"content": "ft."},
    ]
    server.refuse("POST", CHAT, streamed(*deltas))
    assert (await ask()).text == "Left."


@pytest.mark.parametrize("finish_reason", ["error", "aborted", "insufficient_system_resource"])
async def test_a_reply_that_the_server_gave_up_on_is_not_taken_as_whole(server, ask, finish_reason):
    server.refuse("POST", CHAT, streamed({"content": "Take the"}, finish_reason=finish_reason))
    with pytest.raises(Unavailable, match="broke off"):
        await ask()


async def test_a_cap_that_is_reported_as_a_bad_request_is_a_truncated_reply(server, ask):
    class Way(BaseModel):
        side: str

    said = "Could not finish the message because max_tokens or model output limit was reached."
    server.refuse("POST", CHAT, Reply(400, {"error": {"message": said}}), times=1)
    assert await ask(schema=Way) == Completion(text="", input_tokens=3, output_tokens=100, truncated=True)


async def test_one_tools_schema_does_not_switch_tools_off_for_later_calls(server, ask):
    said = "tools.0: input_schema does not support oneOf, allOf, or anyOf at the top level"
    server.refuse("POST", CHAT, Reply(400, {"error": {"message": said}}), times=1)
    for _ in range(2):
        await ask(tools=[SWITCH])
    assert ["tools" in request for request in server.requests] == [False, True]


async def test_a_server_that_wants_its_thinking_back_keeps_its_tools(server, ask):
    said = "The `reasoning_content` in the thinking mode must be passed back to the API."
    server.interfere(
        "POST",
        CHAT,
        lambda request, serve: Reply(400, {"error": {"message": said}}),
        when=lambda request: not request.json["messages"][1].get("reasoning_content"),
    )
    call = ToolCall(id="1", name="switch", arguments="{}")
    dialogue = [
        *QUESTION,
        Message(role="assistant", content="", tool_calls=[call]),
        Message(role="tool", content="Done.", tool_call_id="1"),
    ]
    assert (await ask(dialogue, tools=[SWITCH])).text == "Left."
    assert "tools" in server.requests[0]
