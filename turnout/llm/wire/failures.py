"""Turns the library's errors into Turnout's, with the server's own reason and without the key."""

import json
import re
from contextlib import suppress

import httpx2
from pydantic_ai import exceptions as library

from turnout.core.errors import Refused, TurnoutError, Unavailable
from turnout.core.redaction import SHORTEST_HELD
from turnout.core.storable import storable
from turnout.llm.errors import PromptTooLong
from turnout.llm.vendors import Endpoint
from turnout.llm.wire.quirks import NO_TOOLS

# The library knows the large vendors' words. These are local servers' and gateways'.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|input token count", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance")
_MENDABLE_500 = re.compile(rf"{NO_TOOLS}|image|multimodal|must alternate|system role", re.IGNORECASE)
_NO_SUCH_PATH = re.compile(
    r"not found$|page not found|no route|invalid url|unknown (path|url)|<html|^$", re.I
)


class Rejected(Refused):
    """A refused request that the server might accept in another form."""

    def __init__(self, message: str, status: int, words: str) -> None:
        super().__init__(message)
        self.status = status
        self.words = words


def broken_off() -> Unavailable:
    return Unavailable("The model server broke off or garbled its reply.")


def silence(seconds: float) -> Unavailable:
    return Unavailable(f"The model server sent nothing for {seconds:g} s (TURNOUT_MODEL_TIMEOUT_SECONDS).")


def translate(error: BaseException, endpoint: Endpoint, idle_seconds: float) -> TurnoutError:
    chain = [error]
    while cause := chain[-1].__cause__:
        chain.append(cause)
    for each in reversed(chain):  # SDKs wrap what our own hooks raise
        if isinstance(each, TurnoutError):
            return type(each)(str(each))
        if isinstance(each, httpx2.ReadTimeout):
            return silence(idle_seconds)
        if isinstance(each, library.ModelConnectionError | httpx2.TransportError):
            return Unavailable("The model server could not be reached, or dropped the connection.")
        if isinstance(each, library.ModelEmptyResponseError | library.ModelInvalidResponseError):
            break
        if isinstance(each, library.ModelAPIError):
            return _refusal(each, endpoint)
        if isinstance(each, library.UserError):
            return Rejected(f"The model cannot take this request: {each}", 400, str(each))
    return broken_off()


def _refusal(error: library.ModelAPIError, endpoint: Endpoint) -> TurnoutError:
    """Gateways also report failures inside a reply or stream whose status is 200."""
    rejected = isinstance(error, library.ModelRequestRejectedError)
    status = getattr(error, "status_code", 400 if rejected else 200)
    body = error.body if error.body or hasattr(error, "status_code") else error.message
    words, reason = (" ".join(each.split()) for each in (str(body)[:4000], _reason(body)[:4000]))
    if endpoint.api_key and len(endpoint.api_key) >= SHORTEST_HELD:
        reason = reason.replace(endpoint.api_key, "[key]")
    is_about_path = status in (404, 405) and _NO_SUCH_PATH.search(reason) and endpoint.name not in reason
    reason = f"{storable(reason[:300]).rstrip('.') or 'no reason given'}."

    if status == 402 or isinstance(error, library.ModelQuotaExceededError) or _NO_QUOTA.search(words):
        return Refused("The model server says that the account has no quota left. Check its billing.")
    if status == 401 or (isinstance(error, library.ModelAuthenticationError) and status != 403):
        if endpoint.aws_region:
            return Refused(f"Bedrock could not be signed in to: {reason}")
        if not endpoint.api_key:
            return Refused("The model server needs an API key, and none is set.")
        return Refused("The model server refused the API key. It is wrong, expired or revoked.")
    is_too_long = isinstance(error, library.ModelContextWindowExceededError) or _TOO_LONG.search(words)
    if status == 413 or (is_too_long and status != 429):
        return PromptTooLong(f"The prompt is too long for the context window of {endpoint.name!r}: {reason}")
    if status in (408, 409, 429) or (status >= 500 and not (status == 500 and _MENDABLE_500.search(words))):
        trouble = "is limiting our rate" if status == 429 else "failed"
        return Unavailable(
            f"The model server {trouble} (HTTP {status}): {reason}", retry_after=error.retry_after
        )
    if status == 200:
        return Unavailable(f"The model server failed while it answered: {reason}")
    if error.provider_error_code == "model_not_found":
        return Refused(
            f"The model server has no model {endpoint.name!r}, or this key may not use it: {reason}"
        )
    message = f"The model server refused the request (HTTP {status}): {reason}"
    if status == 404 and re.search(NO_TOOLS, words, re.IGNORECASE):
        return Refused(f"{message} Choose another model, or set TURNOUT_TOOL_PROTOCOL=text.")
    if is_about_path and not re.search("model|deployment", reason, re.IGNORECASE):
        hint = ", which usually ends in /v1" if endpoint.may_be_local else ""
        return Refused(f"{message} Check the base URL{hint}.")
    return Rejected(message, status, words)


def _reason(body: object) -> str:
    """Each gateway wraps the error of the server behind it. OpenRouter keeps that in `metadata.raw`."""
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, list) and len(body) == 1:
        body = body[0]
    if not isinstance(body, dict):
        return str(body or "")
    said = next((body[key] for key in ("error", "message", "detail") if body.get(key)), None)
    metadata = body.get("metadata")
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    reason = _reason(said) if said else str(body or "")
    return f"{reason}: {_reason(raw)}" if raw else reason
