"""The paths in a checkout that a change may not touch."""

import os
import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile, product
from pathlib import Path, PurePosixPath

from turnout.core.errors import Invalid

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_GIT_FOLDER = {".git", "git~1"}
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


def inside(root: Path, written: str) -> PurePosixPath:
    """The path as a model wrote it, relative to `root`. It passes through no link, and not into .git."""
    path = PurePosixPath(written.strip().replace("\\", "/"))
    if not written.strip().isprintable() or _too_long(path):
        raise Invalid(f"{written[:100]!r} is not a usable path.")
    if path.is_absolute() or ".." in path.parts or re.match(r"~/|\w:/", str(path)):
        raise Invalid(f"{written} is outside the repository. Give a path from its root, without '..'.")
    if _GIT_FOLDER & set(_folded_parts(path)):
        raise Invalid(f"{path} is inside .git.")
    if link := next((step for step in _steps(path) if (root / step).is_symlink()), None):
        raise Invalid(f"{link} is a symbolic link. Give the path that it leads to.")
    return path


def why_off_limits(root: Path, name: str, protected: Sequence[str]) -> str | None:
    """Completes the sentence "It is ..."."""
    path = PurePosixPath(name)
    if not name.isprintable() or _too_long(path):
        return "not a usable path"
    parts = _folded_parts(path)
    if _GIT_FOLDER & set(parts):
        return "inside .git"
    if any(part in _GIT_FILES for part in parts):
        return "one of git's own control files"
    if any(fnmatchcase(part, pattern) for part in parts for pattern in _CI_FILES):
        return "CI configuration"
    if glob := next((glob for glob in protected if _covers_any(glob, _fold(name))), None):
        return f"protected by {glob}"
    submodules = _submodules(root)
    for step in _steps(path):
        if _fold(str(step)) in submodules or os.path.lexists(root / step / ".git"):
            return f"in the submodule or nested repository {step}"
    return None


def leaves_checkout(root: Path, link: str) -> bool:
    """A `..` after a name counts as leaving, since that name could later become a link too."""
    target = os.readlink(root / link)  # noqa: PTH115 - a Path would tidy it
    parts = PurePosixPath(target).parts
    if target.startswith("/") or ".." in dropwhile(lambda part: part == "..", parts):
        return True
    if os.path.normpath(PurePosixPath(link).parent / target).partition("/")[0] == "..":
        return True
    end = Path(os.path.realpath(root / link))
    return not end.is_relative_to(root) or ".git" in end.relative_to(root).parts


def _steps(path: PurePosixPath) -> list[PurePosixPath]:
    return [*reversed(path.parents[:-1]), path]


def _folded_parts(path: PurePosixPath) -> list[str]:
    return [_fold(part).partition(":")[0].rstrip(". ") for part in path.parts]


def _too_long(path: PurePosixPath) -> bool:
    return len(bytes(path)) > _MAX_PATH_BYTES or any(len(p.encode()) > _MAX_NAME_BYTES for p in path.parts)


def _fold(name: str) -> str:
    """Spellings that macOS or Windows would take for the same name."""
    return unicodedata.normalize("NFC", name).casefold()


def _covers_any(glob: str, path: str) -> bool:
    """*.{js,ts} is two globs. Past the third, braces match anything, so that no glob takes long."""
    pieces = _BRACES.split(glob, maxsplit=3)
    choices = [each.split(",") if odd % 2 else [_BRACES.sub("*", each)] for odd, each in enumerate(pieces)]
    return any(_covers(each, path) for each in {glob, *map("".join, product(*choices))})


def _covers(glob: str, path: str) -> bool:
    """As in .gitignore, a glob covers all below what it names, and one with no slash applies at any depth."""
    glob = _fold(glob).replace("\\", "/").strip().rstrip("/")
    glob = glob.removeprefix("./").lstrip("/") if "/" in glob else f"**/{glob}"
    first, *rest = glob.split("**/")
    spellings = product([first], *[(piece, f"*/{piece}") for piece in rest])
    return any(fnmatchcase(path, "".join(pieces) + below) for pieces in spellings for below in ("", "/*"))


def _submodules(root: Path) -> set[str]:
    """A submodule that was never fetched is an empty folder, which only this file tells apart."""
    listing = root / ".gitmodules"
    if listing.is_symlink() or not listing.is_file():
        return set()
    settings = (line.partition("=") for line in listing.read_text("utf-8", errors="replace").splitlines())
    return {_fold(value.strip().strip('"/')) for name, _, value in settings if name.strip() == "path"}
