"""JQL, in which users write a repository's filter and a sprint's query."""

import re

from turnout.core.errors import Invalid

_STRUCTURE = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()]|\b(order\s+by)\b""", re.IGNORECASE)


def quote(value: str) -> str:
    """A value for JQL, which stays a value whatever it holds."""
    escapes = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
    return f'"{value.translate(str.maketrans(escapes))}"'


def condition_of(jql: str) -> str:
    """The query without its ORDER BY, fit to stand in parentheses."""
    depth = 0
    for token in _STRUCTURE.finditer(jql):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            raise Invalid(f"The JQL closes a parenthesis at character {token.end()} that it never opened.")
        if token[1]:
            return jql[: token.start()].strip()
    return jql.strip()
