"""Every misbehaving command here is bounded, and aims only at what the test itself set up."""

import asyncio
import fcntl
import shlex
import socket
from pathlib import PurePosixPath

import pytest

from tests.sandboxes import commit, needs, write
from turnout.core.errors import Invalid
from turnout.sandbox import Limits, Mount, NoSandbox, find_sandbox

MIB = 2**20


def python(code):
    return f"python3 -c {shlex.quote(code)}"


async def test_a_command_runs_in_its_folder_with_its_variables(sandbox, tmp_path):
    (tmp_path / "a b").mkdir()
    command = r'echo "$WORD" > made; pwd; printf "le caf\351" >&2; exit 3'
    result = await sandbox.run(command, checkout=tmp_path, cwd="a b", env={"WORD": "$(hi)"})
    assert (result.exit_code, result.output, result.ended_by) == (3, "/checkout/a b\nle café", None)
    assert (tmp_path / "a b/made").read_text() == "$(hi)\n"


async def test_a_planted_file_and_variable_cannot_be_read(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted-variable")
    write(tmp_path, {"secret": "planted-file", "repo/readme": "visible"})
    (tmp_path / "repo/link").symlink_to(tmp_path / "secret")
    result = await sandbox.run(
        f"cat readme link ../secret {tmp_path}/secret; env", checkout=tmp_path / "repo"
    )
    assert "visible" in result.output
    assert "planted-" not in result.output


async def test_toolchains_under_the_home_folder_come_without_its_other_files(sandbox, tmp_path, monkeypatch):
    programs = {".nvm/v22/bin/node": "#!/bin/sh\necho node", ".cargo/bin/cargo": "echo cargo"}
    secrets = [".nvm/v22/etc/npmrc", ".cargo/credentials.toml", ".cargo/bin/deploy", ".netrc"]
    home = write(tmp_path / "home", programs | dict.fromkeys(secrets, "planted"))
    write(home, {".nvm/v22/include/node/node.h": "header\n", "repo/readme": ""})
    for program in programs:
        (home / program).chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.nvm/v22/bin:{home}/.cargo/bin")
    found = await find_sandbox(bubblewrap=sandbox.program)
    command = f"node; cargo; cd {home}; cat .nvm/v22/include/node/node.h {' '.join(secrets)}"
    result = await found.run(f"{command}; touch .nvm/v22/bin/new", checkout=home / "repo")
    assert result.output.startswith("node\ncargo\nheader\n")
    assert "planted" not in result.output
    assert not (home / ".nvm/v22/bin/new").exists()


@pytest.mark.parametrize("network", [False, True])
async def test_our_own_server_is_reached_only_with_the_network_on(sandbox, tmp_path, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 2)"
        result = await sandbox.run(python(code), checkout=tmp_path, network=network)
    assert ("ConnectionRefusedError" in result.output, result.exit_code) == (not network, not network)


async def test_git_can_be_read_but_not_written_and_its_settings_are_hidden(sandbox, tmp_path):
    commit(tmp_path, {"file": "text"})
    with (tmp_path / ".git/config").open("a") as config:
        config.write("[http]\nextraHeader = planted\n")
    command = "git log --format=%s; cat .git/config; touch .git/new; mv .git moved"
    result = await sandbox.run(command, checkout=tmp_path)
    assert result.output.startswith("Change\n")
    assert "planted" not in result.output
    assert (tmp_path / ".git/HEAD").exists()
    assert not (tmp_path / ".git/new").exists()


async def test_mounts_are_read_only_unless_asked(sandbox, tmp_path):
    write(tmp_path, {"in/file": "text", "out/file": "", "repo/file": ""})
    mounts = [
        Mount(tmp_path / "in", PurePosixPath("/in")),
        Mount(tmp_path / "out", PurePosixPath("/out"), True),
    ]
    await sandbox.run("cp /in/file /out; rm /in/file", checkout=tmp_path / "repo", mounts=mounts)
    assert (tmp_path / "out/file").read_text() == (tmp_path / "in/file").read_text() == "text"


async def test_a_command_has_no_privileges(sandbox, tmp_path):
    result = await sandbox.run("grep CapEff /proc/self/status; cat /proc/mounts", checkout=tmp_path)
    assert result.output.startswith("CapEff:\t0000000000000000\n")
    assert " /proc proc ro," in result.output


@pytest.mark.parametrize(
    ("command", "limits", "cap"),
    [
        ("timeout 20 sh -c 'while :; do :; done'", Limits(seconds=0.2), "time"),
        ("yes | head -c 20000000; sleep 20", Limits(output_bytes=MIB), "output"),
        (python("import time; b = b'x' * 2**27; time.sleep(20)"), Limits(memory_bytes=64 * MIB), "memory"),
        (python("bytes(2**31)"), Limits(memory_bytes=64 * MIB), "memory"),
        ("for i in $(seq 20); do sleep 20 & done; wait", Limits(processes=10), "processes"),
    ],
)
async def test_a_runaway_command_ends_at_its_cap(sandbox, tmp_path, command, limits, cap):
    result = await sandbox.run(f"{command} && touch finished", checkout=tmp_path, limits=limits)
    assert result.ended_by == cap
    assert result.exit_code != 0
    assert not (tmp_path / "finished").exists()


async def test_files_stop_growing_at_their_cap(sandbox, tmp_path):
    await sandbox.run("head -c 3000000 /dev/zero > big", checkout=tmp_path, limits=Limits(file_bytes=MIB))
    assert (tmp_path / "big").stat().st_size == MIB


async def test_long_output_keeps_its_head_and_tail(sandbox, tmp_path):
    result = await sandbox.run("seq 100000", checkout=tmp_path, limits=Limits(kept_output_bytes=14))
    assert result.output == "1\n2\n3\n4\n[588,881 bytes left out]\n100000\n"


async def test_cancelling_ends_even_a_detached_process(sandbox, tmp_path):
    command = "setsid flock lock sh -c 'touch started; sleep 300' >/dev/null 2>&1 & sleep 300"
    task = asyncio.create_task(sandbox.run(command, checkout=tmp_path))
    while not (tmp_path / "started").exists():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    with (tmp_path / "lock").open() as lock:
        async with asyncio.timeout(60):
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)


@pytest.mark.parametrize("command", ["node --eval 0", "go version", "java -version"])
async def test_runtimes_that_reserve_much_memory_start_under_a_small_cap(sandbox, tmp_path, command):
    needs(sandbox, command.split()[0])
    result = await sandbox.run(command, checkout=tmp_path, limits=Limits(memory_bytes=256 * MIB))
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("options", [{"cwd": "../x"}, {"cwd": "/tmp"}, {"env": {"A": "b\0--share-net"}}])
async def test_bad_arguments_are_refused(sandbox, tmp_path, options):
    with pytest.raises(Invalid):
        await sandbox.run("true", checkout=tmp_path, **options)


async def test_no_sandbox_comes_with_a_reason_and_a_remedy(tmp_path):
    assert "Install bubblewrap" in (await find_sandbox()).remedy
    assert "cannot be started" in (await find_sandbox(bubblewrap=tmp_path / "missing")).reason
    write(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1"})
    (tmp_path / "bwrap").chmod(0o755)
    found = await find_sandbox(bubblewrap=tmp_path / "bwrap")
    assert isinstance(found, NoSandbox)
    assert "uid map" in found.reason
    assert "user namespaces" in found.remedy
