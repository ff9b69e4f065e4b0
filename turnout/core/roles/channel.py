"""The interface to a chat service such as Slack: who wrote a message, in which thread, and posting."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from turnout.core.errors import Unavailable
from turnout.core.roles.comment import Block

Standing = Literal["member", "guest", "outsider"]
Part = dict[str, Any]  # one message in the service's own form, as JSON


class TokenRefused(Unavailable):
    """Pending posts are retried, since an admin can enter a new token."""


class Thread(BaseModel, frozen=True):
    place: str  # a channel, or a direct conversation
    root: str | None = None  # its first message; None to start a thread


class Said(BaseModel):
    kind: Literal["said"] = "said"
    thread: Thread
    id: str  # the same in whichever form and however often the message arrives
    person: str
    text: str  # in the service's markup
    is_addressed: bool  # if not, it counts only in a thread where Turnout was addressed


class Pressed(BaseModel):
    kind: Literal["pressed"] = "pressed"
    thread: Thread
    person: str
    command: str


Receive = Callable[[Said | Pressed], Awaitable[None]]


@dataclass(frozen=True)
class Delivery:
    """What a call from the service held, and the answer that it expects."""

    event: Said | Pressed | None = None
    answer: dict[str, str] | None = None


@dataclass(frozen=True)
class Speaker:
    name: str | None
    email: str | None
    standing: Standing


@dataclass(frozen=True)
class Button:
    label: str
    command: str  # comes back in `Pressed`
    style: Literal["primary", "danger"] | None = None


@dataclass(frozen=True)
class Post:
    """Its fields are shown in this order. Only a `Link` is trusted: no other text may ping or be fetched."""

    author: str = ""
    markdown: str = ""
    blocks: Sequence[Block] = ()
    notes: Sequence[str] = ()  # in small print
    buttons: Sequence[Button] = ()


@dataclass(frozen=True)
class Posted:
    place: str
    id: str


class Channel(Protocol):
    async def speaker(self, person: str) -> Speaker | None:
        """None for a bot, or an account that is closed."""

    async def words(self, said: Said) -> str | None:
        """As plain text, without our own name. None if it is meant for somebody else."""

    def parts(self, post: Post) -> list[Part]:
        """As many messages as it takes."""

    async def post(self, thread: Thread, part: Part, marker: str) -> Posted:
        """Not safe to repeat: after `Unavailable` it may be there, and `find` knows it by its marker."""

    async def find(self, thread: Thread, marker: str) -> Posted | None: ...

    async def edit(self, posted: Posted, part: Part) -> None: ...

    async def whisper(self, thread: Thread, person: str, text: str) -> None:
        """A message that only that person sees."""

    async def listen(self, receive: Receive) -> None:
        """Takes events over a connection of our own, until it is lost. Each is acknowledged once received."""
