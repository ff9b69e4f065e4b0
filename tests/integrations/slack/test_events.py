import json
from urllib.parse import urlencode

from hypothesis import given

from tests.properties import any_json, assert_storable, quick
from turnout.integrations.slack import events

NAMES = "type event message app_mention channel ts user id text thread_ts actions value container is_bot"


def test_slacks_signature_is_made_as_it_documents(monkeypatch):
    monkeypatch.setattr(events.time, "time", lambda: 1767225600)
    signature = "v0=044703005718704d52e95ad530a769a63b78d39e7fbe5836b6477d09ffd2217f"
    headers = {"x-slack-request-timestamp": "1767225600", "x-slack-signature": signature}
    assert events.verify(headers, b"{}", "example-secret") is None


@quick
@given(any_json(*NAMES.split()))
def test_a_body_of_any_shape_is_read_or_ignored(odd):
    message = {"type": "app_mention", "channel": "C1", "ts": "1.2", "user": "U1"}
    press = {"type": "block_actions", "user": {"id": "U1"}, "actions": [{"value": "go"}]}
    bodies = [
        *(json.dumps({"type": "event_callback", "event": message | {name: odd}}) for name in NAMES.split()),
        json.dumps({"type": "event_callback", "event": message, "authorizations": odd}),
        *(urlencode({"payload": json.dumps(press | {name: odd})}) for name in NAMES.split()),
    ]
    read = [events.read_body(body.encode()).event for body in bodies]
    assert any(read)
    assert_storable([each.model_dump() for each in read if each])
