"""Real runners on repositories that need no packages."""

import pytest

from tests.sandboxes import commit, git, needs, slow, write
from turnout.core.errors import Invalid
from turnout.core.scratch import remove_tree
from turnout.sandbox import Limits
from turnout.testbed import Bench, Project, detect_projects, related_tests


@pytest.fixture
def bench_for(sandbox, tmp_path):
    def prepare(files, *overrides, **options):
        root = commit(tmp_path / "repo", files)
        projects = detect_projects(root, overrides)
        return Bench.prepare(sandbox, root, projects, cache=tmp_path / "cache", network=False, **options)

    return prepare


UNITTEST = """
    import unittest
    from pathlib import Path
    from shop import price

    class Price(unittest.TestCase):
        def test_passes(self):
            "A docstring."
            print("test_fails ... ok")
            Path("left-behind").touch()
        def test_fails(self): self.assertEqual(price(), 2)
        def test_raises(self): {}["key"]
        def test_subtests(self):
            for n in (0, 1):
                with self.subTest(n): self.assertTrue(n)
        @unittest.skip("later")
        def test_skipped(self): pass

    class Fixture(unittest.TestCase):
        def setUp(self): raise OSError
        def test_never_starts(self): pass
"""


async def test_unittest_proves_a_fix_and_leaves_the_checkout_alone(bench_for):
    files = {
        "src/shop.py": "def price(): return 1",
        "tests/test_shop.py": UNITTEST,
        "tests/test_broken.py": "def (",
        "tests/test_empty.py": "",
    }
    async with bench_for(files) as bench:
        before = await bench.run()
        assert git(bench.root, "status", "--porcelain", "--ignored") == ""
        assert (await bench.run(["tests/test_broken.py"])).outcome == "error"
        assert (await bench.run(["tests/test_empty.py"])).outcome == "no_tests"
        write(bench.root, {"src/shop.py": "def price(): return 2"})
        after = await bench.run()
    assert before.tests == {
        "tests/test_broken.py": "error",
        "tests/test_shop.py::Fixture::test_never_starts": "error",
        "tests/test_shop.py::Price::test_passes": "passed",
        "tests/test_shop.py::Price::test_fails": "failed",
        "tests/test_shop.py::Price::test_raises": "failed",
        "tests/test_shop.py::Price::test_subtests": "failed",
        "tests/test_shop.py::Price::test_skipped": "skipped",
    }
    assert after.tests == before.tests | {"tests/test_shop.py::Price::test_fails": "passed"}


async def test_node_in_a_monorepo(sandbox, bench_for):
    needs(sandbox, "node")
    files = {
        "api/pyproject.toml": "",
        "api/test_api.py": "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass",
        "web/package.json": '{"type": "module", "scripts": {"test": "node --test test/*.js"}}',
        "web/test/a $b.test.js": """
            import { describe, it, before } from "node:test";
            describe("cart", () => {
              it("passes", () => {});
              it("fails", () => { throw new Error("no"); });
              it.skip("waits", () => {});
            });
            describe("hook", () => {
              before(() => { throw new Error("no"); });
              it("never starts", () => {});
            });
        """,
        "web/test/broken.test.js": "import './missing.js';",
        "web/test/empty.test.js": "",
    }
    async with bench_for(files) as bench:
        assert (await bench.run(["api/test_api.py", "web/test/a $b.test.js"])).tests == {
            "api: test_api.py::A::test_a": "passed",
            "web: test/a $b.test.js::cart::passes": "passed",
            "web: test/a $b.test.js::cart::fails": "failed",
            "web: test/a $b.test.js::cart::waits": "skipped",
            "web: test/a $b.test.js::hook::never starts": "error",
            "web: test/a $b.test.js::hook": "error",
        }
        assert (await bench.run(["web/test/broken.test.js"])).tests == {"web: test/broken.test.js": "error"}
        assert (await bench.run(["web/test/empty.test.js"])).outcome == "passed"  # as a script


@slow  # Go first compiles its standard library
async def test_go(sandbox, bench_for):
    needs(sandbox, "go")
    files = {
        "go.mod": "module shop\n\ngo 1.20",
        "cart/cart_test.go": """
            package cart
            import "testing"
            func TestPasses(t *testing.T) {}
            func TestFails(t *testing.T) { t.Run("a case", func(t *testing.T) { t.Fatal("no") }) }
        """,
        "cart/skip_test.go": 'package cart\nimport "testing"\nfunc TestWaits(t *testing.T) { t.Skip() }',
        "broken/broken_test.go": "package broken\nvar x int = missing",
    }
    async with bench_for(files) as bench:
        assert (await bench.run()).tests == {
            "shop/broken": "error",
            "shop/cart::TestPasses": "passed",
            "shop/cart::TestFails": "failed",
            "shop/cart::TestFails/a_case": "failed",
            "shop/cart::TestWaits": "skipped",
        }
        assert (await bench.run(["cart/skip_test.go"])).tests == {"shop/cart::TestWaits": "skipped"}


async def test_cargo(sandbox, bench_for):
    needs(sandbox, "cargo")
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"',
        "src/lib.rs": "pub fn price() -> u8 { 1 }\n#[test] #[ignore] fn waits() {}",
        "tests/price.rs": "#[test] fn is_two() { assert_eq!(shop::price(), 2) }",
    }
    async with bench_for(files) as bench:
        before = await bench.run()
        assert before.tests == {
            "shop::src/lib.rs::waits": "skipped",
            "price::tests/price.rs::is_two": "failed",
        }
        write(bench.root, {"src/lib.rs": "pub fn price() -> u8 { 2 }"})
        assert (await bench.run(["tests/price.rs"])).tests == {"price::tests/price.rs::is_two": "passed"}
        write(bench.root, {"src/lib.rs": "pub fn"})
        assert (await bench.run(["tests/price.rs"])).outcome == "error"


async def test_surefire_reports_are_read(bench_for):
    report = """
        <testsuite>
          <testcase classname="shop.CartTest" name="passes"/>
          <testcase classname="shop.CartTest" name="fails"><failure/></testcase>
          <testcase classname="shop.CartTest" name="throws"><error/></testcase>
          <testcase classname="shop.CartTest" name="waits"><skipped/></testcase>
          <testcase classname="shop.TaxTest" name=""><error/></testcase>
        </testsuite>
    """
    script = "mkdir -p target/surefire-reports; cp report target/surefire-reports/TEST-a.xml; echo $*"
    files = {"report": report, "mvnw": script, "src/test/CartTest.java": ""}
    async with bench_for(files, Project(test="sh mvnw test")) as bench:
        run = await bench.run(["src/test/CartTest.java"])
    assert "-Dtest=CartTest " in run.output
    assert list(run.tests.values()) == ["passed", "failed", "failed", "skipped", "error"]


async def test_any_other_command_is_judged_by_its_exit_code(bench_for):
    async with bench_for({"check": "exit 1"}, Project(test="sh {files}", all_tests="check")) as bench:
        before = await bench.run()
        write(bench.root, {"check": "exit 0", "other": "no-such-program"})
        assert (await bench.run()).outcome == "passed"
        assert (await bench.run(["other"])).outcome == "error"
    assert (before.outcome, before.by_exit_code) == ("failed", ["sh {files}"])


@pytest.mark.parametrize(
    ("code", "limits", "cap"),
    [
        ("import signal; signal.alarm(20)\nwhile True: pass", Limits(seconds=0.3), "time"),
        ("for _ in range(20_000): print('x' * 1000)", Limits(output_bytes=2**20), "output"),
        ("import time; held = b'x' * 2**27; time.sleep(20)", Limits(memory_bytes=2**26), "memory"),
        ("bytes(2**31)", Limits(memory_bytes=2**26), "memory"),
    ],
)
async def test_a_cap_is_not_a_failure(bench_for, code, limits, cap):
    async with bench_for({"test_runaway.py": code}, limits=limits) as bench:
        run = await bench.run()
    assert (run.outcome, run.ended_by) == ("capped", cap)
    assert len(run.output) < limits.kept_output_bytes + 100


async def test_odd_files_neither_stop_a_run_nor_are_rewritten(sandbox, tmp_path):
    files = {
        "logo.bin": bytes(range(256)),
        "huge.py": b"#" * 2**22,
        "latin.py": b"# coding: latin-1\nNAME = 'caf\xe9'\n",
        "test_a.py": b"import unittest, huge\r\nclass A(unittest.TestCase):\r\n  def test_a(self): pass\r\n",
    }
    root = commit(tmp_path / "repo", {"readme": ""})
    for name, content in files.items():
        (root / name).write_bytes(content)
    commit(root / "submodule", {"readme": ""})
    commit(root, {})
    projects = [project.model_copy(update={"install": "true"}) for project in detect_projects(root)]
    async with Bench.prepare(sandbox, root, projects, cache=tmp_path / "cache", network=False) as bench:
        run = await bench.run(related_tests(root, ["huge.py"]))
    assert run.tests == {"test_a.py::A::test_a": "passed"}
    assert {name: (root / name).read_bytes() for name in files} == files


async def test_files_that_no_command_covers_are_refused(bench_for, tmp_path):
    write(tmp_path, {"outside.py": ""})
    async with bench_for({"app.py": "", "a_test.go": "", "test_app.py": ""}) as bench:
        (bench.root / "link.py").symlink_to(tmp_path / "outside.py")
        for file in ("../outside.py", "link.py", str(bench.root / "app.py"), "missing.py", "a_test.go"):
            with pytest.raises(Invalid, match=file):
                await bench.run([file])
        for file in ("long " * 100, "a\0.py"):
            with pytest.raises(Invalid, match="not a file"):
                await bench.run([file])
        assert (await bench.run([])).outcome == "no_tests"


async def test_a_repository_with_nothing_to_test_says_so(bench_for):
    async with bench_for({"README": ""}) as bench:
        assert "Set its test command" in bench.problem


def test_clearing_up_changes_nothing_behind_a_link(tmp_path):
    outside, locked = tmp_path / "outside", tmp_path / "scratch/locked"
    outside.mkdir(0o500)
    locked.mkdir(parents=True)
    (locked / "link").symlink_to(outside)
    locked.chmod(0)
    remove_tree(locked.parent)

    assert (locked.parent.exists(), outside.stat().st_mode & 0o777) == (False, 0o500)
