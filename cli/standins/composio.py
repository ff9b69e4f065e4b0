"""A Composio project with one user who has connected Jira, Gmail and Slack."""

import base64
import hmac
import json
import secrets
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from cli.standins.server import Reply, Request, StandIn

API = r"/api/v3\.1"
SLUG = "JIRA_NEW_ISSUE_TRIGGER"
ACCOUNT_ID = "ca_standin"
TOOLS_IN_PAGE = 1
TOOLS = {
    "GMAIL_SEND_EMAIL": ("Sends an email from the user's Gmail account.", ["recipient_email", "body"]),
    "GMAIL_FETCH_EMAILS": ("Fetches the emails in the user's inbox that match a query.", ["query"]),
    "SLACK_SEND_MESSAGE": ("Posts a message to a Slack channel.", ["channel", "text"]),
}


@dataclass(frozen=True)
class Trigger:
    user_id: str
    project_key: str


class ComposioStandIn(StandIn):
    def __init__(self) -> None:
        super().__init__()
        self.api_key = f"ak_{secrets.token_hex(12)}"
        self.user_id = "stand-in-user"
        self.triggers: dict[str, Trigger] = {}
        self.webhook_url: str | None = None
        self.events: list[str] = []
        self.secret = secrets.token_hex(24)
        self.executed: list[tuple[str, dict[str, Any]]] = []
        self.route("GET", f"{API}/tools", self._list_tools)
        self.route("POST", f"{API}/tools/execute/([^/]+)", self._execute)
        self.route("POST", f"{API}/trigger_instances/{SLUG}/upsert", self._upsert_trigger)
        self.route("DELETE", f"{API}/trigger_instances/manage/([^/]+)", self._delete_trigger)
        self.route("GET", f"{API}/webhook_subscriptions", self._list_subscriptions)
        self.route("POST", f"{API}/webhook_subscriptions", self._subscribe)
        self.route("PATCH", f"{API}/webhook_subscriptions/ws_standin", self._update_subscription)

    def delivery(
        self,
        trigger_id: str,
        *,
        issue_id: str | int,
        issue_key: str,
        summary: str,
        description: str | None,
        version: Literal["V1", "V2", "V3"] = "V3",
    ) -> tuple[bytes, dict[str, str]]:
        """The signed body and the headers of a webhook that announces a new Jira issue."""
        webhook_id = f"msg_{uuid.uuid4()}"
        issue = {
            "issue_id": str(issue_id),
            "issue_key": issue_key,
            "project_key": issue_key.rpartition("-")[0],
            "summary": summary,
            "description": description,
            "reporter": "Reporter",
            "assignee": None,
            "created_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000%z"),
        }
        body = json.dumps(self._payloads(webhook_id, trigger_id, issue)[version]).encode()
        timestamp = str(int(time.time()))
        return body, {
            "content-type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": self.signature(webhook_id, timestamp, body),
            "x-composio-webhook-version": version,
        }

    def signature(self, webhook_id: str, timestamp: str, body: bytes) -> str:
        digest = hmac.digest(self.secret.encode(), f"{webhook_id}.{timestamp}.".encode() + body, "sha256")
        return f"v1,{base64.b64encode(digest).decode()}"

    def serve(self, request: Request) -> Reply:
        if request.headers["x-api-key"] != self.api_key:
            return _error(401, "Invalid API key")
        return super().serve(request)

    def _payloads(self, webhook_id: str, trigger_id: str, issue: dict[str, Any]) -> dict[str, Any]:
        log_id = f"log_{secrets.token_hex(6)}"
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        return {
            "V1": {
                "trigger_name": SLUG,
                "trigger_id": trigger_id,
                "connection_id": ACCOUNT_ID,
                "payload": issue,
                "log_id": log_id,
            },
            "V2": {
                "type": SLUG.lower(),
                "timestamp": now,
                "log_id": log_id,
                "data": {
                    **issue,
                    "connection_id": str(uuid.uuid5(uuid.NAMESPACE_OID, ACCOUNT_ID)),
                    "connection_nano_id": ACCOUNT_ID,
                    "trigger_id": str(uuid.uuid5(uuid.NAMESPACE_OID, trigger_id)),
                    "trigger_nano_id": trigger_id,
                    "user_id": self.user_id,
                },
            },
            "V3": {
                "id": webhook_id,
                "timestamp": now,
                "type": "composio.trigger.message",
                "metadata": {
                    "log_id": log_id,
                    "trigger_slug": SLUG,
                    "trigger_id": trigger_id,
                    "connected_account_id": ACCOUNT_ID,
                    "auth_config_id": "ac_standin",
                    "user_id": self.user_id,
                },
                "data": issue,
            },
        }

    def _list_tools(self, request: Request) -> Reply:
        prefix = f"{request.query['toolkit_slug'].upper()}_"
        tools = [
            {
                "slug": slug,
                "description": description,
                "input_parameters": {
                    "type": "object",
                    "properties": {name: {"type": "string"} for name in required},
                    "required": required,
                },
            }
            for slug, (description, required) in TOOLS.items()
            if slug.startswith(prefix)
        ]
        start = int(request.query.get("cursor", 0))
        end = start + TOOLS_IN_PAGE
        return Reply(json={"items": tools[start:end], "next_cursor": str(end) if tools[end:] else None})

    def _execute(self, request: Request, slug: str) -> Reply:
        if slug not in TOOLS:
            return _error(404, f"Tool {slug} not found")
        if request.json.get("user_id") != self.user_id:
            return _error(400, "No connected account found")
        arguments = request.json["arguments"]
        if missing := [name for name in TOOLS[slug][1] if name not in arguments]:
            return Reply(json={"successful": False, "data": {}, "error": f"Missing fields: {missing}"})
        self.executed.append((slug, arguments))
        return Reply(json={"successful": True, "data": {"id": len(self.executed)}, "error": None})

    def _upsert_trigger(self, request: Request) -> Reply:
        if request.json.get("user_id") != self.user_id:
            return _error(400, "No connected account found")
        if not (project_key := request.json.get("trigger_config", {}).get("project_key")):
            return _error(400, "project_key is required")
        trigger = Trigger(self.user_id, project_key)
        same = (trigger_id for trigger_id, other in self.triggers.items() if other == trigger)
        trigger_id = next(same, f"ti_{secrets.token_hex(6)}")
        self.triggers[trigger_id] = trigger
        return Reply(json={"trigger_id": trigger_id})

    def _delete_trigger(self, request: Request, trigger_id: str) -> Reply:
        if self.triggers.pop(trigger_id, None) is None:
            return _error(404, "Trigger instance not found")
        return Reply(json={"trigger_id": trigger_id})

    def _list_subscriptions(self, request: Request) -> Reply:
        return Reply(json={"items": [self._subscription()] if self.webhook_url else []})

    def _subscribe(self, request: Request) -> Reply:
        if self.webhook_url:
            return _error(409, "This project already has a webhook subscription")
        self.webhook_url, self.events = request.json["webhook_url"], request.json["enabled_events"]
        return Reply(201, self._subscription())

    def _update_subscription(self, request: Request) -> Reply:
        if not self.webhook_url:
            return _error(404, "Webhook subscription not found")
        self.webhook_url, self.events = request.json["webhook_url"], request.json["enabled_events"]
        return Reply(json=self._subscription())

    def _subscription(self) -> dict[str, Any]:
        return {
            "id": "ws_standin",
            "webhook_url": self.webhook_url,
            "secret": self.secret,
            "enabled_events": self.events,
        }


def _error(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"message": message, "status": status}})
