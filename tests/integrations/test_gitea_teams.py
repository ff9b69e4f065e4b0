"""Gitea lists a team's readers among those who can be assigned, as if they could write."""

import uuid

import pytest

from cli.demo.gitea_site import BOT_SCOPES
from cli.runtime.gitea import ADMIN
from tests.forges import DEVELOPER, STRANGER
from turnout.core.errors import Refused
from turnout.integrations.gitea.access import can_write
from turnout.integrations.gitea.client import GiteaClient


async def test_a_team_that_only_reads_is_not_taken_for_writers(gitea):
    url, people = gitea
    admin, owner = people[ADMIN], f"acme.{uuid.uuid4().hex[:8]}"
    bot = await admin.add_user(f"bot-{owner}", (*BOT_SCOPES, "read:organization"))
    repository = f"{owner}/billing"
    await admin.add_repository(repository, {"a": "a"}, {bot.login: "write", STRANGER: "read"})
    teams = {}
    for login, right in {DEVELOPER: "write", STRANGER: "read"}.items():
        units = {"repo.code": right, "repo.pulls": right}
        team = {"name": right, "permission": right, "units_map": units, "includes_all_repositories": True}
        teams[right] = (await admin.call("POST", f"/orgs/{owner}/teams", **team))["id"]
        await admin.call("PUT", f"/teams/{teams[right]}/members/{login}")
    client = GiteaClient(url, bot.token, timeout=30, allow_private=True)

    with pytest.raises(Refused, match="teams that only read: read"):
        await can_write(client, repository, STRANGER)
    await admin.call("PUT", f"/teams/{teams['read']}/members/{bot.login}")
    assert [await can_write(client, repository, each) for each in (DEVELOPER, STRANGER)] == [True, False]
