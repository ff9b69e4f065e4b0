import asyncio
import os
import subprocess
import threading
from datetime import UTC, datetime, timedelta, timezone

import pytest

from cli.standins.github import GitHubStandIn
from cli.standins.server import Reply, lose_reply
from turnout.code.git import Remote
from turnout.code.staging import Staging
from turnout.core.errors import Conflict, Invalid, NotConfigured, Refused, Unavailable

REPO = "acme/shop"
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
FILES = {"cart.py": "total = 1\n", ".gitignore": "*.log\n"}


@pytest.fixture
def github(tmp_path):
    with GitHubStandIn(tmp_path / "github") as github:
        github.add_repository(REPO, FILES)
        yield github


@pytest.fixture
def remote(github):
    return Remote(f"{github.url}/{REPO}.git", token=github.token)


@pytest.fixture
def clone(github, tmp_path):
    git(tmp_path, "clone", "--quiet", f"github/{REPO}.git", "my clone")
    return tmp_path / "my clone"


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=environment, text=True).strip()


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


async def patch_of(checkout):
    await (staging := Staging(checkout)).start("", ignored=())
    await staging.accept(await staging.changes())
    return await staging.patch()


async def push_fix(remote, branch="fix/A-1", *, file="cart.py", at=NOON):
    async with remote.checkout(await remote.head_of("HEAD")) as checkout:
        (checkout.path / file).parent.mkdir(parents=True, exist_ok=True)
        (checkout.path / file).write_text("total = 2\n")
        commit = await checkout.commit(await patch_of(checkout), "Fix the total", at=at)
        await checkout.push(branch)
    return commit


async def test_branches_are_found_by_their_exact_names(github, remote):
    commits = {name: github.commit_as_person(REPO, name, {"a": name}) for name in ("fix/A-1", "old/fix/A-2")}

    assert await remote.default_branch() == "main"
    assert await remote.head_of("HEAD") == await remote.head_of("main")
    assert await remote.branches("fix/") == {"fix/A-1": commits["fix/A-1"]}
    assert await remote.head_of("fix/A-2") is await remote.head_of("fix/A") is None


async def test_a_checkout_is_shallow_temporary_and_holds_no_token(github, remote):
    base = github.commit_as_person(REPO, "main", {"cart.py": "total = 3\n"})
    github.commit_as_person(REPO, "main", {"cart.py": "total = 4\n"})

    async with remote.checkout(base) as checkout:
        assert (checkout.path / "cart.py").read_text() == "total = 3\n"
        assert git(checkout.path, "rev-list", "HEAD") == base
        assert "http" not in (checkout.path / ".git/config").read_text()
        (checkout.path / "cart.py").unlink()
        commit = await checkout.commit(await patch_of(checkout), "Drop the cart", at=NOON)
        await checkout.push("fix/A-1")

    assert await remote.head_of("fix/A-1") == commit
    assert not checkout.path.exists()


async def test_a_patch_carries_every_byte_to_another_checkout(github, remote):
    attributes = "* text=auto eol=crlf ident filter=lfs -diff\n*.txt working-tree-encoding=UTF-16\n"
    original = {"dos.bat": b"a\r\nb\r\n", "old.txt": b"caf\xe9\n", "id.c": b"$Id$\n", "gone": b"x\n"}
    github.commit_as_person(REPO, "main", original)
    base = github.commit_as_person(REPO, "main", {".gitattributes": attributes})
    edits = {
        "dos.bat": b"a\r\nc  \r\n",
        "old.txt": b"th\xe9\n",
        "new.md": b"no newline",
        "-dash é/empty": b"",
        "image": b"\0\1\2",
    }

    async with remote.checkout(base) as first, remote.checkout(base) as second:
        before = files_in(first.path)
        assert original.items() <= before.items()
        for name, content in edits.items():
            (first.path / name).parent.mkdir(exist_ok=True)
            (first.path / name).write_bytes(content)
        (first.path / "gone").unlink()
        (first.path / "cart.py").chmod(0o755)
        patch = await patch_of(first)
        await second.apply(patch)

        assert "+c  \r\n" in patch
        assert files_in(second.path) == files_in(first.path)
        assert await second.commit(patch, "Fix", at=NOON) == await first.commit(patch, "Fix", at=NOON)

        (first.path / "later.log").write_text("x")
        await first.reset()
        assert files_in(first.path) == before
        with pytest.raises(Refused, match="git apply failed"):
            await second.apply(patch)


async def test_the_same_fix_is_the_same_commit_and_may_be_pushed_again(remote, tmp_path):
    commit = await push_fix(remote)

    assert await push_fix(remote, at=NOON.astimezone(timezone(timedelta(hours=9)))) == commit
    assert await push_fix(remote, at=NOON.replace(tzinfo=None)) == commit
    log = git(tmp_path / f"github/{REPO}.git", "log", "-1", "--format=%an %at %s", "fix/A-1")
    assert log == f"Turnout {NOON.timestamp():.0f} Fix the total"


async def test_a_persons_work_is_neither_overwritten_nor_deleted(github, remote):
    ours = await push_fix(remote)
    theirs = github.commit_as_person(REPO, "fix/A-1", {"notes": "mine"})

    with pytest.raises(Conflict, match="fix/A-1"):
        await push_fix(remote)
    with pytest.raises(Conflict, match="main"):
        await push_fix(remote, "main")  # even though it would be a fast-forward
    assert not await remote.delete_branch("fix/A-1", expected=ours)
    assert await remote.head_of("fix/A-1") == theirs


async def test_a_commit_that_arrives_during_a_deletion_survives(github, remote):
    ours = await push_fix(remote)

    def overtake(request, serve):
        github.commit_as_person(REPO, "fix/A-1", {"notes": "mine"})
        return serve()

    github.interfere("POST", ".*/git-receive-pack", overtake)
    assert not await remote.delete_branch("fix/A-1", expected=ours)
    assert "fix/A-1" in github.branches(REPO)


async def test_writes_whose_replies_were_lost_can_be_repeated(github, remote):
    github.interfere("POST", ".*/git-receive-pack", lose_reply)

    with pytest.raises(Unavailable):
        await push_fix(remote)
    commit = await push_fix(remote)
    with pytest.raises(Unavailable):
        await remote.delete_branch("fix/A-1", expected=commit)

    assert await remote.delete_branch("fix/A-1", expected=commit)
    assert github.branches(REPO) == ["main"]


@pytest.mark.parametrize("route", [("GET", ".*/info/refs"), ("POST", ".*/git-receive-pack")])
@pytest.mark.parametrize(("status", "error"), [(503, Unavailable), (429, Unavailable), (403, Refused)])
async def test_http_failures_are_passing_or_final(github, remote, route, status, error):
    github.refuse(*route, Reply(status))
    with pytest.raises(error, match=str(status)):
        await push_fix(remote)


async def test_refusals_say_why(github, remote):
    with pytest.raises(Refused, match="expired"):
        await Remote(remote.url, token="stale").default_branch()
    with pytest.raises(Refused, match="not found"):
        await Remote(f"{github.url}/acme/nothing.git", token=github.token).default_branch()
    with pytest.raises(Refused, match="`workflows` permission"):
        await push_fix(remote, file=".github/workflows/ci.yml")
    with pytest.raises(Refused, match="not our ref"):
        async with remote.checkout("1" * 40):
            pass
    github.commit_as_person(REPO, "fix", {"a": "b"})
    with pytest.raises(Refused, match="'refs/heads/fix' exists"):
        await push_fix(remote)


async def test_a_token_that_the_server_echoes_is_not_repeated(github, remote):
    echo = Reply(403, headers={"Content-Type": "text/plain"}, chunks=[f"No, {github.token}".encode()])
    github.refuse("GET", ".*", echo)
    with pytest.raises(Refused, match=r"No, \[redacted\]"):
        await remote.default_branch()


async def test_a_redirect_is_not_followed(github, remote, tmp_path):
    with GitHubStandIn(tmp_path / "other") as other:
        location = f"{other.url}/{REPO}.git/info/refs?service=git-upload-pack"
        github.refuse("GET", ".*", Reply(302, headers={"Location": location}))
        with pytest.raises(Refused, match="302"):
            await remote.default_branch()
        assert not other.exchanges


async def test_a_silent_server_times_out(github):
    done = threading.Event()
    github.interfere("GET", ".*", lambda request, serve: done.wait() and None)
    with pytest.raises(Unavailable, match="took over"):
        await Remote(f"{github.url}/{REPO}.git", timeout=0.1).default_branch()
    done.set()


async def test_cancelling_ends_git_and_its_children(github, remote):
    asked, done = threading.Event(), threading.Event()
    github.interfere("GET", ".*", lambda request, serve: asked.set() or (done.wait() and None))

    def running():
        return subprocess.check_output(["ps", "-A", "-ww", "-o", "args"], text=True).count(remote.url)

    task = asyncio.create_task(remote.default_branch())
    await asyncio.to_thread(asked.wait)
    assert running() > 1
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running()
    done.set()


async def test_a_local_repository_gains_a_branch_and_nothing_else(clone, tmp_path):
    (clone / "cart.py").write_text("staged\n")
    git(clone, "add", "cart.py")
    (clone / "cart.py").write_text("unsaved\n")
    for name in ("pre-receive", "post-receive", "reference-transaction"):
        (hook := clone / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch '{clone}/hook-ran'\n")
        hook.chmod(0o755)

    def state():
        return files_in(clone), (clone / ".git/index").read_bytes(), (clone / ".git/HEAD").read_bytes()

    before, remote = state(), Remote(str(clone))
    commit = await push_fix(remote)
    assert git(clone, "rev-parse", "fix/A-1") == commit
    assert await remote.delete_branch("fix/A-1", expected=commit)
    assert await remote.branches("fix/") == {}
    assert state() == before


async def test_a_branch_that_a_person_has_checked_out_is_not_deleted(clone):
    remote = Remote(str(clone))
    commit = await push_fix(remote)
    git(clone, "config", "receive.denyDeleteCurrent", "ignore")
    git(clone, "switch", "--quiet", "fix/A-1")

    assert not await remote.delete_branch("fix/A-1", expected=commit)
    assert await remote.head_of("fix/A-1") == commit


async def test_a_detached_shallow_local_repository_will_do(github, tmp_path):
    github.commit_as_person(REPO, "main", {"a": "b"})
    git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{tmp_path}/github/{REPO}.git", "ci")
    git(tmp_path / "ci", "switch", "--quiet", "--detach")
    remote = Remote(str(tmp_path / "ci"))

    assert await remote.default_branch() == "HEAD"
    assert await push_fix(remote) == await remote.head_of("fix/A-1")


async def test_the_users_git_settings_change_nothing(remote, clone, tmp_path, monkeypatch):
    expected = await push_fix(remote)
    settings = (
        f'[core]\nautocrlf=true\n[i18n]\ncommitEncoding=latin1\n[url "/none"]\ninsteadOf={remote.url}\n'
    )
    (tmp_path / ".gitconfig").write_text(settings)
    (clone / ".git/config").write_text(settings)
    monkeypatch.chdir(clone)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIR", str(clone / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Another")

    assert await push_fix(remote, "fix/A-2") == expected
    assert not (tmp_path / "index").exists()


async def test_what_is_no_usable_repository_is_named(github, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refused, match="no commits"):
        await Remote(str(github.add_repository("acme/empty", {}))).default_branch()
    for path in (".", "missing", "--version"):
        with pytest.raises(Refused, match="not the top folder of a git repository"):
            await Remote(path).default_branch()
    with pytest.raises(Invalid, match="credentials"):
        Remote(github.url.replace("//", "//user:secret@"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotConfigured, match="git program"):
        await Remote(".").default_branch()


async def test_names_never_become_options_or_patterns(github, remote):
    commit = await push_fix(remote, "--mirror")
    assert github.branches(REPO) == ["--mirror", "main"]
    for branch in ("*", "a:b", "a b", "a..b", ""):
        with pytest.raises(Invalid, match="branch"):
            await remote.delete_branch(branch, expected=commit)
    with pytest.raises(Invalid, match="commit id"):
        await remote.delete_branch("main", expected="--all")
