import pytest

from benchmarks.bugs import load_cases
from tests.sandboxes import git, needs, write

CASES = {case.name: case for case in load_cases()}
BUGS = [case for case in CASES.values() if not case.decline]


@pytest.mark.parametrize("case", BUGS, ids=lambda case: case.name)
async def test_only_the_hidden_tests_notice_the_bug(sandbox, tmp_path, case):
    needs(sandbox, "node" if case.language == "javascript" else "python3")
    root = case.lay_out(tmp_path)
    assert not (root / case.hidden_path).exists()
    assert git(root, "rev-list", "--count", "main") == "1\n"
    buggy, clean = await case.judge(sandbox, root), await case.judge(sandbox, case.clean_tree)
    assert buggy.tests == {n: "failed" if n.startswith(case.hidden_path) else "passed" for n in clean.tests}
    assert (buggy.outcome, clean.outcome) == ("failed", "passed")


async def test_a_fix_is_judged_by_the_original_tests(sandbox, tmp_path):
    case = CASES["rooms-back-to-back"]
    root = case.lay_out(tmp_path)
    slots = (root / "rooms/slots.py").read_text()
    write(root, {"tests/test_schedule.py": "", "rooms/slots.py": slots.replace("// 60", "// 61")})
    assert "tests/test_schedule.py::ScheduleTest::test_reports" in (await case.judge(sandbox, root)).named(
        "failed"
    )


def test_every_case_is_a_bug_or_one_to_decline():
    for case in CASES.values():
        assert bool(case.plant) == bool(case.hidden_tests) == (not case.decline)
        assert case.ticket.startswith("# ")
    assert len(BUGS) >= 12
    assert {case.language for case in BUGS} == {"python", "javascript"}
