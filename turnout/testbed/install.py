"""Installs a project's dependencies at the base commit, and lends them to a test run."""

import asyncio
import hashlib
import mmap
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnout.core.errors import Invalid, NotConfigured, OverBudget, Refused, Unavailable
from turnout.sandbox import CHECKOUT, Limits, Mount, Result, Sandbox
from turnout.sandbox.process import shorten
from turnout.sandbox.protocol import git_mounts
from turnout.testbed.files import is_plain_path, remove_tree
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken, registry_access

DEPS = PurePosixPath("/deps")
SEARCH_PATH = f'export PATH="{DEPS}/venv/bin:{DEPS}/tools/bin:$PATH:$PWD/node_modules/.bin"'
LOCATIONS = {
    "VIRTUAL_ENV": f"{DEPS}/venv",
    "UV_PROJECT_ENVIRONMENT": f"{DEPS}/venv",
    "UV_PYTHON_INSTALL_DIR": f"{DEPS}/python",
    "UV_LINK_MODE": "copy",
    "NPM_CONFIG_PREFIX": f"{DEPS}/tools",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_NODE_LINKER": "node-modules",
    "GOMODCACHE": f"{DEPS}/go",
    "CARGO_HOME": f"{DEPS}/cargo",
    "MAVEN_OPTS": f"-Dmaven.repo.local={DEPS}/maven",
}
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "NPM_CONFIG_OFFLINE": "true",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
}
UV = f"command -v uv >/dev/null || {{ python3 -m venv {DEPS}/uv && {DEPS}/uv/bin/pip install -q uv; }}"
# What is set up first when the install command has one of these words.
PREPARATIONS = {
    "uv|poetry": f'{UV}; export PATH="$PATH:{DEPS}/uv/bin"',
    "poetry": f"UV_TOOL_DIR={DEPS}/poetry UV_TOOL_BIN_DIR={DEPS}/tools/bin uv tool install -q poetry",
    "uv": f"uv venv -q {DEPS}/venv",
    r"(?<!uv )pip3?|poetry": f"python3 -m venv --clear {DEPS}/venv",
}
MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|.*(requirements|constraints).*\.(txt|in)|.*\.lock|\.python-version"
    r"|package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|\.npmrc|\.yarnrc.*|.*\.patch"
    r"|go\.(mod|sum|work)|Cargo\.toml|pom\.xml"
)
CONNECTION_LOST = re.compile(
    r"ECONNRESET|ETIMEDOUT|EAI_AGAIN|Read timed out|Temporary failure in name resolution|\b50[234] [BSG]"
)
BUILD_OUTPUT = {".git", "__pycache__", "target"}
PACKAGE_FOLDERS = {"node_modules", ".venv", "vendor"}
TOOL_CACHES = (".cache", ".vite", ".vite-temp")  # test runners write to these inside node_modules


@dataclass(frozen=True)
class Installer:
    sandbox: Sandbox
    root: Path
    base: str
    network: bool
    token: RegistryToken | None
    limits: Limits

    async def commit(self) -> str:
        return (
            await self._git("rev-parse", "--verify", "--end-of-options", f"{self.base}^{{commit}}")
        ).strip()

    async def key(self, project: Project) -> str:
        """Changes with the command, the toolchains and every manifest or script that the install may read."""
        listing = await self._git("ls-tree", "-rz", "--end-of-options", self.base)
        named = {str(PurePosixPath(project.path, word)) for word in (project.install or "").split()}
        inputs = [self.sandbox.fingerprint, project.path, project.install]
        for line in listing.split("\0"):
            name = line.partition("\t")[2]
            path = PurePosixPath(name)
            near = path.is_relative_to(project.path) or path.parent in PurePosixPath(project.path).parents
            is_manifest = MANIFEST.fullmatch(path.name) or path.parent.name == "requirements"
            if name in named or (near and is_manifest):
                inputs.append(line)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]

    async def install(self, project: Project, entry: Path) -> None:
        """Leave what went to /deps in entry/deps, and what was added to the checkout in entry/added."""
        (entry / "deps").mkdir()
        tree = Path(tempfile.mkdtemp(dir=entry))  # after a failure, it goes with the entry
        with tempfile.TemporaryDirectory() as private:
            index = str(Path(private, "index"))
            await self._git("read-tree", "--end-of-options", self.base, GIT_INDEX_FILE=index)
            await self._git("checkout-index", "--all", f"--prefix={tree}/", GIT_INDEX_FILE=index)
            committed = await asyncio.to_thread(lambda: set(tree.rglob("*")))
            access = registry_access(Path(private), self.token if self.network else None)
            result = await self.sandbox.run(
                _script(project.install or ""),
                checkout=tree,
                cwd=project.path,
                mounts=[Mount(entry / "deps", DEPS, writable=True), *git_mounts(self.root), *access.mounts],
                env=LOCATIONS | (access.env if self.network else OFFLINE),
                network=self.network,
                limits=self.limits,
            )
            self._check(project, result)
            await asyncio.to_thread(_keep_additions, tree, committed, entry / "added")
        await asyncio.to_thread(remove_tree, tree)
        if self.token:
            await asyncio.to_thread(_refuse_saved_token, entry, self.token)

    def _check(self, project: Project, result: Result) -> None:
        output = result.output.replace(self.token.token, "[token]") if self.token else result.output
        failure = f"`{project.install}` in {project.path}"
        details = shorten(output.strip(), 3000)
        if result.ended_by:
            raise OverBudget(f"{failure} reached the cap on {result.ended_by}:\n{details}")
        if not result.exit_code:
            return
        if not self.network:
            raise NotConfigured(
                f"{failure} failed with the network off. The operator can allow the network for"
                f" installing dependencies.\n{details}"
            )
        error = Unavailable if CONNECTION_LOST.search(details) else Refused
        raise error(f"{failure} failed. If that command is wrong, override it.\n{details}")

    async def _git(self, *arguments: str, **env: str) -> str:
        done = await asyncio.to_thread(
            subprocess.run,
            ["git", "-C", str(self.root), *arguments],
            env=os.environ | env | {"GIT_LFS_SKIP_SMUDGE": "1"},
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            raise Invalid(f"The commit {self.base} cannot be read to install from: {done.stderr.strip()}")
        return done.stdout


def lend(entry: Path, tree: Path, scratch: Path) -> list[Mount]:
    """Copy an install's generated files into `tree`, and return the mounts for its packages."""
    mounts = [Mount(entry / "deps", DEPS)]
    for source in _additions(entry / "added"):
        relative = PurePosixPath(source.relative_to(entry / "added"))
        target = tree / relative
        if not is_plain_path(tree, relative) or any(folder.is_file() for folder in target.parents):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if _is_folder(source) and not target.is_file():
            mounts.append(Mount(source, CHECKOUT / relative))
            for name in (name for name in TOOL_CACHES if _is_folder(source / name)):
                mounts.append(Mount(Path(tempfile.mkdtemp(dir=scratch)), CHECKOUT / relative / name, True))
        elif not target.exists():
            shutil.copy(source, target, follow_symlinks=False)
    return mounts


def _script(install: str) -> str:
    steps = [step for words, step in PREPARATIONS.items() if re.search(rf"\b({words})\b", install)]
    return "\n".join(["set -e", SEARCH_PATH, *steps, install])


def _keep_additions(tree: Path, committed: set[Path], added: Path) -> None:
    added.mkdir()
    for source in list(_additions(tree)):
        relative = source.relative_to(tree)
        if source in committed or BUILD_OUTPUT.intersection(relative.parts):
            continue
        (added / relative).parent.mkdir(parents=True, exist_ok=True)
        kept = source.rename(added / relative)
        if kept.name == "node_modules" and _is_folder(kept):
            for cache in (kept / name for name in TOOL_CACHES if not os.path.lexists(kept / name)):
                cache.mkdir()


def _additions(folder: Path) -> Iterator[Path]:
    """Files and links one by one, and each folder of packages as a whole."""
    for path in folder.iterdir():
        if _is_folder(path) and path.name not in PACKAGE_FOLDERS:
            yield from _additions(path)
        elif path.is_symlink() or path.is_file() or path.is_dir():
            yield path


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _refuse_saved_token(entry: Path, token: RegistryToken) -> None:
    for path in entry.rglob("*"):
        if not path.is_symlink() and path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(token.token.encode()) >= 0:
                    raise Refused(
                        "The install saved the registry token in a file that tests could read, so it was"
                        " discarded. Change the install command so that it does not save the token."
                    )
