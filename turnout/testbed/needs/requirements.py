"""The Python packages that a project declares, wherever its tools keep them."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from turnout.testbed.folder import Folder, table
from turnout.testbed.versions import is_range, parse_range

REQUIREMENTS_FILE = re.compile(r"([\w-]+/)?[\w.-]*requirements[\w.-]*(/[\w.-]+)?\.(txt|pip)")


@dataclass
class Group:
    """Requirements as pip reads them, and the arguments that install them all, if not they themselves."""

    requirements: list[str] = field(default_factory=list)
    extra: str | None = None
    file: str | None = None


@dataclass
class Declared:
    runtime: list[str] = field(default_factory=list)
    groups: dict[str, list[Group]] = field(default_factory=lambda: defaultdict(list))

    def add(self, name: str, requirements: Any, *, is_extra: bool = False) -> None:
        self.groups[name.lower()].append(Group(_lines(requirements), extra=name if is_extra else None))

    @property
    def everything(self) -> list[str]:
        return [
            *self.runtime,
            *(r for groups in self.groups.values() for each in groups for r in each.requirements),
        ]


def declared_in(folder: Folder) -> Declared:
    declared, pyproject = Declared(), folder.parse("pyproject.toml", tomllib.loads)
    _read_pyproject(declared, pyproject)
    _read_setuptools(declared, folder)
    pipfile = folder.parse("Pipfile", tomllib.loads)
    declared.runtime += _from_table(table(pipfile, "packages"))
    if development := _from_table(table(pipfile, "dev-packages")):
        declared.add("dev", development)
    for file in sorted(filter(REQUIREMENTS_FILE.fullmatch, folder.files)):
        words = re.findall(r"[a-z\d]+", file.rpartition(".")[0].lower().replace("requirements", " "))
        if requirements := list(_read_file(folder, file, set())):
            declared.groups["-".join(words)].append(Group(requirements, file=file))
    _read_tox(declared, folder, pyproject)
    return declared


def name_of(requirement: str) -> str | None:
    """None for a path, an address or an option: anything but a name with versions."""
    with suppress(InvalidRequirement):
        parsed = Requirement(requirement)
        is_archive = re.search(r"\.(whl|zip|t[gbx]z|tbz2|tlz|tar(\.\w+)?)$", parsed.name, re.IGNORECASE)
        return None if parsed.url or is_archive else canonicalize_name(parsed.name)
    return None


def _read_pyproject(declared: Declared, pyproject: dict[str, Any]) -> None:
    declared.runtime += _lines(table(pyproject, "project").get("dependencies"))
    for name, requirements in table(pyproject, "project", "optional-dependencies").items():
        declared.add(name, requirements, is_extra=True)
    groups = table(pyproject, "dependency-groups")
    for name in groups:
        declared.add(name, list(_expand(groups, name, set())))
    tool = table(pyproject, "tool")
    main = table(tool, "poetry", "dependencies")
    declared.runtime += _from_table({k: v for k, v in main.items() if not table(main, k).get("optional")})
    for name, members in table(tool, "poetry", "extras").items():
        declared.add(
            name, _from_table({k: v for k, v in main.items() if k in _lines(members)}), is_extra=True
        )
    others = [
        *(
            (name, _from_table(table(each, "dependencies")))
            for name, each in table(tool, "poetry", "group").items()
        ),
        ("dev", _from_table(table(tool, "poetry", "dev-dependencies"))),
        *(("dev", table(tool, name).get("dev-dependencies")) for name in ("uv", "rye")),
        *table(tool, "pdm", "dev-dependencies").items(),
        *(
            (
                {"default": "dev", "hatch-test": "test"}.get(name, name),
                table(tool, "hatch", "envs", name).get(key),
            )
            for name in table(tool, "hatch", "envs")
            for key in ("dependencies", "extra-dependencies")
        ),
    ]
    for name, requirements in others:
        if requirements:
            declared.add(name, requirements)


def _expand(groups: dict[str, Any], name: str, seen: set[str]) -> Iterator[str]:
    seen.add(name)
    for item in groups[name] if isinstance(groups.get(name), list) else ():
        if not isinstance(item, dict):
            yield item
        elif (other := str(item.get("include-group"))) not in seen:
            yield from _expand(groups, other, seen)


def _from_table(packages: dict[str, Any]) -> list[str]:
    """Poetry's and Pipenv's form."""
    requirements = []
    for name, value in packages.items():
        details = value if isinstance(value, dict) else {"version": value}
        if source := next((details[key] for key in ("git", "url", "path", "file") if key in details), None):
            requirements.append(f"{name} @ {'git+' * ('git' in details)}{source}")
        elif name != "python":
            versions = str(details.get("version"))
            specifier = parse_range(versions)[-1] if is_range(versions) else ""
            extras = ",".join(_lines(details.get("extras")))
            requirements.append(f"{name}[{extras}]{specifier}" if extras else f"{name}{specifier}")
    return requirements


def _read_setuptools(declared: Declared, folder: Folder) -> None:
    settings = _ini(folder.text("setup.cfg"))
    arguments = {**settings.get("options", {}), "extras_require": settings.get("options.extras_require", {})}
    for given in (arguments, _setup_arguments(folder.text("setup.py"))):
        declared.runtime += _lines(given.get("install_requires"))
        if given.get("tests_require"):
            declared.add("test", given["tests_require"])
        for name, requirements in table(given, "extras_require").items():
            declared.add(str(name), requirements, is_extra=True)


def _setup_arguments(source: str) -> dict[str, Any]:
    """As far as they can be known without running the file."""
    names: dict[str, Any] = {}

    def value_of(node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return names.get(name)
            case ast.List(items) | ast.Tuple(items):
                return list(map(value_of, items))
            case ast.Dict(keys, values):
                return {str(value_of(k)): value_of(v) for k, v in zip(keys, values, strict=True)}
            case ast.Call(ast.Name("dict"), _, keywords):
                return {each.arg: value_of(each.value) for each in keywords}
            case ast.BinOp(left, ast.Add(), right):
                return list(dict.fromkeys(_lines(value_of(left)) + _lines(value_of(right))))
        return None

    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.keyword(str(name), value):
                    names[name] = value_of(value)
    return names


def _read_tox(declared: Declared, folder: Folder, pyproject: dict[str, Any]) -> None:
    """What its default environment installs is what the tests need."""
    settings = (
        _ini(folder.text("tox.ini")).get("testenv")
        or table(folder.parse("tox.toml", tomllib.loads), "env_run_base")
        or table(pyproject, "tool", "tox", "env_run_base")
    )
    for line in _lines(settings.get("deps")):
        if factor := re.fullmatch(r"[\w!,{}.-]+:\s*(.*)", line):  # for some environments only
            declared.add("tox", [factor[1]])
        elif name_of(line):
            declared.add("test", [line])
        elif file := re.fullmatch(r"-r\s*(?:\{tox_?(?:inidir|root)\}/)?([\w./-]+)", line):
            path = posixpath.normpath(file[1])
            if path in folder.files:
                declared.groups["test"].append(Group(list(_read_file(folder, path, set())), file=path))
    for line in (*_lines(settings.get("extras")), *_lines(settings.get("dependency_groups"))):
        for name in re.split(r"[,\s]+", line.lower()) if ":" not in line else ():
            if name != "test" and name in declared.groups:
                declared.groups["test"] += declared.groups[name]


def _read_file(folder: Folder, file: str, seen: set[str]) -> Iterator[str]:
    if file in folder.files and file not in seen:
        seen.add(file)
        for line in _lines(folder.text(file).replace("\\\n", " ")):
            if included := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
                path = posixpath.normpath(posixpath.join(posixpath.dirname(file), included[1]))
                yield from _read_file(folder, path, seen)
            else:
                yield line.partition(" --hash")[0].strip()


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}
    return {}


def _lines(value: Any) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value if isinstance(value, list) else []
    return [
        text for line in lines if isinstance(line, str) and (text := re.sub(r"(^|\s)#.*", "", line).strip())
    ]
