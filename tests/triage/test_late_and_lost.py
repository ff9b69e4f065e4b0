"""Writes that land after their retry, and runs and workflows that have lost each other."""

import asyncio
from dataclasses import replace

import pytest
from sqlalchemy import update

from cli.demo import project
from cli.demo.pull_page import Inline
from cli.standins.server import Reply
from tests.deployment import deployed, eventually, own_comments
from tests.triage.checks import assert_fixed_once, assert_undone, configure, hold
from tests.triage.following.conftest import draft_of
from tests.triage.test_control import waiting
from tests.triage.test_forges import triaged
from turnout.core.errors import TurnoutError
from turnout.core.jobs import Timing
from turnout.triage.records import Cleanup, Ending, Step
from turnout.triage.tables import Run


@pytest.fixture(scope="module")
async def watchful(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watchful")
    async with deployed(folder, f"sqlite:///{folder}/turnout.db", lease_seconds=1) as deployment:
        yield deployment


@pytest.fixture
async def team(watchful, tmp_path):
    async with watchful.team(tmp_path) as team:
        yield team


def held_back(service, path, *, times=1):
    """Such a call gets 504. Gives the list of functions that let each take effect after all."""
    late = []

    def act(request, serve):
        late.append(serve)
        return Reply(504)

    service.interfere("POST", path, act, times=times)
    return late


async def recheck(team, run):
    async with team.services.db.read() as session:
        job = (await session.get(Run, run["id"])).job(Timing.of(team.services.settings))
    await team.services.late_writes.recheck(job)


async def change(team, run, **values):
    async with team.services.db.write() as session:
        await session.execute(update(Run).filter_by(id=run["id"]).values(**values))


async def test_a_comment_that_lands_late_is_removed_with_polling_off(team):
    late = held_back(team.jira, ".*/comment")
    issue, run = await team.triage()
    first = own_comments(issue)
    late[0]()
    await eventually(lambda: len(own_comments(issue)) == 2)
    assert (own_comments(issue), run["status"]) == (first, "succeeded")


async def test_a_run_whose_writes_were_all_answered_is_not_looked_at_again(team):
    _, run = await team.triage()
    async with team.services.db.read() as session:
        assert (await session.get(Run, run["id"])).unanswered_writes == 0


async def test_a_push_that_lands_after_the_undo_is_removed_and_the_ticket_says_so(team):
    late = held_back(team.github, ".*/git-receive-pack", times=None)
    issue, run = await team.triage()
    assert "*Undone:* Nothing." in assert_undone(team, issue, run)
    team.github.behave()
    team.jira.refuse("POST", ".*/comment", Reply(400, {}))
    list(late[0]().chunks)
    with pytest.raises(TurnoutError):
        await recheck(team, run)
    assert "*Undone:* Nothing." in own_comments(issue)[-1]
    team.jira.behave()
    await recheck(team, run)
    await eventually(lambda: ["Deleted the branch" in each for each in own_comments(issue)] == [False, True])
    # Not the comments again: the workflow's own recheck may post the same, and remove it at its next one.
    assert (team.pulls(), team.branches(), issue.status) == ([], [], "To Do")


async def test_a_quotation_by_the_owner_of_turnouts_account_is_no_duplicate(team):
    issue, run = await team.triage()
    plan = next(each for each in issue.comments if each.own)
    quoted = "\n".join(f"> {line}" for line in plan.body.splitlines())
    issue.comments.append(replace(plan, id=plan.id + 100, body=f"I doubt this.\n\n{quoted}"))
    await recheck(team, run)
    assert len(own_comments(issue)) == 3


async def test_a_pull_request_that_a_person_reopens_is_not_undone_again(team):
    reached, release = hold(team.github, "POST", ".*/pulls")
    _, run_id = await team.report()
    await eventually(reached.is_set)
    git = team.github.repository(project.NAME).git
    head = git.heads()["fix/PILOT-1"]
    await team.post(f"/api/runs/{run_id}/cancel")
    release.set()
    run = await team.ended(run_id)
    (pull,) = team.pulls("closed")
    git._git("update-ref", "refs/heads/fix/PILOT-1", head)  # the button Restore branch
    pull.state = "open"
    await recheck(team, run)
    assert (len(team.pulls()), team.branches()) == (1, ["fix/PILOT-1"])


async def test_a_pull_request_that_a_later_attempt_took_over_is_not_undone(team):
    _, first = await team.triage()
    undo_failed = {
        "ending": Ending(step=Step.PR, reason="No answer."),
        "cleanup": Cleanup(owed="It may remain."),
    }
    second = await team.ended((await team.post(f"/api/runs/{first['id']}/rerun"))["id"])
    await change(team, first, status="failed", pull_request=None, pull_state=None, **undo_failed)
    await recheck(team, first)
    assert (second["status"], len(team.pulls()), team.branches()) == ("succeeded", 1, ["fix/PILOT-1"])


async def test_a_local_run_that_lost_its_workflow_is_cancelled_without_a_worker(team):
    run = Run(workspace_id=team.caller.workspace_id, mode="local", site="/shop", issue_key="BUG-1", attempt=1)
    async with team.services.db.write() as session:
        session.add(run)
    assert (await team.post(f"/api/runs/{run.id}/cancel"))["status"] == "cancelled"


async def test_doubled_comments_and_replies_go_on_both_hosts(forge):
    late = held_back(forge.server, r".*/issues/\d+/comments")
    number, run = await triaged(forge)
    page = forge.pull_page(run["pull_request"]["number"])
    late += [held_back(forge.server, r".*/issues/\d+/comments")]
    late += [held_back(forge.server, ".*/(replies|reviews)")]
    await page.review("requests_changes", "Nearly.", [Inline("billing/shares.py", 5, "Say who pays.")])

    async def posts():
        seen = await page.read()
        return len(await forge.own_comments(number)), len(seen.comments), len(seen.inline)

    async def is_answered():
        return await posts() == (2, 2, 2)

    await eventually(is_answered)
    # The host's answers show that they landed. A count could not, since a scheduled recheck may come first.
    answers = [await asyncio.to_thread(serve) for serve in (late[0], *late[1], *late[2])]
    assert [each.status in (200, 201) for each in answers] == [True] * 3
    await recheck(forge.team, run)
    assert await posts() == (2, 2, 2)


async def test_a_revision_that_lands_after_it_was_given_up_is_answered_for(team):
    draft = await draft_of(team)
    late = held_back(team.github, ".*/git-receive-pack", times=None)
    assert (await draft.revise())["outcome"] == "failed"
    team.github.behave()
    list(late[0]().chunks)

    async def said():
        headings = [each.partition("\n")[0] for each in await draft.said()]
        return "## Revision 1 is pushed" in headings and headings

    assert (await eventually(said))[1:] == ["## Revision 1 is pushed"]
    assert ((await draft.revision(1))["outcome"], len(draft.subjects())) == ("pushed", 2)


async def test_a_workflow_leaves_alone_a_run_that_has_only_its_id(team):
    """As after a restore from a backup, when the id is handed out again."""
    await configure(team, require_approval=True)
    issue, run = await waiting(team)
    await change(team, run, token="0123456789ab", status="succeeded")
    before = await team.get(f"/api/runs/{run['id']}")
    await team.services.runner.signal(run["workflow_id"], "wake")
    await team.services.runner.wait_for(run["workflow_id"], 90)
    assert (await team.get(f"/api/runs/{run['id']}"), len(own_comments(issue))) == (before, 1)


async def test_a_run_that_temporal_has_forgotten_goes_on_where_it_was(team):
    await configure(team, require_approval=True)
    issue, run = await waiting(team)
    await change(team, run, attempt=7)  # its workflow's id is then one that Temporal never saw
    await team.post(f"/api/runs/{run['id']}/approve")
    ended = await team.ended(run["id"])
    assert_fixed_once(team, issue, ended)
    assert [each["tries"] for each in ended["steps"][:2]] == [1, 1]


async def test_a_terminated_workflows_run_is_wound_up(team):
    await configure(team, require_approval=True)
    issue, run = await waiting(team)
    await (await team.services.runner.client()).get_workflow_handle(run["workflow_id"]).terminate()
    assert "stopped in Temporal" in assert_undone(
        team, issue, await team.ended(run["id"]), status="cancelled"
    )


@pytest.mark.parametrize("knows_its_branch", [True, False])
async def test_a_run_from_a_backup_whose_workflow_has_ended_ends_truthfully(team, knows_its_branch):
    issue, run = await team.triage()
    forgotten = {} if knows_its_branch else {"branch": None, "head_commit": None}
    await change(
        team,
        run,
        status="running",
        ended_at=None,
        pull_request=None,
        pull_state=None,
        comment=None,
        **forgotten,
    )
    ended = await team.ended(run["id"])
    assert (len(team.pulls()), len(own_comments(issue))) == (1, 2)
    assert ended["status"] == ("succeeded" if knows_its_branch else "failed")
    assert knows_its_branch or "restore from a backup" in ended["ending"]["reason"]


async def test_a_key_that_was_started_before_its_ticket_was_filed_does_not_block_that(team):
    early = await team.ended((await team.post("/api/runs", issue_key="PILOT-1"))["id"])
    issue, run = await team.triage()
    assert (early["status"], early["comment"], issue.key, run["attempt"]) == ("failed", None, "PILOT-1", 2)
    assert_fixed_once(team, issue, run)
