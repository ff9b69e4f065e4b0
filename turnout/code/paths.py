"""From a path, module name or import as someone wrote it to the files that it may mean."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from turnout.code.languages import GO, GRAMMARS, JAVA, PYTHON, RUST, grammar_of, suffix_of

_FOLDER_MODULES = ("__init__", "index", "mod", "lib")


class PathTable:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._by_name: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
        self._by_module: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
        for file, path in enumerate(paths):
            parts = _parts(path)
            self._by_name[parts[-1]].append((parts, file))
            if grammar := grammar_of(path):
                is_folder = grammar is GO or parts[-1].partition(".")[0] in _FOLDER_MODULES
                module = parts[:-1] if is_folder else _parts(posixpath.splitext(path)[0])
                if module:
                    self._by_module[module[-1]].append((module, file))

    def files(self, path: str) -> tuple[list[int], int]:
        """The files whose paths end most like this one, and how many parts agree."""
        parts = _parts(path) or [""]
        return _closest(parts, self._by_name.get(parts[-1], []))

    def modules(self, parts: Sequence[str]) -> tuple[list[int], int]:
        return _closest(parts, self._by_module.get(parts[-1], [])) if parts else ([], 0)

    def imported(self, importer: int, statement: str) -> list[int]:
        """The files behind one import: a module, and after a space perhaps a member of it."""
        path = self._paths[importer]
        grammar = grammar_of(path)
        folder = path.split("/")[:-1]
        if grammar is PYTHON:
            dots = len(statement) - len(statement.lstrip("."))
            parts = (folder[: len(folder) - dots + 1] if dots else []) + re.findall(r"\w+", statement)
        elif grammar in (JAVA, RUST):
            parts = [part for part in re.findall(r"\w+", statement) if part not in ("crate", "self", "super")]
        elif statement.startswith("."):
            parts = _parts(posixpath.normpath("/".join([*folder, statement])))
            parts = (
                [*parts[:-1], posixpath.splitext(parts[-1])[0]] if suffix_of(statement) in GRAMMARS else parts
            )
        else:
            parts = statement.removeprefix("@/").removeprefix("~/").split("/")
        # The last part may be a member of the module, not a module.
        for module in (parts, parts[:-1]) if grammar in (PYTHON, JAVA, RUST) else (parts,):
            files, agreeing = self.modules(module)
            if files and (agreeing == len(module) or (grammar in (GO, RUST) and len(module) > 1)):
                nearness = {file: len(posixpath.commonpath([path, self._paths[file]])) for file in files}
                nearest = max(nearness.values())
                return [file for file in files if nearness[file] == nearest and file != importer]
        return []


def _parts(path: str) -> list[str]:
    """A TypeScript file runs, and so shows up in a trace, under the name of its JavaScript."""
    path = re.sub(r"\.[cm]?[jt]sx?$", ".js", path)
    return [part for part in path.split("/") if part not in ("", ".")]


def _closest(parts: Sequence[str], candidates: list[tuple[list[str], int]]) -> tuple[list[int], int]:
    by_agreement = defaultdict(list)
    for known, file in candidates:
        shorter = min(len(parts), len(known))
        agreeing = next((n for n in range(shorter) if parts[-1 - n] != known[-1 - n]), shorter)
        by_agreement[agreeing].append(file)
    best = max(by_agreement, default=0)
    return by_agreement[best], best
