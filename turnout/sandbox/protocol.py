"""What every back end offers, and the layout that a command sees in all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import Literal, Protocol

from turnout.core.errors import Invalid

CHECKOUT = PurePosixPath("/checkout")
HOME = "/tmp/home"
FILES = Path(__file__).parent / "files"
MIB = 2**20

Cap = Literal["time", "output", "memory", "processes", "disk"]


@dataclass(frozen=True)
class Limits:
    seconds: float = 600
    memory_bytes: int = 4096 * MIB
    processes: int = 512
    file_bytes: int = 1024 * MIB
    disk_bytes: int = 8192 * MIB  # in all writable folders together
    output_bytes: int = 16 * MIB
    kept_output_bytes: int = 64 * 1024

    @property
    def threads(self) -> int:
        return 8 * self.processes


@dataclass(frozen=True)
class Mount:
    source: Path
    target: PurePosixPath
    writable: bool = False


@dataclass(frozen=True)
class Result:
    exit_code: int
    output: str
    ended_by: Cap | None = None


DEFAULT_LIMITS = Limits()
NO_VARIABLES: Mapping[str, str] = MappingProxyType({})


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Differs between sandboxes whose programs differ, so that they share no installed packages."""

    async def run(
        self,
        command: str,
        *,
        checkout: Path,
        cwd: str = ".",
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] = NO_VARIABLES,
        network: bool = False,
        limits: Limits = DEFAULT_LIMITS,
    ) -> Result:
        """Run a shell command in the folder `cwd` of `checkout`, which is writable at /checkout."""


def checkout_mounts(checkout: Path) -> list[Mount]:
    return [Mount(checkout, CHECKOUT, writable=True), *git_mounts(checkout)]


def git_mounts(checkout: Path) -> list[Mount]:
    """The history read-only, without the settings: a remote's address or a header may hold a token."""
    git = checkout / ".git"
    if git.is_symlink():
        raise Invalid(f"{git} is a symbolic link, which cannot be made read-only. Use a plain clone.")
    if not git.exists():
        return []
    settings = [*git.glob("config*"), *git.glob("modules/**/config"), *git.glob("FETCH_HEAD")]
    return [
        Mount(git, CHECKOUT / ".git"),
        *(Mount(FILES / "gitconfig", CHECKOUT / f.relative_to(checkout)) for f in settings if f.is_file()),
    ]


def working_folder(cwd: str) -> str:
    path = PurePosixPath(cwd)
    if path.is_absolute() or ".." in path.parts:
        raise Invalid(f"The working folder {cwd!r} must lie inside the checkout.")
    return str(CHECKOUT / path)


def environment(env: Mapping[str, str], limits: Limits) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or {"\0", "\n"} & set(name + value):
            raise Invalid(f"The variable {name!r} needs a plain name and a value of one line.")
    return {
        "HOME": HOME,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        "CI": "true",
        "NO_COLOR": "1",
        # The JVM would size its heap by the host's memory.
        "JAVA_TOOL_OPTIONS": f"-XX:MaxRAM={limits.memory_bytes}",
        **env,
    }
