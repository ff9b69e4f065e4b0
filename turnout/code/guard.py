"""The places in a checkout that an edit may not touch."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path, PurePosixPath

from turnout.core.errors import Invalid

_GIT_FILES = (
    ".gitmodules",
    ".gitattributes",
    ".gitignore",
    ".gitconfig",
    ".lfsconfig",
    ".githooks",
    ".husky",
)
_CI_FILES = (
    *(".github", ".gitea", ".forgejo", ".gitlab", "*.gitlab-ci.y*ml", ".gitlab-ci*", ".circleci", ".ci"),
    *("jenkinsfile", "jenkinsfile.*", "*.jenkinsfile", ".jenkins", ".buildkite", "buildkite.y*ml"),
    *("azure-pipelines*", ".azure-pipelines*", ".azuredevops", ".pipelines", ".vsts-ci.y*ml", ".travis*"),
    *("bitbucket-pipelines.y*ml", ".drone.*", ".woodpecker*", "appveyor.y*ml", ".appveyor.y*ml"),
    *(".cirrus.*", ".semaphore", ".teamcity", ".tekton", ".harness", "bamboo-specs", "bitrise.y*ml"),
    *("cloudbuild*.y*ml", "cloudbuild.json", "buildspec*.y*ml", "codemagic.y*ml", "codefresh.y*ml"),
    *(".zuul*", "zuul.d", ".pre-commit-config.y*ml", "codeowners"),
)
_MAX_PATH_BYTES = 1_000
_MAX_NAME_BYTES = 255


def editable_path(root: Path, written: str, protected: Sequence[str]) -> str:
    """The path as written by a model, made relative to `root`, unless it must be refused."""
    path = PurePosixPath(written.replace("\\", "/"))
    if not written.isprintable() or _too_long(path):
        raise Invalid(f"{written[:100]!r} is not a usable path.")
    if path.is_relative_to(root):
        path = path.relative_to(root)
    if path.is_absolute() or ".." in path.parts or re.match(r"~/|\w:/", str(path)) or not path.parts:
        raise Invalid(f"{written} is outside the repository. Give a path from its root, without '..'.")
    if reason := _refused_name(path, protected) or _refused_on_disk(root, path):
        raise Invalid(f"{path} may not be edited: it is {reason}. Make the change somewhere else.")
    return str(path)


def _too_long(path: PurePosixPath) -> bool:
    return len(bytes(path)) > _MAX_PATH_BYTES or any(len(p.encode()) > _MAX_NAME_BYTES for p in path.parts)


def _refused_name(path: PurePosixPath, protected: Sequence[str]) -> str | None:
    parts = [_fold(part).partition(":")[0].rstrip(". ") for part in path.parts]
    if {".git", "git~1"} & set(parts):
        return "inside .git"
    if any(part in _GIT_FILES for part in parts):
        return "one of git's own control files"
    if any(fnmatchcase(part, pattern) for part in parts for pattern in _CI_FILES):
        return "CI configuration"
    return next((f"protected by {glob}" for glob in protected if _covers(glob, _fold(str(path)))), None)


def _fold(name: str) -> str:
    """Spellings that macOS or Windows would take for the same name."""
    return unicodedata.normalize("NFC", name).casefold()


def _covers(glob: str, path: str) -> bool:
    """As in .gitignore, a glob covers all below what it names, and one with no slash applies at any depth."""
    glob = _fold(glob).replace("\\", "/").strip().rstrip("/")
    glob = glob.removeprefix("./").lstrip("/") if "/" in glob else f"**/{glob}"
    first, *rest = glob.split("**/")
    spellings = product([first], *[(piece, f"*/{piece}") for piece in rest])
    return any(fnmatchcase(path, "".join(pieces) + below) for pieces in spellings for below in ("", "/*"))


def _refused_on_disk(root: Path, path: PurePosixPath) -> str | None:
    submodules = _submodules(root)
    for step in [*reversed(path.parents[:-1]), path]:
        place = root / step
        if place.is_symlink():
            return "a symbolic link" if step == path else f"behind the symbolic link {step}"
        if _fold(str(step)) in submodules or (place / ".git").exists():
            return f"in the submodule {step}"
        if step != path and place.exists() and not place.is_dir():
            return f"below {step}, which is not a folder"
    return "not a regular file" if (root / path).exists() and not (root / path).is_file() else None


def _submodules(root: Path) -> set[str]:
    """A submodule that was never fetched is an empty folder, which only this file tells apart."""
    listing = root / ".gitmodules"
    if listing.is_symlink() or not listing.is_file():
        return set()
    settings = (line.partition("=") for line in listing.read_text("utf-8", errors="replace").splitlines())
    return {_fold(value.strip().strip('"/')) for name, _, value in settings if name.strip() == "path"}
