"""The fix benchmark's cases. Each file in cases/ plants a bug in one of the clean projects in projects/."""

import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from turnout.sandbox import Sandbox
from turnout.testbed import Bench, TestRun, detect_projects, is_test_file

HERE = Path(__file__).parent
GIT = ("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")


class Edit(BaseModel):
    path: str
    clean: str
    buggy: str


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    project: str
    ticket: str
    difficulty: Literal["easy", "medium", "hard"] | None = None
    decline: Literal["not_reproducible", "not_a_code_change", "needs_information"] | None = None
    plant: list[Edit] = []
    hidden_tests: str = ""

    @property
    def clean_tree(self) -> Path:
        return HERE / "projects" / self.project

    @property
    def language(self) -> Literal["python", "javascript"]:
        return "javascript" if (self.clean_tree / "package.json").exists() else "python"

    @property
    def hidden_path(self) -> str:
        return "tests/test_hidden.py" if self.language == "python" else "test/hidden.test.js"

    def lay_out(self, folder: Path) -> Path:
        """Make `folder` a git repository whose one commit, on main, has the bug."""
        shutil.copytree(
            self.clean_tree, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
        )
        for edit in self.plant:
            before, after = (folder / edit.path).read_text().split(edit.clean)
            (folder / edit.path).write_text(before + edit.buggy + after)
        _commit_all(folder)
        return folder

    async def judge(self, sandbox: Sandbox, tree: Path) -> TestRun:
        """Run the hidden and the original tests on the code in `tree`; the outcome "passed" means fixed."""

        def not_code(folder: str, names: list[str]) -> list[str]:
            # Links too: the copy is written to from outside the sandbox.
            paths = (Path(folder, name) for name in names if name not in (".git", "tests", "test"))
            code = {path.name for path in paths if not path.is_symlink() and not is_test_file(path.name)}
            return [name for name in names if name not in code]

        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "tree")
            shutil.copytree(tree, root, ignore=not_code)
            tests = Path(self.hidden_path).parent
            shutil.copytree(self.clean_tree / tests, root / tests)
            (root / self.hidden_path).write_text(self.hidden_tests)
            _commit_all(root)
            projects = detect_projects(self.clean_tree)
            async with Bench.prepare(sandbox, root, projects, cache=Path(scratch), network=False) as bench:
                run = await bench.run()
        if not any(name.startswith(self.hidden_path) for name in run.tests) and not self.decline:
            run.tests[self.hidden_path] = "error"  # the code ended the run before they started
        return run


def _commit_all(folder: Path) -> None:
    for command in ("init -q -b main", "add --all", "commit -q --no-gpg-sign --no-verify -m Import"):
        subprocess.run([*GIT, *command.split()], cwd=folder, check=True)


def load_cases() -> list[Case]:
    files = sorted((HERE / "cases").glob("*.toml"))
    return [Case(name=file.stem, **tomllib.loads(file.read_text())) for file in files]
