"""What goes to a model and comes back. It is the same for every vendor, and can be stored as JSON."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1600
WRITTEN = (
    "written"  # the `extra_content` of a reply whose calls came as text, and so get their results as text
)


class ToolSpec(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]

    @property
    def signature(self) -> str:
        listed = (self.parameters.get(key) for key in ("properties", "required"))
        properties, required = (each if isinstance(each, dict | list) else [] for each in listed)
        names = (str(name) if name in required else f"{name}?" for name in properties)
        return f"{self.name}({', '.join(names)})"


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: str = Field(description="As the model wrote them, which may not be valid JSON.")
    extra_content: Any = None  # what the vendor wants back with the call, such as Gemini's signature


class Image(BaseModel):
    media_type: str
    data: str = Field(description="In base64.")


class Message(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    images: list[Image] = []
    extra_content: Any = None  # what the vendor wants back with a reply: reasoning items and signatures


class Completion(BaseModel):
    """A reasoning model that spent the whole cap on thinking gives no text, `truncated`, and a bill."""

    text: str
    input_tokens: int
    output_tokens: int
    truncated: bool
    tool_calls: list[ToolCall] = []
    extra_content: Any = None

    @property
    def message(self) -> Message:
        """To append to the conversation."""
        return Message(
            role="assistant", content=self.text, tool_calls=self.tool_calls, extra_content=self.extra_content
        )


class Abilities(BaseModel):
    context_tokens: int
    reply_tokens: int
    sees_images: bool


def estimate_tokens(messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> int:
    chars = sum(len(each.content) + sum(len(call.arguments) for call in each.tool_calls) for each in messages)
    chars += sum(len(each.description) + len(str(each.parameters)) for each in tools)
    return -(-chars // CHARS_PER_TOKEN) + IMAGE_TOKENS * sum(len(each.images) for each in messages)
