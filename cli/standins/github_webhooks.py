"""One repository's webhooks on the GitHub stand-in."""

import hmac
import json
import uuid
from concurrent.futures import Executor
from contextlib import suppress
from itertools import count

import httpx2

from cli.standins.github_answers import Answers, Json, error
from cli.standins.server import Reply, Request, is_local
from turnout.core.outside.http import authorities


class Webhooks:
    """Deliveries go out in the background, in order and once each."""

    def __init__(self, answers: Answers, repository: Json, sender: Executor) -> None:
        self.hooks: list[Json] = []
        self.sent: list[tuple[bytes, dict[str, str]]] = []  # each delivery's body and headers
        self._answers = answers
        self._repository = repository
        self._sender = sender
        self._ids = count(1)

    def add(self, url: str, secret: str) -> None:
        """For all events, as an administrator would on the site."""
        config = {"url": url, "secret": secret, "content_type": "json"}
        self.hooks.append({"id": next(self._ids), "name": "web", "active": True, "events": ["*"]})
        self.hooks[-1]["config"] = config

    def signed(
        self, event: str, by: str | None, secret: str, **payload: object
    ) -> tuple[bytes, dict[str, str]]:
        common = {"repository": self._repository, "sender": self._answers.account(by or "ghost")}
        body = json.dumps(common | payload).encode()
        return body, {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
        }

    def announce(self, event: str, by: str | None, **payload: object) -> None:
        for hook in self.hooks:
            if {event, "*"} & set(hook["events"]):
                url, delivery = (
                    hook["config"]["url"],
                    self.signed(event, by, hook["config"]["secret"], **payload),
                )
                self.sent.append(delivery)
                if is_local(url):
                    self._sender.submit(_deliver, url, *delivery)

    def serve(self, request: Request, rest: list[str]) -> Reply:
        name = self._repository["full_name"]
        if request.method == "POST":
            if any(each["config"]["url"] == request.json["config"]["url"] for each in self.hooks):
                return error(422, "Hook already exists on this repository")
            self.hooks.append(request.json | {"id": next(self._ids)})
            return Reply(201, self._answers.hook(self.hooks[-1], name))
        if request.method == "DELETE":
            self.hooks = [each for each in self.hooks if [str(each["id"])] != rest]
            return Reply(204)
        return self._answers.page(request, self.hooks, lambda each: self._answers.hook(each, name))


def _deliver(url: str, body: bytes, headers: dict[str, str]) -> None:
    with suppress(httpx2.HTTPError):  # GitHub does not try again either
        httpx2.post(url, content=body, headers=headers, timeout=10, trust_env=False, verify=authorities())
