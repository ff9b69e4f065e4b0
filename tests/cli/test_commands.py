import os
import signal
import subprocess
from pathlib import Path

import pytest

from cli.demo import project
from cli.demo.world import stand_ins
from cli.standins.composio import ComposioStandIn
from tests.commands import dev_stack, running, turnout, variables_of
from tests.deployment import own_comments
from tests.sandboxes import slow


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def world(tmp_path):
    with stand_ins(tmp_path / "github") as world:
        yield world


def setup_flags(world):
    jira = ["--jira-url", world.jira.url, "--jira-email", world.jira.email, "--jira-token", world.jira.token]
    github = ["--github-url", world.github.url, "--github-token", world.github.token, "--repo", project.NAME]
    model = ["--model-url", world.model.base_url, "--model-key", world.model.api_key, "--model", "scripted"]
    return ["setup", *jira, "--project", "pilot", *github, *model]


async def test_the_demo_runs_in_a_folder_that_has_packages_named_like_ours(tmp_path):
    for package in ("api", "cli"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    demo = await turnout("demo", "--exit", "--json", "--data-dir", "demo", cwd=tmp_path)

    (pull,) = demo.json["pull_requests"]
    assert (demo.status, demo.json["status"], demo.json["ticket"]["status"]) == (0, "succeeded", "In Review")
    assert "divmod" in git(demo.json["repository"], "diff", demo.json["base_branch"], pull["branch"])
    assert "scripted" in demo.err
    lacks_sandbox = "not tested" in pull["body"] and os.environ.get("CI") != "true"
    assert lacks_sandbox or pull["body"].index("9999 != 10000") < pull["body"].index("\nOK\n")


@slow
async def test_the_demo_takes_an_issue_to_its_merge_on_a_real_gitea(tmp_path):
    demo = await turnout("demo", "--gitea", "--merge", "--exit", "--json", "--data-dir", "demo", cwd=tmp_path)

    (pull,) = demo.json["pull_requests"]
    assert (demo.status, demo.json["status"], pull["state"]) == (0, "succeeded", "closed")
    merged = git(demo.json["repository"], "show", "main:billing/shares.py")
    assert ("divmod" in merged, "odd cents" in merged) == (True, True)
    assert "ready for review" in demo.json["ticket"]["comments"][-1]


async def test_a_failed_demo_exits_1_and_still_prints_its_json(tmp_path):
    demo = await turnout("demo", "--exit", "--json", "--data-dir", "demo", "--fail-at", "pr", cwd=tmp_path)

    assert (demo.status, demo.json["status"], demo.json["pull_requests"]) == (1, "failed", [])
    assert "Deleted the branch" in demo.json["ticket"]["comments"][-1]


async def test_a_newcomer_goes_from_setup_to_a_pull_request(tmp_path, world):
    issue, flags = world.report_bug(), [*setup_flags(world), "--public-url", "https://turnout.example"]
    for _ in range(2):
        assert (await turnout(*flags, cwd=tmp_path)).status == 0
    assert [webhook.url for webhook in world.jira.webhooks] == ["https://turnout.example/api/jira/webhook/1"]

    async with dev_stack(tmp_path) as (dev, api):
        lists = [(await api.get(f"/api/{name}")).json()["items"] for name in ("connections", "triggers")]
        assert list(map(len, lists)) == [3, 1]
        assert "Another Turnout" in (await turnout("dev", "--port", 0, cwd=tmp_path)).err

        dry = await turnout("triage", "PILOT-1", "--dry-run", cwd=tmp_path)
        assert "+    share, remainder" in dry.out
        assert own_comments(issue) == []
        assert "6/6 Update ticket" in (await turnout("triage", "PILOT-1", cwd=tmp_path)).out
        assert issue.status == "In Review"

        world.jira.expire_token()
        doctor = await turnout("doctor", "--json", cwd=tmp_path)
        failed = [check for check in doctor.json["checks"] if not check["ok"] and check["name"] != "Sandbox"]
        assert "Sandbox" in [check["name"] for check in doctor.json["checks"]]
        assert doctor.status == 1
        assert [check["name"].split()[0] for check in failed] == ["Connection", "Repository", "Trigger"]
        assert all("expired" in check["detail"] and check["remedy"] for check in failed)

        dev.send_signal(signal.SIGINT)
        assert await dev.wait() == 0

    assert "succeeded" in (await turnout("runs", "list", cwd=tmp_path)).out
    assert (await turnout("runs", "show", 2, "--json", cwd=tmp_path)).json["branch"] == "fix/PILOT-1"


async def test_setup_asks_before_it_takes_over_composios_webhook(tmp_path, world):
    with ComposioStandIn() as composio:
        composio.webhook_url = "https://elsewhere.example"
        relay = ["--composio-key", composio.api_key, "--composio-user", composio.user_id]
        flags = [*setup_flags(world), *relay, "--public-url", "https://turnout.example"]
        variables = {"TURNOUT_COMPOSIO_BASE_URL": composio.url}

        assert "--replace-webhook" in (await turnout(*flags, cwd=tmp_path, env=variables)).err
        assert composio.webhook_url == "https://elsewhere.example"
        assert (await turnout(*flags, "--replace-webhook", cwd=tmp_path, env=variables)).status == 0
        assert (composio.webhook_url, len(composio.triggers)) == (
            "https://turnout.example/api/composio/webhook",
            1,
        )


async def test_a_local_triage_leaves_a_branch_a_report_and_the_working_tree(tmp_path, world):
    git(tmp_path, "clone", world.repository, "clone")
    (tmp_path / "clone/README.md").write_text("Unsaved work")
    (tmp_path / "lost cent.md").write_text(f"# {project.SUMMARY}\n\n{project.DESCRIPTION}\n")
    model = {"OPENAI_BASE_URL": world.model.base_url, "OPENAI_API_KEY": world.model.api_key}
    run = await turnout(
        "triage", "--repo", "clone", "--ticket", "lost cent.md", "--json", cwd=tmp_path, env=model
    )

    assert (run.status, run.json["branch"]) == (0, "fix/lost-cent")
    assert "divmod" in git(tmp_path / "clone", "show", "fix/lost-cent:billing/shares.py")
    assert git(tmp_path / "clone", "status", "--short", "--branch") == "## main...origin/main\n M README.md\n"
    assert "drops the remainder" in Path(run.json["report"]).read_text()


async def test_production_is_migrated_then_served(tmp_path, on_postgres, postgres_url):
    variables = variables_of(on_postgres.services.settings) | {"TURNOUT_DATABASE_URL": postgres_url}
    variables["TURNOUT_TEMPORAL_NAMESPACE"] = "absent"  # so that it takes no other test's work

    assert "turnout migrate" in (await turnout("api", "--port", 0, cwd=tmp_path, env=variables)).err
    assert (await turnout("migrate", cwd=tmp_path, env=variables)).status == 0
    made = await turnout("workspace", "create", "Acme", "--json", cwd=tmp_path, env=variables)
    async with running("api", "--port", 0, cwd=tmp_path, env=variables) as process:
        url = (await process.stdout.readline()).decode().split()[-1]
        async with on_postgres.client(made.json["admin_key"]) as api:
            assert (await api.get(f"{url}/api/workflows")).json()["items"][0]["slug"] == "bug-triage"
        process.terminate()
        assert await process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["worker"], {"TURNOUT_DATABASE_URL": "sqlite:///x.db"}, "PostgreSQL"),
        (["dev"], {"TURNOUT_MAX_BACKLOG": "many"}, "TURNOUT_MAX_BACKLOG"),
        (["setup"], {}, "--jira-url"),
        (["triage", "--repo", ".", "--ticket", "absent.md"], {}, "absent.md"),
    ],
)
async def test_a_mistake_gets_one_line_that_names_it(tmp_path, arguments, variables, cause):
    outcome = await turnout(*arguments, cwd=tmp_path, env=variables)

    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
