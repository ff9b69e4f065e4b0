"""Finds the programs that Turnout runs, installing them from conda-forge when the machine has none."""

import os
import shutil
import sys
from pathlib import Path

from filelock import AsyncFileLock

from turnout.core.errors import NotConfigured
from turnout.core.settings import Settings, load_settings

TESTED_MAJORS = {"temporalio-cli": 1, "redis-server": 8, "postgresql": 18, "gitea": 1}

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


async def install_package(package: str, *, cache: Path) -> Path:
    """Installs the package unless the cache has it, and returns the folder of its programs."""
    major = TESTED_MAJORS.get(package)
    prefix = cache / "programs" / (f"{package}-{major}" if major else package)
    # Packages have their prefix written into them, so a finished one is marked, not moved into place.
    finished = prefix / ".finished"
    if not finished.exists():
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(f"{prefix}.lock"):
                if not finished.exists():
                    sys.stderr.write(f"Installing {package} from conda-forge into {prefix} (only once)...\n")
                    await _install_afresh(f"{package} {major}.*" if major else package, prefix)
                    finished.touch()
        except Exception as error:  # rattler's errors share no base class
            raise NotConfigured(
                f"Could not install {package} from conda-forge: {str(error).strip().rstrip('.')}. "
                f"Check the network and that {cache} can be written (TURNOUT_CACHE_DIR moves it), "
                "or install the program yourself and put it on PATH."
            ) from error
    return prefix / "bin"


async def _install_afresh(requirement: str, prefix: Path) -> None:
    import rattler  # slow to import, and needed once per machine

    if prefix.exists():
        shutil.rmtree(prefix)
    downloads = prefix / ".downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [requirement],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    shutil.rmtree(downloads)
