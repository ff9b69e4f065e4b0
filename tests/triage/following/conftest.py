import subprocess

import pytest

from cli.demo import project
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.pull_page import DEVELOPER
from tests.deployment import eventually
from tests.triage.checks import replying


class Draft:
    """A pull request that a triage has opened."""

    def __init__(self, team, run, page, name):
        self.team, self.run, self.page, self.name = team, run, page, name

    def model_gives(self, *replies):
        self.team.model.requests.clear()
        replying(self.team, *replies)

    async def view(self):
        return await self.team.get(f"/api/runs/{self.run['id']}")

    async def revisions(self):
        return (await self.view())["following"]["revisions"]

    async def revision(self, number):
        """Once it has ended."""

        async def ended():
            return [each for each in await self.revisions() if each["number"] == number and each["ended_at"]]

        return (await eventually(ended))[0]

    async def look(self):
        await self.team.look_at(self.run)

    async def said(self):
        return [each.body for each in (await self.page.read()).comments if each.author == "turnout-bot"]

    async def replies(self):
        return [each.body for each in (await self.page.read()).inline if each.author == "turnout-bot"]


class GitHubDraft(Draft):
    """With its ticket in Jira, and no webhook: nothing is seen until `look`."""

    branch = "fix/PILOT-1"

    def git(self, *arguments):
        command = ["git", "--git-dir", self.team.world.repository, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def subjects(self):
        return self.git("log", "--first-parent", "--format=%s", f"main..{self.branch}").splitlines()

    def file(self, path):
        return self.git("show", f"{self.branch}:{path}")

    def push(self, files, branch=branch):
        return self.team.github.commit_as_person(self.name, branch, files)

    async def revise(self, text="/turnout revise Say who pays the odd cents."):
        number = len(await self.revisions()) + 1
        await self.page.comment(text)
        await self.look()
        return await self.revision(number)


async def draft_of(team):
    team.github.issues(project.NAME).roles[DEVELOPER] = "write"
    issue, run = await team.triage()
    page = GitHubPullPage(team.github, project.NAME, run["pull_request"]["number"])
    draft = GitHubDraft(team, run, page, project.NAME)
    draft.issue = issue
    return draft


@pytest.fixture
async def draft(one_team):
    return await draft_of(one_team)


@pytest.fixture
async def proven_draft(testing_team):
    return await draft_of(testing_team)


def edit(old, new, path="billing/shares.py"):
    return "edit", {"path": path, "old": old, "new": new}


def submit(summary="As asked.", **replies):
    given = [{"remark": int(name[2:]), "text": text} for name, text in replies.items()]
    return "submit", {"title": "Hand out the remainder", "summary": summary, "replies": given}


def note(text):
    """An edit that can be made any number of times."""
    return edit("def split_evenly", f"# {text}\ndef split_evenly")
