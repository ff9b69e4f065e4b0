import asyncio
import re
from contextlib import aclosing
from pathlib import Path

import pytest
from pydantic import SecretStr

import turnout
from cli import rotate
from cli.runtime.access import opened
from cli.runtime.embedded import DataFolder
from cli.standins.server import Reply
from turnout.core.errors import Conflict, NotConfigured
from turnout.core.settings import Settings
from turnout.intake.webhook_secrets import Rotation
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.operation.resealing import reseal, sealed_columns
from turnout.services import Services
from turnout.workspaces.cipher import Cipher

OLD, NEW = "an old key that is long enough to be accepted", "a new key that is long enough to be accepted"
SITE = JiraCredentials(base_url="https://jira.example", api_token="the-token", webhook_secret="the-first")


def test_whatever_is_sealed_goes_into_a_column_that_rotation_finds():
    names = {column.name for column in sealed_columns()}
    sources = {file: file.read_text() for file in Path(turnout.__file__).parent.rglob("*.py")}
    sealing = {file.name: text for file, text in sources.items() if ".seal(" in text}
    del sealing["resealing.py"]

    assert [name for name, text in sealing.items() if not names & set(re.findall(r"\w+", text))] == []
    assert all("workspace_id" in column.table.c for column in sealed_columns())


async def connect(settings):
    async with opened(settings, migrate=True) as (services, _):
        caller = await services.workspaces.operator_of(None)
        id = (await services.connections.create(caller, SITE)).id
        await services.webhook_secrets.rotate(caller, id, Rotation(secret="the-second"))
        return caller.workspace_id, id


async def token(settings, workspace_id, id):
    async with aclosing(Services(settings, None)) as services:
        return (await services.connections.credentials(workspace_id, id)).api_token.get_secret_value()


async def test_after_resealing_the_old_key_can_go(database_url):
    old, both, new = (
        Settings(database_url=database_url, encryption_keys=keys) for keys in (OLD, f"{NEW},{OLD}", NEW)
    )
    stored = await connect(old)
    async with opened(both, migrate=False) as (services, _):
        with pytest.raises(NotConfigured, match="TURNOUT_ENCRYPTION_KEYS lacks"):
            await reseal(services.db, Cipher(SecretStr(NEW)))
        assert [await reseal(services.db, Cipher(both.encryption_keys)) for _ in range(2)] == [2, 0]

    assert await token(new, *stored) == "the-token"
    with pytest.raises(NotConfigured):
        await token(old, *stored)


async def test_a_data_folder_gets_a_new_key_even_after_an_interrupted_try(tmp_path):
    stored = await connect(DataFolder(tmp_path).settings(Settings()))
    before = (tmp_path / "encryption.key").read_text()
    with pytest.raises(Conflict), DataFolder(tmp_path).new_key():
        await asyncio.to_thread(rotate.key, tmp_path)  # refused: the folder is in use
    assert await token(DataFolder(tmp_path).settings(Settings()), *stored) == "the-token"

    await asyncio.to_thread(rotate.key, tmp_path)

    after = (tmp_path / "encryption.key").read_text()
    assert before not in after and "," not in after
    assert await token(DataFolder(tmp_path).settings(Settings()), *stored) == "the-token"


async def test_both_webhook_secrets_work_until_the_overlap_ends(one_team):
    team, path = one_team, f"/api/connections/{one_team.connection['id']}/webhook-secret"
    task = team.jira.add_issue("Tidy up", issue_type="Task")

    async def answers(*secrets):
        deliveries = [team.jira.delivery(task, secret) for secret in secrets]
        sent = [await team.api.post(team.webhook, content=body, headers=head) for body, head in deliveries]
        return [response.status_code for response in sent]

    old, new = team.connection["webhook_secret"], (await team.post(path))["webhook_secret"]
    assert await answers(old, new, "neither") == [200, 200, 401]
    await team.post(path, secret=new)
    assert await answers(old, new) == [200, 200]
    await team.post(path, secret=new, overlap_hours=0)
    assert await answers(old, new) == [401, 200]
    async with team.deployment.client(await team.member()) as member:
        assert (await member.post(path)).status_code == 403


async def test_a_replaced_webhook_secret_ends_all_before_it_and_jira_is_told(one_team):
    team, path = one_team, f"/api/connections/{one_team.connection['id']}"
    task, first = team.jira.add_issue("Tidy up", issue_type="Task"), team.connection["webhook_secret"]

    async def answer(secret):
        body, headers = team.jira.delivery(task, secret)
        return (await team.api.post(team.webhook, content=body, headers=headers)).status_code

    async def replace(secret):
        return (await team.api.patch(path, json={"webhook_secret": secret})).json()

    assert (
        "Jira has not been given"
        in (await team.post(f"{path}/webhook-secret", secret="the-second"))["warning"]
    )
    await team.post(f"{path}/webhook")
    assert (await answer(first), (await replace("the-third"))["warning"]) == (200, None)
    assert [await answer(each) for each in (first, "the-second", "the-third")] == [401, 401, 200]
    assert [hook.secret for hook in team.jira.webhooks] == ["the-third"]

    team.jira.refuse("PUT", ".*/webhook/.*", Reply(403))
    assert "Jira has not been given" in (await replace("the-fourth"))["warning"]
    assert await answer("the-third") == 401


async def test_a_webhook_secret_that_could_be_guessed_is_refused(one_team):
    api, path = one_team.api, f"/api/connections/{one_team.connection['id']}"
    site = {"kind": "gitea", "base_url": one_team.github.url, "token": "a"}
    for refusal in (
        await api.post("/api/connections", json=site | {"webhook_secret": "a"}),
        await api.patch(path, json={"webhook_secret": "a"}),
        await api.post(f"{path}/webhook-secret", json={"secret": "a"}),
    ):
        assert (refusal.status_code, "at least 6" in refusal.text) == (422, True)


async def test_composios_secret_has_to_be_given(one_team):
    team, composio = one_team, one_team.deployment.composio
    fields = {"api_key": composio.api_key, "user_id": "rotating", "webhook_secret": composio.secret}
    path = f"/api/connections/{(await team.post('/api/connections', kind='composio', **fields))['id']}"
    body, headers = composio.delivery(
        "ti_unknown", issue_id="1", issue_key="PILOT-1", summary="A", description=""
    )

    assert (await team.api.post(f"{path}/webhook-secret")).status_code == 422
    assert (await team.post(f"{path}/webhook-secret", secret="issued-anew"))["webhook_secret"] is None
    assert (await team.api.post("/api/composio/webhook", content=body, headers=headers)).status_code == 200
    await team.api.delete(path)
