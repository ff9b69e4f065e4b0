"""The steps alone, with a tracker and a code host in memory, and no server."""

from contextlib import aclosing
from uuid import uuid4

import pytest

from migrations.schema import upgrade
from tests.in_memory import MemoryHost, MemoryTracker
from turnout.core.db.database import Database
from turnout.core.errors import Refused
from turnout.core.roles.code_host import DraftsUnavailable
from turnout.core.settings import Settings
from turnout.testbed.proof import Proof
from turnout.triage.attempt import Attempt, Superseded
from turnout.triage.pipeline import STEPS
from turnout.triage.records import Plan, Step, Ticket
from turnout.triage.tables import Run
from turnout.workspaces.repository_options import RepositoryOptions
from turnout.workspaces.tables import Workspace


class MemoryRoles:
    def __init__(self):
        self.tickets, self.code = MemoryTracker(), MemoryHost()

    async def tracker(self, run):
        return self.tickets

    async def host(self, run):
        return self.code


@pytest.fixture(scope="module")
async def migrated(tmp_path_factory):
    async with aclosing(Database(f"sqlite:///{tmp_path_factory.mktemp('steps')}/turnout.db")) as db:
        await upgrade(db)
        yield db


@pytest.fixture
async def attempt(migrated):
    """One whose fix has been pushed."""
    roles, workspace = MemoryRoles(), Workspace(name=f"team-{uuid4()}")
    key = roles.tickets.file("A cent is lost")
    async with migrated.write() as session:
        session.add(workspace)
        await session.flush()
        run = Run(
            workspace_id=workspace.id,
            mode="live",
            site="memory",
            issue_key=key,
            attempt=1,
            ticket=Ticket(key=key, summary="A cent is lost", description=""),
            base_branch="main",
            base_commit="0" * 40,
            plan=Plan(cause="It rounds down.", change="Hand out the rest.", files=["shares.py"]),
            patch="",
            proof=Proof(status="proven"),
            branch="fix/cent",
            head_commit="1" * 40,
        )
        session.add(run)
    return Attempt(run, roles, Settings(), migrated, None, None, None, None)


async def test_the_last_steps_can_be_repeated(attempt):
    for _ in range(2):
        attempt.run.pull_request = None  # as if it had never been stored
        await STEPS[Step.PR](attempt)
        await STEPS[Step.UPDATE](attempt)
    tickets, key = attempt.roles.tickets, attempt.run.issue_key
    assert (len(attempt.roles.code.pulls), len(tickets.said[key]), len(tickets.links)) == (1, 1, 1)
    assert tickets.statuses == {key: "In Review"}


async def test_a_pull_request_that_somebody_closed_is_not_opened_again(attempt):
    await STEPS[Step.PR](attempt)
    await attempt.roles.code.close_pull(1)
    attempt.run.pull_request = None
    with pytest.raises(Refused, match="Somebody closed"):
        await STEPS[Step.PR](attempt)


async def test_an_ordinary_pull_request_is_opened_only_where_that_is_allowed(attempt):
    code, open_pull = attempt.roles.code, attempt.roles.code.open_pull

    async def no_drafts(new):
        if new.draft:
            raise DraftsUnavailable("No drafts here.")
        return await open_pull(new)

    code.open_pull = no_drafts
    with pytest.raises(Refused, match="allow_non_draft"):
        await STEPS[Step.PR](attempt)
    attempt.run.local_options = RepositoryOptions(allow_non_draft=True)
    await STEPS[Step.PR](attempt)
    assert [each.draft for each in code.pulls] == [False]


async def test_a_try_that_was_taken_over_writes_nothing(attempt):
    attempt.run.fence -= 1
    with pytest.raises(Superseded):
        await STEPS[Step.PR](attempt)
    assert attempt.roles.code.pulls == []
