import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from turnout.core.errors import Malformed
from turnout.testbed.files import is_plain_path, read_text


@dataclass(frozen=True)
class Folder:
    root: Path
    path: str
    files: frozenset[str]

    @cached_property
    def names(self) -> frozenset[str]:
        """Its own files and folders, hidden ones too."""
        return frozenset(os.listdir(self.root / self.path))  # noqa: PTH208

    @cached_property
    def ci_files(self) -> list[str]:
        """What the repository's GitHub, Gitea and GitLab CI files say."""
        paths = [*sorted(self.root.glob(".git*/workflows/*.y*ml")), self.root / ".gitlab-ci.yml"]
        return [
            read_text(path) for path in paths if is_plain_path(self.root, str(path.relative_to(self.root)))
        ]

    def child(self, path: str) -> Self:
        files = (file.removeprefix(f"{path}/") for file in self.files if file.startswith(f"{path}/"))
        return type(self)(self.root, str(PurePosixPath(self.path, path)), frozenset(files))

    def and_above(self) -> Iterator[Self]:
        """For settings that a folder inherits. Those above it list no files."""
        yield self
        yield from (
            type(self)(self.root, str(path), frozenset()) for path in PurePosixPath(self.path).parents
        )

    def text(self, name: str) -> str:
        return read_text(self.root / self.path / name)

    def parse(self, name: str, loads: Callable[[str], Any]) -> dict[str, Any]:
        text = self.text(name)
        try:
            return dict(loads(text)) if text.strip() else {}
        except (ValueError, TypeError, RecursionError) as error:
            raise Malformed(f"{PurePosixPath(self.path, name)} cannot be read: {error}.") from error


def table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document
