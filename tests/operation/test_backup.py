import asyncio
import json
import signal
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest

from cli.backup import backup, restore_backup, write_backup
from cli.demo.world import stand_ins
from cli.runtime.embedded import DataFolder
from tests.commands import dev_stack, turnout
from tests.deployment import eventually, own_comments
from tests.triage.checks import hold
from turnout.core.errors import Conflict, Invalid, Malformed, NotFound, Unavailable


async def test_a_backup_taken_in_mid_run_finishes_the_run_elsewhere(tmp_path):
    variables = {"TURNOUT_HEARTBEAT_TIMEOUT_SECONDS": "4", "TURNOUT_FIRST_RETRY_SECONDS": "0.05"}
    here, there, file = tmp_path / "here", tmp_path / "there", tmp_path / "backup.zip"
    here.mkdir()
    there.mkdir()
    with stand_ins(tmp_path / "github") as world:
        reached, release = hold(world.github, "POST", ".*/pulls")
        issue = world.report_bug()
        async with dev_stack(here, variables) as (process, api):
            jira = await world.connect(api)
            body, headers = world.jira.delivery(issue, jira["webhook_secret"])
            await api.post(jira["webhook_url"], content=body, headers=headers)
            await eventually(reached.is_set)
            await asyncio.to_thread(backup, file, here / "data")
            process.send_signal(signal.SIGKILL)
        release.set()

        assert (await turnout("restore", file, cwd=there)).status == 0
        async with dev_stack(there, variables) as (_, api):
            await eventually(lambda: len(own_comments(issue)) == 2)
            assert (await api.post(jira["webhook_url"], content=body, headers=headers)).json()["duplicate"]
        assert (len(world.read_back(issue)["pull_requests"]), issue.status) == (1, "In Review")
    assert [path.stat().st_mode & 0o077 for path in (file, there / "data")] == [0, 0]


@pytest.fixture
def saved(tmp_path):
    with closing(sqlite3.connect(DataFolder(tmp_path / "data").path / "turnout.db")) as db:
        db.execute("CREATE TABLE notes (text)")
    write_backup(tmp_path / "data", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_nothing_is_overwritten(saved, tmp_path):
    with pytest.raises(Conflict, match="exists already"):
        write_backup(tmp_path / "data", saved)
    with pytest.raises(Conflict, match="not empty"):
        restore_backup(saved, tmp_path / "data")


def test_a_wrong_path_is_named(saved, tmp_path):
    with pytest.raises(NotFound, match="not a data folder"):
        backup(tmp_path / "other.zip", tmp_path / "mistyped")
    with pytest.raises(Unavailable, match="No such file"):
        write_backup(tmp_path / "data", tmp_path / "nowhere" / "other.zip")


def test_a_damaged_or_newer_backup_leaves_nothing(saved, tmp_path):
    cut, newer, other = (tmp_path / name for name in ("cut.zip", "newer.zip", "other.zip"))
    cut.write_bytes(saved.read_bytes()[:-40])
    with ZipFile(newer, "w") as archive:
        archive.writestr("backup.json", json.dumps({"format": 2}))
    with ZipFile(other, "w") as archive:
        archive.writestr("holiday.txt", "")

    for file, error, said in (
        (cut, Malformed, "damaged"),
        (other, Malformed, "not a"),
        (newer, Invalid, "newer"),
    ):
        with pytest.raises(error, match=said):
            restore_backup(file, tmp_path / "new" / "data")
        assert list((tmp_path / "new").iterdir()) == []
