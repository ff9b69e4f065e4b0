"""What a ticket says about where to look: stack frames, paths, names and words."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from turnout.code.terms import count_terms

MAX_TICKET_CHARACTERS = 200_000
_LONGEST_LINE = 2_000
_TITLE_WEIGHT = 3

_PYTHON_FRAME = re.compile(r'File "?(?P<path>[^",]{1,300})"?, line (?P<line>\d{1,7})(?:, in (?P<name>\w+))?')
_IPYTHON_FRAME = re.compile(r"^(?:File )?(?P<path>\S+\.py)(?::(?P<line>\d{1,7}):?,?)? in (?P<name>[\w.]+)")
_JAVA_FRAME = re.compile(
    r"\bat (?:[\w.@-]*/){0,2}(?P<name>[\w.$<>]+) ?\((?P<file>\w+\.\w+):(?P<line>\d{1,7})\)"
)
# JavaScript, TypeScript, Go, Rust, pytest and most compilers: path:line, or path(line,column).
_PLACE = re.compile(r"(?<![\w./\\@-])(?P<path>[\w./\\@-]+\.[a-z]{1,6})(?:\?[\w=&.]*)?[:(](?P<line>\d{1,7})\b")
_CALLER = re.compile(r"\bat (?:async |new )?([\w.$#]+) |^\s*([\w.$]+)@")
_PATH = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.[A-Za-z]\w{0,9}\b")
_NAME = re.compile(r"(?<!\w)[^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*")


class Frame(NamedTuple):
    path: str
    line: int  # 0 if the trace gives none
    function: str


@dataclass(frozen=True)
class Clues:
    terms: dict[int, float]
    frames: list[Frame]  # innermost first
    paths: list[str]
    names: dict[str, float]  # dotted, weighted by how surely each is code and is the subject


def read_clues(title: str, body: str) -> Clues:
    title, body = title[:_LONGEST_LINE], body[:MAX_TICKET_CHARACTERS]
    terms = {term: 1 + math.log(count) for term, count in _count(body).items()}
    for term in _count(title):
        terms[term] = terms.get(term, 0) + _TITLE_WEIGHT

    outermost_first, innermost_first, prose = [], [], []
    for line in [title, *body.splitlines()]:
        frame = _frame_in(line[:_LONGEST_LINE].strip())
        if frame is None:
            prose.append(line)
        elif frame.path.endswith(".py"):
            outermost_first.append(frame)
        else:
            innermost_first.append(frame)
    frames = list(dict.fromkeys([*reversed(outermost_first), *innermost_first]))

    text = "\n".join(prose)
    paths = list(dict.fromkeys(path.replace("\\", "/") for path in _PATH.findall(text)))
    return Clues(terms, frames, paths, dict.fromkeys(_names(text), 1.0) | dict.fromkeys(_names(title), 2.0))


def _count(text: str) -> Counter[int]:
    return count_terms(text.encode(errors="replace"))


def _frame_in(line: str) -> Frame | None:
    if found := _PYTHON_FRAME.search(line) or _IPYTHON_FRAME.search(line):
        path, function = found["path"], found["name"] or ""
    elif (found := _JAVA_FRAME.search(line)) and found["file"].endswith((".java", ".kt", ".scala")):
        *owners, function = found["name"].split(".")
        path = "/".join([*owners[:-1], found["file"]])
    elif found := _PLACE.search(line):
        caller = _CALLER.search(line)
        path, function = found["path"], (caller[1] or caller[2]) if caller else ""
    else:
        return None
    return Frame(path.replace("\\", "/"), int(found["line"] or 0), function.rpartition(".")[2])


def _names(text: str) -> list[str]:
    """Words that are written as code: dotted, called, quoted, or with capitals or underscores."""
    names = []
    for found in _NAME.finditer(text):
        name, after = found[0], text[found.end() : found.end() + 1]
        if len(name) <= 200 and (after in ("(", "`") or not (name.isalpha() and name.islower())):
            names.append(re.sub("::|#", ".", name))
    return names
