import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from turnout.core.errors import NotConfigured
from turnout.sandbox.bubblewrap import Bubblewrap
from turnout.sandbox.container import DEFAULT_IMAGE, Container
from turnout.sandbox.protocol import Limits, Sandbox
from turnout.sandbox.toolchains import find_toolchains

INSTALL_ONE = "Install bubblewrap 0.8 or newer (Linux), or Docker or Podman."
ALLOW_NAMESPACES = (
    "Let bubblewrap create user namespaces: on Ubuntu 24.04 or newer, give it an AppArmor profile with"
    " `userns`; in a container, set seccomp, apparmor and systempaths to `unconfined`."
)


@dataclass(frozen=True)
class NoSandbox:
    reason: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}"


async def find_sandbox(
    *,
    bubblewrap: Path | None = None,
    engine: Path | None = None,
    image: str = DEFAULT_IMAGE,
    toolchains: Iterable[Path] = (),
) -> Sandbox | NoSandbox:
    """The first back end that really runs a command. `engine` is the path of docker or podman."""
    failures = []
    if bubblewrap:
        sandbox = Bubblewrap(bubblewrap, find_toolchains(toolchains))
        if not (reason := await _why_not(sandbox)):
            return sandbox
        failures.append(NoSandbox(reason, _bubblewrap_remedy(reason)))
    if engine:
        container = Container(engine, image)
        if not (reason := await _why_not(container)):
            return container
        failures.append(NoSandbox(reason, f"Start {container.name} and pull the image {image}."))
    if not failures:
        return NoSandbox("No sandbox program was found.", INSTALL_ONE)
    return NoSandbox(" ".join(f.reason for f in failures), " ".join(f.remedy for f in failures))


async def _why_not(sandbox: Sandbox) -> str | None:
    with tempfile.TemporaryDirectory(prefix="turnout-") as folder:
        try:
            result = await sandbox.run("touch ran", checkout=Path(folder), limits=Limits(seconds=120))
        except NotConfigured as error:
            return str(error)
        if Path(folder, "ran").exists():
            return None
    said = " ".join(result.output.split())[-300:].rstrip(".") or f"exit code {result.exit_code}"
    return f"{sandbox.name} could not run a command: {'it timed out' if result.ended_by else said}."


def _bubblewrap_remedy(reason: str) -> str:
    if "prlimit" in reason:
        return "Install util-linux, which provides prlimit."
    if "Unknown option" in reason or "cannot be started" in reason:
        return INSTALL_ONE
    return ALLOW_NAMESPACES
