"""No engine is started: a script in its place records the commands that it is given."""

from pathlib import PurePosixPath

import pytest

from tests.sandboxes import write
from turnout.sandbox import Limits, Mount, find_sandbox
from turnout.sandbox.container import Container


def engine(folder, name, on_run):
    script = f"""
        #!/bin/sh
        printf '%s\\n' "$@" > {folder}/$1
        for word; do case $word in --env-file=*) cp "${{word#*=}}" {folder}/env;; esac; done
        if [ $1 = run ]; then {on_run}; fi
    """
    write(folder, {name: script})
    (folder / name).chmod(0o755)
    return folder / name


@pytest.mark.parametrize(
    ("name", "own"), [("docker", "--env=HTTPS_PROXY="), ("podman", "--http-proxy=false")]
)
async def test_the_command_isolates_and_caps(tmp_path, name, own):
    checkout = write(tmp_path / "repo", {".git/HEAD": ""})
    await Container(engine(tmp_path, name, "true"), "image:1").run(
        "make test",
        checkout=checkout,
        cwd="web",
        mounts=[Mount(tmp_path / "a,b", PurePosixPath("/deps"))],
        env={"TOKEN": "planted"},
        limits=Limits(seconds=10, memory_bytes=1000, processes=2, file_bytes=50),
    )
    words = (tmp_path / "run").read_text().splitlines()
    assert {
        *("--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", own),
        *("--memory=1000", "--memory-swap=1000", "--pids-limit=16", "--ulimit=fsize=50"),
        "--workdir=/checkout/web",
    } <= set(words)
    assert [word for word in words if word.startswith("--mount")] == [
        f"--mount=type=bind,source={checkout},target=/checkout",
        f"--mount=type=bind,source={checkout}/.git,target=/checkout/.git,readonly",
        f'--mount=type=bind,"source={tmp_path}/a,b",target=/deps,readonly',
    ]
    assert words[-7:] == ["image:1", "-s", "KILL", "15", "sh", "-c", "make test"]
    assert "planted" not in "".join(words)
    assert "TOKEN=planted\n" in (tmp_path / "env").read_text()


@pytest.mark.parametrize("user", [0, 1000])
async def test_podman_is_asked_to_keep_ids_only_when_it_is_rootless(tmp_path, monkeypatch, user):
    monkeypatch.setattr("os.getuid", lambda: user)
    await Container(engine(tmp_path, "podman", "true")).run("true", checkout=tmp_path)
    assert ("--userns=keep-id" in (tmp_path / "run").read_text()) == bool(user)


@pytest.mark.parametrize(("on_run", "seconds", "cap"), [("sleep 20", 1, "time"), ("exit 137", 60, "memory")])
async def test_a_capped_container_is_removed(tmp_path, on_run, seconds, cap):
    container = Container(engine(tmp_path, "docker", on_run))
    result = await container.run("true", checkout=tmp_path, network=True, limits=Limits(seconds=seconds))
    *removal, name = (tmp_path / "rm").read_text().split()
    assert (result.ended_by, removal) == (cap, ["rm", "--force"])
    assert f"--name={name}\n" in (tmp_path / "run").read_text()
    assert "--network" not in (tmp_path / "run").read_text()


async def test_an_engine_that_is_not_running_is_no_sandbox(tmp_path):
    found = await find_sandbox(engine=engine(tmp_path, "docker", "echo 'Cannot connect'; exit 1"))
    assert found.reason == "docker could not run a command: Cannot connect."
    assert found.remedy.startswith("Start docker")
