"""What a ticket says about where to look: stack frames, paths, names and words."""

import math
import re
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from turnout.code.terms import count_terms, phrases

MAX_TICKET_CHARACTERS = 200_000
_LONGEST_LINE = 2_000
_LONGEST_PATH = 300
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
_CODE_BLOCK = re.compile(r"```.*?```|\{(code|noformat)[:}].*?(\{\1\}|\Z)", re.DOTALL)
_IMPORT = re.compile(r"\W*+(from \S+ )?import ")
_PLAIN_WORD = re.compile(r"[^\W\d_]{2,}[,.]?")


class Frame(NamedTuple):
    path: str
    line: int  # 0 if the trace gives none
    function: str


@dataclass(frozen=True)
class Clues:
    terms: dict[int, float]
    prose_terms: dict[int, float]  # of the title and the sentences, without code and logs
    title_terms: dict[int, float]
    phrases: set[tuple[bytes, ...]]
    frames: list[Frame]  # innermost first
    paths: set[str]
    names: set[str]  # dotted
    prose_names: set[str]  # not dotted


def read_clues(title: str, body: str) -> Clues:
    title, body = title[:_LONGEST_LINE], body[:MAX_TICKET_CHARACTERS]
    lines = [title, *body.splitlines()]
    frames = {line: _frame_in(line[:_LONGEST_LINE].strip()) for line in lines}
    # Imports in a ticket's example show how it reaches the bug, not where the bug is.
    said = {line for line in lines if not _IMPORT.match(line) and (not frames[line] or _is_sentence(line))}
    prose = "\n".join(
        line for line in _CODE_BLOCK.sub("\n", body).splitlines() if line in said and _is_sentence(line)
    )
    text = "\n".join(said)
    return Clues(
        terms=_weighted_terms(title, body),
        prose_terms=_weighted_terms(title, prose),
        title_terms=_weighted_terms(title, ""),
        phrases=set(phrases(_words(f"{title}\n{body}"))),
        frames=_innermost_first(lines, frames),
        paths={path.replace("\\", "/")[-_LONGEST_PATH:] for path in _PATH.findall(text)},
        names=set(_names(text)),
        prose_names={name for dotted in _names(f"{title}\n{prose}") for name in dotted.split(".")},
    )


def _weighted_terms(title: str, body: str) -> dict[int, float]:
    terms = {term: 1 + math.log(count) for term, count in count_terms(_words(body)).items()}
    for term in count_terms(_words(title)):
        terms[term] = terms.get(term, 0) + _TITLE_WEIGHT
    return terms


def _words(text: str) -> bytes:
    # As bytes, a curly quote or a no-break space would pass for part of a word.
    return re.sub(r"\W", " ", text).encode()


def _is_sentence(line: str) -> bool:
    words = line.split()
    is_plain = len(words) > 3 and 2 * sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words) >= len(words)
    return is_plain and words[0] != "at" and not _PYTHON_FRAME.search(line)


def _innermost_first(lines: list[str], frames: dict[str, Frame | None]) -> list[Frame]:
    """Python alone prints the innermost frame last. Java prints the root cause last."""
    python: list[Frame] = []
    causes: list[list[Frame]] = [[]]
    for line in lines:
        if line.lstrip().startswith("Caused by"):
            causes.append([])
        if frame := frames[line]:
            (python if frame.path.endswith(".py") else causes[-1]).append(frame)
    return list(dict.fromkeys(chain(reversed(python), *reversed(causes))))


def _frame_in(line: str) -> Frame | None:
    if found := _PYTHON_FRAME.search(line) or _IPYTHON_FRAME.search(line):
        path, function = found["path"], found["name"] or ""
    elif (found := _JAVA_FRAME.search(line)) and found["file"].endswith((".java", ".kt", ".scala")):
        *owners, function = found["name"].split(".")
        path = "/".join([*owners[:-1], found["file"]])
    elif found := _PLACE.search(line):
        caller = _CALLER.search(line)
        path, function = found["path"], (caller[1] or caller[2]) if caller else ""
        path = path.removeprefix(f"{function}@") if function else path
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
