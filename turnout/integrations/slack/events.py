"""What Slack sends, by the Events API or by Socket Mode."""

import hmac
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from turnout.core.errors import Unauthenticated
from turnout.core.loose_json import as_list, as_name, as_object, as_text, parse_json
from turnout.core.roles.channel import Delivery, Pressed, Said, Thread
from turnout.integrations.slack.markup import without_secrets

MAX_AGE_SECONDS = 300
MAX_DEPTH = 100
_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")


def verify(headers: Mapping[str, str], body: bytes, secret: str) -> None:
    timestamp = headers.get("x-slack-request-timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise Unauthenticated("The header X-Slack-Request-Timestamp is missing, or is not a time.")
    expected = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
    if not hmac.compare_digest(headers.get("x-slack-signature", "").encode(), f"v0={expected}".encode()):
        raise Unauthenticated("X-Slack-Signature does not match. Check the connection's signing_secret.")
    if abs(time.time() - int(timestamp)) > MAX_AGE_SECONDS:
        raise Unauthenticated(f"The signature's time is over {MAX_AGE_SECONDS} s from this machine's clock.")


def read_body(body: bytes) -> Delivery:
    """An event is JSON. A press of a button is a form that holds JSON."""
    if re.match(rb"\w+=", body):
        body = parse_qs(body.decode(errors="replace")).get("payload", ["{}"])[0].encode()
    payload = parse_json(body, max_depth=MAX_DEPTH)
    if payload.get("type") == "url_verification":
        return Delivery(answer={"challenge": as_text(payload.get("challenge"))})
    return Delivery(read(payload))


def read(payload: dict[str, Any]) -> Said | Pressed | None:
    if payload.get("type") == "block_actions":
        return _pressed(payload)
    return _said(payload) if payload.get("type") == "event_callback" else None


def _said(payload: dict[str, Any]) -> Said | None:
    event = as_object(payload.get("event"))
    place, ts, person = (as_name(event.get(name)) for name in ("channel", "ts", "user"))
    is_new = event.get("subtype") in _BY_PEOPLE and not event.get("edited")
    is_message = event.get("type") in ("message", "app_mention")
    if not (is_message and is_new and place and ts and person) or event.get("bot_id"):
        return None
    text, root = as_text(event.get("text")), as_name(event.get("thread_ts"))
    installed = [as_object(each) for each in as_list(payload.get("authorizations"))]
    is_addressed = (
        event["type"] == "app_mention"
        or event.get("channel_type") == "im"
        or any(each.get("is_bot") and f"<@{each.get('user_id')}>" in text for each in installed)
    )
    if not (is_addressed or root):
        return None
    thread = Thread(place=place, root=root or ts)
    return Said(thread=thread, id=ts, person=person, text=without_secrets(text), is_addressed=is_addressed)


def _pressed(payload: dict[str, Any]) -> Pressed | None:
    container, message = as_object(payload.get("container")), as_object(payload.get("message"))
    action = as_object(next(iter(as_list(payload.get("actions"))), None))
    command = as_name(action.get("value") or as_object(action.get("selected_option")).get("value"))
    person = as_name(as_object(payload.get("user")).get("id"))
    place = as_name(container.get("channel_id") or as_object(payload.get("channel")).get("id"))
    root = as_name(container.get("thread_ts") or message.get("thread_ts") or container.get("message_ts"))
    if not (command and person):
        return None
    return Pressed(thread=Thread(place=place or person, root=root), person=person, command=command)
