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
_SCRATCH_NAME = re.compile(r"(scratch|repro|reproduce)([._-].*|\d*)|.*\.(log|tmp|out)")
# Inside a folder, these are as likely to be source.
_SCRATCH_AT_THE_ROOT = re.compile(r"(tmp|temp|debug|out|output|notes)([._-].*|\d*)|coverage\.xml")
_SCRIPT = re.compile(r"(?!conftest\.|setup\.|\.|.*\.config\.).*\.(py|[cm]?[jt]s|sh)")


def ignored_in(top_level: Collection[str]) -> list[str]:
    """As lines of a .gitignore. A repository that has a folder called build keeps source there."""
    return [*_ANYWHERE, *(f"/{name}/" for name in _OUTPUT_FOLDERS if name not in top_level)]


def scratch_files(files: Sequence[ChangedFile], patch: str, named: str) -> list[str]:
    """New files that look like a by-product, and that neither `named` nor the rest of the patch speaks of."""
    parts = re.split(r"^diff --git ", patch, flags=re.MULTILINE)

    def is_used(path: PurePosixPath) -> bool:
        others = "".join(part for part in parts if not part.startswith(f"a/{path} "))
        added = "\n".join(line for line in others.split("\n") if line[:1] == "+" and line[:4] != "+++ ")
        used_as = path.stem if _SCRIPT.fullmatch(path.name) else path.name
        return _has_word(named, path.name) or _has_word(added, used_as)

    new = (PurePosixPath(each.path) for each in files if each.status == "A")
    return [str(path) for path in new if _looks_like_scratch(path) and not is_used(path)]


def _looks_like_scratch(path: PurePosixPath) -> bool:
    patterns = [_SCRATCH_NAME, *([_SCRATCH_AT_THE_ROOT, _SCRIPT] if len(path.parts) == 1 else [])]
    return not is_test_file(str(path)) and any(each.fullmatch(path.name) for each in patterns)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}\b", text))
