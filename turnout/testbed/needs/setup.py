import re
import shlex
from collections.abc import Iterable
from typing import TypedDict

from turnout.testbed.folder import Folder
from turnout.testbed.project import ServiceName
from turnout.testbed.versions import is_range


class Setup(TypedDict, total=False):
    """The fields of a `Project` that come before its tests."""

    install: str | None
    fallbacks: list[str]
    optional: list[str]
    python: str | None
    node: str | None
    services: list[ServiceName]
    build: str | None
    env: dict[str, str]


def one_by_one(command: str, packages: Iterable[str]) -> str:
    """Installs as many as it can. The installer notes the names of the others."""
    listed = shlex.join(packages)
    return f'for each in {listed}; do {command} "$each" || echo "Left out: $each"; done' if listed else "true"


def pinned_version(folder: Folder, files: Iterable[str], tool: str) -> str | None:
    """What a version manager would choose here. `tool` is a pattern for its name in asdf and mise."""
    for each in folder.and_above():
        found = [
            line for name in files for line in re.findall(r"^\s*([^#\s]+)", each.text(name), re.MULTILINE)[:1]
        ]
        for name in (".tool-versions", "mise.toml", ".mise.toml"):
            found += re.findall(rf"""^(?:{tool})[ ="']+([^\s"']+)""", each.text(name), re.MULTILINE)
        if found:
            version = found[0].removeprefix("python-")
            if codename := re.fullmatch(r"lts/([a-z])[a-z]+", version.lower()):
                return str(4 + 2 * (ord(codename[1]) - ord("a")))  # Node's are in the order of the alphabet
            return usable(version)
    return None


def usable(versions: object) -> str | None:
    return versions if isinstance(versions, str) and len(versions) <= 200 and is_range(versions) else None
