"""Atlassian Document Format, the JSON tree in which Jira Cloud can send rich text, as plain text."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from turnout.core.loose_json import as_list, as_object, as_text

_LISTS = {"bulletList", "orderedList", "taskList", "decisionList"}
_LINES = {"paragraph", "heading", "taskItem", "decisionItem", "blockCard", "embedCard", "mediaSingle"}
_DEEPEST_INDENT = 10


class _Node(NamedTuple):
    value: dict[str, Any]
    list_depth: int = 0
    in_table: bool = False


def rich_text(value: Any) -> str:
    """The text of a Jira field, be it ADF, wiki markup (which stays as written) or null."""
    text = adf_to_text(value) if isinstance(value, dict) else as_text(value)
    return text.replace("\r\n", "\n").strip()


def adf_to_text(document: dict[str, Any]) -> str:
    """Unknown nodes give the text inside them, and misshapen ones nothing."""
    pieces: list[str] = []
    pending: list[str | _Node] = [_Node(document)]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            pieces.append(part)
        else:
            pending.extend(reversed(list(_parts(part))))
    return "".join(pieces).strip()


def _parts(node: _Node) -> Iterator[str | _Node]:
    kind = as_text(node.value.get("type"))
    attributes = as_object(node.value.get("attrs"))
    children = [node._replace(value=as_object(child)) for child in as_list(node.value.get("content"))]
    if kind in _LISTS:
        for number, item in enumerate(children, start=1):
            yield "  " * min(node.list_depth, _DEEPEST_INDENT)
            yield f"{number}. " if kind == "orderedList" else "- "
            yield item._replace(list_depth=node.list_depth + 1)
    elif kind == "tableRow":
        for cell in children:
            yield "| "
            yield cell._replace(in_table=True)
        yield "|\n"
    elif kind == "codeBlock":
        yield f"```{as_text(attributes.get('language'))}\n"
        yield from children
        yield "\n```\n"
    else:
        yield _own_text(kind, node.value, attributes)
        yield from children
        if kind in _LINES:
            yield " " if node.in_table else "\n"


def _own_text(kind: str, node: dict[str, Any], attributes: dict[str, Any]) -> str:
    def attribute(*names: str) -> str:
        return next(filter(None, (as_text(attributes.get(name)) for name in names)), "")

    match kind:
        case "text":
            return _with_link(as_text(node.get("text")), as_list(node.get("marks")))
        case "hardBreak":
            return "\n"
        case "rule":
            return "---\n"
        case "mention":
            return "@" + attribute("text", "id").removeprefix("@")
        case "date":
            return _day(attribute("timestamp"))
        case "media" | "mediaInline":
            return f"[attachment {attribute('alt', 'url', 'id')}]"
        case "expand" | "nestedExpand":
            return attribute("title") + "\n"
        case "taskItem":
            return "[x] " if attribute("state") == "DONE" else "[ ] "
        case _:  # emoji, status and link cards
            return attribute("text", "shortName", "url")


def _with_link(text: str, marks: list[Any]) -> str:
    for mark in marks:
        target = as_text(as_object(as_object(mark).get("attrs")).get("href"))
        if target and target != text:
            return f"{text} ({target})"
    return text


def _day(milliseconds: str) -> str:
    try:
        return datetime.fromtimestamp(int(milliseconds) / 1000, UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return milliseconds
