from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from pydantic import TypeAdapter

from cli.demo import project
from cli.standins.github import GitHubStandIn
from tests.forges import forge_of
from turnout.core.roles.code_host import NewPull
from turnout.core.roles.comment import Comment, Paragraph
from turnout.core.settings import Settings
from turnout.services import AnyCredentials

SETTINGS = Settings(allow_private_addresses=True)
BRANCH, FILE, TEXT = "fix/one", "notes.txt", "one\ntwo\nthree\n"


def said(text):
    return Comment([Paragraph(text)], "turnout-ab12")


@dataclass
class Opened:
    """A draft of Turnout's, which adds `FILE`."""

    forge: object
    branch: str
    head: str
    number: int = 0

    @classmethod
    async def on(cls, forge, branch=BRANCH):
        pull = cls(forge, branch, await forge.push(branch, FILE, TEXT))
        new = NewPull(branch=branch, base=forge.base, title="Add notes", body="Why", draft=True)
        pull.number = (await pull.host.open_pull(new)).number
        return pull

    @property
    def credentials(self):
        return TypeAdapter(AnyCredentials).validate_python(self.forge.credentials)

    @property
    def reviews(self):
        """Built afresh for each use, as in a worker."""
        return self.credentials.reviews(SETTINGS, self.forge.name)

    @property
    def host(self):
        return self.credentials.host(SETTINGS, self.forge.name)

    @property
    def tracker(self):
        return self.credentials.tracker(SETTINGS)

    @property
    def page(self):
        return self.forge.pull_page(self.number)

    def as_app(self):
        github = self.forge.server
        self.forge.credentials |= {"token": None, "app_id": github.app_id, "private_key": github.private_key}

    async def remarks(self, kind=None):
        return [each for each in await self.reviews.remarks(self.number) if kind in (None, each.kind)]

    async def states(self):
        return {each.name: each.state for each in await self.reviews.checks(self.head)}


@asynccontextmanager
async def opened(kind, gitea, folder):
    with GitHubStandIn(folder) as github:
        github.add_repository(project.NAME, project.FILES)
        async with forge_of(kind, gitea, github) as forge:
            yield await Opened.on(forge)


@pytest.fixture(params=["github", "gitea"])
async def pull(request, gitea, tmp_path):
    async with opened(request.param, gitea, tmp_path) as pull:
        yield pull


@pytest.fixture
async def on_github(tmp_path):
    async with opened("github", None, tmp_path) as pull:
        yield pull


@pytest.fixture
async def on_gitea(gitea, tmp_path):
    async with opened("gitea", gitea, tmp_path) as pull:
        yield pull
