"""Turns Markdown that a model or a person wrote into a file to download."""

import re
from html import escape
from typing import Annotated, Literal

from markdown_it import MarkdownIt
from pydantic import Field, StringConstraints

from turnout.fields import Input, Name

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
        body = MarkdownIt("js-default").disable("image").render(text)
        return _PAGE.format(title=escape(self.title), body=body).encode()
