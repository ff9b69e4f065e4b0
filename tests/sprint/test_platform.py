import pytest

from cli.sprint_live import _report_labels
from tests.commands import turnout, variables_of
from turnout.core.errors import Refused

TICKETS = [
    {"id": "S-1", "summary": "Add an index", "type": "Task", "labels": ["db"], "components": ["database"]},
    {"id": "S-2", "summary": "Think about it", "description": "My token is ghp_" + "a1B2" * 9},
]


def fill_sprint(jira):
    fields = {"sprint": "Sprint 12", "issue_type": "Task"}
    sure = jira.add_issue("A migration for the schema", labels=["db"], components=["database"], **fields)
    return sure, jira.add_issue("Think about it", labels=["keep"], **fields)


async def test_a_live_sprint_is_stored_settled_and_labelled_only_on_request(team):
    sure, vague = fill_sprint(team.jira)
    run = await team.post("/api/sprints", sprint="Sprint 12", threshold="50%")
    path = f"/api/sprints/{run['id']}"

    assert (run["status"], run["flagged"], sure.labels) == ("succeeded", 1, ["db"])
    assert run["result"]["assignments"]["db-coding-agent"] == [sure.key]
    settled = await team.post(f"{path}/settle", ticket_id=vague.key, agent="backend-coding-agent")
    assert (settled["flagged"], settled["settled"]) == (0, {vague.key: "backend-coding-agent"})

    reports = [(await team.post(f"{path}/labels"))["labels"] for _ in range(2)]
    assert [len(report["changed"]) for report in reports] == [2, 0]
    assert vague.labels == ["keep", "turnout-backend-coding-agent"]
    assert vague.key in (await team.api.get(f"{path}/plan.md")).text
    assert [each["title"] for each in await team.items("/api/sprints")] == ["Sprint 12"]


async def test_given_tickets_use_the_last_config_and_lose_their_secrets(one_team, tmp_path):
    config = {"labelMappings": {"security-coding-agent": ["db", "database"]}}
    await one_team.post("/api/sprints", tickets=[], config=config)
    run = await one_team.post("/api/sprints", tickets=TICKETS, guidelines=["## Confidence Threshold\n0,5"])

    assert (run["threshold"], run["result"]["assignments"]["security-coding-agent"]) == (0.5, ["S-1"])
    assert (
        "ghp_a1B2" not in (await one_team.services.sprints.plan(one_team.caller, run["id"])).model_dump_json()
    )
    async with one_team.deployment.team(tmp_path, connect=False) as other:
        assert (await other.api.get(f"/api/sprints/{run['id']}")).status_code == 404


async def test_a_query_that_jira_refuses_fails_with_the_reason(one_team):
    run = await one_team.post("/api/sprints", jql="this is no query")

    assert (run["status"], run["result"], "Jira" in run["error"]) == ("failed", None, True)
    assert (await one_team.api.post(f"/api/sprints/{run['id']}/labels")).status_code == 409


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "give one of"),
        ({"tickets": TICKETS * 2}, "duplicate"),
        ({"tickets": [], "threshold": 7}, "outside 0 to 1"),
    ],
)
async def test_a_bad_sprint_is_refused_with_the_cause(one_team, body, cause):
    response = await one_team.api.post("/api/sprints", json=body)

    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


async def test_the_command_reads_a_live_sprint(one_team, tmp_path):
    sure, _ = fill_sprint(one_team.jira)
    variables = variables_of(one_team.services.settings) | {
        "TURNOUT_WORKSPACE": str(one_team.caller.workspace_id)
    }
    await turnout("sprint", "init", cwd=tmp_path)
    flags = ["--project", "PILOT", "--threshold", "0.5", "--write-labels", "--json"]
    routed = await turnout("sprint", "live", *flags, cwd=tmp_path, env=variables)

    assert routed.json["assignments"]["db-coding-agent"] == [sure.key]
    assert ("1 changed" in routed.err, sure.labels) == (True, ["db", "turnout-db-coding-agent"])


async def test_a_refused_label_fails_the_sprint_and_is_named(one_team, capsys):
    sure, _ = fill_sprint(one_team.jira)
    tickets = [TICKETS[0] | {"id": key} for key in (sure.key, "GONE-1")]
    run = await one_team.post("/api/sprints", tickets=tickets, threshold=0.5, write_labels=True)

    assert (run["status"], run["labels"]["changed"]) == ("failed", [sure.key])
    assert "refused 1 of 2 labels: GONE-1" in run["error"]
    assert (await one_team.api.post(f"/api/sprints/{run['id']}/retry")).status_code == 409
    with pytest.raises(Refused, match="GONE-1"):
        _report_labels(await one_team.services.sprints.get(one_team.caller, run["id"]))
    assert "1 changed" in capsys.readouterr().err
