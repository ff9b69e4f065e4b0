"""Who can write to a repository, as far as a token that is no administrator's can tell.

Gitea tells only administrators another person's permission, and even then leaves teams out.
"""

from contextlib import suppress
from urllib.parse import quote

from pydantic import BaseModel

from turnout.integrations.forge.api import Denied, Missing, all_of, parsed
from turnout.integrations.forge.models import WRITING, Permission, User
from turnout.integrations.gitea.client import GiteaClient, NotOffered


class _Team(BaseModel):
    id: int
    units_map: dict[str, str] | None = None

    @property
    def writes_code(self) -> bool:
        return (self.units_map or {}).get("repo.code") in WRITING


async def can_write(client: GiteaClient, repository: str, login: str) -> bool:
    assignees = await all_of(client, User, repository, "/assignees", action="list who can write")
    if login not in (each.person.id for each in assignees):
        return False
    # Beside the writers, that list holds the members of teams that can only read.
    teams = await _teams(client, repository)
    if all(team.writes_code for team in teams):
        return True
    for team in teams:
        if team.writes_code:
            with suppress(Denied, Missing):
                await client.call("GET", f"/teams/{team.id}/members/{quote(login)}", action="read a team")
                return True
    return await _is_writing_collaborator(client, repository, login)


async def _teams(client: GiteaClient, repository: str) -> list[_Team]:
    try:
        return await all_of(client, _Team, repository, "/teams", action="list the teams")
    except NotOffered:  # a person's repository has none
        return []


async def _is_writing_collaborator(client: GiteaClient, repository: str, login: str) -> bool:
    path, action = f"/collaborators/{quote(login)}", f"tell the permission of {login}"
    try:
        answer = await client.request(repository, "GET", f"{path}/permission", action=action)
    except Denied:
        with suppress(Missing):
            await client.request(repository, "GET", path, action=action)
            return True  # and an assignee, which a collaborator who only reads is not
        return False
    return parsed(client, Permission, answer.json).can_write
