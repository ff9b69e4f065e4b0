"""From a path, module name or import as someone wrote it to the files that it may mean."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from turnout.code.languages import GO, GRAMMARS, JAVA, PYTHON, RUST, akin, grammar_of, suffix_of

_FOLDER_MODULES = frozenset({"__init__.py", "__init__.pyi", "index.js", "mod.rs", "lib.rs"})
_Parts = tuple[str, ...]


class PathTable:
    """Paths are matched from their end, since a trace or an import starts from some other root."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._parts = [_parts(path) for path in paths]
        self._grammars = [grammar_of(path) for path in paths]
        self._packages = {parts[:-1] for parts in self._parts if parts[-1] == "__init__.py"}
        self._files: dict[_Parts, list[int]] = defaultdict(list)
        self._modules: dict[_Parts, list[int]] = defaultdict(list)
        self._whole_modules: dict[_Parts, list[int]] = defaultdict(list)
        for file, parts in enumerate(self._parts):
            for start in range(len(parts)):
                self._files[parts[start:]].append(file)
            for module in self._module_names(file):
                self._whole_modules[module].append(file)
                for start in range(len(module)):
                    # `import json` does not mean app/json.py if app is a package.
                    if not (start and self._grammars[file] is PYTHON and module[:start] in self._packages):
                        self._modules[module[start:]].append(file)

    def files(self, path: str) -> tuple[list[int], bool]:
        """The files whose paths end most like this one, and whether more than chance could explain."""
        parts = _parts(path)
        files, agreeing = _longest_ending(parts, self._files)
        is_whole = agreeing == len(parts) or any(len(self._parts[file]) == agreeing for file in files)
        return files, agreeing > 1 or is_whole

    def modules(self, parts: Sequence[str]) -> list[int]:
        return self._modules.get(tuple(parts), [])

    def imported(self, importer: int, statements: Sequence[str]) -> list[int]:
        """The files behind imports. Each is a module, and after a space perhaps a member of it."""
        found = set()
        for statement in statements:
            files = self._candidates(importer, statement)
            files = [file for file in files if akin(self._grammars[file], self._grammars[importer])]
            if len(files) > 1:
                nearness = [_shared_start(self._parts[importer], self._parts[file]) for file in files]
                nearest = max(nearness)
                files = [file for file, shared in zip(files, nearness, strict=True) if shared == nearest]
            found.update(files)
        return sorted(found - {importer})

    def _candidates(self, importer: int, statement: str) -> list[int]:
        grammar, folder = self._grammars[importer], self._parts[importer][:-1]
        if grammar in (PYTHON, JAVA, RUST):
            words = tuple(re.findall(r"\w+", statement))
            known = self._modules
            if dots := len(statement) - len(statement.lstrip(".")):
                words, known = folder[: len(folder) - dots + 1] + words, self._whole_modules
            elif grammar is RUST:
                words = tuple(word for word in words if word not in ("crate", "self", "super"))
            # The last word may be a member of the module, not a module.
            return known.get(words) or known.get(words[:-1], [])
        if grammar is GO:
            # An import starts with the module's name, which is not a folder.
            files, agreeing = _longest_ending(_parts(statement)[1:], self._modules)
            return [file for file in files if agreeing > 1 or len(self._parts[file]) == 2]
        module = posixpath.splitext(statement)[0] if suffix_of(statement) in GRAMMARS else statement
        if module.startswith("."):
            return self._whole_modules.get(_parts(posixpath.normpath("/".join([*folder, module]))), [])
        # A single word names a package; a path may be an alias for one of the project's folders.
        return self.modules(_parts(re.sub(r"^[@~]/", "", module))) if "/" in module else []

    def _module_names(self, file: int) -> list[_Parts]:
        folder, name = self._parts[file][:-1], self._parts[file][-1]
        if self._grammars[file] is GO:
            return [] if name.endswith("_test.go") else [folder]
        own = (*folder, name.rpartition(".")[0])
        return [] if not self._grammars[file] else [own, folder] if name in _FOLDER_MODULES else [own]


def _parts(path: str) -> _Parts:
    """A TypeScript file runs, and so shows up in a trace, under the name of its JavaScript."""
    path = re.sub(r"\.[cm]?[jt]sx?$", ".js", path)
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _shared_start(one: _Parts, other: _Parts) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one))


def _longest_ending(parts: _Parts, endings: Mapping[_Parts, list[int]]) -> tuple[list[int], int]:
    lengths = range(len(parts), 0, -1)
    return next(((endings[parts[-n:]], n) for n in lengths if parts[-n:] in endings), ([], 0))
