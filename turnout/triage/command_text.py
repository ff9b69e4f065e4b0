"""Which comments are commands, and which are Turnout's own."""

import re

MAX_HINT_CHARS = 4000

# Only at a comment's start, so that quoting one, as Turnout's own comments do, is not giving it.
_COMMAND = re.compile(r"[\s{*_`]*/turnout\s+([a-z]+)[}*_`:,.!]*(.*)", re.IGNORECASE | re.DOTALL)
# Matches any installation's signature, so that two Turnouts never answer each other.
SIGNATURE = re.compile(r"(?P<marker>turnout-[0-9a-f]{12})-(?P<key>[a-z0-9]+)[\W_]*$")


def command_in(comment: str) -> tuple[str, str] | None:
    """The command's word, and the hint or note after it."""
    command = _COMMAND.match(comment)
    return (command[1].lower(), command[2].strip()[:MAX_HINT_CHARS]) if command else None
