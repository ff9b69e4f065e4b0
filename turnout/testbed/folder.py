from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from turnout.core.errors import Malformed
from turnout.testbed.files import read_text


@dataclass(frozen=True)
class Folder:
    root: Path
    path: str
    files: frozenset[str]

    def text(self, name: str) -> str:
        return read_text(self.root / self.path / name)

    def parse(self, name: str, loads: Callable[[str], Any]) -> dict[str, Any]:
        text = self.text(name)
        try:
            return dict(loads(text)) if text.strip() else {}
        except (ValueError, TypeError, RecursionError) as error:
            raise Malformed(f"{PurePosixPath(self.path, name)} cannot be read: {error}.") from error
