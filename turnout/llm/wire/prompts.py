"""A call in the library's terms, in a form that the server will take."""

import base64
import hashlib
import json
from collections.abc import Sequence, Set
from itertools import takewhile
from typing import Any, cast

from openai import omit
from pydantic_ai import messages as library
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from turnout.core.storable import storable
from turnout.llm import text_calls
from turnout.llm.calls import Call
from turnout.llm.markup import json_at
from turnout.llm.messages import WRITTEN, Message, ToolCall
from turnout.llm.vendors import Endpoint
from turnout.llm.wire.quirks import AS_TEXT, Quirk


class Prompt:
    def __init__(self, call: Call, endpoint: Endpoint, model: Model, quirks: Set[Quirk]) -> None:
        self._call = call
        self._endpoint = endpoint
        self._quirks = quirks
        self._is_chat_completion = endpoint.may_be_local and Quirk.RESPONSES_ONLY not in quirks
        self._takes_schema = Quirk.NO_JSON_SCHEMA not in quirks and model.profile.get(
            "supports_json_schema_output", False
        )
        self.has_native_tools = not quirks & AS_TEXT
        self.messages = _alternating(self._with_system(self._with_written_calls(call.messages)))

    def parameters(self) -> ModelRequestParameters:
        call = self._call
        tools = [
            ToolDefinition(
                name=each.name,
                description=each.description,
                parameters_json_schema={"type": "object", "properties": {}} | each.parameters,
            )
            for each in (call.tools if self.has_native_tools else ())
        ]
        if not call.schema or Quirk.NO_JSON_MODE in self._quirks:
            return ModelRequestParameters(function_tools=tools)
        return ModelRequestParameters(
            output_mode="native" if self._takes_schema else "prompted",
            output_object=OutputObjectDefinition(call.schema.model_json_schema(), name="reply"),
            prompted_output_template=False,
        )

    def settings(self) -> ModelSettings:
        call, quirks, vendor = self._call, self._quirks, self._endpoint.vendor
        settings: dict[str, Any] = {"max_tokens": call.max_tokens, "framing_announcement": "never"}
        effort = None if Quirk.NO_EFFORT in quirks else call.effort
        if self._is_chat_completion and vendor != "openrouter":
            if call.tools and Quirk.TOOLS_WITHOUT_REASONING in quirks:
                effort = "none"
            body: dict[str, Any] = {"tool_choice": omit, "reasoning_effort": effort or omit}
            if Quirk.OLD_CAP_FIELD in quirks:
                body |= {"max_completion_tokens": omit, "max_tokens": call.max_tokens}
            if Quirk.NO_STREAM_OPTIONS in quirks:
                body["stream_options"] = omit
            return cast(ModelSettings, settings | {"extra_body": body})
        if effort:
            settings["thinking"] = False if effort == "none" else effort
        if vendor in ("anthropic", "bedrock") and not call.schema:  # a cache's write costs more than a read
            marks = ("instructions", "tool_definitions", "messages")
            settings |= {f"anthropic_cache_{each}": True for each in marks}
        if not self._is_chat_completion:
            settings["openai_store"] = False  # reasoning then comes back encrypted, for us to keep
        elif not call.schema:
            settings["cache"] = True
        return cast(ModelSettings, settings)

    def history(self) -> list[library.ModelMessage]:
        history: list[library.ModelMessage] = []
        names: dict[str, str] = {}
        for message in self.messages:
            if message.role == "assistant":
                names = {call.id: call.name for call in message.tool_calls}
                history.append(self._response(message))
            elif history and isinstance(last := history[-1], library.ModelRequest):
                last.parts = [*last.parts, self._part(message, names)]
            else:
                history.append(library.ModelRequest([self._part(message, names)]))
        return history

    def _with_written_calls(self, messages: Sequence[Message]) -> list[Message]:
        result: list[Message] = []
        answered = 0
        for at, message in enumerate(messages):
            if message.tool_calls and (message.extra_content == WRITTEN or not self.has_native_tools):
                results = list(takewhile(lambda each: each.role == "tool", messages[at + 1 :]))
                result += text_calls.in_text(message, results)
                answered = at + 1 + len(results)
            elif at >= answered:
                result.append(message)
        return result

    def _with_system(self, messages: Sequence[Message]) -> list[Message]:
        """Many chat templates allow one system message only, and only at the start."""
        call = self._call
        parts = [each.content for each in messages if each.role == "system"]
        if call.tools and (self._endpoint.may_be_local or not self.has_native_tools):
            parts.append(text_calls.instructions(call.tools, native=self.has_native_tools))
        if call.schema and not self._takes_schema:
            shape = json.dumps(call.schema.model_json_schema())
            parts.append(f"Reply with one JSON object that fits this JSON Schema: {shape}")
        rest = [each for each in messages if each.role != "system"]
        system = Message(role="system", content="\n\n".join(parts))
        if Quirk.NO_SYSTEM_ROLE in self._quirks:
            system.role = "user"
        return [system, *rest] if parts else rest

    def _part(self, message: Message, names: dict[str, str]) -> library.ModelRequestPart:
        text = storable(message.content) or "(nothing)"
        if message.role == "system":
            return library.SystemPromptPart(text)
        if message.role == "tool":
            id = message.tool_call_id or ""
            return library.ToolReturnPart(names.get(id) or text_calls.UNREADABLE, text, self._id(id))
        images = [
            library.BinaryContent(base64.b64decode(each.data), media_type=each.media_type)
            for each in message.images
        ]
        return library.UserPromptPart([text, *images] if images else text)

    def _response(self, message: Message) -> library.ModelResponse:
        """The text and the calls are the message's own, which may have been masked since they came."""
        kept = message.extra_content if isinstance(message.extra_content, dict) else {}
        if Quirk.NO_REASONING_BACK in self._quirks:
            kept = {}
        text, calls = storable(message.content), list(message.tool_calls)
        if not text.strip():
            text = "" if calls else "(nothing)"
        parts: list[library.ModelResponsePart] = []
        for each in kept.get("parts", ()):
            fields = {name: value for name, value in each.items() if name != "kind"}
            if each["kind"] == "thinking":
                parts.append(library.ThinkingPart(**fields))
            elif each["kind"] == "text" and text:
                parts.append(library.TextPart(text, **fields))
                text = ""
            elif each["kind"] == "tool-call" and calls:
                parts.append(self._call_part(calls.pop(0), fields))
        parts += [library.TextPart(text)] if text else []
        parts += [self._call_part(call, {}) for call in calls]
        if self._is_chat_completion:
            parts = self._for_chat_templates(message, parts)
        return library.ModelResponse(parts, **kept.get("source", {}))

    def _for_chat_templates(
        self, message: Message, parts: list[library.ModelResponsePart]
    ) -> list[library.ModelResponsePart]:
        kinds = {part.part_kind for part in parts}
        if "text" not in kinds and Quirk.NO_EMPTY_CONTENT not in self._quirks:
            parts = [library.TextPart(""), *parts]  # more templates fail on null than on ""
        if message.tool_calls and "thinking" not in kinds and Quirk.WANTS_REASONING_BACK in self._quirks:
            blank = library.ThinkingPart(" ", id="reasoning_content", provider_name=self._endpoint.vendor)
            parts = [blank, *parts]
        return parts

    def _call_part(self, call: ToolCall, fields: dict[str, Any]) -> library.ToolCallPart:
        arguments = storable(call.arguments).strip() or "{}"
        value = json_at(arguments, 0)
        if not (value and isinstance(value[0], dict) and value[1] == len(arguments)):
            arguments = json.dumps({"unreadable": arguments})  # servers parse the calls that they are sent
        if call.extra_content:
            details = fields.get("provider_details", {}) | {"extra_content": call.extra_content}
            fields = {"provider_name": self._endpoint.vendor} | fields | {"provider_details": details}
        name = call.name or text_calls.UNREADABLE
        return library.ToolCallPart(name, arguments, self._id(call.id), **fields)

    def _id(self, id: str) -> str:
        return hashlib.sha256(id.encode()).hexdigest()[:9] if Quirk.SHORT_CALL_IDS in self._quirks else id


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Strict servers want the user and the assistant in turn, and only the assistant after a tool."""
    result: list[Message] = []
    for message in messages:
        last = result[-1] if result else None
        if last and last.role == message.role != "tool" and not last.tool_calls:
            joined = {
                "content": f"{last.content}\n\n{message.content}",
                "images": last.images + message.images,
            }
            result[-1] = message.model_copy(update=joined)
        elif last and (last.role, message.role) == ("tool", "user"):
            result += [Message(role="assistant", content="Noted."), message]
        else:
            result.append(message)
    return result
