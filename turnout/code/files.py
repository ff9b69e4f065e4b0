"""Which files of a folder are the project's own text."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

MAX_FILE_BYTES = 1_000_000

_FOREIGN_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "node_modules", "bower_components", "site-packages", "__pycache__"}
    | {".tox", ".nox", ".gradle", ".next", ".nuxt", ".yarn", ".terraform", ".idea"}
)
# A submodule, a Python or conda environment, and a build cache such as Cargo's target folder.
_FOREIGN_MARKERS = frozenset({".git", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
_NOT_WORTH_READING = re.compile(
    r"(\.min\.(js|css)|\.(map|lock|svg|po|mo|pyc|so|png|jpg|gif|woff2?|jar|zip|gz|pem|key)|-lock\.(json|yaml))$"
    r"|^(go\.sum|\.git|\.env|\.env\.(?!example$|sample$).*)$",
    re.DOTALL,
)
_UNSHOWABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")
_MINIFIED_LINE_BYTES = 500


def project_files(root: Path) -> Iterator[tuple[str, bytes]]:
    """Each text file's path and content. Symbolic links are never followed."""
    ignored = _ignored_by_git(root)
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        if folder and any(entry.name in _FOREIGN_MARKERS for entry in entries):
            continue
        for entry in entries:
            path = folder + entry.name
            if path in ignored or _UNSHOWABLE.search(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _FOREIGN_FOLDERS:
                    folders.append(path + "/")
            elif entry.is_file(follow_symlinks=False) and not _NOT_WORTH_READING.search(entry.name):
                content = read_source(entry.path)
                if content.strip() or entry.name == "__init__.py":  # even an empty one makes a package
                    yield path, content


def read_source(file: Path | str) -> bytes:
    """The content, or nothing if the file is gone, a link, huge, binary or minified."""
    try:
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            content = stream.read(size) if size <= MAX_FILE_BYTES else b""
    except OSError:
        return b""
    minified = len(content) > _MINIFIED_LINE_BYTES * (content.count(b"\n") + 4)
    return b"" if minified or b"\0" in content else content


def _ignored_by_git(root: Path) -> set[str]:
    root = root.resolve()
    top = next((folder for folder in [root, *root.parents] if (folder / ".git").exists()), None)
    # A folder in which git tracks nothing, such as an unpacked download, is not part of the project above it.
    if top is None or (top != root and not _git_files(top, root)):
        return set()
    return _git_files(top, root, "--others", "--ignored", "--exclude-standard", "--directory")


def _git_files(top: Path, folder: Path, *options: str) -> set[str]:
    # A repository's own settings could name a file monitor, which git would run.
    git = ["git", f"--git-dir={top}/.git", f"--work-tree={top}", "-c", "core.fsmonitor=false"]
    command = [*git, "ls-files", "-z", *options]
    try:
        listing = subprocess.run(command, cwd=folder, capture_output=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return set()
    return {os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path}
