"""An encoder behind an OpenAI-style `/embeddings` route. Only the operator can name one."""

import asyncio
import base64
import threading
from collections.abc import Sequence
from functools import cache

import httpx2
import numpy as np
import openai
from pydantic import BaseModel

from turnout.core.errors import Invalid, Refused, TurnoutError, Unavailable
from turnout.core.outside.http import Http
from turnout.llm.encoder import MAX_TOKENS, Vectors, unit_rows
from turnout.llm.messages import CHARS_PER_TOKEN

TIMEOUT_SECONDS = 10
_TEXTS_IN_BATCH = 32  # the default cap of text-embeddings-inference, the lowest that we know


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[float] | str

    @property
    def vector(self) -> Vectors:
        if isinstance(self.embedding, str):
            return np.frombuffer(base64.b64decode(self.embedding), "<f4")
        return np.array(self.embedding, np.float32)


class _Reply(BaseModel):
    data: list[_Embedding]


class _OpenAI(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The library's own would add the organisation, project and headers of the OPENAI_* variables.
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "turnout"}


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Encoders are called from any thread. Only on a loop can a call be ended at its deadline."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="embeddings", daemon=True).start()
    return loop


class EndpointEncoder:
    """Makes one call when built, to learn the vectors' size and to fail early."""

    def __init__(self, name: str, *, url: str, api_key: str | None) -> None:
        base_url = url.strip().rstrip("/").removesuffix("/embeddings")
        try:
            address = httpx2.URL(base_url)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise Invalid("TURNOUT_ENCODER_URL must look like https://api.openai.com/v1.")
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise Invalid("TURNOUT_ENCODER_API_KEY holds a character that no key has. Copy it again.")
        self._http = Http("The embeddings server", TIMEOUT_SECONDS, allow_private=True)
        self._openai = _OpenAI(
            base_url=base_url,
            api_key=self._api_key or "unused",  # None would mean OPENAI_API_KEY
            admin_api_key="",
            timeout=None,
            max_retries=0,
            http_client=httpx2.AsyncClient(**self._http.client_options()),
        )
        self.name = name
        self.dimensions: int = self._ask(["hello"]).shape[1]
        self.identity = f"endpoint:{address.host}:{name}:{self.dimensions}"

    def encode(self, texts: Sequence[str], *, max_tokens: int = MAX_TOKENS) -> Vectors:
        # Servers refuse an empty text, and half an emoji cannot be sent.
        limit = max_tokens * CHARS_PER_TOKEN
        texts = [text.strip()[:limit].encode(errors="replace").decode() or "." for text in texts]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for start in range(0, len(texts), _TEXTS_IN_BATCH):
            batch = self._ask(texts[start : start + _TEXTS_IN_BATCH])
            if batch.shape[1] != self.dimensions:
                raise Refused(
                    f"The embeddings server now serves another model as {self.name!r}. Restart Turnout."
                )
            vectors[start : start + _TEXTS_IN_BATCH] = batch
        return vectors

    def _ask(self, texts: Sequence[str]) -> Vectors:
        content = asyncio.run_coroutine_threadsafe(self._send(texts), _loop()).result()
        try:
            reply = _Reply.model_validate_json(content)
            vectors = np.stack([item.vector for item in sorted(reply.data, key=lambda item: item.index)])
        except ValueError:
            vectors = np.empty((0, 0), np.float32)
        if len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise Unavailable(
                "The embeddings server answered, but not with a vector for each text. "
                "Check TURNOUT_ENCODER_URL, which usually ends in /v1."
            )
        return unit_rows(vectors)

    async def _send(self, texts: Sequence[str]) -> bytes:
        # The library's errors can quote the key, so none is kept as a cause.
        try:
            async with self._http.deadline("encode text"):
                response = await self._openai.embeddings.with_raw_response.create(
                    model=self.name,
                    input=list(texts),
                    extra_headers={} if self._api_key else {"Authorization": openai.omit},
                )
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.body) from None
        except openai.APIError as error:
            if isinstance(error.__cause__, Unavailable):  # the reply was too large
                raise error.__cause__ from None
            raise Unavailable(
                "The embeddings server could not be reached. Check TURNOUT_ENCODER_URL."
            ) from None
        return response.http_response.content

    def _failure(self, status: int, body: object) -> TurnoutError:
        if status in (401, 403):
            return Refused(
                f"The embeddings server refused access (HTTP {status}). Check TURNOUT_ENCODER_API_KEY."
            )
        detail = str(body.get("message", body) if isinstance(body, dict) else body or "no reason given")
        if self._api_key:
            detail = detail.replace(self._api_key, "[key]")
        detail = " ".join(detail.split())[:300]
        if status in (408, 409, 429) or status >= 500:
            return Unavailable(f"The embeddings server failed (HTTP {status}): {detail}")
        return Refused(
            f"The embeddings server refused the request (HTTP {status}: {detail}). "
            f"Check that it has the model {self.name!r} (TURNOUT_ENCODER), "
            "and TURNOUT_ENCODER_URL, which usually ends in /v1."
        )
