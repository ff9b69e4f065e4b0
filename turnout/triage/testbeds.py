"""Prepares a sandbox for a checkout's tests, or says why there is none."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from turnout.core.errors import Malformed, NotConfigured
from turnout.core.settings import Settings
from turnout.sandbox import Limits, NoSandbox, Sandbox, find_sandbox
from turnout.testbed import Bench, Project, RegistryToken, detect_projects
from turnout.workspaces.repository_options import RepositoryOptions


@dataclass(frozen=True)
class Untestable:
    reason: str


class Testbeds:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sandbox: Sandbox | None = None

    async def sandbox(self) -> Sandbox:
        """One that has run a command. A failure is not remembered, so that fixing it needs no restart."""
        settings = self._settings
        if settings.sandbox == "none":
            raise NotConfigured("The sandbox is turned off (TURNOUT_SANDBOX).")
        if self._sandbox is None:
            bubblewrap, engine = settings.bubblewrap or _on_path("bwrap"), _on_path("docker", "podman")
            found = await find_sandbox(
                bubblewrap=bubblewrap if settings.sandbox != "container" else None,
                engine=engine if settings.sandbox != "bubblewrap" else None,
                image=settings.sandbox_image,
            )
            if isinstance(found, NoSandbox):
                raise NotConfigured(str(found))
            self._sandbox = found
        return self._sandbox

    @asynccontextmanager
    async def bench(
        self,
        root: Path,
        options: RepositoryOptions,
        *,
        cache: Path,
        token: RegistryToken | None,
        base: str = "HEAD",
    ) -> AsyncIterator[Bench]:
        if not options.run_tests:
            raise NotConfigured("Tests are turned off for this repository (run_tests).")
        sandbox = await self.sandbox()
        projects: list[Project] | Malformed
        try:
            projects = await asyncio.to_thread(detect_projects, root, options.projects)
            if options.services:
                projects = [each.model_copy(update={"services": options.services}) for each in projects]
        except Malformed as error:
            projects = error
        async with Bench.prepare(
            sandbox,
            root,
            projects,
            base=base,
            cache=cache,
            programs=self._settings.cache_dir,
            network=self._settings.allow_install_network,
            token=token,
            limits=Limits(seconds=options.test_seconds),
        ) as bench:
            yield bench


def _on_path(*names: str) -> Path | None:
    return next((Path(found) for name in names if (found := shutil.which(name))), None)
