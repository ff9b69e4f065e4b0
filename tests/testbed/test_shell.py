import socket

import psutil
import pytest

from tests.sandboxes import commit, git
from turnout.sandbox import Limits
from turnout.sandbox.protocol import MIB
from turnout.testbed import Bench, Project

INSTALL = (
    "mkdir -p node_modules/.bin dist /deps/tools/bin; echo built > dist/app;"
    " echo 'echo linted' > node_modules/.bin/lint; chmod +x node_modules/.bin/lint"
)


@pytest.fixture
def root(tmp_path):
    return commit(tmp_path / "repo", {"code": "base\n"})


@pytest.fixture
def prepare(sandbox, root, tmp_path):
    def prepare(*projects, **options):
        projects = projects or [Project(install=INSTALL, test="true")]
        return Bench.prepare(sandbox, root, projects, cache=tmp_path / "cache", network=False, **options)

    return prepare


async def test_it_works_on_the_root_with_the_dependencies_and_the_history(prepare, root):
    async with prepare() as bench:
        result = await bench.shell("git blame -s code; echo new >> code; git diff; git log --format=%s; lint")
        assert result.output.endswith("+new\nChange\nlinted\n")
        assert "1) base\n" in result.output
        assert (root / "code").read_text() == "base\nnew\n"
        assert bench.lent == ["dist", "node_modules"]
        assert (await bench.shell("cat dist/app; exit 3")).exit_code == 3
        async with bench.fresh_tree() as tree:
            assert (
                await bench.execute(bench.projects[0], "cat code dist/app", tree)
            ).output == "base\nbuilt\n"


async def test_its_output_is_plain_and_a_command_may_be_long(prepare):
    async with prepare() as bench:
        result = await bench.shell(f"# {'x' * 200_000}\n" + r"printf '\033[32mok\033[0m\0\n'")
        assert result.output == "ok\n"


async def test_it_works_when_the_install_failed(prepare):
    async with prepare(Project(install="echo no such package; false", test="true")) as bench:
        assert "no such package" in bench.problem.partition("\n")[2]
        assert (await bench.shell("cat code")).output == "base\n"


async def test_one_failed_project_leaves_the_others_usable(prepare):
    async with prepare(Project(install="false", test="a"), Project(install=INSTALL, test="b")) as bench:
        assert bench.problem is None
        assert bench.notes == [bench.problem_of(bench.projects[0])]
        assert (await bench.shell("lint")).output == "linted\n"


async def test_it_reaches_no_server_file_or_credential_of_the_host(prepare, root, tmp_path, monkeypatch):
    (tmp_path / "private").write_text("planted")
    monkeypatch.setenv("SOME_TOKEN", "planted")
    git(root, "remote", "add", "origin", "https://me:planted@example.com/repo")
    async with prepare() as bench:
        with socket.create_server(("127.0.0.1", 0)) as server:
            result = await bench.shell(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}")
        assert "refused" in result.output
        seen = (await bench.shell(f"cat {tmp_path}/private .git/config; env; git remote -v")).output
        assert "HOME=" in seen
        assert "planted" not in seen


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "node_modules/new", "/deps/tools/bin/new"])
async def test_it_cannot_write_to_git_or_the_install(prepare, path):
    async with prepare() as bench:
        assert "Read-only" in (await bench.shell(f"touch {path}")).output


@pytest.mark.parametrize(("then", "cap"), [("true", None), ("wait", "time")])
async def test_nothing_outlives_its_call(prepare, then, cap):
    async with prepare() as bench:
        assert (await bench.shell(f"setsid sleep 4321 & {then}", seconds=1)).ended_by == cap
    assert ["sleep", "4321"] not in [each.info["cmdline"] for each in psutil.process_iter(["cmdline"])]


async def test_it_cannot_fill_the_disk_in_one_call_or_many(prepare, root):
    async with prepare(limits=Limits(disk_bytes=8 * MIB)) as bench:
        assert "not supported" in (await bench.shell("echo kept > note; fallocate -l 1M quick")).output
        result = await bench.shell("mkdir big; head -c 20M /dev/zero > big/one; sleep 60")
        assert result.ended_by == "disk"
        assert not (root / "big").exists()
        caps = [(await bench.shell(f"head -c 3M /dev/zero > part{n}")).ended_by for n in range(4)]
        assert caps == [None, None, "disk", "disk"]
        assert (root / "note").read_text() == "kept\n"


async def test_an_install_may_write_git_hooks_which_go_nowhere(prepare, root):
    git(root, "tag", "v1")
    hooks = "echo x > .git/hooks/pre-commit && git config core.hooksPath .husky && git describe --tags > seen"
    async with prepare(Project(install=hooks, test="true")) as bench:
        assert (await bench.shell("cat seen")).output == "v1\n"
    assert not (root / ".git/hooks/pre-commit").exists()
    assert "husky" not in (root / ".git/config").read_text()
