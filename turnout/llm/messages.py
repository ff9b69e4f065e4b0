"""What goes to a model and comes back. It is the same for every vendor, and can be stored as JSON."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class ToolSpec(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: str = Field(description="As the model wrote them: JSON, with luck.")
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
