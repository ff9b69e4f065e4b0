"""Finds the programs that Turnout runs, installing them from conda-forge when the machine has none."""

import os
import shutil
import sys
from pathlib import Path

from turnout.core.errors import NotConfigured
from turnout.core.settings import Settings, load_settings
from turnout.sandbox.programs import install_package

# Gitea and PostgreSQL refuse to run as root, and the user that they run as instead cannot enter root's home.
UNPRIVILEGED_USER = "nobody" if os.geteuid() == 0 else None
_WORLD_READABLE_CACHE = Path("/var/cache/turnout")


async def find_program(name: str, *, package: str) -> Path:
    """The program on PATH, else the one in that conda-forge package."""
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    program = await install_package(package, cache=cache_folder()) / name
    if not program.is_file():
        raise NotConfigured(
            f"The package {package} has no program {name}. Install {name} and put it on PATH."
        )
    return program


async def with_bubblewrap(settings: Settings) -> Settings:
    """A failure to fetch it leaves fixes untested, and stops nothing else."""
    if settings.bubblewrap or sys.platform != "linux" or settings.sandbox not in ("auto", "bubblewrap"):
        return settings
    try:
        return settings.model_copy(update={"bubblewrap": await find_program("bwrap", package="bubblewrap")})
    except NotConfigured as error:
        sys.stderr.write(f"{error}\n")
        return settings


def cache_folder() -> Path:
    return load_settings().cache_dir


async def install_for_unprivileged_user(package: str) -> Path:
    cache = _WORLD_READABLE_CACHE if UNPRIVILEGED_USER else cache_folder()
    return await install_package(package, cache=cache)
