"""A user's test repository on GitHub or Gitea, as the contract tests need it."""

import secrets
from contextlib import suppress

import pytest

from cli.demo.gitea_pull_page import GiteaPullPage
from cli.demo.pull_page import DEVELOPER
from cli.standins.server import is_local
from tests.forges import BOT, STRANGER
from tests.live.people import Absent, GitHubRestPage, Person
from tests.live.rest import Rest
from tests.live.settings import GiteaSettings, GitHubSettings
from turnout.code.git import Remote
from turnout.core.db.base import now
from turnout.core.errors import Invalid, NotFound, Refused
from turnout.core.settings import Settings
from turnout.integrations.gitea.credentials import GiteaCredentials
from turnout.integrations.github.client import addresses
from turnout.integrations.github.credentials import GitHubCredentials

_TOKENS = {BOT: "token", DEVELOPER: "reviewer_token", STRANGER: "reader_token"}
_DELETE_ISSUE = "mutation($id: ID!) { deleteIssue(input: {issueId: $id}) { clientMutationId } }"


class Repository:
    """The name or title of all that is made here starts with `tag`, and nothing else is ever removed."""

    roles = ("tracker", "host", "pull")
    pause = 0

    def __init__(self, folder):
        self.given = given = self.settings.load()
        self.kind, self.name, self.path = given.kind, given.repo, f"/repos/{given.repo}"
        self.tag = self.status = folder.name
        self.credentials = {"kind": given.kind, "base_url": given.url, "token": given.token}
        self.connection = self.connection_type(**self.credentials)
        self._people = {
            login: Person(login, self.api_url, token, pause=self.pause)
            if (token := getattr(given, field))
            else Absent(login, given.variable(field))
            for login, field in _TOKENS.items()
        }

    async def connect(self):
        host = self.connection.host(Settings(allow_private_addresses=True), self.name)
        await host.require_push()
        self._remote = await Remote.on(host)
        self.default_branch = await self._remote.default_branch()
        present = [each for each in self._people.values() if isinstance(each, Person)]
        for each in present:
            try:
                await each.look_up(self.path)
            except (NotFound, Refused) as error:
                variable = self.given.variable(_TOKENS[each.login])
                raise Refused(f"{variable} cannot read {self.name}: {error}") from None
        if len({each.real_login for each in present}) < len(present):
            raise Invalid("Each of the tokens must be another account's.")
        self._keeper = max(present, key=lambda each: each.is_admin)

    def login(self, person):
        return self._people[person].real_login

    def key(self, number):
        return f"{self.name}#{number}"

    def new_branch(self):
        return f"{self.tag}/{secrets.token_hex(3)}"

    async def start_base(self):
        """A branch for one test to merge into, and to put conflicts on, in place of the default one."""
        self.login(DEVELOPER)  # before anything is made
        self.base = self.new_branch()
        start = await self._remote.head_of(self.default_branch)
        async with self._remote.checkout(start, files=False) as checkout:
            await checkout.push(self.base)

    def pull_page(self, number):
        return self.page_type(self._people.values(), self.name, number)

    async def file(self, *, title=None, body="Made by Turnout's `make live`."):
        made = await self._people[BOT].call("POST", f"{self.path}/issues", title=title or self.tag, body=body)
        return made["number"]

    async def push(self, branch, path, text):
        head = await self._remote.head_of(branch)
        async with self._remote.checkout(head or await self._remote.head_of(self.base)) as checkout:
            (checkout.path / path).write_text(text)
            await checkout.git("add", "--force", path)
            patch = (await checkout.git("diff", "--cached", "--binary")).decode()
            # Checks belong to a commit, so no two tests may make the same one.
            commit = await checkout.commit(patch, f"Change {path} on {branch}", at=now())
            await (checkout.advance(branch, since=head) if head else checkout.push(branch))
        return commit

    async def as_administrator(self):
        if not self._keeper.is_admin:
            pytest.skip(f"Registering a webhook needs one of the accounts to administer {self.name}.")
        return self.connection_type(**self.credentials | {"token": self._keeper.token})

    async def webhooks(self):
        """This run's, by their paths."""
        return {
            f"{self.path}/hooks/{each['id']}": each
            for each in await self._keeper.listed(f"{self.path}/hooks?")
            if each["config"].get("url", "").endswith(f"/{self.tag}")
        }

    async def clean(self, sweep):
        keeper = self._keeper
        with sweep.trying("delete the webhook"):
            for path in await self.webhooks() if keeper.is_admin else ():
                await keeper.call("DELETE", path)
                sweep.deleted.append(path)
        with sweep.trying("list the pull requests"):
            for each in await keeper.listed(f"{self.path}/pulls?state=all"):
                if each["head"][self.branch_field].startswith(f"{self.tag}/"):
                    await self._remove(sweep, "pulls", each)
        with sweep.trying("list the issues"):
            for each in await keeper.listed(f"{self.path}/issues?state=all"):
                if each["title"].startswith(self.tag) and not each.get("pull_request"):
                    await self._remove(sweep, "issues", each)
        with sweep.trying("delete the label"):
            for each in await keeper.listed(f"{self.path}/labels?"):
                if each["name"] == self.status:
                    await keeper.call("DELETE", f"{self.path}/labels/{each[self.label_field]}")
                    sweep.deleted.append(self.status)
        with sweep.trying("list the branches"):
            for branch, head in (await self._remote.branches(f"{self.tag}/")).items():
                with sweep.trying(f"delete the branch {branch}"):
                    if not await self._remote.delete_branch(branch, expected=head):
                        raise Refused("it moved meanwhile.")
                    sweep.deleted.append(branch)

    async def _remove(self, sweep, collection, post):
        """It is closed first, so that it stays closed if it cannot be deleted."""
        with sweep.trying(f"remove {post['html_url']}"):
            if post["state"] == "open":
                await self._keeper.call("PATCH", f"{self.path}/{collection}/{post['number']}", state="closed")
            if reason := await self._delete(collection, post):
                sweep.kept.append(f"{post['html_url']}, closed. {reason}")
            else:
                sweep.deleted.append(post["html_url"])


class GiteaRepository(Repository):
    settings, connection_type, page_type = GiteaSettings, GiteaCredentials, GiteaPullPage
    branch_field, label_field = "label", "id"

    @property
    def api_url(self):
        return f"{self.connection.site}/api/v1"

    async def _delete(self, collection, post):
        """Or else say why not."""
        if not self._keeper.is_admin:
            return "Only an administrator of the repository can delete it."
        with suppress(NotFound):
            await self._keeper.call("DELETE", f"{self.path}/issues/{post['number']}")
        return None


class GitHubRepository(Repository):
    settings, connection_type, page_type = GitHubSettings, GitHubCredentials, GitHubRestPage
    branch_field, label_field = "ref", "name"

    @property
    def api_url(self):
        return addresses(self.given.url)[0]

    @property
    def pause(self):
        """GitHub takes 80 writes a minute."""
        return 0 if is_local(self.api_url) else 1

    async def _delete(self, collection, post):
        """Or else say why not."""
        if collection == "pulls":
            return "GitHub lets nobody delete a pull request."
        if not self._keeper.is_admin:
            return "Only an administrator of the repository can delete it."
        graphql = Rest(self.api_url.removesuffix("/v3"), f"token {self._keeper.token.get_secret_value()}")
        answer = await graphql.call(
            "POST", "/graphql", query=_DELETE_ISSUE, variables={"id": post["node_id"]}
        )
        return answer.get("errors") and f"GitHub would not delete it: {answer['errors'][0]['message']}"
