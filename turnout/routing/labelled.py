"""Reads labelled messages and conversations, and lists of routes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from turnout.core.errors import Invalid
from turnout.core.storable import storable
from turnout.routing.alike import normalise
from turnout.routing.rows import Row, Shape, folded_name, read_file, rows_of

_NO_ROUTE = {"", "null", "none", "n/a", "#n/a", "na", "nan", "\\n", "oos", "out of scope"}
_TEXT = ("text", "message", "utterance", "content", "query", "question", "prompt", "example")
_ROUTE = ("route", "agent", "agent name", "label", "intent", "category")
_CONVERSATION = ("conversation", "conversation id", "conversationid", "thread", "thread id", "session id")
_MESSAGES = Shape((_TEXT, _ROUTE))
_TURNS = Shape((_CONVERSATION, _TEXT, _ROUTE), optional=(("reply", "response", "answer"),), parts="turns")
_ROUTES = Shape((("name", "route", "agent"), ("description",)))


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    route: str | None
    """None: out of scope."""
    place: str = ""
    """The file and line, for error messages."""
    reply: str = ""
    """In a conversation, what was answered."""

    @property
    def alike(self) -> str:
        return normalise(self.text)


def read_labelled(file: Path, *, routes: Iterable[str] | None = None) -> list[Labelled]:
    return parse_labelled(read_file(file), str(file), routes=routes)


def parse_labelled(content: bytes, source: str, *, routes: Iterable[str] | None = None) -> list[Labelled]:
    """`source` names the file in errors. With `routes`, a label must be one of them, and is spelled as it is.

    Labels that differ only in letter case, or in spaces, hyphens and underscores, name one route.
    """
    return _labelled(rows_of(content, source, _MESSAGES), routes)


def read_conversations(file: Path, *, routes: Iterable[str] | None = None) -> list[list[Labelled]]:
    """In the order in which they start. Their rows may be interleaved, as in a log."""
    rows = rows_of(read_file(file), str(file), _TURNS)
    messages = _labelled([(place, text, label) for place, _, text, label, _ in rows], routes)
    conversations: dict[str, list[Labelled]] = {}
    for (place, conversation, *_, reply), message in zip(rows, messages, strict=True):
        if not conversation.strip():
            raise Invalid(f"{place}: the conversation is not named. Give each of its rows the same id.")
        conversations.setdefault(conversation.strip(), []).append(replace(message, reply=reply))
    return list(conversations.values())


def _labelled(rows: Iterable[Row], routes: Iterable[str] | None) -> list[Labelled]:
    names = None if routes is None else list(routes)
    exact = set(names or ())
    spelled = {folded_name(name): name for name in names or ()}
    messages = []
    for place, text, label in rows:
        text = storable(text.replace("\0", ""))  # NUL is padding from fixed-width exports
        if not text.strip():
            raise Invalid(f"{place}: the message is empty. Fill it in, or delete the row.")
        message, label = Labelled(text, None, place), storable(label.strip())
        if label in exact:
            message = replace(message, route=label)
        elif (folded := folded_name(label)) in spelled:
            message = replace(message, route=spelled[folded])
        elif folded not in _NO_ROUTE:
            if names is not None:
                raise Invalid(f"{place}: there is no route {label[:80]!r}. {_choices(label, names)}")
            message = replace(message, route=spelled.setdefault(folded, label))
        messages.append(message)
    return messages


def read_routes(file: Path) -> dict[str, str]:
    """Each route's description, by its name."""
    routes: dict[str, str] = {}
    for place, name, description in rows_of(read_file(file), str(file), _ROUTES):
        if not name.strip():
            raise Invalid(f"{place}: the route has no name.")
        if name.strip() in routes:
            raise Invalid(f"{place}: the route {name[:80]!r} is listed twice.")
        routes[name.strip()] = description.strip()
    return routes


def _choices(label: str, names: list[str]) -> str:
    if close := get_close_matches(label[:80], names, n=1):
        return f"Did you mean {close[0]!r}?"
    listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return (
        f"The routes are: {listed or 'none yet'}. Leave the label empty for a message that is out of scope."
    )
