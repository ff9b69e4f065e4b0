"""Webhooks about issues, their comments and pull requests."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, Field, ValidationError

from turnout.core.errors import Unauthenticated
from turnout.core.loose_json import as_name
from turnout.core.roles.feed import Event, NewTicket, event_key, header_bytes
from turnout.integrations.forge.models import REPOSITORY, ApiIssue, Named, issue_key
from turnout.integrations.forge.pull_events import pull_news


class _Repository(BaseModel):
    full_name: str = Field(pattern=rf"^{REPOSITORY}$")


class Delivery(BaseModel):
    action: str
    repository: _Repository
    issue: ApiIssue
    label: Named | None = None
    type: Named | None = None
    changes: dict[str, Any] | None = None


class NoNews(Exception):
    """Carries the reason why a delivery starts nothing."""


class ForgeIngestor(ABC):
    title: ClassVar[str]
    signature_header: ClassVar[str]  # holds the body's HMAC-SHA256, in hex
    event_header: ClassVar[str]

    @abstractmethod
    def _labelled(self, delivery: Delivery) -> NewTicket | None:
        """The ticket, if the delivery says that it got a label or a type."""

    def verify(self, headers: Mapping[str, str], body: bytes, secret: str) -> None:
        if body.startswith(b"payload="):
            raise Unauthenticated(
                "The delivery is a form. Set the webhook's content type to application/json."
            )
        signature = header_bytes(headers, self.signature_header.lower()).lower().removeprefix(b"sha256=")
        if not signature:
            raise Unauthenticated(
                f"The request has no {self.signature_header} header. Give the webhook a secret."
            )
        if not hmac.compare_digest(signature, hmac.new(secret.encode(), body, "sha256").hexdigest().encode()):
            raise Unauthenticated(
                f"{self.signature_header} does not match the body. "
                f"Check that the webhook in {self.title} has this connection's webhook secret."
            )

    def read(self, headers: Mapping[str, str], payload: dict[str, Any]) -> Event:
        kind = as_name(headers.get(self.event_header.lower())) or "unknown"
        name = ".".join(filter(None, [kind, as_name(payload.get("action"))]))
        # By the body, since that alone is signed, and Gitea gives a redelivery a new id.
        key = event_key(self.title.lower(), kind, payload)
        if pulls := pull_news(kind, payload):
            reason = f"The event {name} is not a new ticket. It may be news for a pull request."
            return Event(key=key, name=name, ignored_because=reason, pulls=pulls)
        try:
            delivery = _about_an_issue(kind, payload)
            if kind == "issue_comment":
                commented_on = issue_key(delivery.repository.full_name, delivery.issue.number)
                reason = "A comment is not a new ticket."
                return Event(key=key, name=name, ignored_because=reason, commented_on=commented_on)
            return Event(key=key, name=name, ticket=self._ticket(name, delivery))
        except NoNews as reason:
            return Event(key=key, name=name, ignored_because=str(reason))

    def _ticket(self, name: str, delivery: Delivery) -> NewTicket:
        if delivery.issue.state != "open":
            raise NoNews("The issue is closed.")
        if delivery.action == "opened":
            if "old_issue" in (delivery.changes or {}):
                raise NoNews("The issue is not new: it was transferred from another repository.")
            return delivery.issue.ticket(delivery.repository.full_name)
        if ticket := self._labelled(delivery):
            return ticket
        raise NoNews(f"The event {name} is not a new ticket.")


def _about_an_issue(kind: str, payload: dict[str, Any]) -> Delivery:
    if kind not in ("issues", "issue_comment"):
        raise NoNews(f"The event {kind} is not about an issue.")
    try:
        delivery = Delivery.model_validate(payload)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise NoNews(f"The event holds no usable {place}.") from None
    if delivery.issue.pull_request is not None:
        raise NoNews("The event is about a pull request.")
    return delivery
