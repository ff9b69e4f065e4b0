"""Reads the commits of a person's own repository, and changes nothing there."""

import asyncio
import os
import subprocess
from pathlib import Path

from turnout.core.errors import Invalid, NotConfigured


async def last_commit(folder: Path) -> tuple[Path, str]:
    """The top of the repository that holds the folder, and the commit that it is on."""
    top = await _git(folder, "rev-parse", "--show-toplevel", failure=f"{folder} is not in a git repository.")
    commit = await _git(folder, "rev-parse", "--verify", "HEAD", failure=f"{folder} has no commit yet.")
    return Path(top.removesuffix("\n")), commit.strip()


async def commits_since(root: Path, reference: str) -> tuple[str, str]:
    """Where HEAD left the reference's history, and all that has been committed since, as a patch."""
    unknown = f"{reference} is not a commit that shares history with HEAD. A shallow clone must fetch more."
    base = (await _git(root, "merge-base", "--end-of-options", reference, "HEAD", failure=unknown)).strip()
    diff = ("diff-tree", "-p", "--binary", "--find-renames", base, "HEAD")
    if not (patch := await _git(root, *diff, failure=f"The commits since {reference} cannot be read.")):
        raise Invalid(f"Nothing has been committed since {reference}.")
    return base, patch


async def _git(folder: Path, *arguments: str, failure: str) -> str:
    try:
        command = ["git", "-C", str(folder), *arguments]
        done = await asyncio.to_thread(lambda: subprocess.run(command, capture_output=True))
    except FileNotFoundError as error:
        raise NotConfigured("The git program was not found. Install it and put it on PATH.") from error
    if done.returncode:
        raise Invalid(f"{failure}\n{os.fsdecode(done.stderr)}".strip())
    return done.stdout.decode(errors="surrogateescape")
