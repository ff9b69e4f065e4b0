"""A pull request's branch beside its base: what it changes, and whether the two merge."""

import os
from contextlib import suppress
from dataclasses import dataclass

from turnout.code.git import Checkout, Remote
from turnout.code.staging import Staging
from turnout.core.errors import Refused

DEPTH = 500  # commits of each, among which they must have one in common


@dataclass(frozen=True)
class BranchChange:
    base: str  # the commit that the patch applies to
    patch: str
    added: list[str]  # the paths of new files
    conflicts: list[str]  # the paths that could not be merged. Text files among them hold git's markers


async def change_of(remote: Remote, head: str, base: str, *, merging: bool) -> BranchChange:
    """All that `head` has changed since it left the base. With `merging`, as merged with the base's tip."""
    async with remote.checkout(head, depth=DEPTH, files=merging) as checkout:
        left_at = await _meeting_point(checkout, head, base)
        conflicts = await _merge(checkout, base) if merging else []
        tree = (await checkout.git("write-tree")).decode().strip() if merging else head
        staging = Staging(Checkout(remote, checkout.path, base if merging else left_at))
        await staging.hold(tree)
        added = [each.path for each in await staging.files() if each.status == "A"]
        return BranchChange(base if merging else left_at, await staging.patch(), added, conflicts)


async def conflicts_between(remote: Remote, head: str, base: str) -> list[str]:
    async with remote.checkout(head, depth=DEPTH, files=False) as checkout:
        if await _meeting_point(checkout, head, base) == base:
            return []
        await checkout.git("checkout", "--quiet", "--detach", head)
        return await _merge(checkout, base)


async def holds(remote: Remote, head: str, commit: str) -> bool:
    if head == commit:
        return True
    async with remote.checkout(head, depth=DEPTH, files=False) as checkout:
        return commit in (await checkout.git("rev-list", head)).decode().split()


async def _meeting_point(checkout: Checkout, head: str, base: str) -> str:
    await checkout.fetch(base, depth=DEPTH)
    with suppress(Refused):
        return (await checkout.git("merge-base", head, base)).decode().strip()
    raise Refused(f"The branch and its base have no commit in common among the last {DEPTH} of each.")


async def _merge(checkout: Checkout, base: str) -> list[str]:
    """Leaves the result in the index."""
    try:
        await checkout.git("merge", "--no-commit", "--no-ff", base, config={"merge.conflictStyle": "diff3"})
    except Refused:
        if not (unmerged := await checkout.git("diff", "--name-only", "--diff-filter=U", "-z")):
            raise
        await checkout.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=unmerged)
        return list(dict.fromkeys(os.fsdecode(each) for each in unmerged.split(b"\0") if each))
    return []
