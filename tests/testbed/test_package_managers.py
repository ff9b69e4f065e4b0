"""Real installs from the registries. The slow ones run with TURNOUT_SLOW_TESTS=1."""

import pytest

from tests.sandboxes import commit, git, needs, slow, write
from turnout.testbed import Bench, Project, detect_projects

PYTHON = {
    "pyproject.toml": """
        [project]
        name = "shop"
        version = "1"
        requires-python = ">=3.10"
        dependencies = ["six"]
        [build-system]
        requires = ["setuptools"]
        build-backend = "setuptools.build_meta"
    """,
    "src/shop/__init__.py": "PRICE = 1",
    "tests/test_broken.py": "import missing",
    "tests/test_empty.py": "",
    "tests/test_shop.py": """
        import pytest, six, shop
        def test_price(): assert shop.PRICE == 2
        def test_passes(): pass
        def test_waits(): pytest.skip()
        def test_never_starts(missing_fixture): pass
    """,
}


def only_fixes(before, after):
    fixed = set(before.named("failed")) & set(after.named("passed"))
    return fixed and set(after.failing) <= set(before.failing) and not before.by_exit_code


async def locked(sandbox, root, cache, command, lock_file):
    """Commit the lock file that the package manager itself writes."""
    project = Project(install=command, test="true")
    async with Bench.prepare(sandbox, root, [project], cache=cache, network=True):
        commit(root, {lock_file: next(cache.glob(f"*/added/{lock_file}")).read_text()})


@pytest.mark.parametrize(
    ("manager", "lock", "override"),
    [
        ("pip", None, None),
        pytest.param("uv", ("uv lock", "uv.lock"), None, marks=slow),
        pytest.param("poetry", ("poetry lock", "poetry.lock"), None, marks=slow),
        pytest.param("pip", None, Project(install="pip install . pytest", test="pytest"), marks=slow),
    ],
)
async def test_python(sandbox, tmp_path, manager, lock, override):
    root, cache = commit(tmp_path / "repo", PYTHON), tmp_path / "cache"
    if lock:
        await locked(sandbox, root, cache, *lock)
    projects = detect_projects(root, [override] if override else [])
    assert projects[0].install.startswith(manager)
    async with Bench.prepare(sandbox, root, projects, cache=cache, network=True) as bench:
        before = await bench.run()
        assert before.tests == {
            "tests.test_broken": "error",
            "tests.test_shop::test_price": "failed",
            "tests.test_shop::test_passes": "passed",
            "tests.test_shop::test_waits": "skipped",
            "tests.test_shop::test_never_starts": "error",
        }, before.output
        assert git(root, "status", "--porcelain", "--ignored") == ""
    write(root, {"src/shop/__init__.py": "PRICE = 2"})
    async with Bench.prepare(sandbox, root, projects, cache=cache, network=False) as bench:
        assert only_fixes(before, await bench.run(["tests/test_shop.py"]))
        assert (await bench.run(["tests/test_empty.py"])).outcome == "no_tests"


SCRIPT_TESTS = """
    const { price } = require("../price.js");
    describe("price", () => {
      test("is two", () => expect(price).toBe(2));
      test("passes", () => {});
      test.skip("waits", () => {});
    });
"""
VERSIONS = {"jest": "29", "vitest --globals": "3"}


@pytest.mark.parametrize(
    ("manager", "script", "lock_file"),
    [
        ("npm@10", "vitest --globals", None),
        pytest.param("npm@10", "jest", "package-lock.json", marks=slow),
        pytest.param("pnpm@10.18.0", "vitest --globals", "pnpm-lock.yaml", marks=slow),
        pytest.param("yarn@1.22.22", "jest", "yarn.lock", marks=slow),
        pytest.param("yarn@4.9.1", "jest", "yarn.lock", marks=slow),
    ],
)
async def test_javascript(sandbox, tmp_path, manager, script, lock_file):
    needs(sandbox, "npm")
    package = f"""{{
        "name": "shop", "packageManager": "{manager}", "scripts": {{"test": "{script}"}},
        "devDependencies": {{"{script.split()[0]}": "{VERSIONS[script]}", "vite": "6"}}
    }}"""
    files = {
        "package.json": package,
        "price.js": "exports.price = 1;",
        "test/[id].test.js": SCRIPT_TESTS,
        "test/broken.test.js": "require('./missing.js');",
    }
    root, cache = commit(tmp_path / "repo", files), tmp_path / "cache"
    if lock_file:
        install = detect_projects(root)[0].install
        await locked(sandbox, root, cache, f"export CI=false; {install}", lock_file)
    async with Bench.prepare(sandbox, root, detect_projects(root), cache=cache, network=True) as bench:
        before = await bench.run()
        assert before.tests == {
            "test/broken.test.js": "error",
            "test/[id].test.js::price::is two": "failed",
            "test/[id].test.js::price::passes": "passed",
            "test/[id].test.js::price::waits": "skipped",
        }, before.output
        assert git(root, "status", "--porcelain", "--ignored") == ""
        write(root, {"price.js": "exports.price = 2;"})
        after = await bench.run(["test/[id].test.js"])
    assert after.outcome == "passed", after.output
    assert only_fixes(before, after)


@slow
async def test_a_workspace_package_is_the_checkouts_own(sandbox, tmp_path):
    needs(sandbox, "npm")
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "pnpm-workspace.yaml": "packages: [lib, app]",
        "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
        "lib/index.js": "exports.price = 1;",
        "app/package.json": '{"name": "app", "dependencies": {"lib": "workspace:*"}}',
        "app/a.test.js": """
            const { price } = require("lib");
            require("node:test")("is two", () => require("node:assert").equal(price, 2));
        """,
    }
    root = commit(tmp_path / "repo", files)
    async with Bench.prepare(sandbox, root, detect_projects(root), cache=tmp_path, network=True) as bench:
        before = await bench.run()
        write(root, {"lib/index.js": "exports.price = 2;"})
        assert only_fixes(before, await bench.run()), before.output
