"""A whole triage, with the repository's tests really run."""

import json
from itertools import pairwise

from cli.demo import project
from cli.demo.script import FIX, PLAN, REPRODUCE, SUBMIT, TEST
from tests.commands import turnout
from tests.deployment import own_comments
from tests.sandboxes import commit
from tests.triage.checks import assert_undone, calls, configure, heard, replying
from turnout.triage.conventions import fill_template

NEW_TEST = "tests/test_shares.py::SplitEvenly::test_no_cent_is_lost"


async def test_a_pull_request_describes_its_diff_carries_its_proof_and_honours_the_repository(testing_team):
    team = testing_team
    old = project.FILES["tests/test_shares.py"] + "\n    def test_old_trouble(self):\n        self.fail()\n"
    template = "## Summary\n<!-- Say what -->\n## How was it tested?\n## Checklist\n- [ ] I ran it"
    files = {"AGENTS.md": "Keep amounts in cents.", ".github/PULL_REQUEST_TEMPLATE.md": template}
    team.github.commit_as_person(project.NAME, "main", files | {"tests/test_shares.py": old})
    guess = (
        "plan",
        {"cause": "A first guess.", "change": "Log it.", "files": ["billing/shares.py", "NEWS.md"]},
    )
    tidy = ("run", {"command": "mv billing/tax.py billing/vat.py; echo tidied"})
    replying(team, calls(REPRODUCE), calls(guess), calls(TEST, FIX, tidy), calls(SUBMIT))
    issue, run = await team.triage()

    proof, (pull,) = run["proof"], team.pulls()
    assert (proof["status"], proof["fixed"], proof["broken"]) == ("proven", [NEW_TEST], [])
    assert proof["already_failing"] == ["tests/test_shares.py::SplitEvenly::test_old_trouble"]
    assert ("9999 != 10000" in proof["before"], "9999 != 10000" in proof["after"]) == (True, False)
    assert pull.title == "PILOT-1: Hand out the remainder when a bill is split"
    order = [
        "Changed, but not in the plan: billing/vat.py",
        "In the plan, but not changed: NEWS.md",
        "## Summary",
        "The first payers now pay",
        "renamed billing/tax.py -> billing/vat.py",
        "## How was it",
        "9999 != 10000",
        "- [ ] I ran it",
        "4 model",
    ]
    assert sorted(order, key=pull.body.index) == order
    assert "first guess" not in pull.body
    assert "unproven" not in pull.body.lower()
    assert "Proven" in own_comments(issue)[-1]
    assert "Keep amounts in cents." in heard(team)
    shell = [(each["input"], each["output"]) for each in run["commands"] if each["tool"] == "run"]
    assert shell == [(REPRODUCE[1]["command"], "[3333, 3333, 3333]"), (tidy[1]["command"], "tidied")]
    # For this server the first message lists the tools, of which `submit` takes the place of `plan`.
    prompts = [request["messages"][1:] for request in team.model.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prompts))


def test_a_template_that_asks_for_nothing_we_know_comes_after_our_sections():
    assert fill_template("# Type of change\n- [ ] Bug", {"Change": "x"}) == (
        "## Change\n\nx\n\n# Type of change\n\n- [ ] Bug"
    )


async def test_a_repository_can_ask_for_only_the_plan_when_there_is_no_proof(testing_team):
    await configure(testing_team, unproven="plan_only")
    replying(testing_team, calls(PLAN), calls(FIX, SUBMIT), calls(SUBMIT))
    issue, run = await testing_team.triage()

    assert "so only the plan" in assert_undone(testing_team, issue, run, status="declined")
    assert (run["proof"]["status"], "divmod" in run["patch"]) == ("unproven", True)


async def test_a_model_that_declines_has_its_questions_put_to_the_reporter(one_team):
    unclear = {"kind": "needs_information", "reason": "Unclear.", "questions": ["Which bill?"]}
    replying(one_team, calls(("decline", unclear)))
    issue, run = await one_team.triage()

    assert "# Which bill?" in assert_undone(one_team, issue, run, status="declined")
    assert (run["ending"]["kind"], len(own_comments(issue))) == ("needs_information", 1)


async def test_an_empty_repository_is_named(one_team):
    one_team.github.add_repository("acme/empty", {})
    await one_team.post("/api/repositories", full_name="acme/empty", project_key="PILOT", component="New")
    issue, run = await one_team.triage(one_team.jira.add_issue("It is broken", components=["New"]))

    assert "has no commits" in assert_undone(one_team, issue, run)


async def test_repo_check_says_whether_fixes_can_be_proven(sandbox, tmp_path):
    commit(tmp_path / "good", project.FILES)
    good = await turnout("repo", "check", "good", "--json", cwd=tmp_path)
    blind = await turnout("repo", "check", "good", "--test-command", "true", cwd=tmp_path)

    assert (good.status, good.json["passed"], good.json["sandbox"]) == (0, 2, sandbox.name)
    assert (blind.status, "only an exit code" in blind.out) == (1, True)


async def test_a_failed_install_leaves_the_fix_marked_not_tested(testing_team):
    await configure(testing_team, projects=[{"install": "exit 7", "test": "python3 -m unittest"}])
    _, run = await testing_team.triage()

    assert (run["status"], run["proof"]["status"]) == ("succeeded", "not_tested")
    assert "not tested" in testing_team.pulls()[0].body
    assert "failed with the network off" in run["proof"]["reason"]


async def test_a_registry_token_is_stored_encrypted_and_never_shown(team):
    (repository,), secret = await team.items("/api/repositories"), "read-only-token-123"
    path, repositories = f"/api/repositories/{repository['id']}/registry", team.services.repositories
    stored = await team.api.put(path, json={"url": "https://packages.example", "token": secret})

    assert stored.status_code == 204
    assert (await repositories.registry_token(team.caller.workspace_id, repository["id"])).token == secret
    assert secret not in json.dumps(await team.items("/api/repositories"))
    for file in team.services.settings.data_dir.glob("turnout.db*"):
        assert secret.encode() not in file.read_bytes()
    await team.api.delete(path)
    assert await repositories.registry_token(team.caller.workspace_id, repository["id"]) is None
