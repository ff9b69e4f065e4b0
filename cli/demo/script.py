"""What the scripted model answers."""

from typing import Any

from cli.standins.model import Calls
from turnout.triage.fixer.prompt import NO_SHELL, PLANNED, ROLE
from turnout.triage.fixer.revising import REVISER_ROLE

Call = tuple[str, dict[str, Any] | str]

REPRODUCE: Call = (
    "run",
    {"command": "python3 -c 'from billing.shares import split_evenly; print(split_evenly(10000, 3))'"},
)
PLAN: Call = (
    "plan",
    {
        "cause": "split_evenly divides with // and drops the remainder, so the shares can fall short.",
        "change": "Hand out the remainder a cent at a time, starting with the first payer.",
        "files": ["billing/shares.py", "tests/test_shares.py"],
    },
)
TEST: Call = (
    "edit",
    {
        "path": "tests/test_shares.py",
        "old": "    def test_nobody_to_pay(self):",
        "new": "    def test_no_cent_is_lost(self):\n"
        "        self.assertEqual(sum(split_evenly(10000, 3)), 10000)\n\n"
        "    def test_nobody_to_pay(self):",
    },
)
FIX: Call = (
    "edit",
    {
        "path": "billing/shares.py",
        "old": "    return [total_cents // people] * people",
        "new": "    share, remainder = divmod(total_cents, people)\n"
        "    return [share + 1] * remainder + [share] * (people - remainder)",
    },
)
SUBMIT: Call = (
    "submit",
    {
        "title": "Hand out the remainder when a bill is split",
        "summary": "split_evenly divides with //, which drops the remainder. The first payers now pay "
        "one cent more each, so the shares add up to the total.",
    },
)

REVISE: Call = (
    "edit",
    {
        "path": "billing/shares.py",
        "old": 'of a bill, in cents."""',
        "new": 'of a bill, in cents. The first payers take the odd cents."""',
    },
)
RESUBMIT: Call = (
    "submit",
    {
        "title": "Hand out the remainder when a bill is split",
        "summary": "split_evenly divides with //, which drops the remainder. The first payers now pay "
        "one cent more each, as its docstring says, so the shares add up to the total.",
        "replies": [
            {"remark": 1, "text": "That is done."},
            {"remark": 2, "text": "The docstring now says that the first payers take them."},
        ],
    },
)


def answer(messages: list[dict[str, Any]]) -> str | Calls:
    if messages[0]["content"].startswith(REVISER_ROLE):
        return Calls([REVISE, RESUBMIT])
    if not messages[0]["content"].startswith(ROLE):
        return "This answer is scripted. With a real model, the agent would help with that."
    task = str(messages[1]["content"])
    called = {call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()}
    if "plan" in called or PLANNED in task:
        return Calls([TEST, FIX, SUBMIT])
    return Calls([PLAN if called or NO_SHELL in task else REPRODUCE])
