"""Jira's own webhooks (Cloud and Data Center) and Jira Automation's web requests."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Any

from turnout.core.errors import Unauthenticated
from turnout.core.loose_json import as_name, as_object
from turnout.core.roles.feed import Event, event_key, header_bytes
from turnout.integrations.jira.announced import ISSUE_KEY, NoTicket, ticket_from_fields

ISSUE_CREATED = "jira:issue_created"
AUTOMATION = "jira:automation"  # our name for it: these requests name no event


class JiraIngestor:
    """Signed in X-Hub-Signature. Jira Automation may send the secret as a bearer token instead."""

    def verify(self, headers: Mapping[str, str], body: bytes, secret: str) -> None:
        if not secret:
            raise Unauthenticated(
                "This Jira connection has no webhook secret. Set the same one here and in Jira."
            )
        scheme, _, token = header_bytes(headers, "authorization").partition(b" ")
        if signature := header_bytes(headers, "x-hub-signature"):
            expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
            if not hmac.compare_digest(signature.lower(), expected.encode()):
                raise Unauthenticated(
                    "X-Hub-Signature does not match the body. "
                    "Check that the webhook in Jira has this connection's webhook secret."
                )
        elif scheme.lower() == b"bearer":
            # Digests, so that the time taken does not tell the secret's length either.
            given, wanted = (hashlib.sha256(text).digest() for text in (token.strip(), secret.encode()))
            if not hmac.compare_digest(given, wanted):
                raise Unauthenticated("The bearer token is not this connection's webhook secret.")
        else:
            raise Unauthenticated(
                "The request has no X-Hub-Signature header. Give the webhook a secret in Jira, "
                "or have Jira Automation send the secret as a bearer token in the Authorization header."
            )

    def read(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Event:
        named = payload.get("webhookEvent")
        name = AUTOMATION if named is None else as_name(named) or "unknown"
        issue = as_object(payload.get("issue")) or payload  # Automation's own format is the bare issue
        delivery = headers.get("x-atlassian-webhook-identifier") or payload
        # Identifiers are unique only within a site, which the issue's URL names.
        key = event_key("jira", delivery, name, issue.get("self"), issue.get("key"))
        commented_on = _commented_on(name, payload, issue)
        try:
            if name not in (ISSUE_CREATED, AUTOMATION):
                raise NoTicket(f"The event {name} is not a new ticket.")
            ticket = ticket_from_fields(
                issue.get("id"), issue.get("key"), as_object(issue.get("fields")) or issue
            )
        except NoTicket as reason:
            return Event(key=key, name=name, ignored_because=str(reason), commented_on=commented_on)
        return Event(key=key, name=name, ticket=ticket, commented_on=commented_on)


def _commented_on(name: str, payload: dict[str, Any], issue: dict[str, Any]) -> str | None:
    if name == AUTOMATION:  # which does not say what set it off. The bare issue holds all its comments
        comments = as_object(as_object(issue.get("fields")).get("comment")).get("comments")
        has_comment = bool(payload.get("comment") or comments)
    elif name == "jira:issue_updated":
        has_comment = "comment" in payload or payload.get("issue_event_type_name") == "issue_commented"
    else:
        has_comment = name in ("comment_created", "comment_updated")
    key = as_name(issue.get("key")) or ""
    return key if has_comment and ISSUE_KEY.fullmatch(key) else None
