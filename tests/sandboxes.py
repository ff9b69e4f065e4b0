"""The `sandbox` fixture, and small repositories to run in it."""

import os
import subprocess
import textwrap

import pytest

from cli.runtime.programs import find_program
from turnout.core.errors import NotConfigured
from turnout.sandbox import NoSandbox, find_sandbox

slow = pytest.mark.skipif(
    not os.environ.get("TURNOUT_SLOW_TESTS"), reason="It is slow. TURNOUT_SLOW_TESTS=1 runs it."
)


@pytest.fixture(scope="session")
async def sandbox():
    try:
        found = await find_sandbox(bubblewrap=await find_program("bwrap", package="bubblewrap"))
    except NotConfigured as error:
        left_out(f"This test needs a sandbox. {error}")
    if isinstance(found, NoSandbox):
        left_out(f"This test needs a sandbox. {found}")
    return found


def left_out(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def needs(sandbox, program):
    if program not in sandbox.toolchains.programs:
        pytest.skip(f"This test needs {program} on PATH.")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return root


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", root, *identity, *arguments], text=True)


def commit(root, files):
    write(root, files)
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Change")
    return root
