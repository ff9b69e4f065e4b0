"""Which failed checks Turnout should fix, and the part of a log that says why."""

import hashlib
import re
from collections.abc import Collection, Sequence

from turnout.core.redaction import redact, redact_code
from turnout.core.roles.reviews import Check, Reviews
from turnout.core.storable import storable
from turnout.sandbox.process import TERMINAL_CODES, shorten
from turnout.triage.following.followed import Followed

MAX_CHECKS = 10  # in one revision
MAX_DESCRIPTION_BYTES = 2000
LOG_CHARS = 12_000
LINE_CHARS = 500
LINES_BEFORE, LINES_AFTER = 5, 15

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
# The first surely mark a failure. The second also occur in names and warnings, so they rank lower.
_FAILURES = (
    re.compile(
        r"\bFAIL(ED|URE)?\b|Traceback|\w(Error|Exception)\b|^E  |\berror\b[:\]\[ ]|not ok|panic|[✗✕✖●]"
    ),
    re.compile(r"fail|error|fatal|expected|assert|:\d+:\d+", re.IGNORECASE),
)


async def checks_to_mend(
    followed: Followed, reviews: Reviews, checks: Sequence[Check], head: str, base_branch: str
) -> list[Check]:
    """One that fails on the base as well is reported instead."""
    memory = followed.pull.memory
    recovered = {each.name for each in checks if each.state == "passed"} & set(memory.checks_left_alone)
    failed = [
        each
        for each in checks
        if each.state == "failed"
        if each.name not in memory.checks_left_alone and memory.checks_tried_at.get(each.name) != head
    ]
    if not (failed or recovered):
        return []
    on_base = await _failing_on_base(followed, reviews, base_branch) if failed else set()
    inherited = [each.name for each in failed if each.name in on_base]
    async with followed.editing():
        memory = followed.pull.memory
        memory.checks_left_alone = sorted({*memory.checks_left_alone, *inherited} - recovered)
        if inherited:
            memory.notify(
                f"base{hashlib.sha256(repr(inherited).encode()).hexdigest()[:8]}",
                f"These checks also fail on {base_branch}, so they are left alone: {', '.join(inherited)}.",
            )
    held = await followed.attempt.held_secrets()
    return [_as_stored(each, held) for each in failed if each.name not in on_base][:MAX_CHECKS]


def what_failed(log: str, chars: int = LOG_CHARS) -> str:
    """A log that is too long is cut to the lines around its failures, and its end."""
    lines = [
        line[:LINE_CHARS] for line in _TIMESTAMP.sub("", TERMINAL_CODES.sub("", storable(log))).splitlines()
    ]
    if sum(len(line) + 1 for line in lines) <= chars:
        return redact("\n".join(lines))
    shown: set[int] = set()
    for centre in (len(lines) - 1, *(each for sign in _FAILURES for each in _from_both_ends(lines, sign))):
        around = set(range(max(centre - LINES_BEFORE, 0), min(centre + LINES_AFTER + 1, len(lines)))) - shown
        if (chars := chars - sum(len(lines[number]) + 1 for number in around)) < 0:
            shown.add(centre)
            break
        shown |= around
    parts = [("" if not n or n - 1 in shown else "[...]\n") + lines[n] for n in sorted(shown)]
    return redact("\n".join(parts))


def _from_both_ends(lines: Sequence[str], sign: re.Pattern[str]) -> list[int]:
    """The first failure is often the cause, and the last ones are the summary."""
    found = [number for number, line in enumerate(lines) if sign.search(line)]
    return [each for pair in zip(found, reversed(found), strict=True) for each in pair]


async def _failing_on_base(followed: Followed, reviews: Reviews, base_branch: str) -> set[str]:
    """At its tip, which CI may have merged in, or where the pull request last left it."""
    left_at = [each.base_commit for each in followed.revisions if each.outcome == "pushed"][-1:]
    tip = await (await followed.attempt.remote()).head_of(base_branch)
    commits = filter(None, {tip, *(left_at or [followed.run.base_commit])})
    return {
        each.name for commit in commits for each in await reviews.checks(commit) if each.state == "failed"
    }


def _as_stored(check: Check, held: Collection[str]) -> Check:
    description = shorten(redact(redact_code(storable(check.description), held)), MAX_DESCRIPTION_BYTES)
    return check.model_copy(update={"description": description})
