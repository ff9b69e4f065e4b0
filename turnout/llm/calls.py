"""One call to a model, as `Models` hands it to a client."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from turnout.core.settings import Effort
from turnout.llm.messages import Message, ToolSpec


class Listener(Protocol):
    """Receives a reply as it is streamed."""

    async def show(self, text: str) -> None:
        """The whole text so far. It grows, unless the call is tried again or the text was only thinking."""

    async def retrying(self, reason: str, seconds: float) -> None: ...


@dataclass(frozen=True)
class Call:
    messages: Sequence[Message]
    max_tokens: int
    tools: Sequence[ToolSpec] = ()
    schema: type[BaseModel] | None = None
    effort: Effort | None = None
    listener: Listener | None = None
