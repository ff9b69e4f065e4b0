"""Whether a branch takes only signed commits."""

from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import quote

from pydantic import BaseModel

from turnout.integrations.forge.api import Denied, Missing, all_of, parsed
from turnout.integrations.gitea.client import GiteaClient

_ACTION = "read a branch's rules"


class _Rule(BaseModel):
    rule_name: str
    require_signed_commits: bool

    def covers(self, branch: str) -> bool:
        """Only ** matches across a slash."""
        is_as_deep = "**" in self.rule_name or self.rule_name.count("/") == branch.count("/")
        return is_as_deep and fnmatchcase(branch, self.rule_name)


class _Branch(BaseModel):
    protected: bool


async def requires_signatures(client: GiteaClient, repository: str, branch: str) -> bool | None:
    """Only an administrator sees the rules. They are listed by priority, and the first that fits counts."""
    with suppress(Denied):
        rules = await all_of(client, _Rule, repository, "/branch_protections", action=_ACTION)
        return next((rule.require_signed_commits for rule in rules if rule.covers(branch)), False)
    with suppress(Missing):
        found = await client.request(repository, "GET", f"/branches/{quote(branch)}", action=_ACTION)
        return None if parsed(client, _Branch, found.json).protected else False
    return False
