"""What the scripted model answers."""

import json
from typing import Any

PLAN = {
    "cause": "split_evenly divides with // and drops the remainder, so the shares can fall short.",
    "change": "Hand out the remainder a cent at a time, starting with the first payer.",
    "files": ["billing/shares.py"],
}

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
    prompt = "\n".join(message["content"] for message in messages)
    if '"cause"' in prompt:
        return json.dumps(PLAN)
    if "<<<<<<< SEARCH" in prompt:
        return FIX
    return "This answer is scripted. With a real model, the agent would help with that."
