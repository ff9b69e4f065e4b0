"""`turnout repo check --fix`, on a repository whose tests only its docs explain."""

import json

import pytest

from cli.standins.model import Calls, ModelStandIn
from tests.commands import turnout
from tests.sandboxes import commit, sandbox  # noqa: F401

FILES = {
    "CONTRIBUTING.md": "Run `sh prepare.sh`, then `sh checks.sh`.",
    "prepare.sh": "echo ready > /deps/state",
    "checks.sh": "echo 1..1; grep -q ready /deps/state && echo ok 1 - prepared || echo not ok 1 - prepared",
}
GUESS = [{"test": "sh checks.sh"}]
RIGHT = [{"install": "sh prepare.sh", "test": "sh checks.sh"}]


@pytest.fixture
def check(sandbox, tmp_path):  # noqa: F811
    commit(tmp_path / "repo", FILES)
    calls = [
        ("run", {"command": "cat CONTRIBUTING.md"}),
        *(("propose", {"projects": each}) for each in (GUESS, RIGHT)),
    ]

    async def check(*options):
        with ModelStandIn(lambda messages: Calls([calls.pop(0)])) as model:
            env = {"OPENAI_API_KEY": model.api_key, "OPENAI_BASE_URL": model.base_url}
            outcome = await turnout("repo", "check", "repo", "--fix", *options, cwd=tmp_path, env=env)
        return outcome, json.dumps(model.requests[-1])

    return check


async def test_the_model_reads_the_docs_hears_of_its_failure_and_its_commands_are_offered(check):
    outcome, heard = await check("--yes")
    assert outcome.status == 0, outcome.out
    assert ("sh prepare.sh" in heard, "No test passed" in heard) == (True, True)
    assert f"turnout repo set 'projects={json.dumps(RIGHT)}'" in outcome.out


async def test_nothing_that_the_model_proposes_runs_until_the_person_agrees(check):
    outcome, _ = await check("--json")
    assert (outcome.status, outcome.json["projects"]) == (1, [])
    assert [each["test"] for each in outcome.json["proposed"]] == ["sh checks.sh"]
    assert "was not tried" in outcome.err
