"""The library's response in Turnout's terms: the reply, and what it cost."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_core import to_jsonable_python

from turnout.core.redaction import redact
from turnout.core.storable import storable
from turnout.llm import text_calls
from turnout.llm.calls import Call
from turnout.llm.messages import CHARS_PER_TOKEN, WRITTEN, Completion, Message, ToolCall, estimate_tokens
from turnout.llm.prices import Tokens

MAX_COUNT = 20_000_000  # far past any model's window
SMALLEST_WINDOW = 2048
MOST_CHARS_PER_TOKEN = 6

_RUNS = re.compile(r"\s+|(.)\1{2,}")  # a tokenizer makes one token of each


def text_of(response: ModelResponse) -> str:
    said = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    return said or str((response.provider_details or {}).get("refusal") or "")


def size_of(response: ModelResponse) -> int:
    return sum(
        len(str(part.args or "")) if isinstance(part, ToolCallPart) else len(getattr(part, "content", ""))
        for part in response.parts
    )


def has_credible_counts(response: ModelResponse) -> bool:
    return all(
        0 <= count <= MAX_COUNT for count in (response.usage.input_tokens, response.usage.output_tokens)
    )


def tokens_of(response: ModelResponse, call: Call) -> Tokens:
    """As the server counted them. Where it did not, as in a stream that broke off, they are estimated."""
    usage = response.usage if has_credible_counts(response) else type(response.usage)()
    written = -(-size_of(response) // CHARS_PER_TOKEN)
    read = usage.input_tokens or estimate_tokens(call.messages, call.tools)
    if response.finish_reason:
        written = usage.output_tokens or (call.max_tokens if response.finish_reason == "length" else written)
    else:
        written = max(written, usage.output_tokens)
    from_cache = min(max(usage.cache_read_tokens, 0), read)
    return Tokens(read, written, from_cache, min(max(usage.cache_write_tokens, 0), read - from_cache))


def lost_the_start(response: ModelResponse, sent: Sequence[Message]) -> bool:
    """Whether the server counted fewer tokens than the prompt can have had."""
    read = response.usage.input_tokens
    if read < 200 or read % 100 == 0:  # a server that does not count gives a small or a round placeholder
        return False
    is_a_full_window = read >= SMALLEST_WINDOW and read.bit_count() == 1
    chars = sum(len(each.content) for each in sent)
    if is_a_full_window and chars > read * CHARS_PER_TOKEN:
        return True
    if chars <= max(read * MOST_CHARS_PER_TOKEN, SMALLEST_WINDOW * 4):
        return False
    return sum(len(_RUNS.sub(" ", each.content)) for each in sent) > read * MOST_CHARS_PER_TOKEN


def completion_of(response: ModelResponse, call: Call, *, may_hold_markup: bool) -> Completion:
    text, written = storable(text_of(response)), list[ToolCall]()
    if may_hold_markup:
        text, written = text_calls.split(text, call.tools)
    taken = {each.id for message in call.messages for each in message.tool_calls}
    native = []
    for part in response.tool_calls:
        id = text_calls.new_id() if part.tool_call_id in taken else part.tool_call_id
        taken.add(id)
        arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
        extra = (part.provider_details or {}).get("extra_content")
        native.append(
            ToolCall(id=id, name=storable(part.tool_name), arguments=storable(arguments), extra_content=extra)
        )
    tokens = tokens_of(response, call)
    return Completion(
        text=text,
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        truncated=response.finish_reason == "length",
        tool_calls=native or written,
        extra_content=WRITTEN if written and not native else _to_send_back(response),
    )


def _to_send_back(response: ModelResponse) -> dict[str, Any] | None:
    """Reasoning, ids and signatures, in their order. The text and the arguments are not kept twice."""
    parts = []
    for part in response.parts:
        if not isinstance(part, TextPart | ThinkingPart | ToolCallPart):
            continue
        fields = {
            "id": part.id,
            "provider_name": part.provider_name,
            "provider_details": part.provider_details,
        }
        kept: dict[str, Any] = {name: value for name, value in fields.items() if value}
        if isinstance(part, ThinkingPart):
            if part.id == "content":  # it leaked into the text, and no template wants it back
                continue
            thought = storable(part.content)
            kept |= {"content": thought if part.signature else redact(thought), "signature": part.signature}
        parts.append({"kind": part.part_kind} | kept)
    if all(len(each) == 1 for each in parts):
        return None
    source = {name: getattr(response, name) for name in ("provider_name", "model_name", "canonical_system")}
    return {"source": source, "parts": to_jsonable_python(parts)}
