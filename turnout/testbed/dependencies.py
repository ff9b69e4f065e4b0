"""Turns the dependencies that a patch adds or changes into commands that install them.

A patch is untrusted and these commands have the network. So only names and versions are taken from it,
and nothing that is fetched gets to run.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from turnout.core.errors import Invalid
from turnout.core.scratch import scratch_folder
from turnout.testbed.base import Base
from turnout.testbed.folder import Folder, table
from turnout.testbed.needs.requirements import REQUIREMENTS_FILE, declared_in, name_of
from turnout.testbed.project import Project
from turnout.testbed.versions import is_range

MAX_PACKAGES = 50
MANIFEST = re.compile(
    rf"(.*/)?(package\.json|pyproject\.toml|setup\.(py|cfg)|Pipfile|{REQUIREMENTS_FILE.pattern})"
)
PYTHON_TOOLS = re.compile(r"\b(pip3?|uv|poetry|python3?|pytest)\b")
NPM_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")
NPM_SECTIONS = ("peerDependencies", "optionalDependencies", "devDependencies", "dependencies")
PIP = (
    "{ python3 -m pip --version || python3 -m ensurepip; } >/dev/null"
    " && python3 -I -m pip install --only-binary :all:"
)
# Each package is fetched apart, with all that it needs inside it, and then put in place. That works whichever
# manager laid out node_modules. Without git, no package can bring in one whose `prepare` script would run.
NPM = """
mkdir /tmp/new && {{ cp .npmrc /tmp/new 2>/dev/null || true; }}
npm install --prefix /tmp/new --ignore-scripts --git=false --legacy-peer-deps \
  --install-strategy=shallow {packages}
modules={modules}
for name in {names}; do
  mkdir -p "$(dirname "$modules/$name")" && rm -rf "$modules/$name"
  mv "/tmp/new/node_modules/$name" "$modules/$name"
done
if [ -d /tmp/new/node_modules/.bin ]; then
  mkdir -p "$modules/.bin" && cp -P --remove-destination /tmp/new/node_modules/.bin/* "$modules/.bin"
fi
rm -rf /tmp/new
"""


async def commands_for(patch: str, base: Base, projects: Sequence[Project]) -> dict[int, str]:
    """By the index of the project whose install they extend."""
    files = {
        path: part
        for part in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)
        if (path := _target(part)) and MANIFEST.fullmatch(path)
    }
    if not files:
        return {}
    commands: dict[int, list[str]] = defaultdict(list)
    async with scratch_folder() as scratch:
        before, after = await _versions(files, base, scratch)
        for index in range(len(projects)):
            own = [path for path in files if _owner(path, projects) == index]
            python = [path for path in own if not path.endswith("package.json")]
            commands[index] += _with_pip(before, after, python)
            for path in (path for path in own if path not in python):
                commands[index] += _with_npm(before, after, path)
    return {index: "\n".join(steps) for index, steps in commands.items() if steps}


def _target(part: str) -> str | None:
    found = re.search(r"^\+\+\+ b/(.*?)\t?$", part.partition("\n@@")[0], re.MULTILINE)
    return found[1] if found else None


async def _versions(files: dict[str, str], base: Base, scratch: Path) -> tuple[Path, Path]:
    """Two folders with only the manifests: as they were, and as the patch leaves them."""
    patch, before, after = "".join(files.values()), scratch / "before", scratch / "after"
    after.mkdir()
    for path in {*files, *re.findall(r"^(?:rename|copy) from (.*)", patch, re.MULTILINE)} & base.files.keys():
        content = os.fsencode(await base.text(path))
        for file in (before / path, after / path):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    done = await asyncio.to_thread(
        subprocess.run,
        ["git", "apply", "--whitespace=nowarn"],
        input=os.fsencode(patch),
        cwd=after,
        env=os.environ | {"GIT_CEILING_DIRECTORIES": str(scratch)},
        capture_output=True,
    )
    if done.returncode:
        raise Invalid(
            f"The change to the dependencies does not apply: {done.stderr.decode(errors='replace').strip()}"
        )
    return before, after


def _owner(manifest: str, projects: Sequence[Project]) -> int | None:
    """The innermost project in the manifest's language, and one that installs before one that does not."""
    owners = [
        (bool(project.install), len(project.path), index)
        for index, project in enumerate(projects)
        if PurePosixPath(manifest).is_relative_to(project.path)
        and bool(PYTHON_TOOLS.search(f"{project.install} {project.test}"))
        != manifest.endswith("package.json")
    ]
    return max(owners)[-1] if owners else None


def _folder(root: Path, manifest: str) -> Folder:
    path = PurePosixPath(manifest)
    is_nested = path.parent.name.endswith("requirements") and path.suffix in (".txt", ".pip")
    folder = path.parent.parent if is_nested else path.parent
    return Folder(root, str(folder), frozenset([str(path.relative_to(folder))]))


def _with_pip(before: Path, after: Path, manifests: Sequence[str]) -> Iterator[str]:
    old, new = (
        {r for path in manifests for r in declared_in(_folder(root, path)).everything}
        for root in (before, after)
    )
    if added := sorted(new - old):
        _check(added, [each for each in added if not name_of(each)])
        yield f"{PIP} -- {shlex.join(added)}"


def _with_npm(before: Path, after: Path, manifest: str) -> Iterator[str]:
    packages = (_folder(root, manifest).parse("package.json", json.loads) for root in (before, after))
    old, new = (
        {k: str(v) for part in NPM_SECTIONS for k, v in table(each, part).items()} for each in packages
    )
    if added := {
        name: f"{name}@{versions}" for name, versions in sorted(new.items()) if old.get(name) != versions
    }:
        _check(list(added), [added[name] for name in added if not _is_npm_release(name, new[name])])
        modules = shlex.quote(str(PurePosixPath("/checkout", manifest).with_name("node_modules")))
        yield NPM.format(packages=shlex.join(added.values()), names=shlex.join(added), modules=modules)


def _is_npm_release(name: str, versions: str) -> bool:
    is_archive = any(each.lower().endswith((".tgz", ".tar", ".gz")) for each in (name, versions))
    return bool(NPM_NAME.fullmatch(name)) and not is_archive and (versions == "latest" or is_range(versions))


def _check(added: Sequence[str], refused: Sequence[str]) -> None:
    if refused:
        raise Invalid(
            f"The dependency `{refused[0][:200]}` was not installed. Give a name and a version from the"
            " registry: no address, path or option."
        )
    if len(added) > MAX_PACKAGES:
        raise Invalid(f"A change may add {MAX_PACKAGES} dependencies, and this one adds {len(added)}.")
