import csv
import io
import math
import os
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from turnout.sandbox.process import supervise
from turnout.sandbox.protocol import (
    DEFAULT_LIMITS,
    HOME,
    NO_VARIABLES,
    Limits,
    Mount,
    Result,
    checkout_mounts,
    environment,
    working_folder,
)

DEFAULT_IMAGE = "node:22-bookworm"  # has Node, Python 3.11, git and a C compiler
KILLED = 137


@dataclass(frozen=True)
class Container:
    """Runs through the `docker` or `podman` command, with the toolchains of `image`."""

    program: Path
    image: str = DEFAULT_IMAGE

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def fingerprint(self) -> str:
        return self.image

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
        container = f"turnout-{uuid.uuid4().hex}"
        # An engine refuses two mounts at one place.
        mounts = list({mount.target: mount for mount in (*checkout_mounts(checkout), *mounts)}.values())

        async def remove() -> None:
            # Killing the client leaves its container running.
            await supervise([str(self.program), "rm", "--force", container], Limits(seconds=30))

        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as variables:
            variables.writelines(f"{name}={value}\n" for name, value in environment(env, limits).items())
            variables.flush()
            argv = [
                *(str(self.program), "run", "--rm", f"--name={container}"),
                *self._isolation(network),
                *_caps(limits),
                *map(_mount, mounts),
                *(f"--env-file={variables.name}", f"--workdir={working_folder(cwd)}"),
                # The container's own timeout ends it even if Turnout is killed.
                *("--entrypoint=timeout", "--", self.image, "-s", "KILL", str(math.ceil(limits.seconds) + 5)),
                *("sh", "-c", command),
            ]
            result = await supervise(argv, limits, mounts=mounts, clean_up=remove)
        if result.exit_code == KILLED and not result.ended_by:
            return replace(result, ended_by="memory")
        return result

    def _isolation(self, network: bool) -> list[str]:
        options = ["--init", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
        options += ["--log-driver=none", f"--user={os.getuid()}:{os.getgid()}"]
        if not network:
            options.append("--network=none")
        # Both engines would hand on the host's proxy settings, password included.
        if self.name == "podman":
            own_ids = ["--userns=keep-id"] if os.getuid() else []  # Podman 4 refuses it to root
            return [*options, *own_ids, "--http-proxy=false"]
        proxies = [] if network else ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"]
        return options + [f"--env={name}=" for proxy in proxies for name in (proxy, proxy.upper())]


def _caps(limits: Limits) -> list[str]:
    return [
        f"--memory={limits.memory_bytes}",
        f"--memory-swap={limits.memory_bytes}",
        f"--pids-limit={limits.threads}",
        f"--ulimit=fsize={limits.file_bytes}",
        "--ulimit=core=0",
        *(f"--tmpfs={path}:exec,mode=1777,size={limits.memory_bytes}" for path in ("/tmp", HOME)),
    ]


def _mount(mount: Mount) -> str:
    fields = ["type=bind", f"source={mount.source.resolve()}", f"target={mount.target}"]
    row = io.StringIO()
    csv.writer(row).writerow(fields if mount.writable else [*fields, "readonly"])
    return f"--mount={row.getvalue().rstrip()}"
