"""Installs a project's dependencies at the base commit."""

import asyncio
import hashlib
import mmap
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnout.core.errors import NotConfigured, OverBudget, Refused, Unavailable
from turnout.sandbox import Limits, Mount, Result, Sandbox
from turnout.sandbox.process import shorten
from turnout.testbed.base import Base
from turnout.testbed.environment import DEPS, LOCATIONS, OFFLINE, search_path
from turnout.testbed.files import remove_tree, scratch_folder
from turnout.testbed.installed import keep_additions
from turnout.testbed.project import Project
from turnout.testbed.registries import RegistryToken, registry_access

FORMAT = 2  # of a cache entry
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


@dataclass(frozen=True)
class Installer:
    sandbox: Sandbox
    base: Base
    network: bool
    token: RegistryToken | None
    limits: Limits

    def key(self, project: Project) -> str:
        """Changes with the command, the toolchains and every manifest or script that the install may read."""
        named = {str(PurePosixPath(project.path, word)) for word in (project.install or "").split()}
        inputs = [FORMAT, self.sandbox.fingerprint, project.path, project.install]
        for name, blob in self.base.files.items():
            path = PurePosixPath(name)
            is_manifest = MANIFEST.fullmatch(path.name) or path.parent.name == "requirements"
            if name in named or (is_manifest and _is_near(path, project)):
                inputs.append((name, blob))
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]

    async def install(self, project: Project, entry: Path) -> None:
        (entry / "deps").mkdir()
        tree = Path(tempfile.mkdtemp(dir=entry))  # after a failure, it goes with the entry
        await self.base.export(tree)
        async with scratch_folder() as private:
            access = registry_access(private, self.token if self.network else None)
            git = await self.base.throwaway_git(private / "git")
            result = await self.sandbox.run(
                _script(project),
                checkout=tree,
                cwd=project.path,
                mounts=[Mount(entry / "deps", DEPS, writable=True), *git, *access.mounts],
                env=LOCATIONS | (access.env if self.network else OFFLINE),
                network=self.network,
                limits=self.limits,
            )
        self._check(project, result)
        (await asyncio.to_thread(keep_additions, tree, self.base.files, entry)).save(entry)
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


def _is_near(path: PurePosixPath, project: Project) -> bool:
    return path.is_relative_to(project.path) or path.parent in PurePosixPath(project.path).parents


def _script(project: Project) -> str:
    install = project.install or ""
    steps = [step for words, step in PREPARATIONS.items() if re.search(rf"\b({words})\b", install)]
    return "\n".join(["set -e", search_path([project]), *steps, install])


def _refuse_saved_token(entry: Path, token: RegistryToken) -> None:
    for path in entry.rglob("*"):
        if not path.is_symlink() and path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(token.token.encode()) >= 0:
                    raise Refused(
                        "The install saved the registry token in a file that tests could read, so it was"
                        " discarded. Change the install command so that it does not save the token."
                    )
