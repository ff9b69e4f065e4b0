"""A comment before it has any service's markup. All text in it is untrusted, and must show as typed."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnout.core import markdown


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""  # in bold, before the text


@dataclass(frozen=True)
class Link:
    lead: str  # the words before it
    label: str
    url: str


@dataclass(frozen=True)
class Numbered:
    items: Sequence[str]


Block = Heading | Paragraph | Link | Numbered


@dataclass(frozen=True)
class Comment:
    blocks: Sequence[Block]
    signature: str  # the last line, kept even if the rest is cut: a repeated write looks for it


def as_markdown(comment: Comment) -> str:
    return "\n\n".join([*map(_markdown, comment.blocks), f"_{markdown.one_line(comment.signature)}_"])


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return markdown.heading(text)
        case Paragraph(text, label):
            return (label and f"**{markdown.one_line(label)}:** ") + markdown.text(text)
        case Link(lead, label, url):
            return f"{markdown.one_line(lead)} {markdown.link(label, url)}"
        case Numbered(items):
            return "\n".join(f"{n}. {markdown.one_line(each)}" for n, each in enumerate(items, 1))
