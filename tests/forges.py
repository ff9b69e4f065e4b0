"""The demo's project on a real Gitea and on the GitHub stand-in, as the people there use it."""

import base64
import uuid
from contextlib import asynccontextmanager

import httpx2

from cli.demo import project
from cli.demo.gitea_pull_page import GiteaPullPage
from cli.demo.gitea_site import BOT_SCOPES, Account
from cli.demo.gitea_world import GiteaWorld
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.pull_page import DEVELOPER
from cli.demo.world import connect_model, subscribe_triage
from cli.runtime.gitea import ADMIN, gitea_server
from cli.standins.proxy import Proxy
from turnout.code.git import Remote

BOT, STRANGER = "turnout-bot", "stranger"


@asynccontextmanager
async def gitea_site():
    """Its people, by login, with the site's address."""
    async with (
        gitea_server() as server,
        httpx2.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        admin = Account(http, ADMIN, server.admin_token)
        people = {login: await admin.add_user(login) for login in (DEVELOPER, STRANGER)}
        yield server.url, people | {ADMIN: admin, "bot": await admin.add_user(BOT, BOT_SCOPES)}


class Forge:
    """`server` is where Turnout's calls arrive, and can be interfered with."""

    base = default_branch = "main"

    def login(self, person):
        """Of `BOT`, `DEVELOPER` or `STRANGER`, who have other names on a live site."""
        return person

    async def connect(self, team, **options):
        """As the team's tracker and its code host."""
        self.team, self.connection = team, await team.post("/api/connections", **self.credentials)
        place = {"full_name": self.name, "project_key": self.name, "connection_id": self.connection["id"]}
        await team.post("/api/repositories", **place, options={"run_tests": False} | options)
        await subscribe_triage(team.api, self.connection["id"], self.name)
        await connect_model(team.api, team.model)

    async def remote(self):
        workspace_id = self.team.caller.workspace_id
        return await Remote.on(
            await self.team.services.connections.host(workspace_id, self.connection["id"], self.name)
        )

    def key(self, number):
        return f"{self.name}#{number}"


class OnGitea(Forge):
    kind = "gitea"

    def __init__(self, url, people):
        self._people, self.server = people, Proxy(url)
        self.name = f"acme-{uuid.uuid4().hex[:8]}/billing"
        self.world = GiteaWorld(people[ADMIN], people["bot"], people[DEVELOPER], self.name)
        self.credentials = {"kind": "gitea", "base_url": self.server.url, "token": people["bot"].token}

    async def call(self, method, path, by=DEVELOPER, **body):
        return await self._people[by].call(method, self.world.path + path, **body)

    async def send_webhooks(self):
        await self.world.add_webhook(self.connection)

    def pull_page(self, number):
        return GiteaPullPage(self._people.values(), self.name, number)

    async def file(self, *, by=DEVELOPER, title=project.SUMMARY, body=project.DESCRIPTION, labels=("bug",)):
        number = (await self.call("POST", "/issues", by, title=title, body=body))["number"]
        if labels:
            await self.call("POST", f"/issues/{number}/labels", labels=list(labels))
        return number

    async def comment(self, number, body, *, by=DEVELOPER):
        await self.call("POST", f"/issues/{number}/comments", by, body=body)

    async def delete(self, number):
        await self.call("DELETE", f"/issues/{number}", ADMIN)

    async def push(self, branch, path, text):
        known = [each["name"] for each in await self.call("GET", "/branches")]
        place = {"branch": branch} if branch in known else {"branch": "main", "new_branch": branch}
        there = {each["path"]: each["sha"] for each in await self._tree(place["branch"])}
        file = {"path": path, "content": base64.b64encode(text.encode()).decode()}
        change = {"operation": "update", "sha": there[path]} if path in there else {"operation": "create"}
        return (await self.call("POST", "/contents", files=[file | change], **place))["commit"]["sha"]

    async def _tree(self, branch):
        head = (await self.call("GET", f"/branches/{branch}"))["commit"]["id"]
        return (await self.call("GET", f"/git/trees/{head}?recursive=true"))["tree"]

    async def open_other_pull(self):
        await self.push("other", "NOTES.md", "Notes")
        return (await self.call("POST", "/pulls", head="other", base="main", title="Notes"))["number"]

    async def is_closed(self, number):
        return (await self.call("GET", f"/issues/{number}"))["state"] == "closed"

    async def labels(self, number):
        return [each["name"] for each in await self.call("GET", f"/issues/{number}/labels")]

    async def own_comments(self, number):
        return (await self.world.read_back(number))["ticket"]["comments"]

    async def pulls(self):
        return [
            (each["state"], each["draft"], each["body"])
            for each in await self.call("GET", "/pulls?state=all")
        ]

    async def branches(self):
        return sorted({each["name"] for each in await self.call("GET", "/branches")} - {"main"})


class OnGitHub(Forge):
    kind, name = "github", project.NAME

    def __init__(self, server):
        self.server, self.issues, self._is_sending = server, server.issues(self.name), False
        self.issues.roles |= {DEVELOPER: "write", server.login: "write"}
        self.credentials = {"kind": "github", "base_url": server.url, "token": server.token}
        self.filed = {}

    async def send_webhooks(self):
        self._is_sending = True
        self.issues.webhooks.add(self.connection["webhook_url"], self.connection["webhook_secret"])

    def pull_page(self, number):
        return GitHubPullPage(self.server, self.name, number)

    async def deliver(self, event, action, number, **more):
        if self._is_sending:
            secret = self.connection["webhook_secret"]
            body, headers = self.issues.delivery(event, action, self.filed[number], secret, **more)
            response = await self.team.api.post(self.connection["webhook_url"], content=body, headers=headers)
            return response.raise_for_status().json()
        return None

    async def file(self, *, by=DEVELOPER, title=project.SUMMARY, body=project.DESCRIPTION, labels=("bug",)):
        """As from a template, which announces the issue and then each of its labels."""
        issue = self.issues.file(title, body, author=by, labels=labels)
        self.filed[issue.number] = issue
        await self.deliver("issues", "opened", issue.number)
        for name in labels:
            await self.deliver("issues", "labeled", issue.number, label={"name": name})
        return issue.number

    async def comment(self, number, body, *, by=DEVELOPER):
        self.issues.comment(self.filed[number], body, author=by)

    async def delete(self, number):
        self.filed[number].deleted = True

    async def push(self, branch, path, text):
        return self.server.commit_as_person(self.name, branch, {path: text})

    async def open_other_pull(self):
        issue = self.issues.file("Notes", author=DEVELOPER, labels=["bug"], is_pull=True)
        self.filed[issue.number] = issue
        return issue.number

    async def is_closed(self, number):
        return self.filed[number].state == "closed"

    async def labels(self, number):
        return list(self.filed[number].labels)

    async def own_comments(self, number):
        return [each.body for each in self.filed[number].comments if each.author == self.server.login]

    async def pulls(self):
        return [(each.state, each.draft, each.body) for each in self.server.pulls(self.name)]

    async def branches(self):
        return sorted(set(self.server.branches(self.name)) - {"main"})


@asynccontextmanager
async def forge_of(kind, gitea, github):
    if kind == "github":
        yield OnGitHub(github)
        return
    forge = OnGitea(*gitea)
    with forge.server:
        await forge.world.add_project()
        yield forge
