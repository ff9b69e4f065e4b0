"""The `turnout` command with safeguards taken out, to show that the checks can fail.

    python -m benchmarks.chaos.safeguards NAME,NAME COMMAND...

Each replaces a function by its name, and `patch` fails if that name has gone.
"""

import asyncio
import sys
from contextlib import nullcontext
from unittest.mock import AsyncMock, Mock, patch
from uuid import uuid4

from activities.shares import Slots
from cli.main import main
from turnout.core.db.database import Database
from turnout.core.outside.http import Http
from turnout.intake.inbox import Inbox
from turnout.integrations.jira.client import JiraClient
from turnout.triage import pipeline
from turnout.triage.following.followed import Followed
from turnout.triage.late_writes import LateWrites
from turnout.triage.records import Cleanup

_insert, _store, _take = Database.insert, Inbox.store, Slots.take


async def _insert_later(db, row, *when, **terms):
    """The 200 goes out first, and the row follows a little later."""

    async def later():
        await asyncio.sleep(2)
        await _insert(db, row, *when, **terms)

    row.later = asyncio.create_task(later())
    return True


async def _store_as_new(inbox, origin, event, payload):
    ticket = event.ticket and event.ticket.model_copy(update={"issue_id": str(uuid4())})
    return await _store(
        inbox, origin, event.model_copy(update={"key": str(uuid4()), "ticket": ticket}), payload
    )


SAFEGUARDS = {
    "store-first": patch.object(Database, "insert", _insert_later),
    "unique-rows": patch.object(Inbox, "store", _store_as_new),
    "look-before-commenting": patch.object(JiraClient, "comments", AsyncMock(return_value=[])),
    "look-before-replying": patch.object(Followed, "posted", Mock(return_value=set())),
    "deadlines": patch.object(Http, "deadline", lambda http, action: nullcontext()),
    "fair-shares": patch.object(Slots, "take", lambda slots, tenant, timeout: _take(slots, None, timeout)),
    "rechecks": patch.object(LateWrites, "start_rechecks", AsyncMock()),
    "undo": patch.object(pipeline, "undo_writes", AsyncMock(return_value=Cleanup())),
}


def command_without(names: list[str]) -> list[str]:
    return [sys.executable, "-m", "benchmarks.chaos.safeguards", ",".join(names)]


if __name__ == "__main__":
    for name in sys.argv.pop(1).split(","):
        SAFEGUARDS[name].start()
    main()
