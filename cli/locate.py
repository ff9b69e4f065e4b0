"""`turnout locate`: rank a repository's files for each ticket, with no model."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.core.errors import Invalid, Malformed
from turnout.core.storable import whole_json
from turnout.core.text_files import read_text

if TYPE_CHECKING:
    from turnout.code.index import RankedFile

MAX_TICKETS_MEGABYTES = 100
_EXAMPLE = 'Write one ticket a line, as {"title": "...", "body": "..."}.'


def locate(
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The code to search. It need not be in git.")],
    tickets: Annotated[Path, typer.Option(metavar="FILE", help="JSON lines, each with a title and a body.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each ticket.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Files to list for each ticket.")] = 10,
) -> None:
    """Rank the files and functions that each ticket is most likely about. Uses no model."""
    from turnout.code.index import CodeIndex

    reports = _read_tickets(tickets)
    index = CodeIndex.of(repo, cache=_cache_folder(repo))
    if not index.paths:
        typer.echo(f"{repo} holds no text files to search.", err=True)
    for title, body in reports:
        files = index.locate(title, body, limit=limit)
        if as_json:
            typer.echo(json.dumps({"files": [file.model_dump() for file in files]}))
        else:
            _show(title or body, [file for file in files if file.score])


def _cache_folder(repo: Path) -> Path:
    from turnout.core.settings import load_settings

    return load_settings().cache_dir / "index" / hashlib.sha256(bytes(repo.resolve())).hexdigest()[:16]


def _read_tickets(file: Path) -> list[tuple[str, str]]:
    text = read_text(file, max_megabytes=MAX_TICKETS_MEGABYTES)
    if text.lstrip().startswith("["):
        raise Malformed(f"{file} is a JSON list, not JSON lines. {_EXAMPLE}")
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    tickets = [_ticket(line, f"{file}, line {number}") for number, line in lines if line.strip()]
    if not tickets:
        raise Invalid(f"{file} holds no tickets. {_EXAMPLE}")
    return tickets


def _ticket(line: str, place: str) -> tuple[str, str]:
    try:
        fields = json.loads(whole_json(line), strict=False)
    except json.JSONDecodeError as error:
        raise Malformed(f"{place}, column {error.colno}: not JSON ({error.msg}). {_EXAMPLE}") from error
    except (ValueError, RecursionError) as error:
        raise Malformed(f"{place}: the JSON nests too deeply or holds too long a number.") from error
    if not isinstance(fields, dict):
        raise Invalid(f"{place}: this is not a JSON object. {_EXAMPLE}")
    fields = {name.strip().lower(): value for name, value in fields.items() if value is not None}
    # Jira calls them summary and description.
    title = fields.get("title", fields.get("summary", ""))
    body = fields.get("body", fields.get("description", ""))
    if not isinstance(title, str) or not isinstance(body, str):
        raise Invalid(f"{place}: the title and the body must be text. {_EXAMPLE}")
    if not (title + body).strip():
        raise Invalid(f"{place}: the ticket has neither a title nor a body. {_EXAMPLE}")
    return title, body


def _show(title: str, files: list[RankedFile]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from cli.terminal import one_line

    table = Table(
        Column("#", justify="right", style="dim"),
        Column("Score", justify="right"),
        Column("File", style="cyan", overflow="fold"),
        Column("Look at", overflow="fold"),
        box=None,
    )
    for rank, file in enumerate(files, 1):
        spans = ", ".join(span.name for span in file.functions[:2])
        line = f":{file.functions[0].start_line}" if file.functions else ""
        table.add_row(str(rank), f"{file.score:.2f}", one_line(file.path + line), one_line(spans))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(one_line(title.strip()[:200]), style="bold")
    console.print(table if files else " Nothing in the code matches this ticket.")
    console.print()
