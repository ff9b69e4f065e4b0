"""The fix loop, with the repository's tests really run."""

import json

import pytest

from cli.demo import project
from cli.demo.script import FIX, PLAN, TEST
from cli.standins.model import Calls
from cli.standins.server import Reply
from tests.commands import turnout
from tests.deployment import own_comments
from tests.sandboxes import commit
from tests.triage.checks import assert_undone, configure, heard, replying
from turnout.llm.messages import Completion, ToolCall
from turnout.triage.conventions import fill_template
from turnout.triage.fixing.actions import COMMANDS, turn_of

NEW_TEST = "tests/test_shares.py::SplitEvenly::test_no_cent_is_lost"
PASSING_TEST = TEST.replace("10000, 3)), 10000", "900, 3)), 900")
CARELESS_FIX = FIX.replace('raise ValueError("a bill needs at least one payer")', "return []")


def code_of(reply):
    return reply.split("```python\n")[1].removesuffix("```\n")


async def test_a_pull_request_carries_its_proof_and_honours_the_repository(testing_team):
    team = testing_team
    old = project.FILES["tests/test_shares.py"] + "\n    def test_old_trouble(self):\n        self.fail()\n"
    template = "## Summary\n<!-- Say what -->\n## How was it tested?\n## Checklist\n- [ ] I ran it"
    files = {"AGENTS.md": "Keep amounts in cents.", ".github/PULL_REQUEST_TEMPLATE.md": template}
    team.github.commit_as_person(project.NAME, "main", files | {"tests/test_shares.py": old})
    replying(team, "FIND: split_evenly\nREAD: billing/tax.py", TEST, FIX)
    issue, run = await team.triage()

    proof, (pull,) = run["proof"], team.pulls()
    assert (proof["status"], proof["fixed"], proof["broken"]) == ("proven", [NEW_TEST], [])
    assert proof["already_failing"] == ["tests/test_shares.py::SplitEvenly::test_old_trouble"]
    assert ("9999 != 10000" in proof["before"], "9999 != 10000" in proof["after"]) == (True, False)
    order = [
        "## Cause",
        "## Summary",
        PLAN["change"],
        "## How was it",
        "9999 != 10000",
        "- [ ] I ran it",
        "4 model",
    ]
    assert sorted(order, key=pull.body.index) == order
    assert "unproven" not in (pull.title + pull.body).lower()
    assert "Proven" in own_comments(issue)[-1]
    assert "Keep amounts in cents." in heard(team)
    assert "billing/shares.py:1: defines split_evenly" in heard(team)
    assert run["work"][:3] == ["Find: split_evenly", "Read: billing/tax.py", "Changed tests/test_shares.py."]
    _, *prompts = [request["messages"] for request in team.model.requests]
    assert prompts[-1][: len(prompts[-2])] == prompts[-2]


def test_a_template_that_asks_for_nothing_we_know_comes_after_our_sections():
    assert fill_template("# Type of change\n- [ ] Bug", {"Change": "x"}) == (
        "## Change\n\nx\n\n# Type of change\n\n- [ ] Bug"
    )


def test_half_an_emoji_in_a_tool_call_can_be_stored():
    call = ToolCall(id="1", name="ask", arguments=r'{"questions": "Why\ud83d"}')
    reply = Completion(text="", input_tokens=1, output_tokens=1, truncated=False, tool_calls=[call])

    assert '"Why\ufffd"' in turn_of(reply).model_dump_json()


async def test_native_tool_calls_do_the_same_work(testing_team):
    shares = {"path": "billing/shares.py", "old": "    return [total_cents // people] * people"}
    replying(
        testing_team,
        Calls([("read", {"path": "billing"}), ("shell", {"command": "ls"}), ("find", "{not json")]),
        Calls([("edit", {"path": "tests/test_shares.py", "code": code_of(TEST)})]),
        Calls([("edit", shares | {"code": "\n".join(code_of(FIX).split("\n")[-3:])})]),
    )
    _, run = await testing_team.triage()

    assert run["proof"]["fixed"] == [NEW_TEST]
    answers = [
        each["content"] for each in testing_team.model.requests[-1]["messages"] if each["role"] == "tool"
    ]
    assert "billing/tax.py" in answers[0]
    assert "no such tool" in answers[1]
    assert "takes a JSON object" in answers[2]


async def test_a_fix_that_breaks_a_test_goes_back_and_an_outage_repeats_no_call(testing_team):
    team = testing_team
    replying(team, TEST, CARELESS_FIX, FIX)
    team.model.interfere(
        "POST", ".*", lambda request, serve: Reply(503, {}), times=1, when=lambda r: b"was kept" in r.body
    )
    _, run = await team.triage()

    assert (run["proof"]["status"], run["steps"][3]["tries"], len(team.model.requests)) == ("proven", 2, 4)
    assert "fail with the change: tests/test_shares.py::SplitEvenly::test_nobody_to_pay" in heard(team)


async def test_weakening_a_test_is_flagged_at_the_top(testing_team):
    weaker = "tests/test_shares.py\n```python\ndef test_nobody_to_pay(self):\n    split_evenly(900, 0)\n```\n"
    replying(testing_team, TEST, CARELESS_FIX + weaker)
    await testing_team.triage()

    assert testing_team.pulls()[0].body.startswith("> [!WARNING]\n> **This patch deletes, skips or weakens")


async def test_a_test_that_fails_by_its_own_fault_proves_nothing(testing_team):
    undefined = TEST.replace("sum(", "total(")
    unloadable = "tests/test_new.py\n```python\nimport missing\n```"
    replying(testing_team, undefined, unloadable, FIX, FIX)
    _, run = await testing_team.triage()

    (pull,) = testing_team.pulls()
    assert (run["proof"]["status"], pull.title.endswith("[unproven]")) == ("unproven", True)
    assert pull.body.startswith("> [!WARNING]\n> Unproven")
    assert "tests/" not in run["patch"]
    for feedback in ("uses total without importing", "No new test ran", "the test comes first"):
        assert feedback in heard(testing_team)


async def test_a_test_of_a_function_that_the_model_invents_shows_no_bug(testing_team):
    invented = TEST.replace("self.assert", "from billing.shares import split_fairly\n        self.assert")
    replying(testing_team, invented, "CANNOT REPRODUCE: no idea")
    await testing_team.triage()

    assert "uses split_fairly, which the code does not have" in heard(testing_team)


async def test_an_old_failure_is_not_taken_for_the_new_test(testing_team):
    team, command = testing_team, "python3 -m unittest tests/test_shares.py"
    await configure(team, projects=[{"test": command}])
    old = project.FILES["tests/test_shares.py"] + code_of(TEST).partition("\n")[2]
    team.github.commit_as_person(project.NAME, "main", {"tests/test_shares.py": old})
    idle = "import unittest\n\nclass New(unittest.TestCase):\n    def test_it(self):\n        pass"
    replying(team, f"tests/test_new.py\n```python\n{idle}\n```", "CANNOT REPRODUCE: it passes")
    _, run = await team.triage()

    assert (run["proof"], "The test passes on the unchanged code" in heard(team)) == (None, True)


async def test_a_flaky_test_is_no_proof(testing_team):
    # The build cache is the one folder that outlives a test run.
    every_other_time = TEST.replace(
        "self.assertEqual(sum(split_evenly(10000, 3)), 10000)",
        'import os, tempfile\n        tempfile.mkstemp(dir="/build")\n'
        '        self.assertEqual(len(os.listdir("/build")) % 3, 0)',
    )
    replying(testing_team, every_other_time, FIX, "DONE: it works for me")
    _, run = await testing_team.triage()

    assert (run["status"], run["proof"]["status"]) == ("succeeded", "unproven")
    assert "The new test still fails" in heard(testing_team)


async def test_a_repository_can_ask_for_only_the_plan_when_there_is_no_proof(testing_team):
    await configure(testing_team, unproven="plan_only")
    replying(testing_team, TEST, CARELESS_FIX, "DONE")
    issue, run = await testing_team.triage()

    assert "so only the plan" in assert_undone(testing_team, issue, run, status="declined")
    assert run["proof"]["broken"] == ["tests/test_shares.py::SplitEvenly::test_nobody_to_pay"]


async def test_tests_that_pass_mean_that_it_could_not_be_reproduced(testing_team):
    replying(testing_team, PASSING_TEST, COMMANDS, PASSING_TEST)  # reciting the commands gives none
    issue, run = await testing_team.triage()

    assert "Could not reproduce" in assert_undone(testing_team, issue, run, status="declined")
    assert (run["usage"]["calls"], run["patch"]) == (4, None)


@pytest.mark.parametrize(
    ("verdict", "said"), [("needs_information", "# Which bill?"), ("not_a_code_change", "Not a code change")]
)
async def test_the_plan_can_decline(one_team, verdict, said):
    plan = {"cause": "Unclear.", "change": "", "files": [], "verdict": verdict, "questions": ["Which bill?"]}
    one_team.model.script = lambda messages: json.dumps(plan)
    issue, run = await one_team.triage()

    assert said in assert_undone(one_team, issue, run, status="declined")
    assert (run["ending"]["kind"], run["comment"], len(own_comments(issue))) == (verdict, "posted", 1)


async def test_a_model_that_only_reads_ends_at_the_step_cap_within_the_prompt_limit(one_team):
    filler = "".join(f"def function_{n}():\n    return {n}\n" for n in range(2000))
    one_team.github.commit_as_person(project.NAME, "main", {"billing/long.py": filler})
    replying(one_team, *(f"READ: billing/long.py:{line}" for line in range(1, 99)))
    issue, run = await one_team.triage()

    settings = one_team.services.settings
    assert "TURNOUT" in assert_undone(one_team, issue, run, status="declined")
    assert (run["ending"]["kind"], run["usage"]["calls"]) == ("over_budget", 1 + settings.max_fix_steps)
    sizes = [sum(len(each["content"]) for each in request["messages"]) for request in one_team.model.requests]
    assert settings.max_prompt_chars / 2 < max(sizes) <= settings.max_prompt_chars


async def test_a_model_that_repeats_a_search_is_told_so(one_team):
    replying(one_team, "FIND: split_evenly", "FIND: split_evenly", FIX)
    _, run = await one_team.triage()

    assert (run["status"], "just asked for that" in heard(one_team)) == ("succeeded", True)


async def test_code_in_a_folder_called_test_can_be_fixed(one_team):
    path = "billing/test/shares.py"
    one_team.github.commit_as_person(project.NAME, "main", {path: project.FILES["billing/shares.py"]})
    replies = [FIX.replace("billing/shares.py", path), json.dumps(PLAN | {"files": [path]})]
    one_team.model.script = lambda messages: replies.pop()
    _, run = await one_team.triage()

    assert (run["status"], path in run["patch"]) == ("succeeded", True)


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
