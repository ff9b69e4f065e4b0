"""Moves code to the indentation of the place where it goes."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_step(lines: Sequence[str]) -> str:
    """What these lines add for one level, or nothing if they never go deeper."""
    indents = [indent_of(line) for line in lines if line.strip() and not line.lstrip().startswith("*")]
    steps = Counter(b[len(a) :] for a, b in pairwise(indents) if len(b) > len(a) and b.startswith(a))
    return steps.most_common(1)[0][0] if steps else ""


def reindent(lines: Sequence[str], old: str, new: str, step: str, *, keep: Container[int] = ()) -> list[str]:
    """Shifts lines from the margin `old` to `new`, in tabs if the file's `step` is one and else in spaces."""
    own_step = indent_step(lines) or ("\t" if "\t" in old else "    ")
    moved = []
    for number, line in enumerate(lines):
        indent = indent_of(line)
        if number in keep or not line.strip():
            moved.append(line)
        elif len(indent) < len(old):
            moved.append(new[: max(len(new) - len(old) + len(indent), 0)] + line[len(indent) :])
        else:
            deeper = indent[len(old) :]
            if step and ("\t" in step) != ("\t" in own_step):
                deeper = deeper.replace(own_step, step)
            moved.append(new + deeper + line[len(indent) :])
    return moved
