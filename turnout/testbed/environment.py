"""Where a command finds what was installed."""

import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from turnout.sandbox import CHECKOUT
from turnout.sandbox.programs import PROGRAMS
from turnout.testbed.project import Project
from turnout.testbed.services import SERVICES, start

DEPS = PurePosixPath("/deps")
LINTERS = DEPS / "linters"  # apart, so that they change no version that the tests use
BUILD = PurePosixPath("/build")
DOWNLOADS = PurePosixPath("/downloads")
LOCATIONS = {
    "VIRTUAL_ENV": f"{DEPS}/venv",
    "UV_PROJECT_ENVIRONMENT": f"{DEPS}/venv",
    "UV_PYTHON_INSTALL_DIR": f"{DEPS}/python",
    "UV_LINK_MODE": "copy",
    "UV_COMPILE_BYTECODE": "1",  # tests cannot write it, and would compile everything on each run
    "NPM_CONFIG_PREFIX": f"{DEPS}/tools",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "NPM_CONFIG_AUDIT": "false",
    "NPM_CONFIG_FUND": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_NODE_LINKER": "node-modules",
    "GOMODCACHE": f"{DEPS}/go",
    "CARGO_HOME": f"{DEPS}/cargo",
    "MAVEN_OPTS": f"-Dmaven.repo.local={DEPS}/maven",
}
# One try at an install leaves its downloads to the next.
FETCHING = {"XDG_CACHE_HOME": str(DOWNLOADS), "NPM_CONFIG_CACHE": f"{DOWNLOADS}/npm"}
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "NPM_CONFIG_OFFLINE": "true",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
}
_RUNNING = {
    "GOCACHE": f"{BUILD}/go",
    "CARGO_TARGET_DIR": f"{BUILD}/cargo",
    "UV_NO_SYNC": "1",
    "pnpm_config_verify_deps_before_run": "false",
    "PYTHONUNBUFFERED": "1",
}


def search_path(projects: Sequence[Project]) -> str:
    """The line of shell that sets PATH."""
    first = [DEPS / "venv/bin", DEPS / "tools/bin", PROGRAMS / "python/bin", PROGRAMS / "nodejs/bin"]
    last = [CHECKOUT / path / "node_modules/.bin" for path in (*(each.path for each in projects), ".")]
    last += [
        DEPS / "uv/bin",
        LINTERS / "bin",
        *(PROGRAMS / each.package / "bin" for each in SERVICES.values()),
    ]
    before, after = (shlex.quote(":".join(map(str, dict.fromkeys(part)))) for part in (first, last))
    return f'export PATH={before}:"$PATH":{after}'


def preamble(projects: Sequence[Project]) -> str:
    """What runs before a command."""
    services = dict.fromkeys(name for project in projects for name in project.services)
    return "\n".join([search_path(projects), *map(start, services)])


def variables(projects: Sequence[Project], tree: Path) -> dict[str, str]:
    """Where projects differ, the first one wins."""
    env = LOCATIONS | OFFLINE | _RUNNING
    # First on Python's path, so that the checkout wins over a copy that the install made of it.
    folders = []
    for project in projects:
        is_package = (tree / project.path / "src/__init__.py").exists()
        folders += [CHECKOUT / project.path / name for name in (["."] if is_package else ["src", "."])]
    env["PYTHONPATH"] = ":".join(map(str, dict.fromkeys(folders)))
    for project in reversed(projects):
        for name in project.services:
            env |= SERVICES[name].variables(project.env)
        env |= project.env
    return env
