"""Tool calls written as text, for a model server that ignores `tools`."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from pydantic import AliasChoices, BaseModel, Field, JsonValue, ValidationError

from turnout.llm.messages import ToolCall

TAG = "<tool_call>"
HOW = f'{TAG}{{"name": "the tool", "arguments": {{}}}}</tool_call>'
UNREADABLE = "unreadable_call"
_FENCE = "```json"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'  # a tag in an argument's text ends nothing
_TAGGED = re.compile(rf"{TAG}((?>{_STRING}|.)*?)(?:</tool_call>|(?={TAG})|\Z)", re.DOTALL)


class _Written(BaseModel):
    name: str = Field(validation_alias=AliasChoices("name", "tool"))
    arguments: JsonValue = Field({}, validation_alias=AliasChoices("arguments", "parameters", "args"))

    @property
    def call(self) -> ToolCall:
        written = self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments or {})
        return ToolCall(id="", name=self.name, arguments=written)


def split(reply: str, offered: Collection[str]) -> tuple[str, list[ToolCall]]:
    """What is meant for the person, and the calls. Words after a call only guess at its result."""
    if TAG in reply:
        return reply.partition(TAG)[0], [_tagged(text) for text in _TAGGED.findall(reply)]
    with suppress(ValidationError):
        bare = _Written.model_validate_json(reply.strip().removeprefix(_FENCE).removesuffix("```"))
        if bare.name in offered or "arguments" in bare.model_fields_set:  # else it is an answer in JSON
            return "", [bare.call]
    return reply, []


def as_text(call: ToolCall) -> str:
    return f'{TAG}{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}</tool_call>'


def defused(text: str) -> str:
    """So that quoting a document cannot make a call."""
    return text.replace(TAG, "<tool call>")


class Sieve:
    """Holds back the tokens that may turn out to be a call."""

    def __init__(self) -> None:
        self._held = ""
        self._begun = self._shut = False

    def sift(self, token: str) -> str:
        if self._shut:
            return ""
        self._held += token
        if not self._begun:
            start = self._held.lstrip()
            self._shut = start.startswith(("{", _FENCE))
            if self._shut or _FENCE.startswith(start):
                return ""
            self._begun = True
        free, tag, _ = self._held.partition(TAG)
        self._shut = bool(tag)
        opening = free.rfind("<")
        cut = opening if not tag and opening >= 0 and TAG.startswith(free[opening:]) else len(free)
        self._held = free[cut:]
        return free[:cut]


def _tagged(text: str) -> ToolCall:
    try:
        return _Written.model_validate_json(text).call
    except ValidationError:  # its arguments will not parse either, which is what the model is then told
        name = re.search(r'"name"\s*:\s*"([\w-]+)"', text)
        return ToolCall(id="", name=name[1] if name else UNREADABLE, arguments=text)
