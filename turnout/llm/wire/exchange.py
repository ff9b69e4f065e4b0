"""One request to a model server, within the limits on silence and size."""

import asyncio

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import (
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import Model, StreamedResponse

from turnout.core.errors import Refused
from turnout.core.storable import storable
from turnout.llm.calls import Call
from turnout.llm.text_calls import Sieve
from turnout.llm.wire import replies
from turnout.llm.wire.prompts import Prompt

MIN_REPLY_CHARS = 250_000
REPLY_CHARS_PER_TOKEN = 32  # room for a server that ignores the cap on tokens
PINGS_ONLY = 3  # a stream of nothing but keep-alives may last this many timeouts


class ListenerFailed(Exception):
    def __init__(self, error: Exception) -> None:
        self.error = error


class Exchange:
    """One request, and as much of its response as has come."""

    def __init__(self, model: Model, prompt: Prompt, call: Call, idle_seconds: float, sifted: bool) -> None:
        self.ended: ModelResponse | None = None
        self.is_whole = False
        self._model, self._prompt, self._call = model, prompt, call
        self._idle_seconds = idle_seconds
        self._sieve = Sieve(call.tools) if sifted else None
        self._stream: StreamedResponse | None = None
        self._said = self._shown = ""

    @property
    def has_begun(self) -> bool:
        return self._stream is not None

    @property
    def response(self) -> ModelResponse:
        return self.ended or (self._stream.get() if self._stream else ModelResponse([]))

    async def whole(self) -> None:
        prompt = self._prompt
        async with asyncio.timeout(self._idle_seconds):
            self.ended = await model_request(
                self._model,
                prompt.history(),
                model_settings=prompt.settings(),
                model_request_parameters=prompt.parameters(),
            )
        self.is_whole = True

    async def streamed(self) -> None:
        """The HTTP client notices a silent stream. This deadline is for one that sends only keep-alives."""
        prompt, patience, chars = self._prompt, self._idle_seconds * PINGS_ONLY, 0
        async with (
            asyncio.timeout(patience) as deadline,
            model_request_stream(
                self._model,
                prompt.history(),
                model_settings=prompt.settings(),
                model_request_parameters=prompt.parameters(),
            ) as self._stream,
        ):
            async for event in self._stream:
                chars += _size_of(event)
                self.require_fit(chars)
                if token := _text_in(event):
                    await self._pass_on(token)
                deadline.reschedule(asyncio.get_running_loop().time() + patience)

    def require_fit(self, chars: int) -> None:
        if chars > (most := max(self._call.max_tokens * REPLY_CHARS_PER_TOKEN, MIN_REPLY_CHARS)):
            raise Refused(f"The model server sent a reply of over {most:,} characters.")

    async def _pass_on(self, token: str) -> None:
        self._said += storable(token)
        if listener := self._call.listener:
            text = self._sieve.sift(storable(token)) if self._sieve else self._said
            if text != self._shown:
                self._shown = text
                try:
                    await listener.show(text)
                except Exception as error:
                    raise ListenerFailed(error) from None


def _text_in(event: ModelResponseStreamEvent) -> str:
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return ""


def _size_of(event: ModelResponseStreamEvent) -> int:
    """Text, thinking and a call's arguments alike."""
    if isinstance(event, PartStartEvent):
        return replies.size_of(ModelResponse([event.part]))
    pieces = (getattr(getattr(event, "delta", None), name, None) for name in ("content_delta", "args_delta"))
    return sum(len(str(each or "")) for each in pieces)
