"""The Web API, with the limits that Slack documents."""

import itertools
import secrets
import time
from collections.abc import Callable
from urllib.parse import parse_qsl

from cli.standins.server import Reply, Request, StandIn
from cli.standins.slack.records import BOT_USER, TEAM, Json, Message

PAGE = 15


class SlackError(Exception):
    """Its argument is the error's code."""


def refusal(code: str) -> Reply:
    return Reply(json={"ok": False, "error": code})


def rate_limit(seconds: int) -> Reply:
    return Reply(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": str(seconds)})


def arguments(request: Request) -> Json:
    is_json = "json" in request.headers.get("Content-Type", "")
    return dict(request.json if is_json else parse_qsl(request.body.decode()))


class SlackStandIn(StandIn):
    """The app is in every channel whose id starts with C, and in every direct one, which starts with D."""

    def __init__(self) -> None:
        super().__init__()
        self.base_url = f"{self.url}/api/"
        self.bot_token = f"xoxb-1{secrets.token_hex(16)}"
        self.app_token = f"xapp-1{secrets.token_hex(16)}"
        self.signing_secret = secrets.token_hex(16)
        self.scopes: str | None = None  # as the header X-OAuth-Scopes gives them
        self.socket_address: Callable[[], str] = lambda: "ws://127.0.0.1:1/"
        self.users: dict[str, Json] = {}
        self.messages: list[Message] = []
        self.whispers: list[Json] = []
        self._numbers = itertools.count(1)
        self._methods: dict[str, Callable[[Json], Json]] = {
            "apps.connections.open": lambda _: {"url": self.socket_address()},
            "auth.test": lambda _: {"team": "Acme", "team_id": TEAM, "user": "turnout", "user_id": BOT_USER},
            "chat.postEphemeral": self._whisper,
            "chat.postMessage": self._post,
            "chat.update": self._update,
            "conversations.history": self._list,
            "conversations.replies": self._list,
            "users.info": self._user,
        }
        self.route("POST", r"/api/([\w.]+)", self._call)

    def connection(self, *, socket_mode: bool = False) -> Json:
        """The body of POST /api/connections."""
        tokens = {"bot_token": self.bot_token} | ({"app_token": self.app_token} if socket_mode else {})
        return {"kind": "slack", "base_url": self.base_url, "signing_secret": self.signing_secret, **tokens}

    def add_user(self, name: str, **fields: object) -> str:
        id = f"U{next(self._numbers):04}"
        profile = {"real_name": name, "email": f"{name.lower()}@acme.example"}
        self.users[id] = {"id": id, "team_id": TEAM, "name": name.lower(), "profile": profile, **fields}
        return id

    def add_message(self, user: str, text: str, channel: str, thread_ts: str | None = None) -> Message:
        ts = f"{int(time.time())}.{next(self._numbers):06}"
        self.messages.append(message := Message(channel, ts, thread_ts, user, text))
        return message

    def own(self, channel: str, thread_ts: str | None) -> list[Message]:
        """The app's messages in a thread, or with None those in the channel itself."""
        return [
            each
            for each in self.messages
            if (each.user, each.channel, each.thread_ts) == (BOT_USER, channel, thread_ts)
        ]

    def _call(self, request: Request, method: str) -> Reply:
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        if request.headers.get("Authorization") != f"Bearer {token}":
            return refusal("invalid_auth")
        if method not in self._methods:
            return refusal("unknown_method")
        try:
            answer = self._methods[method](arguments(request))
        except SlackError as error:
            return refusal(str(error))
        return Reply(
            json={"ok": True} | answer, headers={"X-OAuth-Scopes": self.scopes} if self.scopes else {}
        )

    def _user(self, given: Json) -> Json:
        if given["user"] not in self.users:
            raise SlackError("user_not_found")
        return {"user": self.users[given["user"]]}

    def _whisper(self, given: Json) -> Json:
        self.whispers.append(given)
        return {}

    def _post(self, given: Json) -> Json:
        if not given["channel"].startswith(("C", "D")):
            raise SlackError("not_in_channel")
        _require_within_limits(given)
        message = self.add_message(BOT_USER, "", given["channel"], given.get("thread_ts"))
        message.metadata = given.get("metadata")
        return _show(message, given)

    def _update(self, given: Json) -> Json:
        _require_within_limits(given)
        for message in self.messages:
            if (message.channel, message.ts) == (given["channel"], given["ts"]):
                return _show(message, given)
        raise SlackError("message_not_found")

    def _list(self, given: Json) -> Json:
        here = [each for each in self.messages if each.channel == given["channel"]]
        if "ts" in given:
            found = [each for each in here if each.root == given["ts"]]
        else:
            found = [each for each in reversed(here) if not each.thread_ts]
        start, with_metadata = int(given.get("cursor", 0)), given.get("include_all_metadata") == "1"
        return {
            "messages": [each.as_json(with_metadata=with_metadata) for each in found[start : start + PAGE]],
            "response_metadata": {"next_cursor": str(start + PAGE) if start + PAGE < len(found) else ""},
        }


def _show(message: Message, given: Json) -> Json:
    message.text, message.blocks = given.get("text", ""), given.get("blocks", message.blocks)
    message.versions.append(message.shown)
    return {"channel": message.channel, "ts": message.ts}


def _require_within_limits(given: Json) -> None:
    if len(given.get("text", "").encode()) > 4000:
        raise SlackError("msg_too_long")
    blocks = given.get("blocks", [])
    for block in blocks:
        elements = block.get("elements") or [block["text"]]
        if block["type"] == "actions":
            labels = [each["text"]["text"] for one in elements for each in one.get("options") or [one]]
            is_sound = len({each["action_id"] for each in elements}) == len(elements) <= 25
            is_sound &= all(0 < len(label) <= 75 for label in labels)
        else:
            is_sound = all(0 < len(each["text"]) <= 3000 for each in elements)
        if not is_sound or len(blocks) > 50:
            raise SlackError("invalid_blocks")
