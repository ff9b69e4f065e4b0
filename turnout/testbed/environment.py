"""Where a command finds what was installed."""

import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from turnout.sandbox import CHECKOUT
from turnout.testbed.project import Project

DEPS = PurePosixPath("/deps")
BUILD = PurePosixPath("/build")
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
    "PYTHONUNBUFFERED": "1",
}


def search_path(projects: Sequence[Project]) -> str:
    """The line of shell that sets PATH."""
    first = [DEPS / "venv/bin", DEPS / "tools/bin"]
    last = [CHECKOUT / path / "node_modules/.bin" for path in (*(each.path for each in projects), ".")]
    before, after = (shlex.quote(":".join(map(str, dict.fromkeys(part)))) for part in (first, last))
    return f'export PATH={before}:"$PATH":{after}'


def variables(project: Project, tree: Path) -> dict[str, str]:
    # First on Python's path, so that the checkout wins over a copy that the install made of it.
    folders = [CHECKOUT / project.path]
    if not (tree / project.path / "src/__init__.py").exists():
        folders.insert(0, folders[0] / "src")
    return LOCATIONS | OFFLINE | _RUNNING | {"PYTHONPATH": ":".join(map(str, folders))} | project.env
