"""Build output and scratch files, which stay out of a change even where the repository ignores nothing."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from turnout.code.staging import ChangedFile
from turnout.testbed import is_test_file

FOLDER = ".scratch"

_ANYWHERE = (
    *("__pycache__/", "*.py[co]", "*.egg-info/", ".*_cache/", ".hypothesis/", ".tox/", ".nox/", ".venv/"),
    *(".coverage", ".coverage.*", "node_modules/", ".nyc_output/", ".tap/", ".eslintcache", "*.tsbuildinfo"),
    *("*.orig", "*.rej", "*.bak", "*.swp", "*~", "nohup.out", f"/{FOLDER}/"),
)
_OUTPUT_FOLDERS = ("build", "dist", "target", "coverage", "htmlcov", "venv", "tmp")
_SCRATCH_NAME = re.compile(
    r"(scratch|repro|reproduce|tmp|temp|debug|out|output|notes)([._-].*|\d*)|.*\.(log|tmp|out)|coverage\.xml"
)
_SCRIPT = re.compile(r"(?!conftest\.|setup\.|\.|.*\.config\.).*\.(py|[cm]?[jt]s|sh)")


def ignored_in(top_level: Collection[str]) -> list[str]:
    """As lines of a .gitignore. A repository that has a folder called build keeps source there."""
    return [*_ANYWHERE, *(f"/{name}/" for name in _OUTPUT_FOLDERS if name not in top_level)]


def scratch_files(files: Sequence[ChangedFile], patch: str, named: str) -> list[str]:
    """New files that look like a by-product, that nothing in the patch uses and that `named` leaves out."""
    added = "\n".join(line for line in patch.split("\n") if line[:1] == "+" and line[:4] != "+++ ")

    def is_scratch(path: PurePosixPath) -> bool:
        name, stem = re.escape(path.name), re.escape(path.stem)
        if re.search(rf"(?<![\w.-]){name}\b", named) or re.search(
            rf"(import|require|from).*\b{stem}\b", added
        ):
            return False
        if is_test_file(str(path)):
            return False
        return bool(
            _SCRATCH_NAME.fullmatch(path.name) or (len(path.parts) == 1 and _SCRIPT.fullmatch(path.name))
        )

    return [each.path for each in files if each.status == "A" and is_scratch(PurePosixPath(each.path))]
