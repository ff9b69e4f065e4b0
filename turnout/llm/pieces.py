"""A model server's reply as it comes over the wire."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class CallPiece(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function = _Function()
    extra_content: Any = None


class _Part(BaseModel):
    type: str
    text: str | None = None


class _Said(BaseModel):
    content: str | list[_Part] | None = None  # Mistral's reasoning models send parts
    refusal: str | None = None
    tool_calls: list[CallPiece] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(BaseModel):
    said: _Said | None = Field(None, validation_alias=AliasChoices("message", "delta"))
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None

    @property
    def output_tokens(self) -> int:
        """Gemini and xAI charge for thinking, but count it only in the total."""
        beyond_prompt = (self.total_tokens or 0) - self.prompt_tokens if self.prompt_tokens else 0
        return max(self.completion_tokens or 0, beyond_prompt)


class Piece(BaseModel):
    """A whole reply, or one chunk of a stream. The library's own types are not validated."""

    choices: list[_Choice] | None = None
    usage: Usage | None = None
    error: Any = None

    @property
    def said(self) -> _Said | None:
        return self.choices[0].said if self.choices else None

    @property
    def finish_reason(self) -> str | None:
        return self.choices[0].finish_reason if self.choices else None
