"""Finds the edits in a model's reply, however it spelled them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from turnout.code.languages import PROGRAM_SUFFIXES, PROSE_SUFFIXES, SETTING_SUFFIXES, suffix_of
from turnout.core.errors import Invalid

_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<marks>`{3,}+|~{3,}+)(?P<info>[^`]*)")
_SEARCH = re.compile(r"\s*<{3,} ?SEARCH\b.*", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*={3,9}\s*")
_REPLACE = re.compile(r"\s*>{3,} ?REPLACE\b.*|>{7}\s*", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|//|/\*|<!--|--)(?!!)")
_LABEL = re.compile(r"^(\d+\. |- )?((new |updated |modified )?(file ?(name|path)?|path)\W{0,2}[:=])?", re.I)
_LOCATION = re.compile(r"(::[\w.:]+|:\d+([-:]\d+)?| \(.*\))$")
_DECORATION = " \t*`'\"#:<>[]"
_SUFFIXES = PROGRAM_SUFFIXES | SETTING_SUFFIXES | PROSE_SUFFIXES
_LONGEST_HEADING = 2_000


@dataclass(frozen=True)
class Block:
    """Fenced code: definitions to rewrite, or a new file."""

    path: str | None
    mentioned: str | None  # a path in the prose before it, which may be beside the point
    language: str
    code: str


@dataclass(frozen=True)
class Replacement:
    path: str | None
    mentioned: str | None
    search: list[str]
    replace: list[str]


class ReplyReader:
    def __init__(self, is_file: Callable[[str], bool]) -> None:
        self._is_file = is_file

    def edits(self, reply: str) -> Iterator[Block | Replacement]:
        if reply.lstrip().startswith("<think>"):
            reply = reply.partition("</think>")[2]
        lines = iter(reply.replace("\r\n", "\n").split("\n"))
        path = mentioned = None
        for line in lines:
            if fence := _FENCE.fullmatch(line):
                body = _fenced(fence, lines)
                language, *hints = re.split(r"[\s:=]+", fence["info"].strip()[:_LONGEST_HEADING])
                path = next(filter(None, map(self._path_alone, [language, *hints])), path)
                if body and (inner := self._path_inside(body[0], path)):
                    path, body = inner, body[1:]
                if any(map(_SEARCH.fullmatch, body)):
                    yield from self._replacements(iter(body), path, mentioned)
                elif code := "\n".join(body).strip("\n"):
                    yield Block(path, mentioned, language.lower(), code + "\n")
                elif path and not self._is_file(path) and not body:
                    yield Block(path, mentioned, language.lower(), "")
                else:
                    continue  # a path in a fence of its own heads the next one
                path, mentioned = None, path or mentioned
            elif _SEARCH.fullmatch(line):
                yield _replacement(lines, path, mentioned)
            elif alone := self._path_alone(line):
                path = alone
            elif line.strip():
                path, mentioned = None, self._path_in_prose(line) or path or mentioned

    def _replacements(
        self, lines: Iterator[str], path: str | None, mentioned: str | None
    ) -> Iterator[Replacement]:
        for line in lines:
            if _SEARCH.fullmatch(line):
                yield _replacement(lines, path, mentioned)
            else:
                path = self._path_inside(line, None) or path

    def _path_alone(self, line: str) -> str | None:
        if len(line) > _LONGEST_HEADING:
            return None
        text = _LABEL.sub("", line.strip(_DECORATION).replace("**", "").replace("`", ""), count=1)
        text = _LOCATION.sub("", text.strip(_DECORATION)).strip(_DECORATION)
        if self._is_file(text):
            return text
        if not text or re.search(r"[\s(){};,=\"']|://|^\.+$|^/+$", text):
            return None
        plain_name = suffix_of(text) in _SUFFIXES or re.fullmatch(r"\.\w[\w.-]*|[A-Z][a-z]+file", text)
        return text if plain_name or re.search(r"[^/]/|\\", text) else None

    def _path_inside(self, line: str, heading: str | None) -> str | None:
        """A fence's first line may give the path, bare or as a comment."""
        comment = _COMMENT.match(line)
        text = line[comment.end() :].strip().removesuffix("*/").removesuffix("-->") if comment else line
        path = self._path_alone(text)
        if path is None or line.startswith("#!"):
            return None
        if heading:
            return heading if heading.endswith(path) else None
        return path if suffix_of(path) in _SUFFIXES or self._is_file(path) else None

    def _path_in_prose(self, line: str) -> str | None:
        paths = {
            path
            for word in line[:_LONGEST_HEADING].split()
            if (path := self._path_alone(word.rstrip(".,;:)").lstrip("(")))
            and suffix_of(path)
            and (self._is_file(path) or (suffix_of(path) in _SUFFIXES and re.search("[/`*]", word)))
        }
        return paths.pop() if len(paths) == 1 else None


def _fenced(opening: re.Match[str], lines: Iterator[str]) -> list[str]:
    body: list[str] = []
    depth = 1
    quoting = False
    for line in lines:
        quoting = bool(_SEARCH.fullmatch(line)) or (quoting and not _REPLACE.fullmatch(line))
        fence = None if quoting else _FENCE.fullmatch(line)
        if (
            fence
            and fence["marks"].startswith(opening["marks"])
            and len(fence["indent"]) < len(opening["indent"]) + 2
        ):
            depth += 1 if fence["info"].strip() else -1
            if not depth:
                return body
        body.append(line.removeprefix(opening["indent"]))
    if quoting:
        return body  # the unfinished SEARCH block gets its own message
    raise Invalid(
        "The reply ends inside a code block. Send it again, shorter if need be, and close it with ```."
    )


def _replacement(lines: Iterator[str], path: str | None, mentioned: str | None) -> Replacement:
    body: list[str] = []
    for line in lines:
        if _SEARCH.fullmatch(line):
            break
        if _REPLACE.fullmatch(line):
            dividers = [n for n, text in enumerate(body) if _DIVIDER.fullmatch(text)]
            dividers = [n for n in dividers if body[n] == "======="] or dividers
            if len(dividers) != 1:
                break
            return Replacement(path, mentioned, body[: dividers[0]], body[dividers[0] + 1 :])
        body.append(line)
    raise Invalid(
        "A SEARCH block is not well formed. Write <<<<<<< SEARCH, the old lines, one line of =======, "
        "the new lines, then >>>>>>> REPLACE."
    )
