import gc
import os

import pytest

pytest.register_assert_rewrite("tests.triage.checks", "tests.deployment", "tests.commands")

from tests.deployment import deployed
from tests.forges import forge_of, gitea_site
from tests.office import Office
from tests.postgres import postgres_server
from turnout.core.settings import Settings

# Tests must not find, and spend, the developer's own keys.
Settings.model_config["env_file"] = None
for name in list(os.environ):
    vendors = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "AZURE_", "BEDROCK_", "AWS_", "OPENROUTER_", "OLLAMA_")
    is_ours = name.startswith(("TURNOUT_", "COMPOSIO_", "JIRA_", "ROUTING_", *vendors))
    if is_ours and name not in (
        "TURNOUT_CACHE_DIR",
        "TURNOUT_TEST_DATA",
        "TURNOUT_TEST_CHROMIUM",
        "TURNOUT_SLOW_TESTS",
        "TURNOUT_TEST_FUZZ_EXAMPLES",
    ):
        del os.environ[name]


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """Or collections take a twentieth of the time, and each full one walks all that was imported."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session")
async def postgres():
    async with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
async def on_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sqlite")
    async with deployed(folder, f"sqlite:///{folder}/turnout.db") as deployment:
        yield deployment


@pytest.fixture(scope="session")
async def on_postgres(tmp_path_factory, postgres):
    async with deployed(tmp_path_factory.mktemp("postgres"), await postgres.new_database()) as deployment:
        yield deployment


@pytest.fixture(params=["sqlite", "postgres"])
def deployment(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/turnout.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
async def postgres_url(postgres):
    return await postgres.new_database()


@pytest.fixture
async def team(deployment, tmp_path):
    """A new workspace with its own Jira, GitHub and model, on each database."""
    async with deployment.team(tmp_path) as team:
        yield team


@pytest.fixture
async def one_team(on_sqlite, tmp_path):
    """The same on SQLite alone, for what does not depend on the database."""
    async with on_sqlite.team(tmp_path) as team:
        yield team


@pytest.fixture
async def office(one_team):
    return await Office.of(one_team)


@pytest.fixture(scope="session")
async def gitea():
    async with gitea_site() as site:
        yield site


@pytest.fixture(params=["gitea", "github"])
async def forge(request, gitea, on_sqlite, tmp_path):
    """A team whose tracker and code host are one site."""
    async with (
        on_sqlite.team(tmp_path, connect=False) as team,
        forge_of(request.param, gitea, team.github) as forge,
    ):
        await forge.connect(team)
        yield forge
