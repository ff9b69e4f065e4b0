"""Safeguards to take out, to show that the checks can fail. The product is never touched: a copy is."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Removal:
    file: str
    edits: dict[str, str]


SAFEGUARDS = {
    "store-first": Removal(
        "turnout/intake/inbox.py",
        {
            # The 200 goes out first, and the row follows a little later.
            "            await self._db.insert(request)\n": (
                "            async def later():\n"
                "                await asyncio.sleep(2)\n"
                "                await self._db.insert(request)\n"
                "            request.later = asyncio.create_task(later())\n"
            )
        },
    ),
    "unique-rows": Removal(
        "turnout/intake/inbox.py",
        {
            "{event.key}": "{__import__('uuid').uuid4()}",
            "{event.ticket.issue_id}": "{__import__('uuid').uuid4()}",
        },
    ),
    "look-before-commenting": Removal("turnout/triage/attempt.py", {"if reference in each.body": "if False"}),
    "undo": Removal("turnout/triage/undo.py", {"if not (run.branch and run.head_commit):": "if True:"}),
}


def copy_without(names: Iterable[str], folder: Path) -> Path:
    """A folder for PYTHONPATH, whose `turnout` package lacks these safeguards."""
    shutil.copytree(ROOT / "turnout", folder / "turnout")
    for name in names:
        file = folder / SAFEGUARDS[name].file
        source = file.read_text()
        for old, new in SAFEGUARDS[name].edits.items():
            if source.count(old) != 1:
                sys.exit(f"{SAFEGUARDS[name].file} has changed. Mend the edit for {name} in {__file__}.")
            source = source.replace(old, new)
        file.write_text(source)
    return folder
