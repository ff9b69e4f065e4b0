import uuid

import pytest
from pydantic import SecretStr

from tests.issuer import Issuer
from turnout.core.errors import NotConfigured
from turnout.operation.workspaces import NewWorkspace
from turnout.workspaces.cipher import Cipher
from turnout.workspaces.oidc import SignIn


async def test_no_workspace_sees_anothers_data(team, tmp_path):
    _, run = await team.triage()
    agent = await team.post("/api/agents", name="Ours", description="Ours alone")
    async with team.deployment.team(tmp_path, connect=False) as other:
        for path in ("/api/runs", "/api/events", "/api/connections", "/api/triggers", "/api/repositories"):
            assert await other.items(path) == []
        for method, path, body in [
            ("GET", f"/api/runs/{run['id']}", None),
            ("POST", f"/api/runs/{run['id']}/rerun", None),
            ("GET", f"/api/requests/{run['request_id']}", None),
            ("DELETE", f"/api/agents/{agent['id']}", None),
            ("POST", f"/api/connections/{team.connection['id']}/test", None),
            ("POST", "/api/requests", {"content": "Hi", "agent_id": agent["id"]}),
        ]:
            assert (await other.api.request(method, path, json=body)).status_code == 404, path


async def test_a_member_sends_requests_and_changes_nothing(one_team):
    agent = await one_team.post("/api/agents", name="Helper", description="Helps")
    admins = await one_team.post("/api/requests", content="Private", agent_id=agent["id"])
    async with one_team.deployment.client(await one_team.member()) as member:
        sent = await member.post("/api/requests", json={"content": "Hi", "agent_id": agent["id"]})

        assert (await member.get(f"/api/requests/{sent.json()['request_id']}")).status_code == 200
        assert (await member.get(f"/api/requests/{admins['request_id']}")).status_code == 404
        assert (await member.post("/api/keys", json={"name": "mine", "role": "admin"})).status_code == 403
        assert (await member.get("/api/connections")).status_code == 403


async def test_a_key_has_its_own_rate_until_it_is_revoked(team):
    key = await team.post("/api/keys", name="slow", rate_per_minute=2)
    async with team.deployment.client(key["key"]) as slow:
        replies = [await slow.get("/api/agents") for _ in range(3)]
        await team.api.delete(f"/api/keys/{key['id']}")

        assert [reply.status_code for reply in replies] == [200, 200, 429]
        assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
        assert (await slow.get("/api/agents")).status_code == 401


async def test_a_token_opens_the_workspace_of_its_organisation(deployment):
    with Issuer() as issuer:
        sign_in = SignIn(issuer=issuer.url, organization=issuer.organization)
        await deployment.services.workspaces.create(NewWorkspace(name=str(uuid.uuid4()), sign_in=sign_in))
        async with deployment.client() as api:

            async def status(**claims):
                headers = {"Authorization": f"Bearer {issuer.token(**claims)}"}
                return (await api.get("/api/keys", headers=headers)).status_code

            assert await status() == 200
            assert await status(o={"id": issuer.organization, "rol": "member"}) == 403
            assert await status(o={"id": "org_other", "rol": "admin"}) in (401, 403)
            assert await status(exp=1) == 401


async def test_a_connection_never_shows_its_secret_or_sends_it_elsewhere(one_team):
    path = f"/api/connections/{one_team.connection['id']}"
    moved = await one_team.api.patch(path, json={"base_url": "http://127.0.0.1:1"})

    assert (moved.status_code, "api_token" in moved.json()["detail"]) == (422, True)
    assert one_team.jira.token not in (await one_team.api.get("/api/connections")).text
    assert (await one_team.post(f"{path}/test"))["ok"]
    one_team.jira.expire_token()
    assert "expired" in (await one_team.post(f"{path}/test"))["detail"]


def test_an_older_encryption_key_still_opens_what_it_sealed():
    workspace = uuid.uuid4()
    sealed = Cipher(SecretStr("old")).seal("token", workspace)

    assert Cipher(SecretStr("new,old")).open(sealed, workspace) == "token"
    with pytest.raises(NotConfigured, match="TURNOUT_ENCRYPTION_KEYS"):
        Cipher(SecretStr("new")).open(sealed, workspace)


async def test_a_member_cannot_reach_the_triage_through_a_request(one_team):
    one_team.world.report_bug()
    (triage,) = await one_team.items("/api/workflows")
    async with one_team.deployment.client(await one_team.member()) as member:
        sent = await member.post("/api/requests", json={"content": "PILOT-1", "workflow_id": triage["id"]})

    assert "Only an admin" in (await one_team.request(sent.json()["request_id"]))["error"]
    assert await one_team.items("/api/runs") == []
