"""Installs programs from conda-forge into the user's cache, once per machine."""

import platform
import shutil
import sys
from pathlib import Path, PurePosixPath

from filelock import AsyncFileLock

from turnout.core.errors import NotConfigured
from turnout.sandbox.protocol import Mount

TESTED_MAJORS = {"temporalio-cli": "1", "redis-server": "8", "postgresql": "18", "gitea": "1"}
PROGRAMS = PurePosixPath("/programs")
# What any image of the last years offers, where the sandbox is a Linux machine of its own.
LINUX = {"__unix": "0", "__linux": "5.10", "__glibc": "2.28"}


async def install_package(package: str, *, cache: Path) -> Path:
    """Installs the package unless the cache has it, and returns the folder of its programs."""
    version = TESTED_MAJORS.get(package)
    prefix = cache / "programs" / (f"{package}-{version}" if version else package)
    await _install_once(package, version, prefix, None)
    return prefix / "bin"


async def mount_package(package: str, version: str | None, *, cache: Path, download: bool) -> Mount:
    """The package as a sandbox sees it, at /programs/PACKAGE."""
    version = version or TESTED_MAJORS[package]
    mount = Mount(cache / "programs/sandbox" / f"{package}-{version}", PROGRAMS / package)
    if not download and not _marker(mount.source).exists():
        raise NotConfigured(
            f"Could not install {package} {version} with the network off. The operator can allow the"
            " network for installing dependencies."
        )
    await _install_once(package, version, mount.source, mount.target)
    return mount


def _marker(prefix: Path) -> Path:
    """Packages have their prefix written into them, so a finished one is marked, not moved into place."""
    return prefix / ".finished"


async def _install_once(
    package: str, version: str | None, prefix: Path, seen_at: PurePosixPath | None
) -> None:
    if _marker(prefix).exists():
        return
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(f"{prefix}.lock"):
            if not _marker(prefix).exists():
                sys.stderr.write(f"Installing {package} from conda-forge into {prefix} (only once)...\n")
                await _install_afresh(f"{package} {version}.*" if version else package, prefix, seen_at)
                _marker(prefix).touch()
    except Exception as error:  # rattler's errors share no base class
        raise NotConfigured(
            f"Could not install {package} from conda-forge: {' '.join(str(error).split()).rstrip('.')}. "
            f"Check the network and that {prefix.parent} can be written (TURNOUT_CACHE_DIR moves it)"
            + ("." if seen_at else ", or install the program yourself and put it on PATH.")
        ) from error


async def _install_afresh(requirement: str, prefix: Path, seen_at: PurePosixPath | None) -> None:
    import rattler  # slow to import, and needed once per machine

    if prefix.exists():
        shutil.rmtree(prefix)
    subdir, system = (
        rattler.Subdir.current(),
        [each.into_generic() for each in rattler.VirtualPackage.detect()],
    )
    if seen_at and sys.platform != "linux":
        subdir = rattler.Subdir("linux-aarch64" if platform.machine() == "arm64" else "linux-64")
        system = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in LINUX.items()
        ]
    downloads = prefix / ".downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [requirement],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=[subdir, "noarch"],
        virtual_packages=system,
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        platform=subdir,
        show_progress=False,
        alternative_target_prefix=seen_at,
    )
    shutil.rmtree(downloads)
