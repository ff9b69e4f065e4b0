"""`make live`, pointed at the stand-ins and a real Gitea."""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest

from cli.demo import project
from cli.demo.pull_page import DEVELOPER
from cli.runtime.gitea import ADMIN
from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.standins.jira import Webhook
from cli.standins.server import Reply
from tests.forges import STRANGER, forge_of
from tests.issuer import Issuer
from tests.live.standins import GitHubWithPeople, JiraWithDeletion
from tests.manual.pages import ROOT
from tests.sandboxes import slow
from tests.workspaces.test_single_sign_on import provider  # noqa: F401

pytestmark = pytest.mark.timeout(900)  # each test starts several Pythons, which a busy machine drags out


class Live:
    def __init__(self, folder):
        port = ReservedPort()
        port.release()
        self.folder, self.url = folder, f"http://{LOOPBACK}:{port.number}"
        self.variables = {"TURNOUT_LIVE_PORT": str(port.number), "TURNOUT_LIVE_PUBLIC_URL": self.url}

    def set(self, part, **settings):
        self.variables |= {f"TURNOUT_LIVE_{part}_{name}".upper(): value for name, value in settings.items()}

    async def run(self, *arguments, sign_in=None):
        """The exit status, and each part's line of the summary. `sign_in` is given the issuer's address."""
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.live", *arguments),
            cwd=self.folder,  # away from the developer's .env
            env=os.environ | self.variables | {"PYTHONPATH": str(ROOT), "no_proxy": "*"},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=2**24,
        )
        self.output = ""
        async for line in self.process.stdout:
            self.output += line.decode()
            sys.stdout.write(line.decode())  # for the report of a failure
            if line.startswith(b"Sign in within"):
                async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
                    await sign_in(browser, line.split()[-1].decode())
        assert not [
            name for name, value in self.variables.items() if "TOKEN" in name and value in self.output
        ]
        summary = re.findall(r"(?m)^(\S+) +((?:passed|failed|not run) .*)", self.output)
        return await self.process.wait(), {part: " ".join(line.split()) for part, line in summary}


@pytest.fixture
def live(tmp_path):
    return Live(tmp_path)


@asynccontextmanager
async def in_jira(live, **options):
    """Checks that the site ends as it began."""
    with JiraWithDeletion(**options) as jira:
        theirs = jira.add_issue("About turnout-live-0")
        jira.webhooks.append(hook := Webhook(f"{jira.url}/theirs", events=["jira:issue_deleted"]))
        live.set("jira", url=jira.url, email=jira.email or "", token=jira.token, project="PILOT")
        yield jira
        assert (list(jira.issues.values()), theirs.comments, jira.webhooks) == ([theirs], [], [hook])


@asynccontextmanager
async def in_gitea(live, gitea):
    """Checks that the repository ends as it began."""
    people = gitea[1]
    async with forge_of("gitea", gitea, None) as forge:
        await forge.file()
        await forge.open_other_pull()
        await forge.call("PUT", f"/collaborators/{DEVELOPER}", ADMIN, permission="admin")
        others = {"reviewer_token": people[DEVELOPER].token, "reader_token": people[STRANGER].token}
        live.set("gitea", url=forge.server.url, repo=forge.name, token=people["bot"].token, **others)

        async def contents():
            lists = ("/issues?state=all", "/issues/comments", "/labels", "/hooks", "/git/refs")
            return [await forge.call("GET", path) for path in lists]

        before = await contents()
        yield forge
        assert await contents() == before


def without_times(parts):
    return {part: re.sub(r" in [\d.]+s( \(.*\))?", "", line) for part, line in parts.items()}


@slow
async def test_parts_run_apart_and_leave_nothing_after_a_failure_or_ctrl_c(live, gitea):
    live.set("github", repo=project.NAME)
    async with in_jira(live) as jira, in_gitea(live, gitea) as forge:
        jira.refuse("POST", ".*/remotelink", Reply(400, {"errorMessages": ["No links here."]}))

        def interrupt(request, serve):
            """The pull request is made, and the test never hears of it."""
            serve()
            live.process.send_signal(signal.SIGINT)

        forge.server.interfere("POST", ".*/pulls", interrupt, times=1)
        with Issuer(discovery=True) as issuer:
            issuer.person = {"email": "pat@acme.example"}
            live.set("oidc", issuer=issuer.url, client_id="turnout", organization=issuer.organization)
            status, parts = await live.run(sign_in=lambda browser, url: browser.get(url))

    assert status == 130
    assert without_times(parts) == {
        "jira": "failed 1 failed, 4 passed. Left behind: nothing.",
        "sign-in": "passed pat@acme.example signed in, as member",
        "github": "failed Set TURNOUT_LIVE_GITHUB_TOKEN.",
        "gitea": "failed Interrupted. Left behind: nothing.",
        "model": "not run Interrupted.",
    }
    assert len(jira.deleted) == 4


@slow
async def test_with_nothing_set_it_names_the_settings_and_fails(live):
    status, parts = await live.run()

    assert (status, len(parts)) == (1, 5)
    assert all(re.match(r"not run .*Set [A-Z_]+", line) for line in parts.values())
    assert "Nothing was run" in live.output


@slow
async def test_with_one_ordinary_token_it_skips_what_needs_more_and_lists_what_stays(live, gitea, tmp_path):
    async with forge_of("gitea", gitea, None) as forge:
        with (
            JiraWithDeletion() as jira,
            GitHubWithPeople(tmp_path / "github", project.NAME, project.FILES) as github,
        ):
            jira.admin = jira.may_delete = False
            live.set("jira", url=jira.url, email=jira.email, token=jira.token, project="PILOT")
            live.set("github", url=github.url, repo=project.NAME, token=github.token)
            live.set("gitea", url=forge.server.url, repo=forge.name, token=gitea[1]["bot"].token)
            status, parts = await live.run("--parts", "jira, github gitea")
        states = [each["state"] for each in await forge.call("GET", "/issues?state=all")]
        assert (states, await forge.branches(), github.branches(project.NAME)) == (
            ["closed"] * 4,
            [],
            ["main"],
        )

    assert status == 0
    assert without_times(parts) == {
        "jira": "passed 3 passed, 2 skipped. Left behind: 3.",
        "github": "passed 4 passed, 8 skipped. Left behind: 4.",
        "gitea": "passed 4 passed, 8 skipped. Left behind: 4.",
    }
    for words in (
        "set TURNOUT_LIVE_GITEA_REVIEWER_TOKEN",
        "PILOT-3. The account lacks",
        "lets nobody delete",
    ):
        assert words in live.output


@slow
async def test_every_contract_passes_and_only_githubs_pull_requests_stay(live, gitea, provider, tmp_path):  # noqa: F811
    back = {"redirect_uris": [f"{live.url}/sign-in/callback"]}
    client = (await provider.post("/oauth2/clients", json=back)).json()
    await provider.put("/users/pat", json={"tenant": "acme", "email": "pat@acme.example"})
    whose = {"organization": "acme", "organization_claim": "tenant"}
    live.set("oidc", issuer=str(provider.base_url), client_id=client["client_id"], **whose)
    live.variables["TURNOUT_OIDC_CLIENT_SECRETS"] = json.dumps({client["client_id"]: client["client_secret"]})

    async with in_jira(live, data_center=10), in_gitea(live, gitea):
        with GitHubWithPeople(tmp_path / "github", project.NAME, project.FILES) as github:
            it, tokens = github.it, github.tokens
            theirs, before = it.issues.file("Theirs", author=STRANGER), (it.git.heads(), [*it.issues.labels])
            others = {"reviewer_token": tokens[DEVELOPER], "reader_token": tokens[STRANGER]}
            live.set("github", url=github.url, repo=project.NAME, token=github.token, **others)
            status, parts = await live.run(
                sign_in=lambda browser, url: browser.post(url, data={"sub": "pat"})
            )

    assert status == 0
    assert parts.pop("model").startswith("not run")
    assert without_times(parts) == {
        "sign-in": "passed pat@acme.example signed in, as member",
        "jira": "passed 5 passed. Left behind: nothing.",
        "github": "passed 12 passed. Left behind: 7.",
        "gitea": "passed 12 passed. Left behind: nothing.",
    }
    assert (it.git.heads(), it.issues.labels, it.webhooks.hooks) == (*before, [])
    assert [each for each in it.issues._issues.values() if not (each.deleted or each.is_pull)] == [theirs]
    assert (theirs.state, [each.state for each in it.pulls.all]) == ("open", ["closed"] * 7)
