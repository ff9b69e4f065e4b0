"""Failures, caps, and people who act in the middle of a revision."""

import asyncio

import pytest

from cli.demo import project
from cli.demo.pull_page import Inline
from cli.demo.script import FIX, REVISE
from cli.standins.server import Reply
from tests.deployment import eventually, own_comments
from tests.triage.checks import calls, configure, hold
from tests.triage.following.conftest import edit, note, submit

REFUSED = Reply(403, {"message": "Not today."})


async def in_mid_revision(draft, service, path):
    reached, release = hold(service, "POST", path)
    await draft.page.comment("/turnout revise Say who pays.")
    await draft.look()
    assert await asyncio.to_thread(reached.wait, 90)
    return release


@pytest.mark.parametrize("is_seen", [False, True])
async def test_a_person_who_pushes_wins_and_is_built_on(draft, is_seen):
    release = await in_mid_revision(draft, draft.team.model, "/v1/chat/completions")
    theirs = draft.push({"scratch.py": "KEEP = 1\n", ".github/workflows/ci.yml": "on: push\n"})
    if is_seen:
        await draft.look()
    release.set()
    first, second = await draft.revision(1), await draft.revision(2)
    assert (first["outcome"], second["outcome"]) == ("overtaken", "pushed")
    assert draft.git("rev-parse", f"{draft.branch}^").strip() == theirs
    assert draft.git("diff", "--name-only", theirs, draft.branch).split() == ["billing/shares.py"]


async def test_a_push_on_top_of_one_whose_reply_is_late_doubles_nothing(draft):
    def land_then_fail(request, serve):
        serve()
        draft.push({"NOTES.md": "On top"})
        return Reply(504)

    draft.team.github.interfere("POST", ".*/git-receive-pack", land_then_fail, times=1)
    assert (await draft.revise())["outcome"] == "pushed"
    assert draft.subjects()[:2] == ["Change some files", "PILOT-1: Revise after review"]
    assert len(draft.subjects()) == 3


@pytest.mark.parametrize("act", ["close", "merge", "stop", "option"])
async def test_closing_merging_or_stopping_drops_the_revision(draft, act):
    head = (await draft.page.read()).head_commit
    release = await in_mid_revision(draft, draft.team.model, "/v1/chat/completions")
    if act == "stop":
        await draft.page.comment("/turnout stop")
        await draft.look()
    elif act == "option":
        await configure(draft.team, follow_pulls=False)
    else:
        await getattr(draft.page, act)()
    release.set()
    assert ((await draft.revision(1))["outcome"], draft.git("rev-parse", draft.branch).strip()) == (
        "dropped",
        head,
    )
    if act == "close":
        await eventually(lambda: "closed without a merge" in own_comments(draft.issue)[-1])


async def test_a_review_in_mid_revision_is_acknowledged_and_gets_the_next(draft):
    draft.model_gives(calls(note("one"), submit()), calls(note("two"), submit()))
    release = await in_mid_revision(draft, draft.team.model, "/v1/chat/completions")
    await draft.page.review("requests_changes", "", [Inline("billing/shares.py", 5, "And another thing.")])
    await draft.look()
    assert "after revision 1" in (await draft.said())[-1]
    release.set()
    assert [each["body"] for each in (await draft.revision(2))["remarks"]] == ["And another thing."]


async def test_after_a_stop_nothing_happens_until_it_is_lifted(draft):
    run = await draft.team.post(f"/api/runs/{draft.run['id']}/stop-following")
    await draft.page.review("requests_changes", "Say who pays.")
    await draft.page.set_check("tests", "failed")
    await draft.look()
    assert (run["following"]["state"], await draft.revisions(), len(await draft.said())) == ("stopped", [], 1)
    await draft.page.comment("/turnout follow")
    await draft.look()
    assert (await draft.revision(1))["cause"] == "checks"

    await draft.page.comment("/turnout stop")
    await draft.look()
    await draft.page.close()
    await draft.look()
    await draft.team.services.runner.wait_for(run["following"]["workflow_id"], 90)
    assert len(own_comments(draft.issue)) == 2


@pytest.mark.parametrize("fault", ["model", "push"])
async def test_a_failure_leaves_the_branch_says_why_and_can_be_tried_again(draft, fault):
    service = draft.team.model if fault == "model" else draft.team.github
    service.refuse("POST", ".*/(completions|git-receive-pack)", REFUSED)
    revision = await draft.revise()
    await draft.look()
    assert (revision["outcome"], len(draft.subjects()), len(await draft.revisions())) == ("failed", 1, 1)
    assert ("403" in revision["reason"], "The branch is as it was" in (await draft.said())[-1]) == (
        True,
        True,
    )
    service.behave()
    assert len((await draft.revise())["remarks"]) == 1
    assert len(draft.subjects()) == 2


async def test_a_revision_that_loses_the_proof_is_not_pushed(proven_draft):
    proven_draft.model_gives(calls(edit("[share + 1] *", "[share] *"), submit()), calls(submit()))
    revision = await proven_draft.revise()
    assert (revision["outcome"], revision["proof"]["status"]) == ("failed", "unproven")
    assert (len(proven_draft.subjects()), FIX[1]["new"] in proven_draft.file("billing/shares.py")) == (
        1,
        True,
    )


async def test_a_base_that_moves_without_a_conflict_changes_nothing(draft):
    draft.push({"README.md": "Other words"}, "main")
    await draft.look()
    assert await draft.revisions() == []
    await draft.revise()
    assert draft.git("diff", "--name-only", f"{draft.branch}^", draft.branch).split() == ["billing/shares.py"]


async def test_a_conflict_in_a_file_that_is_off_limits_is_left_to_people_once(draft):
    draft.model_gives(calls(REVISE, submit()))
    draft.push({".github/workflows/ci.yml": "on: push\n"})
    draft.push({".github/workflows/ci.yml": "on: pull_request\n"}, "main")
    await draft.look()
    revision = await draft.revision(1)
    assert (revision["outcome"], "CI configuration" in revision["reason"]) == ("failed", True)
    draft.push({"README.md": "The base moves again"}, "main")
    await draft.look()
    assert (len(await draft.revisions()), draft.team.model.requests) == (1, [])


async def test_the_cap_on_revisions_hands_over(draft):
    await configure(draft.team, max_revisions=1)
    await draft.revise()
    for text in ("/turnout revise more", "/turnout revise and more"):
        await draft.page.comment(text)
        await draft.look()
    assert ((await draft.view())["following"]["state"], len(await draft.revisions())) == ("handed_over", 1)
    assert ["max_revisions" in each for each in await draft.said()] == [False, False, True]


async def test_the_cap_on_spend_stops_a_revision_and_hands_over(draft):
    (model,) = [each for each in await draft.team.items("/api/connections") if each["kind"] == "model"]
    await draft.team.api.patch(f"/api/connections/{model['id']}", json={"model": "gpt-4o"})
    await configure(draft.team, max_revisions_usd=0.0001)
    draft.model_gives(calls(note("one")), calls(submit()))
    revision = await draft.revise()
    await draft.look()
    assert (revision["outcome"], revision["usage"]["calls"], len(draft.subjects())) == ("failed", 1, 1)
    assert "hands this pull request over" in (await draft.said())[-1]


async def test_a_pause_has_a_revision_wait(draft):
    await configure(draft.team, paused=True)
    await draft.page.comment("/turnout revise Say who pays.")
    await draft.look()
    assert (await draft.revisions(), "to be resumed" in (await draft.said())[-1]) == ([], True)
    await configure(draft.team, paused=False)
    await draft.look()
    assert (await draft.revision(1))["outcome"] == "pushed"


async def test_a_look_that_fails_shows_and_is_tried_again(draft):
    draft.team.github.refuse("GET", r".*/pulls/\d+", Reply(401, {"message": "Bad credentials"}))
    await draft.page.comment(f"/turnout revise {project.REMARK}")
    await draft.look()
    assert "did not accept the token" in (await draft.view())["following"]["problem"]
    draft.team.github.behave()
    await draft.revision(1)
    assert (await draft.view())["following"]["problem"] is None
