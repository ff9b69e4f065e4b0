"""Whatever goes wrong: one pull request or none, no stray branch, and no comment twice."""

import pytest

from cli.demo import project
from cli.standins.server import Reply, lose_reply
from tests.deployment import deployed, eventually, own_comments
from tests.triage.checks import assert_fixed_once, assert_undone, hold
from turnout.core.jobs import Timing
from turnout.triage.records import Step

COMMENT = ("POST", r".*/comment")


@pytest.fixture
def impatient_team(one_team, monkeypatch):
    """It gives up an owed comment after a second."""
    services = one_team.services
    monkeypatch.setitem(vars(services.settings), "owed_seconds", 1)
    monkeypatch.setattr(services.runs, "_timing", Timing.of(services.settings))
    return one_team


def refuse_comment(team, words):
    team.jira.interfere(*COMMENT, lambda *_: Reply(403, {}), when=lambda request: words in request.body)


@pytest.mark.parametrize("step", list(Step)[:-1])
async def test_a_refused_step_undoes_the_work_and_says_so(one_team, step):
    team = one_team
    team.world.refuse(step)
    issue, run = await team.triage()

    assert f"step {step.number} of 6: {step.label}" in assert_undone(team, issue, run)
    assert run["steps"][step.number - 1]["tries"] == 1
    assert (await team.request(run["request_id"]))["work_status"] == "failed"


async def test_a_refused_last_step_keeps_the_pull_request_and_a_rerun_finishes_it(team):
    team.world.refuse(Step.UPDATE)
    issue, run = await team.triage()

    assert (run["status"], len(team.pulls()), issue.status) == ("failed", 1, "To Do")
    assert run["pull_request"]["url"] in own_comments(issue)[-1]

    team.jira.behave()
    again = await team.ended((await team.post(f"/api/runs/{run['id']}/rerun"))["id"])
    assert (again["status"], again["attempt"], again["usage"]["calls"]) == ("succeeded", 2, 0)
    assert (len(team.pulls()), team.branches(), issue.status) == (1, ["fix/PILOT-1"], "In Review")


@pytest.mark.parametrize("step", Step)
async def test_a_step_that_fails_twice_is_tried_again(one_team, step):
    team = one_team
    service, method, path = team.world.call_of(step)
    service.refuse(method, path, Reply(503, {"message": "Try later"}), times=2)
    issue, run = await team.triage()

    assert_fixed_once(team, issue, run)
    is_model_call = service is team.model  # which is retried alone, inside its step
    assert run["steps"][step.number - 1]["tries"] == (1 if is_model_call else 3)


@pytest.mark.parametrize("write", ["plan", "push", "pull", "link", "transition", "outcome"])
async def test_a_write_whose_reply_is_lost_is_not_made_twice(one_team, write):
    team = one_team
    service, path, mark = {
        "plan": (team.jira, ".*/comment", b"Fix plan"),
        "push": (team.github, ".*/git-receive-pack", b"refs/heads/fix"),
        "pull": (team.github, ".*/pulls", b""),
        "link": (team.jira, ".*/remotelink", b""),
        "transition": (team.jira, ".*/transitions", b""),
        "outcome": (team.jira, ".*/comment", b"ready for review"),
    }[write]
    service.interfere("POST", path, lose_reply, times=1, when=lambda request: mark in request.body)
    issue, run = await team.triage()

    assert_fixed_once(team, issue, run)
    assert sum(step["tries"] for step in run["steps"]) == 7


async def test_the_undo_and_its_comment_also_survive_lost_replies(one_team):
    team = one_team
    team.world.refuse(Step.PR)
    deletion = b" " + b"0" * 40 + b" refs/heads/fix"
    team.github.interfere(
        "POST", ".*/git-receive-pack", lose_reply, times=1, when=lambda r: deletion in r.body
    )
    team.jira.interfere(*COMMENT, lose_reply, times=1, when=lambda request: b"stopped" in request.body)
    issue, run = await team.triage()

    assert "Deleted the branch" in assert_undone(team, issue, run)


async def test_a_cancellation_closes_the_pull_request_that_was_being_opened(team):
    reached, release = hold(team.github, "POST", ".*/pulls")
    issue, run_id = await team.report()
    await eventually(reached.is_set)
    await team.post(f"/api/runs/{run_id}/cancel")
    release.set()
    run = await team.ended(run_id)

    assert "was cancelled" in assert_undone(team, issue, run, status="cancelled")
    assert len(team.pulls("closed")) == 1
    assert (await team.api.post(f"/api/runs/{run_id}/cancel")).status_code == 409


@pytest.mark.parametrize("is_answered", [True, False])
async def test_a_run_that_stops_after_the_move_says_so(one_team, is_answered):
    team = one_team
    if is_answered:
        refuse_comment(team, b"ready for review")
    else:
        team.jira.refuse("POST", ".*/transitions", Reply(504, {}))
    issue, run = await team.triage()

    said = "was moved to In Review" if is_answered else "may have taken effect"
    assert (run["status"], run["caveats"]) == ("failed", ["not tested", "pull request kept"])
    assert said in own_comments(issue)[-1]
    assert "by hand" not in own_comments(issue)[-1] + run["next_step"]


async def test_a_cancellation_during_the_move_says_that_the_ticket_has_moved(one_team):
    team = one_team
    reached, release = hold(team.jira, "POST", ".*/transitions")
    refuse_comment(team, b"ready for review")
    issue, run_id = await team.report()
    await eventually(reached.is_set)
    await team.post(f"/api/runs/{run_id}/cancel")
    release.set()
    run = await team.ended(run_id)

    assert (run["status"], issue.status, len(team.pulls())) == ("cancelled", "In Review", 1)
    assert "has moved to In Review" in run["next_step"]
    assert "was moved to In Review" in own_comments(issue)[-1]


async def test_an_undo_and_a_comment_that_were_given_up_can_be_finished(impatient_team):
    team = impatient_team
    team.github.refuse("GET", ".*/pulls", Reply(403, {"message": "No"}))
    refuse_comment(team, b"stopped")
    issue, run = await team.triage()
    assert (run["caveats"], team.branches()) == (["undo owed", "comment not posted"], ["fix/PILOT-1"])
    assert "Finish the undo" in (await team.api.get(f"/runs/{run['id']}")).text

    team.github.behave()
    team.jira.behave()
    finished = await team.post(f"/api/runs/{run['id']}/finish")

    assert "Deleted the branch" in assert_undone(team, issue, finished)
    assert finished["caveats"] == []
    assert (await team.api.post(f"/api/runs/{run['id']}/finish")).status_code == 409


async def test_an_old_run_is_finished_without_its_stale_comment(impatient_team):
    team = impatient_team
    team.github.refuse("GET", ".*/pulls", Reply(403, {"message": "No"}))
    refuse_comment(team, b"stopped")
    issue, old = await team.triage()
    team.github.behave()
    team.jira.behave()
    new = await team.ended((await team.post(f"/api/runs/{old['id']}/rerun"))["id"])

    finished = await team.post(f"/api/runs/{old['id']}/finish")
    assert (finished["can_finish"], team.branches(), len(team.pulls())) == (False, [new["branch"]], 1)
    assert "ready for review" in own_comments(issue)[-1]


async def test_a_persons_commit_survives_the_undo(one_team):
    team = one_team

    def push_then_refuse(request, serve):
        team.github.commit_as_person(project.NAME, "fix/PILOT-1", {"notes.txt": "mine"})
        return Reply(403, {"message": "No"})

    team.github.interfere("POST", ".*/pulls", push_then_refuse)
    issue, run = await team.triage()

    assert (run["status"], team.branches(), team.pulls()) == ("failed", ["fix/PILOT-1"], [])
    assert "somebody else has pushed" in own_comments(issue)[-1]


async def test_a_workflow_with_no_way_to_review_is_reported_truthfully(one_team):
    team = one_team
    team.jira.remove_way_to("In Review")
    issue, run = await team.triage()

    assert (run["status"], len(team.pulls()), issue.status) == ("failed", 1, "To Do")
    assert "In Review" in run["ending"]["reason"]
    assert run["pull_request"]["url"] in own_comments(issue)[-1]


async def test_the_comment_is_owed_while_jira_is_down(team):
    team.jira.refuse("GET", ".*", Reply(503, {}))
    issue, run_id = await team.report()

    async def owed():
        return (await team.get(f"/api/runs/{run_id}"))["comment"] == "owed"

    await eventually(owed)
    team.jira.behave()
    run = await team.ended(run_id)

    assert (run["comment"], len(own_comments(issue))) == ("posted", 1)


async def test_a_run_whose_workflow_was_terminated_can_still_be_cancelled(one_team):
    reached, release = hold(one_team.github, "POST", ".*/pulls")
    issue, run_id = await one_team.report()
    await eventually(reached.is_set)
    client = await one_team.services.runner.client()
    await client.get_workflow_handle((await one_team.get(f"/api/runs/{run_id}"))["workflow_id"]).terminate()
    await one_team.post(f"/api/runs/{run_id}/cancel")
    release.set()

    assert_undone(one_team, issue, await one_team.ended(run_id), status="cancelled")


async def test_an_expired_github_token_is_named(one_team):
    one_team.github.token = "another"
    issue, run = await one_team.triage()

    assert "expired" in assert_undone(one_team, issue, run)


async def test_an_expired_jira_token_is_named(one_team):
    one_team.world.report_bug()
    one_team.jira.expire_token()
    run = await one_team.ended((await one_team.post("/api/runs", issue_key="PILOT-1", dry_run=True))["id"])

    assert "expired" in run["ending"]["reason"]


async def test_a_missing_repository_is_named(one_team):
    await one_team.post("/api/repositories", full_name="acme/gone", project_key="PILOT", component="Gone")
    issue, run = await one_team.triage(one_team.jira.add_issue("It is broken", components=["Gone"]))

    assert "acme/gone" in assert_undone(one_team, issue, run)


async def test_no_model_is_named(one_team):
    (model,) = [each for each in await one_team.items("/api/connections") if each["kind"] == "model"]
    await one_team.api.delete(f"/api/connections/{model['id']}")
    issue, run = await one_team.triage()

    assert_undone(one_team, issue, run)
    assert "OPENAI_API_KEY" in run["ending"]["reason"]


async def test_a_project_with_no_repository_gets_no_comment(one_team):
    (repository,) = await one_team.items("/api/repositories")
    await one_team.api.delete(f"/api/repositories/{repository['id']}")
    issue, run = await one_team.triage()

    assert (run["status"], own_comments(issue)) == ("failed", [])
    assert "has no repository" in run["ending"]["reason"]


async def test_a_model_that_never_answers_usably_ends_the_run(one_team):
    one_team.model.script = lambda messages: "I would rather not."
    issue, run = await one_team.triage()

    assert "got no further in 5 replies" in assert_undone(one_team, issue, run, status="declined")


@pytest.mark.parametrize(
    ("model", "cap", "limit"), [("unpriced", "max_run_tokens", 900), ("dear", "max_run_cost_usd", 0.5)]
)
async def test_a_run_stops_at_its_token_or_cost_cap(tmp_path, model, cap, limit):
    prices = tmp_path / "prices.toml"
    prices.write_text("dear = { input = 1800, output = 1800 }\n")
    async with (
        deployed(tmp_path, f"sqlite:///{tmp_path}/db", prices_file=prices, **{cap: limit}) as deployment,
        deployment.team(tmp_path) as team,
    ):
        (own,) = [each for each in await team.items("/api/connections") if each["kind"] == "model"]
        await team.api.patch(f"/api/connections/{own['id']}", json={"model": model})
        issue, run = await team.triage()

        assert "Over budget" in assert_undone(team, issue, run, status="declined")
        assert f"TURNOUT_{cap.upper()}" in run["ending"]["reason"]
        assert team.model.requests == []
