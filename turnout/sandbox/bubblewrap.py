import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from turnout.sandbox import seccomp
from turnout.sandbox.process import supervise
from turnout.sandbox.protocol import (
    DEFAULT_LIMITS,
    FILES,
    HOME,
    MIB,
    NO_VARIABLES,
    Limits,
    Mount,
    Result,
    checkout_mounts,
    environment,
    working_folder,
)
from turnout.sandbox.toolchains import Toolchains

LINKS = "/toolchain/bin"
ISOLATION = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --uid 1000 --gid 1000"
    " --hostname sandbox --die-with-parent --new-session"
)
# What Python, Node, Go, Rust and the JVM say when the kernel refuses an allocation.
ALLOCATION_REFUSED = re.compile(
    r"^(E +)?MemoryError\b|Array buffer allocation failed|^FATAL ERROR: .{0,80}out of memory"
    r"|^fatal error: (runtime: )?out of memory|^memory allocation of \d+ bytes failed"
    r"|java\.lang\.OutOfMemoryError",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Bubblewrap:
    program: Path
    toolchains: Toolchains
    name: str = "bubblewrap"

    @property
    def fingerprint(self) -> str:
        programs = self.toolchains.programs.values()
        return repr([self.toolchains.env, *((str(path), path.stat().st_size) for path in programs)])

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
        mounts = [*checkout_mounts(checkout), *mounts]
        options = [
            *ISOLATION.split(),
            *_network(network),
            *_scratch_space(limits),
            *self._host_files(),
            *_bind(mounts),
            *self._variables(environment(env, limits)),
            # Root may write kernel settings under /proc even without capabilities.
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
            *("--chdir", working_folder(cwd)),
        ]
        # Options go through a file: they may hold a registry token, and anyone can list command lines.
        with (
            _file_of(b"".join(os.fsencode(option) + b"\0" for option in options)) as arguments,
            _file_of(seccomp.program()) as calls,
        ):
            argv = [str(self.program), "--args", str(arguments), "--seccomp", str(calls), *_prlimit(limits)]
            argv += ["sh", "-c", command]
            result = await supervise(argv, limits, mounts=mounts, env={}, pass_fds=[arguments, calls])
        if result.exit_code and not result.ended_by and ALLOCATION_REFUSED.search(result.output):
            return replace(result, ended_by="memory")
        return result

    def _host_files(self) -> Iterator[str]:
        for path in self.toolchains.paths:
            yield from ("--ro-bind-try", str(path), str(path))
        for name, program in self.toolchains.programs.items():
            yield from ("--symlink", str(program), f"{LINKS}/{name}")
        for name in ("passwd", "group"):
            yield from ("--ro-bind", str(FILES / name), f"/etc/{name}")

    def _variables(self, env: Mapping[str, str]) -> Iterator[str]:
        path = ":".join([LINKS, *map(str, self.toolchains.search_path)])
        for name, value in {"PATH": path, **self.toolchains.env, **env}.items():
            yield from ("--setenv", name, value)


@contextmanager
def _file_of(content: bytes) -> Iterator[int]:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


def _network(allowed: bool) -> Iterator[str]:
    if allowed:
        yield "--share-net"
        for path in ("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"):
            yield from ("--ro-bind-try", path, path)
    else:
        yield from ("--ro-bind", str(FILES / "hosts"), "/etc/hosts")


def _scratch_space(limits: Limits) -> Iterator[str]:
    yield from ("--proc", "/proc", "--dev", "/dev")
    yield from ("--size", str(limits.memory_bytes // 4), "--tmpfs", "/dev/shm")
    yield from ("--size", str(limits.memory_bytes), "--tmpfs", "/tmp", "--dir", HOME)


def _bind(mounts: Sequence[Mount]) -> Iterator[str]:
    for mount in mounts:
        yield from ("--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target))


def _prlimit(limits: Limits) -> list[str]:
    """Kernel limits, for what happens between two polls of the processes.

    It caps writable memory, since Node, Go and the JVM reserve far more address space than they use.
    """
    return [
        "prlimit",
        f"--data={2 * limits.memory_bytes + 1024 * MIB}",
        f"--nproc={limits.threads}",
        f"--fsize={limits.file_bytes}",
        "--core=0",
    ]
