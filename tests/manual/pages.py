"""The README and the pages of docs/, taken apart."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass
class Page:
    file: Path

    @cached_property
    def text(self):
        return self.file.read_text(encoding="utf-8")

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    @property
    def inline(self):
        return [child for token in self.tokens for child in token.children or ()]

    @property
    def spans(self):
        return [token.content for token in self.inline if token.type == "code_inline"]

    @property
    def blocks(self):
        blocks = (token.content for token in self.tokens if token.type in ("fence", "code_block"))
        return [block.replace("\\\n", " ") for block in blocks]

    @property
    def lines(self):
        """Of the blocks, without a prompt."""
        return [line.removeprefix("$ ") for block in self.blocks for line in block.splitlines()]

    @property
    def links(self):
        return [link for token in self.inline if (link := token.attrGet("href") or token.attrGet("src"))]

    @property
    def anchors(self):
        titles = (self.tokens[at + 1] for at, token in enumerate(self.tokens) if token.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-") for title in titles}

    def block(self, holding):
        (block,) = (block for block in self.blocks if holding in block)
        return block

    def span(self, holding):
        (span,) = (span for span in self.spans if holding in span)
        return span


PAGES = {file.stem: Page(file) for file in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def each_page(holding=""):
    names = [name for name, page in PAGES.items() if re.search(holding, page.text)]
    assert names, f"No page holds {holding}"
    return pytest.mark.parametrize("page", [PAGES[name] for name in names], ids=names)
