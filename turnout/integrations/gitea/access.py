"""Who can write to a repository, as far as a token that is no administrator's can tell.

Gitea tells only administrators another person's permission, and even then leaves teams out.
"""

from contextlib import suppress
from urllib.parse import quote

from pydantic import BaseModel

from turnout.core.errors import Refused
from turnout.integrations.forge.api import Denied, Missing, all_of, parsed
from turnout.integrations.forge.models import WRITING, Permission, User
from turnout.integrations.gitea.client import GiteaClient, NotOffered


class _Team(BaseModel):
    id: int
    name: str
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
    readers = {team.name: await _has(client, team, login) for team in teams if not team.writes_code}
    if all(answer is False for answer in readers.values()):
        return True
    if any([await _has(client, team, login) for team in teams if team.writes_code]):
        return True
    path, action = f"/collaborators/{quote(login)}/permission", f"tell the permission of {login}"
    with suppress(Denied):
        answer = await client.request(repository, "GET", path, action=action)
        if parsed(client, Permission, answer.json).can_write:
            return True
    if hidden := [name for name, answer in readers.items() if answer is None]:
        raise Refused(
            f"Gitea does not show whether {login} can write or only read. Give the token the scope "
            f"read:organization, and add its user to the teams that only read: {', '.join(hidden)}."
        )
    return False


async def _teams(client: GiteaClient, repository: str) -> list[_Team]:
    try:
        return await all_of(client, _Team, repository, "/teams", action="list the teams")
    except NotOffered:  # a person's repository has none
        return []


async def _has(client: GiteaClient, team: _Team, login: str) -> bool | None:
    """None if the token may not see the team."""
    path, action = f"/teams/{team.id}", "read a team"
    try:
        await client.call("GET", path, action=action)
    except (Denied, Missing):
        return None
    with suppress(Missing):
        await client.call("GET", f"{path}/members/{quote(login)}", action=action)
        return True
    return False
