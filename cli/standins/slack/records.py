from dataclasses import dataclass, field
from typing import Any

TEAM, BOT_USER, BOT = "T0ACME", "U0TURNOUT", "B0TURNOUT"

Json = dict[str, Any]


@dataclass
class Message:
    channel: str
    ts: str
    thread_ts: str | None
    user: str
    text: str
    blocks: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    versions: list[str] = field(default_factory=list)  # what it has shown, the latest last

    @property
    def root(self) -> str:
        return self.thread_ts or self.ts

    @property
    def shown(self) -> str:
        """What a person reads: the blocks if there are any, without their controls."""
        texts = [
            element["text"]
            for block in self.blocks
            if block["type"] != "actions"
            for element in block.get("elements") or [block["text"]]
        ]
        return "\n".join(texts) if self.blocks else self.text

    @property
    def controls(self) -> dict[str, Json]:
        """Each button and each option of a menu, by its label, as the action that it sends."""
        found = {}
        for element in (
            each for block in self.blocks if block["type"] == "actions" for each in block["elements"]
        ):
            action = {"type": element["type"], "action_id": element["action_id"]}
            if element["type"] == "button":
                found[element["text"]["text"]] = action | {"value": element["value"]}
            for option in element.get("options", ()):
                found[option["text"]["text"]] = action | {"selected_option": option}
        return found

    def as_json(self, *, with_metadata: bool = False) -> Json:
        fields = {
            "type": "message",
            "ts": self.ts,
            "thread_ts": self.thread_ts,
            "user": self.user,
            "bot_id": BOT if self.user == BOT_USER else None,
            "text": self.text,
            "blocks": self.blocks,
            "metadata": self.metadata if with_metadata else None,
        }
        return {name: value for name, value in fields.items() if value}
