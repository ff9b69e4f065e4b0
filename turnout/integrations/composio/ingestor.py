"""Composio's webhooks, in payload versions V1 to V3."""

import base64
import hmac
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from turnout.core.errors import Unauthenticated
from turnout.core.loose_json import as_name, as_object
from turnout.core.roles.feed import Event, NewTicket, event_key, header_bytes
from turnout.integrations.composio.client import NEW_ISSUE_TRIGGER
from turnout.integrations.jira.announced import NoTicket, ticket_from_fields

TOLERANCE_SECONDS = 300

_SIGNED_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")
_TRIGGER_MESSAGE = "composio.trigger.message"
_TRIGGER_DISABLED = "composio.trigger.disabled"
_LIFECYCLE_NEWS = {
    _TRIGGER_DISABLED: (
        "Composio switched a trigger off, so its new tickets no longer arrive. "
        "Check its connected account in Composio, then enable the trigger again."
    ),
    "composio.connected_account.expired": (
        "A connected account in Composio has expired, so its triggers no longer deliver tickets. "
        "Connect the account again in Composio."
    ),
}


class _Message(NamedTuple):
    name: str
    data: dict[str, Any]
    trigger_id: Any
    user_id: Any


class ComposioIngestor:
    """Signed in webhook-signature. Takes payload versions V1 to V3."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock

    def verify(self, headers: Mapping[str, str], body: bytes, secret: str) -> None:
        if not secret:
            raise Unauthenticated(
                "No Composio webhook secret is set. Give the connection one, or set COMPOSIO_WEBHOOK_SECRET."
            )
        if missing := [name for name in _SIGNED_HEADERS if not header_bytes(headers, name)]:
            raise Unauthenticated(f"The request is not signed: it lacks {', '.join(missing)}.")
        delivery, timestamp, signatures = (header_bytes(headers, name) for name in _SIGNED_HEADERS)
        if not timestamp.isdigit():
            raise Unauthenticated("webhook-timestamp is not a time in Unix seconds.")
        digest = hmac.digest(secret.encode(), b".".join([delivery, timestamp, body]), "sha256")
        expected = b"v1," + base64.b64encode(digest)
        if not any(hmac.compare_digest(signature, expected) for signature in signatures.split()):
            raise Unauthenticated(
                "webhook-signature does not match the body. Check that the secret is the one Composio issued."
            )
        if abs(self._clock() - float(timestamp)) > TOLERANCE_SECONDS:
            raise Unauthenticated(
                f"webhook-timestamp is more than {TOLERANCE_SECONDS} s from now. "
                "The delivery is a replay, or this server's clock is wrong."
            )

    def read(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Event:
        message = _unwrap(payload)
        delivery = as_name(payload.get("id")) or headers.get("webhook-id") or payload
        try:
            ticket, reason = _ticket(message), None
        except NoTicket as no_ticket:
            ticket, reason = None, str(no_ticket)
        return Event(
            key=event_key("composio", delivery, message.name, message.data.get("issue_key")),
            name=message.name,
            ticket=ticket,
            ignored_because=reason,
            trigger_id=as_name(message.trigger_id),
            user_id=as_name(message.user_id),
        )


def _unwrap(payload: dict[str, Any]) -> _Message:
    kind = as_name(payload.get("type"))
    data, metadata = as_object(payload.get("data")), as_object(payload.get("metadata"))
    if kind == _TRIGGER_MESSAGE:  # V3
        slug = _slug(metadata.get("trigger_slug"))
        return _Message(slug, data, metadata.get("trigger_id"), metadata.get("user_id"))
    if kind and kind.startswith("composio."):  # V3's news of accounts and triggers
        own_id = data.get("id") if kind == _TRIGGER_DISABLED else None
        trigger_id = metadata.get("trigger_id") or data.get("trigger_id") or own_id
        return _Message(kind, data, trigger_id, metadata.get("user_id") or data.get("user_id"))
    if "trigger_name" in payload:  # V1
        fields = as_object(payload.get("payload"))
        return _Message(_slug(payload["trigger_name"]), fields, payload.get("trigger_id"), None)
    trigger_id = data.get("trigger_nano_id") or data.get("trigger_id")  # V2
    return _Message(_slug(kind), data, trigger_id, data.get("user_id"))


def _slug(value: Any) -> str:
    slug = as_name(value) or "unknown"
    return NEW_ISSUE_TRIGGER if slug.upper() == NEW_ISSUE_TRIGGER else slug  # V2 has it in lower case


def _ticket(message: _Message) -> NewTicket:
    if message.name != NEW_ISSUE_TRIGGER:
        raise NoTicket(_LIFECYCLE_NEWS.get(message.name, f"The event {message.name} is not a new ticket."))
    return ticket_from_fields(message.data.get("issue_id"), message.data.get("issue_key"), message.data)
