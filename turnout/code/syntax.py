"""Finds a syntax error that a change introduced."""

import json
import re
import tomllib
from typing import NamedTuple

from turnout.code.languages import PYTHON, Grammar, grammar_of, suffix_of


class Problem(NamedTuple):
    line: int
    reason: str


def new_syntax_error(path: str, before: str | None, after: str) -> str | None:
    if before is None or not _parser_problem(path, before):
        problem = _parser_problem(path, after)
        if problem:
            return _described(path, after, problem)
        if grammar_of(path) is PYTHON:
            return None
    # Tree-sitter reads on past an error, so it also serves Python files that `compile` never could read.
    if grammar := grammar_of(path):
        old, new = _tree_problems(grammar, before or ""), _tree_problems(grammar, after)
        if len(new) > len(old):
            old_lines, new_lines = (before or "").split("\n"), after.split("\n")
            known = {old_lines[problem.line - 1] for problem in old}
            problem = next((problem for problem in new if new_lines[problem.line - 1] not in known), new[0])
            return _described(path, after, problem)
    return None


def _described(path: str, text: str, problem: Problem) -> str:
    line = "".join(text.split("\n")[problem.line - 1 : problem.line]).strip()[:200]
    return f"{path} has a syntax error on line {problem.line}: {problem.reason}.\n{line}".rstrip()


def _python_problem(text: str) -> Problem | None:
    try:
        compile(text, "<edit>", "exec", dont_inherit=True)  # also finds a `return` that lost its indentation
    except SyntaxError as error:
        return Problem(error.lineno or 1, error.msg)
    except (ValueError, RecursionError, MemoryError):
        return Problem(1, "it nests too deeply or holds a character that Python cannot read")
    return None


def _tree_problems(grammar: Grammar, text: str) -> list[Problem]:
    problems = []
    pending = [grammar.parse(text.encode())]
    while pending:
        node = pending.pop()
        faulty = [child for child in node.children if child.has_error]
        if node.is_error or (node.has_error and not faulty):
            reason = f"{node.type} is missing" if node.is_missing else "the code from here on does not parse"
            problems.append(Problem(node.start_point[0] + 1, reason))
        pending.extend(reversed(faulty))
    return problems


def _parser_problem(path: str, text: str) -> Problem | None:
    if grammar_of(path) is PYTHON:
        return _python_problem(text)
    try:
        if suffix_of(path) == "json":
            json.loads(text)
        elif suffix_of(path) == "toml":
            tomllib.loads(text)
    except json.JSONDecodeError as error:
        return Problem(error.lineno, error.msg)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        return Problem(int(line[1]) if line else text.count("\n"), str(error).partition(" (at ")[0])
    return None
