"""What counts as proof, with the runs' results given. The test called "new" is the model's."""

import pytest

from turnout.testbed import TestRun
from turnout.triage.fixing.proof import Prover


class Scripted:
    """Both the workshop and the bench: a run gives the result for the patch that is laid out."""

    changed_tests, changed_code = ("test_shop.py",), ("shop.py",)

    def __init__(self, root, runs):
        self.root, self._runs, self._patch = root, runs, ""
        (root / "test_shop.py").touch()

    async def lay_out(self, patch="fix"):
        self._patch = patch

    async def patch_of(self, paths):
        return "tests"

    def owner(self, path):
        return 0

    async def run(self, files):
        return self._runs[self._patch]


@pytest.fixture
def proof_of(tmp_path):
    async def judge(before, after):
        base = TestRun(tests={name: status for name, status in before.tests.items() if name != "new"})
        scripted = Scripted(tmp_path, {"": base, "tests": before, "fix": after})
        return (await Prover(scripted, scripted, ticket="").judge("fix", None)).proof

    return judge


@pytest.mark.parametrize(
    ("before", "after", "broken", "status"),
    [
        ({"new": "failed", "old": "failed"}, {"new": "passed", "old": "failed"}, [], "proven"),
        ({"new": "error"}, {"new": "passed"}, [], "unproven"),
        ({"new": "passed"}, {"new": "passed"}, [], "unproven"),
        ({"new": "failed"}, {"renamed": "passed"}, [], "unproven"),
        ({"new": "failed"}, {"new": "skipped"}, [], "unproven"),
        ({"new": "failed", "old": "passed"}, {"new": "passed", "old": "failed"}, ["old"], "unproven"),
        ({"new": "failed", "old": "passed"}, {"new": "passed"}, ["old"], "unproven"),
    ],
)
async def test_what_counts_as_proof(proof_of, before, after, broken, status):
    proof = await proof_of(TestRun(tests=before), TestRun(tests=after))
    assert (proof.broken, proof.status) == (broken, status)


async def test_a_flaky_test_does_not_stand_in_for_a_new_one_that_still_fails(proof_of):
    before = TestRun(tests={"flaky": "failed", "old": "failed", "new": "failed"})
    proof = await proof_of(before, TestRun(tests={**before.tests, "flaky": "passed"}))
    assert (proof.status, proof.already_failing) == ("unproven", ["old"])
    assert proof.reason == "The new test still fails: new."


async def test_a_capped_run_proves_nothing(proof_of):
    proof = await proof_of(
        TestRun(tests={"new": "failed"}), TestRun(tests={"new": "passed"}, ended_by="time")
    )
    assert (proof.status, "cap on time" in proof.reason) == ("unproven", True)


async def test_an_exit_code_proves_nothing(proof_of):
    before, after = (TestRun(tests={"new": status}, by_exit_code=["new"]) for status in ("failed", "passed"))
    proof = await proof_of(before, after)
    assert (proof.status, "only an exit code" in proof.reason) == ("unproven", True)
