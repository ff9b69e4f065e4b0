"""Whether a branch takes only signed commits."""

from contextlib import suppress
from urllib.parse import quote

from pydantic import BaseModel

from turnout.integrations.forge.api import Denied, Missing, all_of, parsed
from turnout.integrations.github.client import GitHubClient

_ACTION = "read a branch's rules"


class _Rule(BaseModel):
    type: str


class _Switch(BaseModel):
    enabled: bool = False


class _Branch(BaseModel):
    protection: _Switch = _Switch()


async def requires_signatures(client: GitHubClient, repository: str, branch: str) -> bool | None:
    """Every reader sees rulesets. What the older branch protection holds, only an administrator does."""
    with suppress(Missing, Denied):  # an older Enterprise Server, or a plan without rulesets
        rules = await all_of(client, _Rule, repository, f"/rules/branches/{quote(branch)}", action=_ACTION)
        if any(rule.type == "required_signatures" for rule in rules):
            return True
    path = f"/branches/{quote(branch)}"
    try:
        found = await client.request(repository, "GET", path, action=_ACTION)
    except Missing:
        return False
    if not parsed(client, _Branch, found.json).protection.enabled:
        return False
    with suppress(Missing, Denied):
        found = await client.request(
            repository, "GET", f"{path}/protection/required_signatures", action=_ACTION
        )
        return parsed(client, _Switch, found.json).enabled
    return None
