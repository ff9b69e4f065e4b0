"""Reads a unified diff, and applies it to a folder."""

import asyncio
import codecs
import os
import posixpath
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from turnout.core.errors import Invalid

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)")
_GIT_HEADER = re.compile(r'diff --git ("?a/.*) ("?b/.*)')


class Line(NamedTuple):
    sign: str  # "+", "-", " ", or "@" for the heading of a hunk
    text: str
    old_row: int = 0  # both count from 0
    new_row: int = 0


@dataclass
class FileChange:
    old: str = ""  # empty for a new file
    new: str = ""  # empty for a deleted one
    lines: list[Line] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)  # this file's part of the patch

    @property
    def path(self) -> str:
        return self.new or self.old

    @property
    def added(self) -> str:
        return "\n".join(line.text for line in self.lines if line.sign == "+")


def changes_of(patch: str) -> list[FileChange]:
    changes = [FileChange()]
    old_row = new_row = old_end = new_end = 0
    named = False
    for line in patch.removesuffix("\n").split("\n"):
        change = changes[-1]
        if (old_row < old_end or new_row < new_end) and line[:1] in ("+", "-", " ", "", "\r"):
            sign = line[:1].strip() or " "
            change.lines.append(Line(sign, line[1:], old_row, new_row))
            old_row += sign != "+"
            new_row += sign != "-"
        elif hunk := _HUNK.match(line):
            old_row, new_row = int(hunk[1]) - 1, int(hunk[3]) - 1
            old_end, new_end = old_row + int(hunk[2] or 1), new_row + int(hunk[4] or 1)
            change.lines.append(Line("@", hunk[5]))
            named = False
        elif line.startswith("diff --git "):
            header = _GIT_HEADER.match(line)
            changes.append(FileChange(_path(header[1]), _path(header[2])) if header else FileChange())
            named = True
        elif line.startswith("deleted file mode"):
            change.new = ""
        elif line.startswith(("new file mode", "copy from ")):
            change.old = ""
        elif line.startswith("--- "):
            if not named:
                changes.append(FileChange())
            changes[-1].old = _path(line[4:])
        elif line.startswith("+++ "):
            change.new = _path(line[4:])
        changes[-1].diff.append(line)
    return [change for change in changes if change.path]


def check_paths(changes: Iterable[FileChange]) -> None:
    for change in changes:
        for path in filter(None, (change.old, change.new)):
            if _leaves(path) or ".git" in PurePosixPath(path.lower()).parts:
                raise Invalid(f"The patch leaves the checkout: it changes {path[:200]}.")
        is_link = any(re.match(r"(new (file )?mode|index \S+) 120000", line) for line in change.diff[:4])
        if is_link and _leaves(posixpath.join(posixpath.dirname(change.new), change.added)):
            raise Invalid(f"The patch leaves the checkout: {change.new} links to {change.added[:200]}.")


async def apply(changes: Iterable[FileChange], tree: Path, *, only_check: bool = False) -> None:
    if not (patch := "".join(f"{line}\n" for change in changes for line in change.diff)):
        return
    done = await asyncio.to_thread(
        subprocess.run,
        ["git", "apply", "--whitespace=nowarn", *(["--check"] if only_check else []), "-"],
        cwd=tree,
        # Git must ignore any repository around the folder, and the user's settings.
        env={"PATH": os.environ["PATH"], "GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
        input=patch.encode(errors="surrogateescape"),
        capture_output=True,
    )
    if done.returncode:
        errors = done.stderr.decode(errors="replace").replace("error: ", "").splitlines()
        raise Invalid(f"The patch does not apply to the base commit: {'; '.join(errors[:4])[:600]}.")


def _leaves(path: str) -> bool:
    return posixpath.normpath(path).split("/")[0] in ("", "..")


def _path(header: str) -> str:
    path = header.partition("\t")[0].strip()
    if path.startswith('"'):  # git quotes an unusual name as C does
        quoted = path.strip('"').encode(errors="surrogateescape")
        path = os.fsdecode(re.sub(rb'\\([0-3][0-7]{2}|[\\"tn])', _unescape, quoted))
    return "" if path == "/dev/null" else re.sub(r"^[ab]/", "", path)


def _unescape(escape: re.Match[bytes]) -> bytes:
    return codecs.decode(escape[0], "unicode_escape").encode("latin-1")
