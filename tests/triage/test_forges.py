"""From an issue to a draft pull request, on a real Gitea and on GitHub's stand-in."""

import pytest

from cli.demo import project
from cli.demo.script import FIX, PLAN, TEST
from cli.standins.server import Reply, lose_reply
from tests.deployment import eventually, own_comments
from tests.forges import STRANGER, forge_of
from tests.triage.checks import calls, configure, replying

REFUSED = Reply(403, {"message": "Not today."})


async def only_run(team, status=None):
    async def found():
        runs = await team.items("/api/runs")
        assert len(runs) <= 1
        return runs and status in (None, runs[0]["status"]) and runs[0]["id"]

    return await eventually(found)


async def triaged(forge, **issue):
    await forge.send_webhooks()
    number = await forge.file(**issue)
    return number, await forge.team.ended(await only_run(forge.team))


async def settled(team):
    await eventually(lambda: _nothing_pending(team))
    return await team.items("/api/runs")


async def _nothing_pending(team):
    return all(each["status"] != "pending" for each in await team.items("/api/events"))


async def test_an_issue_becomes_one_draft_that_closes_it(forge, sandbox):
    await configure(forge.team, run_tests=True)
    number, run = await triaged(forge)

    [(state, is_draft, body)] = await forge.pulls()
    assert (run["status"], run["proof"]["status"], state, is_draft) == ("succeeded", "proven", "open", True)
    assert body.startswith(f"Fixes {forge.key(number)}\n")
    assert sorted(await forge.labels(number)) == ["In Review", "bug"]
    plan, outcome = await forge.own_comments(number)
    assert ("remainder" in plan, run["pull_request"]["url"] in outcome) == (True, True)
    await forge.team.services.poller.poll(forge.team.caller.workspace_id)
    assert len(await settled(forge.team)) == 1


async def test_a_failure_undoes_the_branch_and_a_pull_request_whose_reply_was_lost(forge):
    def land_and_then_refuse(request, serve):
        serve()
        return REFUSED

    forge.server.interfere("POST", ".*/pulls", land_and_then_refuse)
    number, run = await triaged(forge)

    assert (run["status"], await forge.branches()) == ("failed", [])
    assert [state for state, _, _ in await forge.pulls()] == ["closed"]
    assert "Deleted the branch" in (await forge.own_comments(number))[-1]


async def test_writes_whose_replies_are_lost_happen_once(forge):
    for path in (".*/pulls", ".*/comments", r".*/issues/\d+/labels"):
        forge.server.interfere("POST", path, lose_reply, times=1)
    number, run = await triaged(forge)
    assert (run["status"], len(await forge.pulls()), len(await forge.own_comments(number))) == (
        "succeeded",
        1,
        2,
    )


async def test_a_strangers_issue_waits_for_somebody_who_can_write(forge):
    await forge.send_webhooks()
    number = await forge.file(by=STRANGER)
    run_id = await only_run(forge.team, "waiting")

    await forge.comment(number, "/turnout approve", by=STRANGER)

    async def was_refused():
        return "Only people who can write" in (await forge.own_comments(number))[-1]

    await eventually(was_refused)
    assert await forge.pulls() == []
    await forge.comment(number, "/turnout approve")
    assert (await forge.team.ended(run_id))["status"] == "succeeded"


async def test_a_plan_stops_waiting_when_its_issue_is_deleted(forge):
    await forge.send_webhooks()
    number = await forge.file(by=STRANGER)
    run_id = await only_run(forge.team, "waiting")
    await forge.delete(number)
    await forge.team.services.poller.poll(forge.team.caller.workspace_id)

    assert "was deleted" in (await forge.team.ended(run_id))["ending"]["reason"]


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
async def test_an_issue_that_was_closed_while_its_plan_waited_is_not_fixed(forge):
    await forge.send_webhooks()
    number = await forge.file(by=STRANGER)
    run_id = await only_run(forge.team, "waiting")
    await forge.call("PATCH", f"/issues/{number}", state="closed")
    await forge.team.post(f"/api/runs/{run_id}/approve")

    assert ((await forge.team.ended(run_id))["status"], await forge.branches()) == ("skipped", [])


async def test_polling_alone_finds_an_issue_and_passes_over_what_is_none(forge):
    await forge.open_other_pull()
    await forge.file(labels=())
    await forge.delete(await forge.file())
    number = await forge.file()
    for _ in range(2):
        await forge.team.services.poller.poll(forge.team.caller.workspace_id)

    run = await forge.team.ended(await only_run(forge.team))
    assert (run["issue_key"], run["status"]) == (forge.key(number), "succeeded")


async def test_a_wrong_signature_gets_401(forge):
    headers = {"X-Hub-Signature-256": f"sha256={'0' * 64}", "X-Gitea-Signature": "0" * 64}
    response = await forge.team.api.post(forge.connection["webhook_url"], json={}, headers=headers)
    assert (response.status_code, await forge.team.items("/api/events")) == (401, [])


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
async def test_text_closes_no_other_issue_and_mentions_nobody(forge):
    other = await forge.file(labels=())
    words = f"Fixes #{other}, closes {forge.key(other)} and asks @{STRANGER}."
    plan, submit = ("plan", PLAN[1] | {"cause": words}), ("submit", {"title": words, "summary": words})
    replying(forge.team, calls(plan), calls(TEST, FIX, submit))
    number, run = await triaged(forge, title=words, body=words)
    await forge.pull_page(run["pull_request"]["number"]).merge()

    async def is_closed():
        return (await forge.call("GET", f"/issues/{number}"))["state"] == "closed"

    await eventually(is_closed)
    assert (await forge.call("GET", f"/issues/{other}"))["state"] == "open"
    told = await forge.call("GET", "/notifications?all=true", STRANGER)
    assert run["pull_request"]["url"] not in [each["subject"]["html_url"] for each in told]


@pytest.mark.parametrize("forge", ["github"], indirect=True)
async def test_a_transferred_issue_and_a_pull_requests_event_start_nothing(forge):
    number, pull = await forge.file(), await forge.open_other_pull()
    await forge.send_webhooks()
    await forge.deliver("issues", "opened", number, changes={"old_issue": {}})
    await forge.deliver("issues", "labeled", pull, label={"name": "bug"})
    await forge.deliver("issues", "deleted", number)
    assert [each["status"] for each in await forge.team.items("/api/events")] == ["ignored"] * 3


@pytest.mark.parametrize("forge", ["github"], indirect=True)
async def test_the_poll_passes_over_a_transferred_issue(forge):
    forge.server.add_repository("acme/other", {"a": "a"})
    other = forge.server.issues("acme/other")
    forge.issues.labels.append("bug")
    assert other.transfer(other.file("Moved", author=STRANGER, labels=["bug"]), forge.issues).labels
    await forge.team.services.poller.poll(forge.team.caller.workspace_id)
    assert await settled(forge.team) == []


async def test_a_jira_ticket_is_fixed_on_gitea(one_team, gitea):
    async with forge_of("gitea", gitea, None) as forge:
        host = await one_team.post("/api/connections", **forge.credentials)
        place = {"full_name": forge.name, "project_key": "PILOT", "component": "Cloud"}
        await one_team.post(
            "/api/repositories", **place, connection_id=host["id"], options={"run_tests": False}
        )
        issue, run = await one_team.triage(one_team.jira.add_issue(project.SUMMARY, components=["Cloud"]))
        [(_, is_draft, body)] = await forge.pulls()
    assert (run["status"], is_draft, "Fixes" in body, len(own_comments(issue))) == (
        "succeeded",
        True,
        False,
        2,
    )


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
async def test_a_gitea_issue_is_fixed_on_github(forge):
    team = forge.team
    host = await team.post(
        "/api/connections", kind="github", base_url=team.github.url, token=team.github.token
    )
    [repository] = await team.items("/api/repositories")
    await team.api.delete(f"/api/repositories/{repository['id']}")
    place = {"full_name": project.NAME, "project_key": forge.name, "connection_id": host["id"]}
    await team.post("/api/repositories", **place, options={"run_tests": False})
    number, run = await triaged(forge)
    assert (run["status"], len(team.pulls()), len(await forge.own_comments(number))) == ("succeeded", 1, 2)
