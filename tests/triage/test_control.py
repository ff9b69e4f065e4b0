"""Approval, commands, caps and polling."""

import threading
from datetime import timedelta

import pytest

from cli.demo import project
from cli.standins.jira.records import Comment
from cli.standins.server import Reply
from tests.deployment import deployed, eventually, own_comments
from tests.triage.checks import assert_fixed_once, assert_undone, configure, heard, hold


async def poll(team):
    await team.services.poller.poll(team.caller.workspace_id)


async def waiting(team, issue=None):
    issue, run_id = await team.report(issue)

    async def waits():
        run = await team.get(f"/api/runs/{run_id}")
        assert not run["ended_at"]
        return run["status"] == "waiting" and run

    return issue, await eventually(waits)


async def say(team, issue, text, **fields):
    issue.comments.append(Comment(text, **fields))
    await poll(team)


async def test_a_plan_waits_for_approval_through_the_api(team):
    await configure(team, require_approval=True)
    issue, run = await waiting(team)
    path = f"/api/runs/{run['id']}/approve"

    assert (team.branches(), len(team.model.requests)) == ([], 1)
    assert "/turnout approve" in own_comments(issue)[0]
    assert (await team.api.post(path, headers={"X-API-Key": await team.member()})).status_code == 403
    assert (await team.api.post(path, json={"plan_hash": "another"})).status_code == 409
    await team.post(path, plan_hash=run["approval"]["plan_hash"])
    assert_fixed_once(team, issue, await team.ended(run["id"]))
    assert (await team.api.post(path)).status_code == 409


async def test_an_outsiders_ticket_needs_a_member_of_the_group(one_team):
    team = one_team
    team.jira.groups["Developers"] = ["dana"]
    await configure(team, allowed_group="developers")
    issue = team.world.report_bug()
    issue.comments.append(Comment("/turnout approve", author="dana"))  # before there is a plan
    _, run = await waiting(team, issue)
    await say(team, issue, "/turnout approve")
    await say(team, issue, "/turnout approve")

    assert (await team.get(f"/api/runs/{run['id']}"))["status"] == "waiting"
    assert ["Only members of developers" in each for each in own_comments(issue)] == [False, True]
    await say(team, issue, " /Turnout Approve.", author="dana")
    run = await team.ended(run["id"])
    assert (run["status"], run["approval"]["by"]) == ("succeeded", "Dana")

    insiders = team.world.report_bug()
    insiders.reporter = "dana"
    assert (await team.triage(insiders))[1]["approval"] is None


async def test_naming_a_member_as_the_reporter_does_not_spare_the_approval(one_team):
    team = one_team
    team.jira.groups["developers"] = ["dana"]
    await configure(team, allowed_group="developers")
    issue = team.world.report_bug()
    issue.reporter = "dana"

    def filed_by_another(request, serve):
        reply = serve()
        reply.json["fields"]["creator"] = {"accountId": "712020:reporter"}
        return reply

    team.jira.interfere("GET", f".*/issue/{issue.key}", filed_by_another, times=2)
    _, run = await waiting(team, issue)

    assert "in the reporter's name" in run["approval"]["why_needed"]
    await team.post(f"/api/runs/{run['id']}/reject")
    await team.ended(run["id"])


async def test_a_user_whom_jira_does_not_know_is_an_outsider(one_team):
    team = one_team
    team.jira.groups["developers"] = ["dana"]
    await configure(team, allowed_group="developers")
    team.jira.interfere("GET", ".*/user", lambda request, serve: Reply(404, {}), times=2)
    issue, run = await waiting(team)
    issue.comments.append(Comment("/turnout approve", author="gone"))
    await say(team, issue, "/turnout reject", author="dana")

    assert (await team.ended(run["id"]))["approval"]["by"] == "Dana"


async def test_a_rejected_plan_is_retried_once_with_a_hint(team):
    await configure(team, require_approval=True)
    team.jira.project().service_desk = True
    issue, run = await waiting(team)
    await say(team, issue, "/turnout reject Wrong file", internal=True)

    assert "Wrong file" in assert_undone(team, issue, await team.ended(run["id"]), status="declined")
    await configure(team, require_approval=False)
    await say(team, issue, "/turnout retry as a customer")
    assert len(await team.items("/api/runs")) == 1
    await say(team, issue, "/turnout retry Look at the remainder", internal=True)
    second = await team.ended((await team.items("/api/runs"))[0]["id"])
    await poll(team)
    assert (second["status"], second["attempt"], len(await team.items("/api/runs"))) == ("succeeded", 2, 2)
    assert "# A hint from the team\nLook at the remainder" in heard(team)


async def test_a_paused_repository_keeps_its_tickets_for_later(one_team):
    await configure(one_team, paused=True)
    issue, run = await waiting(one_team)
    other, unwanted = await waiting(one_team)
    await one_team.post(f"/api/runs/{unwanted['id']}/cancel")

    assert_undone(one_team, other, await one_team.ended(unwanted["id"]), status="cancelled")
    assert (one_team.model.requests, own_comments(issue)) == ([], [])
    await configure(one_team, paused=False)
    assert_fixed_once(one_team, issue, await one_team.ended(run["id"]))


async def test_approval_that_is_turned_on_during_a_pause_holds_for_waiting_tickets(one_team):
    await configure(one_team, paused=True)
    _, run = await waiting(one_team)
    await configure(one_team, paused=False, require_approval=True)

    async def planned():
        now = await one_team.get(f"/api/runs/{run['id']}")
        return now["steps"][2]["status"] == "done" and now

    assert (await eventually(planned))["approval"]["status"] == "waiting"
    await one_team.post(f"/api/runs/{run['id']}/cancel")
    await one_team.ended(run["id"])


async def test_the_cap_on_open_pull_requests_holds_a_ticket_until_one_is_merged(team):
    await configure(team, max_open_pulls=1)
    reached, release = hold(team.github, "POST", ".*/pulls")
    _, first = await team.report()
    await eventually(reached.is_set)
    _, second = await waiting(team)  # a fix that is under way counts
    release.set()
    first = await team.ended(first)
    await poll(team)

    assert "max_open_pulls" in (await team.get(f"/api/runs/{second['id']}"))["waiting_for"]
    (pull,) = team.pulls()
    pull.state, pull.merged = "closed", True
    await team.look_at(first)
    assert (await team.ended(second["id"]))["status"] == "succeeded"
    outcomes = await team.get("/api/runs/outcomes")
    assert [outcomes[name] for name in ("merged", "closed", "waiting")] == [1, 0, 1]


async def test_the_daily_spend_holds_a_ticket_and_a_merged_fix_has_a_cost(one_team):
    (own,) = [each for each in await one_team.items("/api/connections") if each["kind"] == "model"]
    await one_team.api.patch(f"/api/connections/{own['id']}", json={"model": "gpt-4.1-mini"})
    _, run = await one_team.triage()
    await configure(one_team, max_daily_usd=run["usage"]["cost_usd"] / 2)
    _, held = await waiting(one_team)
    (pull,) = one_team.pulls()
    pull.state, pull.merged = "closed", True
    await one_team.look_at(run)

    assert ("max_daily_usd" in held["waiting_for"], held["usage"]["calls"]) == (True, 0)
    outcomes = await one_team.get("/api/runs/outcomes")
    assert outcomes["cost_per_merged_fix_usd"] == pytest.approx(run["usage"]["cost_usd"])


async def test_a_jql_filter_leaves_other_tickets_alone(one_team):
    await configure(one_team, jql="labels = autofix ORDER BY key")
    issue, run = await one_team.triage()
    _, wanted = await one_team.triage(one_team.jira.add_issue(project.SUMMARY, labels=["autofix"]))

    assert (run["status"], own_comments(issue), wanted["status"]) == ("skipped", [], "succeeded")


async def test_a_reporter_cannot_retry_a_ticket_past_the_filter(one_team):
    await configure(one_team, jql="labels = autofix")
    issue, _ = await one_team.triage()
    await say(one_team, issue, "/turnout retry")

    assert len(await one_team.items("/api/runs")) == 1
    issue.labels.append("autofix")
    await say(one_team, issue, "/turnout retry")
    second, _ = await one_team.items("/api/runs")
    assert (await one_team.ended(second["id"]))["status"] == "succeeded"


async def test_an_approval_counts_only_in_its_authors_words_and_after_our_own_plan(one_team):
    team = one_team
    await configure(team, require_approval=True)
    issue, run = await waiting(team)
    plan = issue.comments[-1]

    def edited(request, serve):
        reply = serve()
        for comment in reply.json["comments"]:
            comment["updateAuthor"] = {"accountId": "712020:mallory"}
        return reply

    plan.own = False
    await say(team, issue, "/turnout approve")
    plan.own = True
    team.jira.interfere("GET", ".*/comment", edited)
    await say(team, issue, "/turnout approve")

    _, early, altered = own_comments(issue)
    assert ("before the plan" in early, "has edited it" in altered) == (True, True)
    await team.post(f"/api/runs/{run['id']}/reject")
    await team.ended(run["id"])


async def test_a_poll_finds_what_no_webhook_brought_even_after_an_outage(team):
    await configure(team, jql="labels = none")  # so that each triage ends at once
    team.world.report_bug().created -= timedelta(minutes=5)  # older than the trigger
    team.jira.add_issue("Tidy the docs", issue_type="Task")
    missed, delivered = team.world.report_bug(), team.world.report_bug()
    await team.triage(delivered)
    team.jira.refuse("POST", ".*/search/jql", Reply(503, {}))
    await poll(team)

    assert (await team.items("/api/triggers"))[0]["polled_at"] is None
    team.jira.behave()
    await poll(team)
    await poll(team)
    newest, _ = events = await team.items("/api/events")
    assert [each["envelope"]["metadata"]["issue_key"] for each in events] == [missed.key, delivered.key]
    assert (await team.request(newest["id"]))["run_id"]
    assert (await team.deliver(missed)).json()["duplicate"]


async def test_the_schedule_needs_no_webhook_and_waits_and_fixes_have_time_caps(tmp_path):
    timers = {"poll_seconds": 1, "max_wait_seconds": 0.001, "max_fix_seconds": 0.5}
    async with (
        deployed(tmp_path, f"sqlite:///{tmp_path}/db", **timers) as deployment,
        deployment.team(tmp_path) as team,
    ):
        release = threading.Event()
        team.model.interfere(
            "POST",
            ".*",
            lambda request, serve: release.wait(90) and serve(),
            when=lambda r: b"careful engineer" in r.body,
        )
        team.world.report_bug()
        (run,) = await eventually(lambda: team.items("/api/runs"))
        assert "TURNOUT_MAX_FIX_SECONDS" in (await team.ended(run["id"]))["ending"]["reason"]
        release.set()

        await configure(team, paused=True)
        _, run = await waiting(team)
        await team.services.runner.signal(run["workflow_id"], "wake")
        assert (await team.ended(run["id"]))["ending"]["kind"] == "expired"
