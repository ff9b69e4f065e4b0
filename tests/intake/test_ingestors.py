import base64
import copy
import hmac
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.shared_data import DATA, needs_data
from turnout.core.errors import Unauthenticated
from turnout.core.loose_json import parse_json
from turnout.core.roles.feed import NewTicket, Reporter
from turnout.integrations.composio.ingestor import ComposioIngestor
from turnout.integrations.jira.announced import ISSUE_KEY
from turnout.integrations.jira.ingestor import JiraIngestor

NOW = 1767225600
SECRET = "example-secret"
jira = JiraIngestor()
composio = ComposioIngestor(clock=lambda: NOW)

ISSUE = {
    "id": "20007",
    "key": "SHOP-7",
    "fields": {
        "summary": " Refund is rounded down ",
        "description": "One cent is missing.\r\nAlways.",
        "issuetype": {"name": "Bug"},
        "priority": {"name": "High"},
        "labels": ["billing"],
        "components": [{"id": "1", "name": "Payments"}],
        "reporter": {"accountId": "a1", "displayName": "Reporter One", "emailAddress": "one@example.com"},
    },
}
CREATED = {"webhookEvent": "jira:issue_created", "timestamp": 1, "issue": ISSUE}

FLAT = {
    "issue_id": "20007",
    "issue_key": "SHOP-7",
    "summary": "Refund",
    "description": None,
    "reporter": "One",
}
V1 = {"trigger_name": "JIRA_NEW_ISSUE_TRIGGER", "trigger_id": "ti_1", "payload": FLAT}
V2 = {
    "type": "jira_new_issue_trigger",
    "data": {**FLAT, "trigger_id": "a-uuid", "trigger_nano_id": "ti_1", "user_id": "shop"},
}
V3 = {
    "id": "msg_1",
    "type": "composio.trigger.message",
    "metadata": {"trigger_slug": "JIRA_NEW_ISSUE_TRIGGER", "trigger_id": "ti_1", "user_id": "shop"},
    "data": FLAT,
}


def changed(payload, path, value):
    parent = payload = copy.deepcopy(payload)
    for name in path[:-1]:
        parent = parent[name]
    parent[path[-1]] = value
    return payload


def jira_signed(secret=SECRET, body=b"{}"):
    return {"x-hub-signature": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def composio_signed(secret=SECRET, at=NOW):
    signature = base64.b64encode(hmac.digest(secret.encode(), f"msg_1.{at}.{{}}".encode(), "sha256")).decode()
    return {"webhook-id": "msg_1", "webhook-timestamp": str(at), "webhook-signature": f"v1,{signature}"}


@pytest.mark.parametrize(
    ("ingestor", "headers"),
    [
        (jira, jira_signed()),
        (jira, {**jira_signed(), "authorization": "Bearer of-a-proxy"}),
        (jira, {"authorization": f"bearer {SECRET}"}),
        (composio, composio_signed(at=NOW - 300)),
        (composio, composio_signed(at=NOW + 300)),
        # The published vector, behind a signature that an older secret made.
        (
            composio,
            {
                **composio_signed(),
                "webhook-signature": "v1,b2xk v1,+BuBSjzKrz/sWBUcn9/aMfMHVEh1CR6AeM9VvOalht8=",
            },
        ),
    ],
)
def test_only_the_right_secret_verifies(ingestor, headers):
    ingestor.verify(headers, b"{}", SECRET)
    with pytest.raises(Unauthenticated):
        ingestor.verify(headers, b"{}", "another-secret")


@pytest.mark.parametrize(
    ("ingestor", "headers", "cause"),
    [
        (jira, {}, "no X-Hub-Signature"),
        (jira, {"authorization": f"Basic {SECRET}"}, "no X-Hub-Signature"),
        (jira, jira_signed(body=b"{ }"), "does not match"),
        (jira, {"x-hub-signature": "sha256=\xff\u2603\ud800"}, "does not match"),
        (jira, {"authorization": "Bearer \xff\u2603"}, "bearer token"),
        (composio, {"webhook-id": "msg_1"}, "lacks webhook-timestamp, webhook-signature"),
        (composio, {**composio_signed(), "webhook-id": "msg_\ud800"}, "does not match"),
        (composio, {**composio_signed(), "webhook-signature": "v1,\xff"}, "does not match"),
        (composio, composio_signed(at=NOW - 301), "more than 300 s"),
        (composio, composio_signed(at=NOW + 301), "more than 300 s"),
        (composio, composio_signed(at="9" * 5000), "more than 300 s"),
        (composio, composio_signed(at="nan"), "Unix seconds"),
        (composio, composio_signed(at="²"), "Unix seconds"),
    ],
)
def test_a_refusal_names_its_cause_and_not_the_secret(ingestor, headers, cause):
    with pytest.raises(Unauthenticated, match=cause) as refusal:
        ingestor.verify(headers, b"{}", SECRET)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("ingestor", "headers"),
    [(jira, jira_signed("")), (jira, {"authorization": "Bearer "}), (composio, composio_signed(""))],
)
def test_an_empty_secret_never_verifies(ingestor, headers):
    with pytest.raises(Unauthenticated, match="webhook secret"):
        ingestor.verify(headers, b"{}", "")


@pytest.mark.parametrize(
    "payload", [CREATED, {"issue": {**ISSUE, "id": 20007}, "timestamp": 1}, {**ISSUE, "id": 20007}]
)
def test_webhooks_and_both_automation_formats_give_the_same_ticket(payload):
    assert jira.read({}, payload).ticket == NewTicket(
        issue_id="20007",
        issue_key="SHOP-7",
        project_key="SHOP",
        summary="Refund is rounded down",
        description="One cent is missing.\nAlways.",
        issue_type="Bug",
        priority="High",
        labels=["billing"],
        components=["Payments"],
        reporter=Reporter(id="a1", name="Reporter One", email="one@example.com"),
    )


@pytest.mark.parametrize(
    ("payload", "commented_on", "is_ticket"),
    [
        ({**CREATED, "webhookEvent": "comment_created", "comment": {}}, "SHOP-7", False),
        ({**CREATED, "webhookEvent": "jira:issue_updated", "comment": {"id": "1"}}, "SHOP-7", False),
        (
            {**CREATED, "webhookEvent": "jira:issue_updated", "issue_event_type_name": "issue_commented"},
            "SHOP-7",
            False,
        ),
        ({"webhookEvent": "comment_created", "issue": {"key": "SHOP-7"}}, "SHOP-7", False),
        ({"issue": ISSUE, "comment": {"id": 1}}, "SHOP-7", True),
        (changed(ISSUE, ["fields", "comment"], {"comments": [{"id": 1}]}), "SHOP-7", True),
        (changed(ISSUE, ["fields", "comment"], {"comments": []}), None, True),
        (CREATED, None, True),
        ({**CREATED, "webhookEvent": "jira:issue_updated"}, None, False),
        ({"webhookEvent": "comment_created", "comment": {"id": "1"}}, None, False),
        ({"webhookEvent": "comment_created", "issue": {"key": "SHOP-7/../x"}}, None, False),
    ],
)
def test_a_comment_in_any_of_jiras_shapes_names_its_ticket(payload, commented_on, is_ticket):
    event = jira.read({}, payload)
    assert (event.commented_on, event.ticket is not None) == (commented_on, is_ticket)


def test_a_key_and_a_summary_are_enough():
    ticket = jira.read({}, {"key": "SHOP-7", "summary": "Refund"}).ticket
    assert ticket == NewTicket(issue_id="SHOP-7", issue_key="SHOP-7", project_key="SHOP", summary="Refund")


def test_a_data_center_reporter_is_known_by_user_name():
    user = {"name": "one", "key": "JIRAUSER1", "displayName": "Reporter One"}
    event = jira.read({}, changed(CREATED, ["issue", "fields", "reporter"], user))
    assert event.ticket.reporter == Reporter(id="one", name="Reporter One")


@pytest.mark.parametrize(("payload", "user_id"), [(V1, None), (V2, "shop"), (V3, "shop")])
def test_every_composio_version_gives_the_same_ticket(payload, user_id):
    event = composio.read({}, payload)
    assert (event.name, event.trigger_id, event.user_id) == ("JIRA_NEW_ISSUE_TRIGGER", "ti_1", user_id)
    assert event.ticket == NewTicket(
        issue_id="20007",
        issue_key="SHOP-7",
        project_key="SHOP",
        summary="Refund",
        reporter=Reporter(name="One"),
    )


@pytest.mark.parametrize(
    ("ingestor", "payload", "reason"),
    [
        (jira, {**CREATED, "webhookEvent": "jira:issue_updated"}, "jira:issue_updated is not a new ticket"),
        (jira, {"webhookEvent": "comment_created", "comment": {}}, "comment_created is not a new ticket"),
        (jira, {**CREATED, "webhookEvent": []}, "not a new ticket"),
        (jira, {}, "no issue key"),
        (jira, changed(CREATED, ["issue", "key"], "SHOP-7/../../myself"), "does not look like one"),
        (jira, changed(CREATED, ["issue", "fields"], None), "no summary for SHOP-7"),
        (
            composio,
            changed(V3, ["metadata", "trigger_slug"], "JIRA_UPDATED_ISSUE_TRIGGER"),
            "not a new ticket",
        ),
        (composio, {**V3, "type": "composio.something.new"}, "not a new ticket"),
        (composio, {**V3, "data": None}, "no issue key"),
    ],
)
def test_what_is_no_new_ticket_is_ignored_with_the_reason(ingestor, payload, reason):
    assert reason in ingestor.read({}, payload).ignored_because


@pytest.mark.parametrize(
    ("kind", "advice", "trigger_id"),
    [
        ("composio.trigger.disabled", "enable the trigger again", "id_1"),
        ("composio.connected_account.expired", "Connect the account again", None),
    ],
)
def test_lifecycle_events_tell_the_admin_what_to_do(kind, advice, trigger_id):
    event = composio.read({}, {"type": kind, "metadata": {}, "data": {"id": "id_1", "user_id": "shop"}})
    assert advice in event.ignored_because
    assert (event.name, event.trigger_id, event.user_id) == (kind, trigger_id, "shop")


def test_a_jira_redelivery_has_the_same_key_and_another_delivery_does_not():
    first = {"x-atlassian-webhook-identifier": "1"}
    retry = {**first, "x-atlassian-webhook-retry": "1"}
    assert jira.read(first, CREATED).key == jira.read(retry, {**CREATED, "timestamp": 2}).key
    assert jira.read({}, CREATED).key == jira.read({}, dict(reversed(CREATED.items()))).key
    others = [
        (first, CREATED),
        ({"x-atlassian-webhook-identifier": "2"}, CREATED),
        (first, changed(CREATED, ["issue", "self"], "https://other.example/issue/20007")),
        ({}, CREATED),
        ({}, {**CREATED, "timestamp": 2}),
    ]
    assert len({jira.read(*delivery).key for delivery in others}) == len(others)


@pytest.mark.parametrize("payload", [V1, V2, V3])
def test_a_composio_redelivery_has_the_same_key_and_another_delivery_does_not(payload):
    key = composio.read(composio_signed(), payload).key
    assert composio.read(composio_signed(at=NOW + 60), payload).key == key
    assert composio.read({"webhook-id": "msg_2"}, {**payload, "id": "msg_2"}).key != key


@needs_data
def test_the_public_payloads_give_their_expected_results():
    folder = DATA / "webhooks"
    expectations = json.loads((folder / "expected.json").read_bytes())
    assert {*expectations, "expected.json"} == {file.name for file in folder.glob("*.json")}
    for name, expected in expectations.items():
        ingestor = {"jira": jira, "composio": composio}[expected["endpoint"]]
        ticket = ingestor.read({}, parse_json((folder / name).read_bytes(), max_depth=64)).ticket
        assert (ticket is not None) == (expected["outcome"] == "routed"), name
        if ticket:
            for field in ("issue_key", "summary", "issue_type"):
                assert getattr(ticket, field) == expected[field], name
            assert all(part in ticket.description for part in expected["description_contains"]), name


def paths(value, above=()):
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield (*above, name)
        yield from paths(inner, (*above, name))


WORDS = st.sampled_from(
    ["type", "text", "content", "attrs", "name", "date", "timestamp", "\0", "\ud800", "x" * 999]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
PLACES = [(payload, path) for payload in (CREATED, ISSUE, V1, V2, V3) for path in paths(payload)]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.sampled_from(PLACES), ANY_JSON)
def test_any_value_anywhere_gives_an_event_that_can_be_stored(place, value):
    for ingestor in (jira, composio):
        event = ingestor.read({}, changed(*place, value))
        assert r"\u0000" not in event.model_dump_json()
        assert event.ignored_because or ISSUE_KEY.fullmatch(event.ticket.issue_key)
