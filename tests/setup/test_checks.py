"""Storing calls nothing. A check names the mistake, and its row shows that until something changes."""

import asyncio
from datetime import timedelta

from pydantic import SecretStr
from sqlalchemy import update

from cli.demo.world import subscribe_triage
from cli.runtime.gitea import ADMIN
from cli.standins.jira.records import Transition
from tests.signing import AUTHOR, new_key
from turnout.core.db.base import now
from turnout.routing.tables import Trigger


async def health(team, kind, id):
    return next(each["health"] for each in await team.items(f"/api/{kind}") if each["id"] == id)


async def found(team, kind, id):
    check, kept = await team.post(f"/api/{kind}/{id}/test"), await health(team, kind, id)
    assert (check["ok"], check["detail"]) == (kept["status"] != "failed", kept["detail"])
    return f"{kept['status']}: {kept['detail']}"


async def change(team, path, **fields):
    return (await team.api.patch(f"/api/{path}", json=fields)).raise_for_status().json()


async def test_a_mistyped_project_type_or_repository_is_stored_and_then_named(team):
    typo = await subscribe_triage(team.api, team.connection["id"], "PILT")
    repository = await team.post("/api/repositories", full_name="acme/biling", project_key="PILT")
    assert team.jira.exchanges == team.github.exchanges == []
    assert await health(team, "triggers", typo["id"]) is None

    assert "failed: Jira could not read the project PILT" in await found(team, "triggers", typo["id"])
    assert "acme/biling does not exist" in await found(team, "repositories", repository["id"])
    place = {name: typo[name] for name in ("connection_id", "workflow_id")}
    types = await team.post("/api/triggers", **place, project_key="PILOT", issue_types="Task, Defect")
    assert "no issue type Defect. It has: Bug, Task" in await found(team, "triggers", types["id"])

    team.jira.project("PILT")
    assert (await found(team, "triggers", typo["id"])).startswith("ok")
    await team.api.delete(f"/api/repositories/{repository['id']}")
    assert await health(team, "triggers", typo["id"]) is None
    assert "has no repository" in await found(team, "triggers", typo["id"])


async def test_a_repository_needs_a_token_that_can_push_and_a_way_to_its_review_status(one_team):
    team, id = one_team, (await one_team.items("/api/repositories"))[0]["id"]
    assert "no new ticket on which to try" in await found(team, "repositories", id)
    issue = team.world.report_bug()
    assert "A new ticket can be moved to In Review" in await found(team, "repositories", id)

    team.github.token_lacks = {"contents"}  # its account can still push, and the API says so
    assert "failed: The credentials may read acme/billing but not" in await found(team, "repositories", id)
    team.github.token_lacks, team.github.signed_branches = set(), ["fix/*"]
    team.jira.remove_way_to("In Review")
    both = await found(team, "repositories", id)
    assert "requires signed commits on fix/ branches" in both
    assert "A Bug in PILOT has no status In Review. Its statuses are: To Do, In Progress, Done" in both

    team.github.signed_branches = []
    team.jira.project().transitions.append(Transition("51", "Review", "In Review", only_from="In Progress"))
    team.jira.add_issue("Newer, and begun").status = "In Progress"
    assert "failed: There is no direct way from To Do to In Review" in await found(team, "repositories", id)
    await change(team, f"repositories/{id}/options", paused=False)
    assert await health(team, "repositories", id)
    changed = await change(team, f"repositories/{id}/options", review_status=None)
    assert (changed["options"]["review_status"], await health(team, "repositories", id)) == ("", None)
    assert await found(team, "repositories", id) == "ok: Can push; fixes start from main"
    assert team.branches() == []

    _, run = await team.triage(issue)
    assert (run["status"], issue.status) == ("succeeded", "To Do")


async def test_a_site_lists_what_it_has_and_says_when_commits_must_be_signed(forge, tmp_path):
    team, connection = forge.team, f"connections/{forge.connection['id']}"
    id = (await team.items("/api/repositories"))[0]["id"]
    for listed in ("repositories", "projects"):
        assert forge.name in [each["value"] for each in await team.items("/api/choices", of=listed)]
    await forge.file()
    assert {"value": "bug", "label": "bug"} in await team.items(
        "/api/choices", of="issue_types", project_key=forge.name
    )
    assert await found(team, "repositories", id) == "ok: Can push; fixes start from main"

    if forge.kind == "gitea":
        rule = {"rule_name": "main", "require_signed_commits": True}
        await forge.call("POST", "/branch_protections", ADMIN, **rule)
        assert (await found(team, "repositories", id)).startswith("warning")
        await forge.call("PUT", "/collaborators/turnout-bot", ADMIN, permission="admin")
    else:
        forge.server.signed_branches = ["main"]
    assert "requires signed commits on main" in await found(team, "repositories", id)
    await change(team, connection, signing_key=new_key(tmp_path).read_text())
    assert "until the connection has a commit email" in await found(team, "repositories", id)
    await change(team, connection, **AUTHOR)
    assert (await found(team, "repositories", id)).endswith("signed, by Zoë Bot <bot@acme.example>")
    assert await forge.branches() == []


async def test_a_poll_that_fails_shows_on_its_row_until_one_succeeds(one_team):
    team, workspace_id = one_team, one_team.caller.workspace_id
    place = {"connection_id": team.connection["id"], "agent_id": (await team.items("/api/agents"))[0]["id"]}
    await team.post("/api/triggers", **place, project_key="PILOT", issue_types=["Defect"])
    async with team.services.db.write() as session:
        its_own = update(Trigger).filter_by(workspace_id=workspace_id)
        await session.execute(its_own.values(created_at=now() - timedelta(minutes=1)))

    async def polled():
        await team.services.poller.poll(workspace_id)
        await team.services.setup_checks.unchecked_triggers(workspace_id)
        return [each["health"] for each in await team.items("/api/triggers")]

    assert [each["status"] for each in await polled()] == ["ok", "failed"]
    assert (await team.items("/api/connections"))[0]["polled_at"]
    await found(team, "connections", team.connection["id"])
    right, team.jira.token = team.jira.token, "another"
    assert "The last poll failed. Jira did not accept the API token" in (await polled())[0]["detail"]
    assert await health(team, "connections", team.connection["id"]) is None
    team.jira.token = right
    assert [each["status"] for each in await polled()] == ["ok", "failed"]


async def test_a_check_that_a_change_overtakes_is_not_kept(one_team):
    team, id, loop = one_team, one_team.connection["id"], asyncio.get_running_loop()

    def change_first(request, serve):
        asyncio.run_coroutine_threadsafe(change(team, f"connections/{id}", api_token="wrong"), loop).result()
        return serve()

    team.jira.interfere("GET", ".*/myself", change_first, times=1)
    assert (await team.post(f"/api/connections/{id}/test"))["ok"]
    assert await health(team, "connections", id) is None


async def test_a_token_gives_way_to_an_app_and_a_models_key_is_removed(one_team):
    team, github = one_team, one_team.github
    ids = {each["kind"]: each["id"] for each in await team.items("/api/connections")}
    host, model = f"connections/{ids['github']}", f"connections/{ids['model']}"

    changed = await change(team, host, app_id=github.app_id, private_key=github.private_key)
    assert changed["stored_secrets"] == ["private_key", "webhook_secret"]
    assert await found(team, "connections", ids["github"]) == "ok: Signed in as Turnout"
    changed = await change(team, host, token=github.token)
    assert (changed["stored_secrets"], changed["config"].get("app_id")) == (["token", "webhook_secret"], None)

    assert (await team.post("/api/model/test"))["ok"]
    assert (await team.get("/api/model"))["health"] == await health(team, "connections", ids["model"])
    moved = {"base_url": f"{team.model.base_url}/keyless"}
    assert "or remove it" in (await team.api.patch(f"/api/{model}", json=moved)).json()["detail"]
    assert (await change(team, model, **moved, api_key=None))["stored_secrets"] == []
    assert (await team.get("/api/model"))["health"] is None


async def test_the_operators_model_is_unchecked_again_once_its_settings_change(one_team, monkeypatch):
    team = one_team
    await team.api.delete(f"/api/connections/{(await team.get('/api/model'))['connection_id']}")
    settings = vars(team.services.settings)  # as a restart would change them
    monkeypatch.setitem(settings, "openai_base_url", team.model.base_url)
    await team.post("/api/model/test")
    assert (await team.get("/api/model"))["health"]

    monkeypatch.setitem(settings, "openai_api_key", SecretStr("another"))
    assert (await team.get("/api/model"))["health"] is None
    monkeypatch.setitem(settings, "openai_api_key", SecretStr("sk-\N{HORIZONTAL ELLIPSIS}"))
    assert "Copy it again" in (await team.get("/api/model"))["health"]["detail"]
    assert not (await team.post("/api/model/test"))["ok"]

    monkeypatch.setattr("turnout.operation.setup_checks.MODEL_CHECKS_PER_MINUTE", 1)
    assert [(await team.api.post("/api/model/test")).status_code for _ in range(2)] == [200, 429]
