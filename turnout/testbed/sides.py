"""A patch split into its tests and its code, and the trees that combine those with the base commit."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from turnout.testbed import patches
from turnout.testbed.bench import Bench
from turnout.testbed.definitions import Definition, switched_off, tests_in, without_comments
from turnout.testbed.files import MAX_SOURCE_BYTES, is_plain_path
from turnout.testbed.patches import FileChange
from turnout.testbed.related import is_test_file, only_looks_like_a_test
from turnout.testbed.results import TestRun
from turnout.testbed.tree import Tree
from turnout.testbed.weakening import configures_runner

MISSING_PACKAGE = re.compile(
    r"No module named|Cannot find (module|package)|Failed to (load url|resolve import)"
)


class Side(StrEnum):
    BASE = "base"
    TESTS = "tests"  # the patch's tests on the old code
    CODE = "code"  # the old tests on the patch's code
    BOTH = "both"


class Run(NamedTuple):
    side: Side
    files: list[str]
    alone: bool  # only the tests that the patch adds or changes
    seconds: float


class Sides:
    def __init__(
        self, bench: Bench, patched: Bench, changes: list[FileChange], stack: AsyncExitStack
    ) -> None:
        self.tests, self.code = split(changes, bench)
        self.sources: dict[str, tuple[bytes, bytes]] = {}  # each changed file, before and after
        self.runs: list[Run] = []
        self._benches = {Side.BASE: bench, Side.TESTS: bench, Side.CODE: patched, Side.BOTH: patched}
        self._stack = stack
        self._trees: dict[tuple[Side, bool], Tree] = {}
        self._known: dict[tuple[Side, bool, frozenset[str]], TestRun] = {}

    @classmethod
    @asynccontextmanager
    async def of(cls, bench: Bench, patch: str) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            patched = await stack.enter_async_context(bench.with_dependencies_of(patch))
            sides = cls(bench, patched, patches.changes_of(patch), stack)
            old, new = (await sides.tree(Side.BASE)).path, (await sides.tree(Side.BOTH)).path
            for change in (*sides.tests, *sides.code):
                sides.sources[change.path] = (_source(old, change.old), _source(new, change.new))
            yield sides

    def changed_tests(self, path: str) -> list[Definition]:
        """Those that the patch adds to the file, or changes in more than comments and layout."""
        old, new = (tests_in(path, source) for source in self.sources[path])
        known = {test.code for test in old}
        return [test for test in new if test.code not in known]

    def only_rewords(self, change: FileChange) -> bool:
        old, new = (
            [line.rstrip() for line in without_comments(change.path, source) if line.strip()]
            for source in self.sources[change.path]
        )
        return old == new and any(self.sources[change.path]) and change.old in ("", change.new)

    async def tree(self, side: Side, *, alone: bool = False) -> Tree:
        if (side, alone) not in self._trees:
            bench = self._benches[side]
            path = await self._stack.enter_async_context(bench.fresh_tree())
            tests = self.tests if side in (Side.TESTS, Side.BOTH) else []
            await patches.apply([*tests, *(self.code if side in (Side.CODE, Side.BOTH) else [])], path)
            if alone:
                await asyncio.to_thread(self._switch_off_others, path)
            self._trees[side, alone] = Tree(bench, path)
        return self._trees[side, alone]

    async def run(
        self,
        side: Side,
        files: Sequence[str],
        *,
        alone: bool = False,
        seconds: float | None = None,
        again: bool = False,
    ) -> TestRun:
        """Run those of the files that the side has. A run is made only once, unless asked for `again`."""
        key = (side, alone, frozenset(files))
        if key in self._known and not again:
            return self._known[key]
        tree = await self.tree(side, alone=alone)
        if present := [file for file in files if (tree.path / file).exists()]:
            run = await tree.run(present, seconds=seconds)
            self.runs.append(Run(side, present, alone, round(run.seconds, 2)))
        else:
            run = TestRun()
        if (
            side is Side.TESTS
            and self._benches[side] is not self._benches[Side.BOTH]
            and MISSING_PACKAGE.search(run.output)
        ):
            # A test that only lacks a package which the patch adds shows nothing about the code.
            self._benches[side] = self._benches[Side.BOTH]
            self._trees = {each: tree for each, tree in self._trees.items() if each[0] is not side}
            return await self.run(side, files, alone=alone, seconds=seconds, again=True)
        self._known[key] = run
        return run

    async def run_without_new_files(self, files: Sequence[str], *, seconds: float) -> TestRun:
        """The base commit's results. A command such as `pytest tests` has some even when given new files."""
        base = await self.tree(Side.BASE)
        if any((base.path / file).exists() for file in files):
            return await self.run(Side.BASE, files, seconds=seconds)
        async with self._benches[Side.BASE].fresh_tree() as path:
            empty = [
                file
                for file in files
                if is_plain_path(path, file) and not any(map(Path.is_file, (path / file).parents))
            ]
            for file in empty:
                (path / file).parent.mkdir(parents=True, exist_ok=True)
                (path / file).touch()
            run = await Tree(self._benches[Side.BASE], path).run(empty, seconds=seconds)
        self.runs.append(Run(Side.BASE, [], False, round(run.seconds, 2)))
        tests = {
            name: status for name, status in run.tests.items() if not any(file in name for file in empty)
        }
        return run.model_copy(update={"tests": {} if run.crashed else tests})

    def _switch_off_others(self, tree: Path) -> None:
        for path in (change.new for change in self.tests if change.new):
            if changed := self.changed_tests(path):
                source = self.sources[path][1]
                others = [test for test in tests_in(path, source) if test not in changed]
                (tree / path).write_bytes(switched_off(source, others))


def split(changes: list[FileChange], bench: Bench) -> tuple[list[FileChange], list[FileChange]]:
    """The changes to tests, with their helpers, data and runner's settings; and all the others."""

    def is_test(path: str) -> bool:
        file = PurePosixPath(path)
        if is_test_file(path) and only_looks_like_a_test(bench.root, path):
            return False
        if file.parts[1:2] != ("test",) or file.suffix != ".py" or is_test_file(file.name):
            return is_test_file(path)
        # A product can have a module called test, as in django/test/client.py.
        beside = (*bench.files, *(change.new for change in changes))
        return any(
            each.startswith(f"{file.parts[0]}/test/") and is_test_file(PurePosixPath(each).name)
            for each in beside
        )

    tests = [each for each in changes if is_test(each.old) or is_test(each.new) or configures_runner(each)]
    written = "\n".join(each.added for each in tests)
    tests += [each for each in changes if each not in tests and _is_fixture_of(written, each.path)]
    return tests, [each for each in changes if each not in tests]


def _is_fixture_of(tests: str, path: str) -> bool:
    """Outside the tests' folders, fixtures may as well be an application's first data."""
    file = PurePosixPath(path)
    return "fixtures" in file.parts[:-1] and file.name in tests


def _source(tree: Path, path: str) -> bytes:
    """Nothing for a file that is missing, a link or huge."""
    file = tree / path
    is_readable = is_plain_path(tree, path) and file.is_file() and file.stat().st_size <= MAX_SOURCE_BYTES
    return file.read_bytes() if is_readable else b""
