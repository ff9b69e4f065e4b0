"""The stand-in Jira's webhooks: their registration, their events and their delivery."""

import hashlib
import hmac
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2

from cli.standins.jira.records import STATUS_IDS, Issue, Webhook
from cli.standins.jira.shapes import Json, Shapes
from cli.standins.server import Reply, Request, is_local
from turnout.core.outside.http import authorities


class Webhooks:
    def __init__(self, shapes: Shapes, *, data_center_10: bool) -> None:
        self.registered: list[Webhook] = []
        self.path = "/rest/jira-webhook/1.0/webhooks" if data_center_10 else "/rest/webhooks/1.0/webhook"
        self._shapes = shapes
        self._data_center_10 = data_center_10
        self._echoes = ThreadPoolExecutor(max_workers=1)

    def close(self) -> None:
        self._echoes.shutdown()

    def show_all(self, request: Request) -> Reply:
        return Reply(json=[self._show(index) for index in range(len(self.registered))])

    def add(self, request: Request) -> Reply:
        self.registered.append(self._read(request.json))
        return Reply(201, self._show(len(self.registered) - 1))

    def replace(self, request: Request, webhook_id: str) -> Reply:
        index = int(webhook_id) - 1
        if index not in range(len(self.registered)):
            return Reply(404)
        self.registered[index] = self._read(request.json)
        return Reply(json=self._show(index))

    def created(self, issue: Issue) -> Json:
        return self._issue_event("jira:issue_created", "issue_created", issue, own=False)

    def echo_comment(self, issue: Issue) -> None:
        comment = self._shapes.comment(issue, len(issue.comments) - 1)
        event = _event("comment_created", comment=comment)
        if self._shapes.cloud:
            event["issue"] = self._shapes.issue(issue)
            del event["issue"]["fields"]["description"]
        else:
            updated = self._issue_event("jira:issue_updated", "issue_commented", issue, own=True)
            self._echo(updated | {"comment": comment})
        self._echo(event)

    def echo_transition(self, issue: Issue, former: str) -> None:
        change = {
            "field": "status",
            "from": STATUS_IDS[former],
            "fromString": former,
            "to": STATUS_IDS[issue.status],
            "toString": issue.status,
        }
        updated = self._issue_event("jira:issue_updated", "issue_generic", issue, own=True)
        self._echo(updated | {"changelog": {"items": [change]}})

    def sign(self, event: Json, secret: str | None) -> tuple[bytes, dict[str, str]]:
        body = json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")
        headers = {"Content-Type": "application/json; charset=UTF-8"}
        if self._shapes.cloud:
            headers["X-Atlassian-Webhook-Identifier"] = str(uuid.uuid4())
        if secret:
            headers["X-Hub-Signature"] = (
                f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"
            )
        return body, headers

    def deliver(self, event: Json, webhook: Webhook) -> httpx2.Response:
        body, headers = self.sign(event, webhook.secret)
        return httpx2.post(
            webhook.url, content=body, headers=headers, timeout=30, trust_env=False, verify=authorities()
        )

    def subscribers(self, event: Json) -> list[Webhook]:
        return [webhook for webhook in self.registered if event["webhookEvent"] in webhook.events]

    def _echo(self, event: Json) -> None:
        """In the background and at most once: the write that caused it neither waits nor fails."""
        for webhook in self.subscribers(event):
            if is_local(webhook.url):
                self._echoes.submit(self.deliver, event, webhook)

    def _issue_event(self, name: str, kind: str, issue: Issue, *, own: bool) -> Json:
        user = self._shapes.user(own=own)
        return _event(name, issue_event_type_name=kind, user=user, issue=self._shapes.issue(issue))

    def _read(self, sent: Json) -> Webhook:
        if self._data_center_10:
            configuration = sent.get("configuration", {})
            secret, jql = configuration.get("SECRET"), configuration.get("FILTERS", "")
        else:
            secret, jql = sent.get("secret"), sent.get("filters", {}).get("issue-related-events-section", "")
        return Webhook(sent["url"], secret, sent["events"], sent["name"], jql)

    def _show(self, index: int) -> Json:
        webhook = self.registered[index]
        shown = {"name": webhook.name, "url": webhook.url, "events": webhook.events}
        if self._data_center_10:
            return shown | {"id": index + 1, "active": True, "configuration": {"FILTERS": webhook.jql}}
        return shown | {
            "self": f"{self._shapes.url}{self.path}/{index + 1}",
            "enabled": True,
            "filters": {"issue-related-events-section": webhook.jql},
        }


def _event(name: str, **parts: Any) -> Json:
    return {"timestamp": time.time_ns() // 1_000_000, "webhookEvent": name, **parts}
