"""Slack's mrkdwn, read as plain text, and written so that untrusted text can neither ping nor be fetched."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from turnout.core.redaction import redact

FENCE = "```"

_BREAK = "\N{ZERO WIDTH SPACE}"
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_URL = re.compile(r"(?:https?://|www\.)[^\s`<>]*[^\s`<>.,;:!?)\]'\"]", re.IGNORECASE)
_BROADCAST = re.compile(r"@(?=(?:channel|here|everyone)\b)", re.IGNORECASE)
_BRACKETED = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")


def as_plain(mrkdwn: str) -> str:
    def plain(found: re.Match[str]) -> str:
        sign, target, label = found.groups()
        if sign:
            return ("#" if sign == "#" else "@") + (label or target).lstrip("@#")
        # Slack itself makes links of addresses, which the label then holds as they were typed.
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    return _BRACKETED.sub(plain, mrkdwn).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def without_secrets(mrkdwn: str) -> str:
    """Slack's links and escapes can break up a secret, so they go first. Mentions stay as they are."""
    parts = re.split(r"(<[@#!][^<>]*>)", mrkdwn)
    return "".join(
        part if number % 2 else escaped(redact(as_plain(part))) for number, part in enumerate(parts)
    )


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def inert(text: str) -> str:
    """An edit cannot forbid unfurling, so an address is shown as code, and never made a link."""
    parts, position = [], 0
    for url in _URL.finditer(text):
        parts += [_prose(text[position : url.start()]), f"`{escaped(url[0])}`"]
        position = url.end()
    return "".join(parts) + _prose(text[position:])


def link(label: str, url: str) -> str:
    """For an address that we trust."""
    if not url.lower().startswith(("http://", "https://")):
        return inert(label)
    return f"<{escaped(quote(url, safe='%/:?#=&@+,;!'))}|{_prose(' '.join(label.split()))}>"


def from_markdown(markdown: str) -> str:
    return "\n\n".join(_blocks(Node(_MARKDOWN.parse(markdown))))


def _prose(text: str) -> str:
    return _BROADCAST.sub(f"@{_BREAK}", escaped(text))


def _code(text: str) -> str:
    fenceless = re.sub("`(?=``)", f"`{_BREAK}", text.rstrip("\n"))
    return f"{FENCE}\n{escaped(fenceless)}\n{FENCE}"


def _blocks(parent: Node) -> Iterator[str]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield f"*{_inline(node, within='*')}*"
            case "fence" | "code_block":
                yield _code(node.content)
            case "blockquote":
                yield re.sub("(?m)^", "> ", "\n".join(_blocks(node)))
            case "bullet_list" | "ordered_list":
                yield "\n".join(_items(node))
            case "table":
                yield _code(_table(node))
            case "hr":
                yield "———"
            case _:
                yield _inline(node)


def _items(node: Node) -> Iterator[str]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        blocks = [
            re.sub("(?m)^", "    ", text) if child.type.endswith("_list") else text
            for child, text in zip(item.children, _blocks(item), strict=True)
        ]
        marker = f"{number}." if node.type == "ordered_list" else "•"
        yield marker + ("\n" if blocks and blocks[0].startswith(FENCE) else " ") + "\n".join(blocks)


def _table(node: Node) -> str:
    """mrkdwn has none, so it is lined up as code."""
    rows = [[_text(cell) for cell in row.children] for part in node.children for row in part.children]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _text(node: Node) -> str:
    words = "".join(map(_text, node.children)) if node.children else "" if node.is_nested else node.content
    return f"{words} ({node.attrs['href']})" if node.type == "link" and words != node.attrs["href"] else words


def _inline(parent: Node, within: str = "") -> str:
    parts = []
    for node in parent.children:
        if mark := _MARKS.get(node.type):
            mark = "" if mark in within else mark
            parts.append(mark + _inline(node, within + mark) + mark)
        elif node.type in ("link", "image"):
            label, url = (
                _inline(node, within),
                f"`{escaped(str(node.attrs.get('href') or node.attrs.get('src')))}`",
            )
            parts.append(url if label in ("", url) else f"{label} ({url})")
        elif node.type == "code_inline":
            parts.append(f"`{escaped(node.content)}`")
        elif node.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        else:
            parts.append(_inline(node, within) if node.children else inert(node.content))
    return "".join(parts)
