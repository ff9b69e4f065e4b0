"""Where servers that call themselves OpenAI-compatible differ from each other."""

import json

import pytest
from pydantic import BaseModel

from cli.standins.server import Reply
from tests.llm import asking
from tests.llm.asking import CHAT, SSE, SWITCH, Ear, event
from turnout.core.errors import Refused, Unavailable
from turnout.llm.errors import PromptTooLong
from turnout.llm.messages import Completion, Message, ToolCall

QUESTION = [Message(role="user", content="Which way?")]


@pytest.fixture
def ask(server, connect):
    server.script, client = lambda messages: "Left.", connect()
    return lambda messages=QUESTION, **options: asking.ask(client, messages, **options)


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


async def test_a_tool_whose_schema_has_no_properties_is_sent_with_some(server, ask):
    await ask(tools=[SWITCH])

    (request,) = server.requests
    assert "properties" not in SWITCH.parameters
    assert request["tools"][0]["function"]["parameters"]["properties"] == {}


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
        when=lambda request: not request.json["messages"][-2].get("reasoning_content"),
    )
    call = ToolCall(id="1", name="switch", arguments="{}")
    dialogue = [
        *QUESTION,
        Message(role="assistant", content="", tool_calls=[call]),
        Message(role="tool", content="Done.", tool_call_id="1"),
    ]
    assert (await ask(dialogue, tools=[SWITCH])).text == "Left."
    assert "tools" in server.requests[0]


def refusing(server, said, when, status=400):
    refusal = Reply(status, {"error": {"message": said}})
    server.interfere("POST", CHAT, lambda request, serve: refusal, when=lambda request: when(request.json))


async def test_a_model_that_takes_tools_only_without_reasoning_keeps_its_native_tools(server, ask):
    said = "Function tools with reasoning_effort are not supported in /v1/chat/completions. Set it to 'none'."
    refusing(server, said, lambda body: "tools" in body and body.get("reasoning_effort") != "none")
    await ask(tools=[SWITCH])
    assert [("tools" in each, each["reasoning_effort"]) for each in server.requests] == [(True, "none")]


async def test_a_user_message_never_follows_a_tool_result(server, ask):
    dialogue = [
        *QUESTION,
        Message(role="assistant", content="", tool_calls=[ToolCall(id="1", name="switch", arguments="{}")]),
        Message(role="tool", content="Done.", tool_call_id="1"),
        Message(role="user", content="Go on."),
        Message(role="user", content="Now."),
    ]
    await ask(dialogue, tools=[SWITCH])
    roles = [each["role"] for each in server.requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize(
    ("said", "when"),
    [
        ("Extra inputs are not permitted: stream_options", lambda body: "stream_options" in body),
        ("Unknown field: max_completion_tokens", lambda body: "max_completion_tokens" in body),
        ("System role not supported", lambda body: body["messages"][0]["role"] == "system"),
        ("This model does not support streaming", lambda body: body.get("stream")),
    ],
)
async def test_a_strict_server_gets_the_form_that_it_takes(server, ask, said, when):
    refusing(server, said, when)
    assert (await ask(asking.QUESTION)).text == "Left."


@pytest.mark.parametrize(
    "said", ["No endpoints found that support tool use", "The deployment does not exist"]
)
async def test_a_404_gives_the_servers_reason(server, ask, said):
    refusing(server, said, lambda body: True, status=404)
    with pytest.raises(Refused, match=said) as caught:
        await ask(tools=[SWITCH])
    assert "base URL" not in str(caught.value)


async def test_a_servers_lower_cap_on_replies_is_learned(server, ask):
    said = "max_tokens is too large: 8000. This model supports at most 4096 completion tokens."
    refusing(server, said, lambda body: body["max_completion_tokens"] > 4096)
    await ask(max_tokens=8000)
    assert [each["max_completion_tokens"] for each in server.requests] == [4096]


async def test_a_passing_500_that_speaks_of_an_image_can_be_tried_again(server, ask):
    refusing(server, "The worker's image is being pulled", lambda body: True, status=500)
    with pytest.raises(Unavailable):
        await ask()


@pytest.mark.parametrize("sentences", [1100, 5000])
async def test_a_prompt_whose_start_was_dropped_is_not_answered(server, ask, sentences):
    usage = {"prompt_tokens": 4096, "completion_tokens": 2}
    server.refuse("POST", CHAT, streamed({"content": "Left."}, usage=usage))
    with pytest.raises(PromptTooLong, match="dropped the start"):
        await ask([Message(role="user", content="Which way, then? " * sentences)])


@pytest.mark.parametrize(
    "reply",
    [
        'Maybe <tool_call>{"name": "switch", "arguments": {}}</tool_call>? No.\n</think>\n\nLeft.',
        'Maybe <tool_call>{"name": "switch", "arguments": {}}</tool_call> No. </think> Left.',
        '```\nunclosed\n</think><tool_call>{"name": "switch"}</tool_call> No.</think>Left.</s>',
        '<reasoning><tool_call>{"name": "switch"}</tool_call></reasoning>Left.',
        "<think>Right?</think>Left.<|im_end|>",
        "<|channel|>analysis<|message|>Right?<|channel|>final<|message|>Left.",
    ],
)
async def test_only_the_final_answer_counts(server, ask, reply):
    server.script = lambda messages: reply
    answer = await ask(tools=[SWITCH])
    assert (answer.text, answer.tool_calls) == ("Left.", [])


@pytest.mark.parametrize(
    "reply",
    [
        "Qwen wraps its calls in a `<tool_call>` tag, as you can see in its template.",
        '{"name": "build", "arguments": ["-O2"]}',
        "Reasoning models wrap their thoughts in <think>...</think> tags before they answer.",
        "ChatML ends a turn with **<|im_end|>** and then starts the next one.",
        'Qwen writes <tool_call>{"name": "get_weather", "arguments": {}}</tool_call> and then stops.',
        '```json\n{"port": 80, "host": "example", "paths": ["a", "b"]}\n```',
    ],
)
async def test_text_that_looks_like_a_call_is_text_and_streams(server, ask, reply):
    server.script, ear = lambda messages: reply, Ear()
    answer = await ask(tools=[SWITCH], listener=ear)
    assert (answer.text, answer.tool_calls, ear.shown[-1]) == (reply, [], reply)
    assert len(ear.shown) > 1


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (event("", "content_filter"), "content filter"),
        (event("Left.", "stop", usage={"prompt_tokens": 2**31}), "impossible number of tokens"),
        (event("x" * 300_000, "stop"), "reply of over 250,000 characters"),
    ],
    ids=["filtered", "miscounted", "long"],
)
async def test_an_unusable_reply_is_refused(server, ask, chunk, cause):
    server.refuse("POST", CHAT, Reply(headers=SSE, chunks=[chunk]))
    with pytest.raises(Refused, match=cause):
        await ask()
