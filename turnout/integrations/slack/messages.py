"""A post as Block Kit messages that are within Slack's limits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from turnout.core.roles.channel import Button, Part, Post
from turnout.core.roles.comment import Block, Heading, Link, Numbered, Paragraph
from turnout.integrations.slack.markup import FENCE, escaped, from_markdown, inert, link

SECTION_BYTES = 2900  # of Slack's 3,000 characters, in whichever way it counts them, and with room for fences
MAX_BUTTONS = 5
MAX_OPTIONS = 100
LABEL_CHARS = 75
NOTE_CHARS = 3000
MAX_NOTES = 40


def of(post: Post) -> list[Part]:
    body = "\n\n".join(filter(None, [from_markdown(post.markdown), *map(_block, post.blocks)]))
    sections = list(_split(body)) or [""]
    parts = []
    for number, section in enumerate(sections, 1):
        author = post.author if number == 1 else ""
        blocks = [_context("mrkdwn", f"*{inert(author)}*")] if author else []
        blocks += [{"type": "section", "text": _text("mrkdwn", section)}] if section else []
        if number == len(sections):
            blocks += [_context("plain_text", _note(note)) for note in post.notes[-MAX_NOTES:]]
            blocks += [{"type": "actions", "elements": _controls(post.buttons)}] if post.buttons else []
        text = section or _note(post.notes[0] if post.notes else "…")
        parts.append(
            {
                "text": f"*{inert(author[:LABEL_CHARS])}*\n{text}" if author else text,
                "blocks": blocks or [_context("plain_text", "…")],
            }
        )
    return parts


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"*{inert(text)}*"
        case Paragraph(text, label):
            return (label and f"*{inert(label)}:* ") + inert(text)
        case Link(lead, label, url):
            return f"{inert(lead)} {link(label[:300], url)}".lstrip()
        case Numbered(items):
            return "\n".join(f"{number}. {inert(each)}" for number, each in enumerate(items, 1))


def _text(kind: str, text: str) -> dict[str, Any]:
    """Unless it is verbatim, Slack makes mentions and links of bare words."""
    return {"type": kind, "text": text} | ({"verbatim": True} if kind == "mrkdwn" else {"emoji": False})


def _context(kind: str, text: str) -> dict[str, Any]:
    return {"type": "context", "elements": [_text(kind, text)]}


def _note(text: str) -> str:
    return _cut(escaped(text.strip()), NOTE_CHARS)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…"


def _controls(buttons: Sequence[Button]) -> list[dict[str, Any]]:
    """Many become a menu."""
    choices = [
        {"text": _text("plain_text", _cut(escaped(each.label), LABEL_CHARS)), "value": each.command}
        for each in buttons
    ]
    if len(buttons) <= MAX_BUTTONS:
        return [
            {"type": "button", "action_id": f"{each.command.split()[0]}_{number}", **choice}
            | ({"style": each.style} if each.style else {})
            for number, (each, choice) in enumerate(zip(buttons, choices, strict=True))
        ]
    groups = [choices[start : start + MAX_OPTIONS] for start in range(0, len(choices), MAX_OPTIONS)]
    menu = {"type": "static_select", "placeholder": _text("plain_text", "Choose")}
    return [
        menu | {"action_id": f"choose_{number}", "options": group} for number, group in enumerate(groups[:25])
    ]


def _split(text: str) -> Iterator[str]:
    """At a paragraph if it can, else at a line or a word. A code block is closed, and opened again."""
    while len(text.encode()) > SECTION_BYTES:
        room = text.encode()[:SECTION_BYTES].decode(errors="ignore")
        room = re.sub(r"&\w*$|(?<=.)<[^>]*$|`+$", "", room, flags=re.DOTALL) or room
        gap = next((each for each in ("\n\n", "\n", " ") if room.rfind(each) > len(room) // 2), "")
        end = room.rfind(gap) if gap else len(room)
        section, text = text[:end], text[end + len(gap) :]
        if section.count(FENCE) % 2:
            section += f"\n{FENCE}"
            text = text.removeprefix(FENCE).lstrip("\n") if text.startswith(FENCE) else f"{FENCE}\n{text}"
        if section.strip():
            yield section
    if text.strip():
        yield text
