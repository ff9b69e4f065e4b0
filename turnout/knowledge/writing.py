"""Turns Markdown that a model or a person wrote into a file to download."""

import re
from html import escape
from typing import Annotated, Literal

from markdown_it import MarkdownIt
from pydantic import Field, StringConstraints

from turnout.core.errors import TooLarge
from turnout.core.fields import Input, Name
from turnout.knowledge.markup import parse_markdown

MAX_WRITTEN_CHARS = 1_000_000

Written = Annotated[str, StringConstraints(min_length=1, max_length=MAX_WRITTEN_CHARS)]

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse }}
td, th {{ border: 1px solid #bbb; padding: .3rem .6rem; text-align: left }}
pre {{ background: #f4f4f4; padding: .8rem; white-space: pre-wrap }}
</style>
{body}"""


class Draft(Input):
    title: Name
    content: Written = Field(description="The whole text of the document, in Markdown.")
    format: Literal["markdown", "html"] = Field("markdown", description="HTML prints well, also to PDF.")
    searchable: bool = Field(False, description="Whether document search may cite it.")

    @property
    def file_name(self) -> str:
        stem = re.sub(r"\W+", "-", self.title).strip("-")[:100] or "document"
        return f"{stem}.{'md' if self.format == 'markdown' else 'html'}"

    def render(self) -> bytes:
        text = self.content.strip()
        if not text.startswith("# "):
            text = f"# {self.title}\n\n{text}"
        if self.format == "markdown":
            return f"{text}\n".encode()
        # No raw HTML and no images: opening the file must run nothing and fetch nothing.
        parser = MarkdownIt("js-default").disable("image")
        tokens = parse_markdown(parser, text)
        # A link's target can be defined once, and is written out at each use.
        links = (link for token in tokens for link in token.children or ())
        if sum(len(str(value)) for link in links for value in link.attrs.values()) > 5 * MAX_WRITTEN_CHARS:
            raise TooLarge(f"The document's links come to more than {5 * MAX_WRITTEN_CHARS:,} characters.")
        body = parser.renderer.render(tokens, parser.options, {})
        return _PAGE.format(title=escape(self.title), body=body).encode()
