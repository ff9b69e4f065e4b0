"""The tools with which the model looks at the code and changes it."""

import asyncio
from pathlib import Path

from pydantic import BaseModel, Field

from turnout.code.edits import read_file, replace_once
from turnout.code.guard import inside, why_off_limits
from turnout.code.index import CodeIndex
from turnout.code.syntax import new_syntax_error
from turnout.core.errors import Invalid
from turnout.core.redaction import redact_code
from turnout.core.storable import storable
from turnout.core.text_files import to_text
from turnout.triage.fixer.conversation import tool
from turnout.triage.fixer.work import Work

MAX_HITS = 30
MAX_LISTED = 200
PAGE_LINES = 400


class Command(BaseModel):
    command: str = Field(min_length=1)


class Place(BaseModel):
    path: str
    line: int = Field(1, ge=1, description="The first line to show.")


class Query(BaseModel):
    text: str = Field(min_length=1)


class Edit(BaseModel):
    path: str
    old: str = Field("", description="Exact text that occurs once in the file. Empty for a new file.")
    new: str


@tool
async def run(work: Work, args: Command) -> str:
    """Run a shell command at the root of the repository, with its dependencies installed and no network. Each
    command starts afresh: only files under the root are kept. Git can read the history, but cannot write."""
    result, problem = await work.shell(storable(args.command))
    if result.ended_by:
        ending = f"[Stopped at the cap on {result.ended_by}]"
    else:
        ending = f"[Exit code {result.exit_code}]" if result.exit_code or not result.output.strip() else ""
    return _lines(problem, result.output.rstrip(), ending, await work.settle())


@tool
async def read(work: Work, args: Place) -> str:
    """Show a file, or list the files in a folder."""
    path = inside(work.copy.root, args.path)
    if (work.copy.root / path).is_dir():
        files = [each for each in (await work.index()).paths if Path(each).is_relative_to(path)]
        more = f"[And {len(files) - MAX_LISTED} more]" if len(files) > MAX_LISTED else ""
        return _lines(*files[:MAX_LISTED], more) or "The folder holds no text file."
    # Masked whole, since a part of a key may not be known for one.
    lines = redact_code(to_text(read_file(work.copy.root, str(path))), work.held).split("\n")
    if args.line > len(lines):
        raise Invalid(f"{path} has {len(lines)} lines.")
    following = args.line + PAGE_LINES
    more = f"[There is more from line {following} to {len(lines)}]" if following <= len(lines) else ""
    return _lines("\n".join(lines[args.line - 1 : following - 1]), more) or "The file is empty."


@tool
async def find(work: Work, args: Query) -> str:
    """Find where a name is defined and used, or any text. It is not a regular expression."""
    return await asyncio.to_thread(_hits, await work.index(), storable(args.text)) or "Nothing was found."


@tool
async def edit(work: Work, args: Edit) -> str:
    """Replace text that occurs once in a file, or write a new file."""
    root, new = work.copy.root, storable(args.new)
    path = str(inside(root, args.path))
    if reason := why_off_limits(root, path, work.copy.protected):
        work.progress.note_reverted({path: reason})
        raise Invalid(f"{path} may not be changed. It is {reason}.")
    if args.old:
        before = read_file(root, path)
        after = await asyncio.to_thread(replace_once, path, before, args.old, new)
    elif (root / path).exists() and await work.copy.staging.at_base(path):
        raise Invalid(f"{path} exists already. Give as `old` the text to replace, or to add next to.")
    else:
        before, after = None, new.encode()
    _write(root, path, after)
    if reverted := await work.settle():
        raise Invalid(reverted)
    error = await asyncio.to_thread(
        new_syntax_error, path, None if before is None else to_text(before), to_text(after)
    )
    ignored = (
        "Git ignores it, so it is no part of the change." if await work.copy.staging.ignores(path) else ""
    )
    return _lines(f"{'Changed' if args.old else 'Wrote'} {path}.", ignored, error or "")


def _write(root: Path, path: str, content: bytes) -> None:
    file = root / path
    if file.exists() and not file.is_file():  # writing to a pipe would never end
        raise Invalid(f"{path} is not a regular file.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None


def _hits(index: CodeIndex, text: str) -> str:
    defined = [f"{each.path}:{each.line}: defines {each.name}" for each in index.definitions(text)]
    lines = index.references(text, limit=MAX_HITS) or index.search(text, limit=MAX_HITS)
    return _lines(*defined[:MAX_HITS], *(f"{each.path}:{each.line}: {each.text.strip()}" for each in lines))


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
