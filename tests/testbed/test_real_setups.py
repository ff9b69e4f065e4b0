"""`turnout prove` on repositories as they are set up, with real installs from the registries."""

import json

import pytest

from benchmarks.proof.cases import Case, made_up
from tests.commands import turnout
from tests.sandboxes import slow

pytestmark = pytest.mark.timeout(400)  # the first run fetches programs from conda-forge

PYTHON = {"shop.py": "def price():\n    return 1\n"}
PYTHON_FIX = {"shop.py": "def price():\n    return 2\n"}
PYTHON_TEST = {"test_shop.py": "import shop\n\ndef test_price():\n    assert shop.price() == 2\n"}
NODE = {"shop.js": "exports.price = 1;\n"}
NODE_FIX = {"shop.js": "exports.price = 2;\n"}
NODE_TEST = {
    "shop.test.js": "const assert = require('assert');\n"
    "require('node:test')('price', () => assert.equal(require('./shop').price, 2));\n"
}


def package(**fields):
    fields["scripts"] = {"test": "node --test"} | fields.get("scripts", {})
    return {"package.json": json.dumps({"name": "shop", "version": "1.0.0"} | fields, indent=2)}


@pytest.fixture
def prove(sandbox, tmp_path):
    async def prove(case):
        root = case.lay_out(tmp_path / "repo")
        (tmp_path / "fix.patch").write_bytes(case.patch(root, case.code))
        return (await turnout("prove", "--repo", root, "--patch", "fix.patch", "--json", cwd=tmp_path)).json

    return prove


def case(*parts):
    return Case("shop", *({path: text.encode() for path, text in files.items()} for files in parts))


@pytest.mark.parametrize(
    "name",
    [
        "mocha",
        *(pytest.param(each, marks=slow) for each in ("jest", "pnpm-workspace", "django-on-postgresql")),
    ],
)
async def test_a_fix_is_proven_with_no_override(prove, name):
    proof = await prove(next(each for each in made_up() if each.name == name))
    assert (proof["status"], proof["weak"], len(proof["fixed"])) == ("proven", False, 1), proof


async def test_a_fix_can_add_a_python_dependency(prove):
    fix = {"requirements.txt": "six\n", "shop.py": "import six\n\ndef price():\n    return 1 + six.PY3\n"}
    proof = await prove(case(PYTHON | {"requirements.txt": ""}, PYTHON_TEST, fix))
    assert (proof["status"], proof["fixed"]) == ("proven", ["test_shop.py::test_price"]), proof


async def test_a_fix_can_add_a_node_dependency(prove):
    fix = package(dependencies={"ms": "^2.1.3"}) | {"shop.js": "exports.price = require('ms')('2ms');\n"}
    proof = await prove(case(NODE | package(), NODE_TEST, fix))
    assert proof["status"] == "proven", proof


@pytest.mark.parametrize(
    ("base", "tests", "fix"),
    [
        (
            PYTHON | {"requirements.txt": ""},
            PYTHON_TEST,
            PYTHON_FIX | {"requirements.txt": "six @ file:///x\n"},
        ),
        (NODE | package(), NODE_TEST, NODE_FIX | package(dependencies={"ms": "file:../x"})),
    ],
    ids=["pip", "npm"],
)
async def test_a_new_dependency_is_only_a_name_and_a_version(prove, base, tests, fix):
    proof = await prove(case(base, tests, fix))
    assert proof["status"] != "proven"
    assert "no address, path or option" in proof["reason"]


async def test_an_install_may_write_git_hooks_and_leaves_the_real_ones_alone(prove, tmp_path):
    hook = "echo lint > .git/hooks/pre-commit && git config core.hooksPath .hooks"
    base = NODE | package(devDependencies={"ms": "2"}, scripts={"prepare": hook})
    proof = await prove(case(base, NODE_TEST, NODE_FIX))
    assert (proof["status"], proof["notes"]) == ("proven", []), proof
    assert not (tmp_path / "repo/.git/hooks/pre-commit").exists()


@slow
async def test_a_development_tool_that_cannot_be_installed_is_left_out_and_named(prove):
    base = PYTHON | {"requirements.txt": "", "requirements-dev.txt": "pytest\nsix==0.0.999\n"}
    proof = await prove(case(base, PYTHON_TEST, PYTHON_FIX))
    assert proof["status"] == "proven", proof
    assert "without six==0.0.999" in " ".join(proof["notes"])


@slow
async def test_the_python_that_the_repository_asks_for_is_used_and_redis_starts_empty(prove):
    workflow = "jobs:\n  test:\n    services:\n      cache:\n        image: redis:7\n"
    base = PYTHON | {
        ".python-version": "3.13",
        "requirements.txt": "redis",
        ".github/workflows/ci.yml": workflow,
    }
    test = (
        "import os, sys, redis, shop\n\ndef test_price():\n"
        "    assert sys.version_info[:2] == (3, 13)\n"
        "    assert redis.from_url(os.environ['REDIS_URL']).incr('runs') + 1 == shop.price()\n"
    )
    proof = await prove(case(base, {"test_shop.py": test}, PYTHON_FIX))
    assert proof["status"] == "proven", proof


async def test_lfs_files_are_named_as_missing(prove):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
    base = NODE | package() | {".gitattributes": "*.bin filter=lfs\n", "sample.bin": pointer}
    proof = await prove(case(base, NODE_TEST, NODE_FIX))
    assert "only their pointers: sample.bin" in " ".join(proof["notes"])
