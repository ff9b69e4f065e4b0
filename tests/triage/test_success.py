import json
import subprocess

from cli.demo import project
from cli.demo.world import subscribe_triage
from cli.standins.jira.records import Comment
from tests.deployment import own_comments


def git(team, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=team.world.repository, capture_output=True, text=True, check=True
    ).stdout


def prompts(team):
    return json.dumps([request["messages"] for request in team.model.requests])


async def test_a_bug_becomes_a_draft_pull_request(team):
    issue, run = await team.triage()

    (pull,) = team.pulls()
    assert (run["status"], pull.draft, pull.branch, issue.status) == (
        "succeeded",
        True,
        "fix/PILOT-1",
        "In Review",
    )
    assert "divmod" in git(team, "show", "fix/PILOT-1:billing/shares.py")
    assert "drops the remainder" in pull.body
    assert f"{team.jira.url}/browse/PILOT-1" in pull.body
    plan, outcome = own_comments(issue)
    assert "Fix plan" in plan
    assert "data:image/png;base64," in prompts(team)
    assert run["pull_request"]["url"] in outcome
    assert [link.url for link in issue.links] == [run["pull_request"]["url"]]
    assert "four cents are missing" in prompts(team)
    assert "invoice 1042" in prompts(team)
    assert run["usage"]["calls"] == len(team.model.requests)
    request = await team.request(run["request_id"])
    assert (request["work_status"], request["result"]) == ("succeeded", run["pull_request"]["url"])


async def test_the_run_can_be_found_and_followed_in_temporal(one_team):
    _, run = await one_team.triage()

    handle = (await one_team.services.runner.client()).get_workflow_handle(run["workflow_id"])
    assert "PILOT-1" in run["workflow_id"]
    assert [step["status"] for step in await handle.query("progress")] == ["done"] * 6
    found_by = {pair.key.name: pair.value for pair in (await handle.describe()).typed_search_attributes}
    assert found_by["TurnoutTicket"] == "PILOT-1"
    assert found_by["TurnoutWorkspace"] == str(one_team.caller.workspace_id)
    summaries = [event.user_metadata.summary.data for event in (await handle.fetch_history()).events]
    assert b'"5/6 Open draft PR: PILOT-1"' in summaries


async def test_secrets_and_ticket_text_stay_out_of_histories_prompts_and_storage(one_team):
    team, secret = one_team, "ghp_" + "a1B2" * 9
    issue = team.jira.add_issue(project.SUMMARY, f"{project.DESCRIPTION} My token is {secret}")
    _, run = await team.triage(issue)

    events = (await team.deployment.history(run["workflow_id"])).events
    history = b"".join(event.SerializeToString() for event in events).decode(errors="replace")
    folder = team.services.settings.data_dir
    stored = "".join(file.read_text(errors="replace") for file in folder.glob("turnout.db*"))
    assert run["status"] == "succeeded"
    assert project.SUMMARY in stored
    assert project.DESCRIPTION not in history
    for hidden in (secret, team.jira.token, team.github.token, team.model.api_key, team.key):
        assert hidden not in history + stored + prompts(team)


async def test_a_component_chooses_its_own_repository(team):
    team.github.add_repository("acme/payments", project.FILES)
    await team.post("/api/repositories", full_name="acme/payments", project_key="pilot", component="Payments")
    await team.triage(team.jira.add_issue(project.SUMMARY, project.DESCRIPTION, components=["payments"]))

    assert (len(team.github.pulls("acme/payments")), team.pulls()) == (1, [])


async def test_a_dry_run_makes_the_patch_and_writes_nothing(one_team):
    issue = one_team.world.report_bug()
    run = await one_team.ended((await one_team.post("/api/runs", issue_key="pilot-1", dry_run=True))["id"])

    assert "+    share, remainder" in run["patch"]
    assert (one_team.branches(), one_team.pulls(), own_comments(issue), issue.status) == ([], [], [], "To Do")


async def test_comments_in_a_service_desk_are_internal(one_team):
    one_team.jira.project().service_desk = True
    issue, _ = await one_team.triage()

    assert [comment.internal for comment in issue.comments if comment.own] == [True, True]


async def test_a_branch_that_a_person_made_is_not_taken_over(one_team):
    theirs = one_team.github.commit_as_person(project.NAME, "fix/PILOT-1", {"notes.txt": "mine"})
    await one_team.triage()

    assert [pull.branch for pull in one_team.pulls()] == ["fix/PILOT-1-2"]
    assert git(one_team, "rev-parse", "fix/PILOT-1").strip() == theirs


async def test_a_composio_ticket_goes_on_to_the_trigger_that_takes_its_type(one_team):
    team, composio = one_team, one_team.deployment.composio
    agent = await team.post("/api/agents", name="Chores", description="Does tasks")
    await team.post(
        "/api/triggers",
        connection_id=team.connection["id"],
        project_key="PILOT",
        agent_id=agent["id"],
        issue_types=["Task"],
    )
    secrets = {"api_key": composio.api_key, "webhook_secret": composio.secret}
    relay = await team.post("/api/connections", kind="composio", user_id=composio.user_id, **secrets)
    trigger = await subscribe_triage(team.api, relay["id"])
    issue = team.jira.add_issue("Tidy the docs", issue_type="Task")
    body, headers = composio.delivery(
        trigger["trigger_id"], issue_id=issue.id, issue_key=issue.key, summary=issue.summary, description=None
    )
    receipt = (await team.api.post("/api/composio/webhook", content=body, headers=headers)).json()
    request = await team.request(receipt["request_id"])
    await team.api.delete(f"/api/triggers/{trigger['id']}")

    assert (request["decision"]["target"], request["work_status"]) == ("Chores", "succeeded")


async def test_a_composio_ticket_of_an_excluded_type_ends_quietly(one_team):
    team, composio = one_team, one_team.deployment.composio
    secrets = {"api_key": composio.api_key, "webhook_secret": composio.secret}
    relay = await team.post("/api/connections", kind="composio", user_id=composio.user_id, **secrets)
    trigger = await subscribe_triage(team.api, relay["id"])
    issue = team.jira.add_issue("Tidy the docs", issue_type="Task")
    body, headers = composio.delivery(
        trigger["trigger_id"], issue_id=issue.id, issue_key=issue.key, summary=issue.summary, description=None
    )
    receipt = (await team.api.post("/api/composio/webhook", content=body, headers=headers)).json()
    run = await team.ended((await team.request(receipt["request_id"]))["run_id"])

    assert (run["status"], own_comments(issue), team.model.requests) == ("skipped", [], [])
    assert (await team.api.delete(f"/api/triggers/{trigger['id']}")).status_code == 204
    assert trigger["trigger_id"] not in composio.triggers


async def test_a_restricted_comment_stays_out_and_a_branch_named_fix_is_no_obstacle(one_team):
    one_team.github.commit_as_person(project.NAME, "fix", {"notes.txt": "mine"})
    hidden = Comment("For managers only", restricted_to="Managers")
    await one_team.triage(one_team.jira.add_issue(project.SUMMARY, project.DESCRIPTION, comments=[hidden]))

    assert "managers only" not in prompts(one_team)
    assert [pull.branch for pull in one_team.pulls()] == ["fix-PILOT-1"]
