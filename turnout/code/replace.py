"""Applies one search/replace block."""

from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches

from turnout.code.indentation import indent_of, indent_step, reindent
from turnout.core.errors import Invalid

_SHOWN_LINES = 12


def replace_lines(path: str, text: str, search: list[str], replace: list[str]) -> str:
    lines = text.split("\n")
    for end in (0, -1):
        while search and not search[end].strip():
            search = search[1:] if end == 0 else search[:-1]
            if replace and not replace[end].strip():
                replace = replace[1:] if end == 0 else replace[:-1]
    if not search:
        raise Invalid(f"{path} exists already, so SEARCH cannot be empty. Quote the lines to replace.")

    for tidy in (str.rstrip, str.strip):
        if starts := _find(lines, search, tidy):
            _require_one(path, [start + 1 for start in starts])
            start, old, new = starts[0], indent_of(search[0]), indent_of(lines[starts[0]])
            if tidy is str.strip and not _only_first_line_differs(lines[start:], search, replace):
                replace = reindent(replace, old, new, indent_step(lines))
            elif replace and old != new and indent_of(replace[0]) == old:
                replace = [new + replace[0].lstrip(), *replace[1:]]
            return "\n".join([*lines[:start], *replace, *lines[start + len(search) :]])

    fragment = "\n".join(search).strip()
    first, *rest = text.split(fragment, 5)
    if not rest or _splits_a_word(first, fragment) or _splits_a_word(fragment, rest[0]):
        raise Invalid(f"The SEARCH lines are not in {path}. Copy them exactly.{_nearest(lines, search)}")
    _require_one(path, [fragment.join([first, *rest[:n]]).count("\n") + 1 for n in range(len(rest))])
    return first + "\n".join(replace).strip() + rest[0]


def _find(lines: list[str], search: list[str], tidy: Callable[[str], str]) -> list[int]:
    text, wanted = ("\n" + "\n".join(map(tidy, part)) + "\n" for part in (lines, search))
    starts: list[int] = []
    place = -1
    while len(starts) < 5 and (place := text.find(wanted, place + 1)) >= 0:
        starts.append(text.count("\n", 0, place))
    return starts


def _only_first_line_differs(lines: list[str], search: list[str], replace: list[str]) -> bool:
    """Models often drop the indentation of a quote's first line alone."""
    rest = [(ours, theirs) for ours, theirs in zip(lines[1:], search[1:], strict=False) if ours.strip()]
    if rest:
        return all(indent_of(ours) == indent_of(theirs) for ours, theirs in rest)
    return bool(replace) and indent_of(replace[0]) == indent_of(lines[0])


def _splits_a_word(left: str, right: str) -> bool:
    return bool(left and right) and f"_{left[-1]}{right[0]}".isidentifier()


def _require_one(path: str, line_numbers: list[int]) -> None:
    if len(line_numbers) > 1:
        lines = ", ".join(map(str, line_numbers))
        raise Invalid(
            f"The SEARCH lines are ambiguous: they match {path} at lines {lines}. "
            "Quote more lines around the one that you mean."
        )


def _nearest(lines: list[str], search: list[str]) -> str:
    """Each of the first quoted lines votes for where the quote starts."""
    rows: dict[str, list[int]] = {}
    for row, line in enumerate(lines):
        rows.setdefault(line.strip()[:200], []).append(row)
    votes: Counter[int] = Counter()
    for offset, line in enumerate(line.strip()[:200] for line in search[:_SHOWN_LINES]):
        guess = get_close_matches(line, rows, n=1, cutoff=0.5) if offset < 2 and line not in rows else [line]
        for row in rows.get(guess[0], []) if guess else []:
            votes[max(row - offset, 0)] += len(line)
    if not votes:
        return ""
    start = votes.most_common(1)[0][0]
    shown = [line[:200] for line in lines[start : start + min(len(search) + 1, _SHOWN_LINES)]]
    return f" The nearest lines start at line {start + 1}:\n" + "\n".join(shown).rstrip()
