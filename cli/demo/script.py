"""What the scripted model answers."""

import json
from typing import Any

from turnout.triage.fixing.conversation import WRITE_FIX, WRITE_TEST

PLAN = {
    "cause": "split_evenly divides with // and drops the remainder, so the shares can fall short.",
    "change": "Hand out the remainder a cent at a time, starting with the first payer.",
    "files": ["billing/shares.py"],
}

TEST = """\
tests/test_shares.py
```python
class SplitEvenly(unittest.TestCase):
    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split_evenly(10000, 3)), 10000)
```
"""

FIX = '''\
billing/shares.py
```python
def split_evenly(total_cents, people):
    """What each person pays of a bill, in cents."""
    if people < 1:
        raise ValueError("a bill needs at least one payer")
    share, remainder = divmod(total_cents, people)
    return [share + 1] * remainder + [share] * (people - remainder)
```
'''


def answer(messages: list[dict[str, Any]]) -> str:
    prompt = "\n".join(message["content"] or "" for message in messages)
    if WRITE_TEST in messages[-1]["content"]:
        return TEST
    if WRITE_FIX in messages[-1]["content"]:
        return FIX
    if '"cause"' in prompt:
        return json.dumps(PLAN)
    return "This answer is scripted. With a real model, the agent would help with that."
