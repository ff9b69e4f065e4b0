"""How a patch is judged, with real runners that need no packages."""

import shutil
import textwrap

import pytest

from tests.sandboxes import commit, git, needs, write
from turnout.sandbox import Limits
from turnout.testbed import Bench, Project, detect_projects, proof_text, regressions, reproduction
from turnout.testbed.proof import prove
from turnout.testbed.results import TestRun

CODE, TESTS = "shop.py", "tests/test_shop.py"
BUGGY = "def price(): return 1\ndef tax(): return 5\n"
FIXED = BUGGY.replace("1", "2")
CARELESS = FIXED.replace("5", "6")
IDLE = BUGGY + "unused = 0\n"
OLD = '''\
import unittest, shop
class Shop(unittest.TestCase):
    def test_tax(self):
        """Tax is
        what we expect,
        in every
        one
        of the
        shops.
        """
        self.assertEqual(shop.tax(), 5)
'''
NEW = "    def test_price(self):\n        self.assertEqual(shop.price(), 2)\n"
NO_TAX = OLD.partition("    def")[0] + "    pass\n"
PRICE, TAX = f"{TESTS}::Shop::test_price", f"{TESTS}::Shop::test_tax"


@pytest.fixture
def judge(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduction, "ROUNDS", 2)

    async def of(change, base=None, *overrides, **options):
        shutil.rmtree(root := tmp_path / "repo", ignore_errors=True)
        commit(root, {CODE: BUGGY, TESTS: OLD} | (base or {}))
        projects = detect_projects(root, overrides)
        write(root, {path: text for path, text in change.items() if text is not None})
        for path in (path for path, text in change.items() if text is None):
            (root / path).unlink()
        git(root, "add", "--all")
        patch = git(root, "diff", "--cached", "--binary")
        write(root, {CODE: "the working copy has no say"})
        async with Bench.prepare(
            sandbox, root, projects, cache=tmp_path / "c", network=False, **options
        ) as bench:
            return await prove(bench, patch)

    return of


async def test_a_fix_is_proven_and_old_trouble_is_set_apart(judge):
    base = {"tests/test_built.py": "import shop, needs_a_build"}
    judgement = await judge({CODE: FIXED, TESTS: OLD + NEW}, base)
    proof = judgement.proof

    assert (proof.status, proof.fixed, proof.weak, judgement.objection) == ("proven", [PRICE], False, None)
    assert proof.already_failing == ["tests/test_built.py"]
    assert ("1 != 2" in proof.before, "test_tax" in proof.before) == (True, False)
    assert PRICE in proof_text.evidence(proof)


@pytest.mark.parametrize(
    ("change", "base", "fixed"),
    [
        pytest.param({TESTS: OLD + NEW.partition("\n")[2]}, {}, TAX, id="an assertion is added"),
        pytest.param(
            {"tests/test_é.py": "import shop\ndef test_it(): assert shop.price() == 2"},
            {},
            "tests/test_é.py::test_it",
            id="a new file",
        ),
        pytest.param(
            {"tests/prices/one.txt": "2"},
            {
                "tests/prices/one.txt": "1",
                TESTS: OLD + NEW.replace("2", "int(open('tests/prices/one.txt').read())"),
            },
            PRICE,
            id="only data changes",
        ),
        pytest.param(
            {TESTS: OLD + NEW.replace("self.assert", "self.test_tax(); self.assert")},
            {},
            PRICE,
            id="it needs another",
        ),
        pytest.param(
            {TESTS: OLD + NEW},
            {TESTS: OLD + NEW.replace("2", "1").replace("_price", "_cheap")},
            PRICE,
            id="it is rewritten",
        ),
    ],
)
async def test_any_test_that_the_patch_changes_counts(judge, change, base, fixed):
    proof = (await judge({CODE: FIXED} | change, base)).proof
    assert (proof.status, proof.fixed) == ("proven", [fixed]), proof.reason


async def test_a_test_that_cannot_load_without_the_fix_is_weaker_proof(judge):
    tests = "from shop import discount\n" + OLD + NEW.replace("shop.price", "discount")
    proof = (await judge({CODE: BUGGY + "def discount(): return 2", TESTS: tests})).proof

    assert (proof.status, proof.fixed, proof.weak) == ("proven", [PRICE], True)
    assert "weakly" in proof.summary


async def test_a_test_that_never_ends_without_the_fix_is_weaker_proof(judge, monkeypatch):
    monkeypatch.setattr(reproduction, "MIN_BATCH_SECONDS", 3)
    endless = BUGGY + "\ndef price():\n    while True: pass\n"
    proof = (await judge({CODE: FIXED, TESTS: OLD + NEW}, {CODE: endless})).proof

    assert (proof.status, proof.fixed, proof.weak) == ("proven", [PRICE], True), proof.reason


async def test_a_run_that_was_cut_off_only_once_makes_no_test_flaky(judge, monkeypatch):
    monkeypatch.setattr(reproduction, "MIN_BATCH_SECONDS", 3)
    slow_at_first = BUGGY + textwrap.dedent("""
        import os, time
        def price():
            if not os.path.exists("/build/warm"):
                os.mkdir("/build/warm")
                time.sleep(600)
            return 1
    """)
    passes_anyway = "    def test_type(self):\n        self.assertIsInstance(shop.price(), int)\n"
    proof = (await judge({CODE: FIXED, TESTS: OLD + NEW + passes_anyway}, {CODE: slow_at_first})).proof

    assert (proof.status, proof.fixed, proof.weak) == ("proven", [PRICE], False), proof.reason


@pytest.mark.parametrize(("ended_by", "cap"), [(None, 90), ("time", 30)])
def test_failures_that_are_slow_to_report_get_longer_when_they_are_repeated(ended_by, cap):
    before = TestRun(seconds=30, ended_by=ended_by)
    assert reproduction.Reproduction([TESTS], True, before, TestRun(seconds=2)).repeat_seconds == cap


HIDDEN = "edits, skips or deletes them"


@pytest.mark.parametrize(
    ("change", "base", "reason", "broken"),
    [
        ({CODE: FIXED}, {}, "has no tests", []),
        ({CODE: FIXED, TESTS: OLD + NEW + "# fixed\n"}, {TESTS: OLD + NEW}, "has no tests", []),
        ({TESTS: OLD + NEW}, {}, "has only tests", []),
        (
            {
                CODE: BUGGY + "# mended\n",
                "fixtures/a.txt": "1",
                TESTS: OLD + NEW.replace("2", "int(open('fixtures/a.txt').read())"),
            },
            {},
            "No test shows the bug",
            [],
        ),
        ({CODE: IDLE, TESTS: OLD + NEW}, {}, "still fails", []),
        (
            {CODE: FIXED, TESTS: OLD + NEW + NEW.replace("2", "3").replace("_price", "_more")},
            {},
            "still fails",
            [f"{TESTS}::Shop::test_more"],
        ),
        ({CODE: IDLE, TESTS: OLD + NEW.replace("2", "1")}, {TESTS: OLD + NEW}, "No test shows the bug", []),
        ({CODE: FIXED, TESTS: "import missing\n" + OLD + NEW}, {}, "No test of the patch ran", []),
        ({CODE: FIXED + "x = 0", TESTS: "from shop import x\n" + OLD}, {}, "No test shows the bug", []),
        ({CODE: CARELESS, TESTS: OLD + NEW}, {}, "fail or no longer run", [TAX]),
        (
            {CODE: CARELESS, TESTS: OLD.replace("Equal(shop.tax(), 5", "True(shop.tax()") + NEW},
            {},
            HIDDEN,
            [TAX],
        ),
        (
            {
                CODE: CARELESS,
                TESTS: None,
                "tests/test_new.py": "import shop\ndef test_it(): assert shop.price() == 2",
            },
            {},
            HIDDEN,
            [TAX],
        ),
        (
            {CODE: CARELESS, TESTS: NO_TAX + NEW},
            {TESTS: NO_TAX, "tests/test_far.py": OLD.replace(", shop", "\nshop = __import__('sh' 'op')")},
            "fail or no longer run",
            ["tests/test_far.py::Shop::test_tax"],
        ),
    ],
)
async def test_no_false_proof(judge, change, base, reason, broken):
    judgement = await judge(change, base)

    assert (judgement.proof.status, judgement.proof.broken) == ("unproven", broken)
    assert reason in judgement.objection


@pytest.mark.parametrize(("kept", "status"), [(20, "proven"), (3, "unproven")])
async def test_only_a_few_of_a_tests_many_examples_may_be_retired(judge, kept, status):
    def examples(*rows):
        text = "\n".join(rows)
        return f'{NO_TAX}    def test_all(self):\n        assert all(map(eval, """{text}""".split()))\n'

    rows = ["shop.tax()>0"] * kept
    base = {TESTS: examples(*rows[:1], "shop.tax()==5", *rows[1:])}
    proof = (await judge({CODE: CARELESS, TESTS: examples(*rows) + NEW}, base)).proof
    assert (proof.status, bool(proof.weakened)) == (status, True), proof.reason


async def test_an_old_failure_is_not_taken_for_the_patchs_test(judge):
    change = {CODE: FIXED, "tests/test_new.py": "def test_it(): pass"}
    judgement = await judge(change, {TESTS: OLD + NEW}, Project(test=f"python3 -m unittest {TESTS}"))
    assert "No test shows the bug" in judgement.objection


@pytest.mark.parametrize("passes", ["runs == 1", "runs == 1 or 4 < runs < 9"])
async def test_a_flaky_test_is_no_proof(judge, passes):
    # The build cache is the one folder that outlives a run. `random` is what makes Turnout wary.
    flaky = f"""
        import os, random, tempfile
        def test_it():
            tempfile.mkstemp(dir="/build")
            runs = len(os.listdir("/build"))
            assert {passes}
    """
    judgement = await judge({CODE: IDLE, "tests/test_new.py": flaky})
    assert ("flaky" in judgement.objection, judgement.proof.fixed) == (True, [])


async def test_rewording_a_docstring_weakens_nothing(judge):
    proof = (
        await judge(
            {
                CODE: FIXED,
                TESTS: OLD.replace("one\n", "single one\n").replace("we expect", "it should be") + NEW,
            }
        )
    ).proof
    assert (proof.status, proof.weakened) == ("proven", [])


async def test_slow_neighbours_are_left_out_and_named(judge, monkeypatch):
    monkeypatch.setattr(reproduction, "MIN_BATCH_SECONDS", 0)
    monkeypatch.setattr(regressions, "BATCHES", 100)
    slow = OLD + "    def test_network(self):\n        import time; time.sleep(600)\n"
    proof = (await judge({CODE: FIXED, TESTS: slow + NEW}, {TESTS: slow})).proof

    assert (proof.status, proof.left_out) == ("proven", [TESTS])
    assert "left out" in proof_text.evidence(proof)


async def test_a_test_that_hangs_ends_at_the_cap_with_its_output(judge):
    hangs = "    def test_price(self):\n        print('waiting'); import time; time.sleep(600)\n"
    judgement = await judge({CODE: FIXED, TESTS: OLD + hangs}, limits=Limits(seconds=2))
    assert ("cap on time" in judgement.proof.reason, "waiting" in judgement.proof.output) == (True, True)


async def test_names_that_differ_between_runs_break_nothing(sandbox, judge):
    needs(sandbox, "node")
    old = textwrap.dedent("""
        const test = require("node:test"), assert = require("node:assert"), { price } = require("..");
        const at = process.hrtime.bigint();
        test(`passes at ${at} ns`, () => {});
        test(`has always failed at ${at} ns`, () => assert.fail());
    """)
    package = (
        '{"scripts": {"pretest": "exit 1", "test": "eslint && npm run unit", "unit": "c8 --100 node --test"}}'
    )
    base = {"package.json": package, "index.js": "exports.price = 1", "test/a.js": old}
    change = {
        "index.js": "exports.price = 2",
        "test/a.js": old + "test(`costs at ${at} ns`, () => assert.equal(price, 2));",
    }
    proof = (await judge(change, base)).proof

    assert (proof.status, len(proof.fixed), len(proof.already_failing)) == ("proven", 1, 1), proof.reason


@pytest.mark.parametrize(
    ("report", "fixed"),
    [
        ('echo 1..1; grep -q "return 2" shop.py && echo ok 1 - price || echo not ok 1 - price', ["price"]),
        (
            'grep -q "return 2" shop.py || f="<failure/>"\n'
            """echo "<testsuite><testcase name='price'>$f</testcase></testsuite>" > junit.xml""",
            ["price"],
        ),
        ('grep -q "return 2" shop.py', []),
    ],
)
async def test_any_command_that_writes_tap_or_junit_can_prove(judge, report, fixed):
    judgement = await judge(
        {CODE: FIXED, "tests/all.sh": report}, {"tests/all.sh": "true"}, Project(test="sh tests/all.sh")
    )

    assert judgement.proof.fixed == fixed
    assert judgement.objection is None if fixed else "only an exit code" in judgement.objection


async def test_a_failed_install_is_not_tested_and_shows_its_output(judge):
    project = Project(install="echo no such package; exit 7", test="python3 -m unittest")
    proof = (await judge({CODE: FIXED, TESTS: OLD + NEW}, {}, project)).proof
    assert (proof.status, "no such package" in proof.output) == ("not_tested", True)


NODE_TEST = "require('node:test')('price', () => require('node:assert').equal(require('..').price, 2));\n"
SCRIPT = "require('node:assert').equal(require('..').tax, 5);\n"
SHOP = {
    "package.json": '{"scripts": {"test": "node --test test/*.js"}}',
    "index.js": "exports.price = 1; exports.tax = 5",
}


@pytest.mark.parametrize(
    ("base", "change", "status", "named"),
    [
        pytest.param(
            {"test/plain.js": SCRIPT},
            {"index.js": "exports.price = 2", "test/a.test.js": NODE_TEST},
            "unproven",
            ["test/a.test.js::price", "test/plain.js"],
            id="a script that only the project's command finds is broken",
        ),
        pytest.param(
            {"test/plain.js": SCRIPT},
            {
                "index.js": "exports.price = 2; exports.tax = 5",
                "test/plain.js": SCRIPT + SCRIPT.replace("tax, 5", "price, 2"),
            },
            "proven",
            ["test/plain.js"],
            id="such a script gains an assertion",
        ),
        pytest.param(
            {
                "index.js": "module.exports = require('./lib/test-runner.js')",
                "lib/test-runner.js": "exports.price = 1",
            },
            {"lib/test-runner.js": "exports.price = 2", "test/a.test.js": NODE_TEST},
            "proven",
            ["test/a.test.js::price"],
            id="the product has a file that is named like a test",
        ),
    ],
)
async def test_a_files_name_does_not_decide_what_is_a_test(sandbox, judge, base, change, status, named):
    needs(sandbox, "node")
    proof = (await judge(change, SHOP | base)).proof
    assert (proof.status, proof.fixed + proof.broken, proof.weak) == (status, named, False), proof.reason
