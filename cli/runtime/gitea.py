"""A throwaway Gitea on loopback, for the demo and the tests."""

import asyncio
import getpass
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cli.runtime.ports import LOOPBACK, ReservedPort
from cli.runtime.process import ServerProcess, server_environment
from cli.runtime.programs import UNPRIVILEGED_USER, install_for_unprivileged_user
from cli.runtime.servers import Server
from turnout.core.errors import Unavailable

ADMIN = "site-admin"

_SETTINGS = """\
APP_NAME = Gitea
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 10000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[repository]
; Not Actions: with no runner, a workflow would stay pending.
DEFAULT_REPO_UNITS = repo.code,repo.issues,repo.pulls
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@asynccontextmanager
async def gitea_server() -> AsyncIterator["GiteaServer"]:
    """Its folder is a temporary one, because the user that it runs as may be unable to reach ours."""
    on_path = shutil.which("gitea")
    program = Path(on_path).absolute() if on_path else await install_for_unprivileged_user("gitea") / "gitea"
    with TemporaryDirectory(prefix="turnout-gitea-") as folder:
        async with GiteaServer(Path(folder), program) as server:
            yield server


class GiteaServer(Server):
    """It has one user, `ADMIN`, whose token may do everything."""

    def __init__(self, folder: Path, program: Path) -> None:
        self._port = ReservedPort()
        process = ServerProcess("Gitea", folder, stop_signal=signal.SIGKILL, user=UNPRIVILEGED_USER)
        super().__init__(process, self._port)
        self.url = f"http://{LOOPBACK}:{self._port.number}"
        self.admin_token = ""
        self._folder = folder
        self._command = [str(program), f"--config={folder / 'app.ini'}"]
        user = UNPRIVILEGED_USER or getpass.getuser()
        self._variables = {"HOME": str(folder), "GITEA_WORK_DIR": str(folder), "USER": user}

    async def start(self) -> None:
        if not self.admin_token:
            await self._install()
        await self._process.start([*self._command, "web"], is_ready=self._is_ready, variables=self._variables)

    async def _install(self) -> None:
        settings = self._folder / "app.ini"
        settings.write_text(_SETTINGS.format(host=LOOPBACK, port=self._port.number))
        if UNPRIVILEGED_USER:
            for path in (self._folder, settings):
                shutil.chown(path, UNPRIVILEGED_USER)
        await self._run("migrate")
        who = [f"--username={ADMIN}", f"--email={ADMIN}@example.com", "--admin", "--random-password"]
        created = await self._run("admin", "user", "create", *who, "--access-token")
        self.admin_token = created.partition("Access token was successfully created...")[2].split()[0]

    async def _run(self, *arguments: str) -> str:
        done = await asyncio.to_thread(
            subprocess.run,
            [*self._command, *arguments],
            cwd=self._folder,
            env=server_environment(self._variables),
            user=UNPRIVILEGED_USER,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Unavailable(f"`gitea {arguments[0]}` failed: {(done.stdout + done.stderr).strip()[-1000:]}")
        return done.stdout

    async def _is_ready(self) -> bool:
        try:
            _, connection = await asyncio.open_connection(LOOPBACK, self._port.number)
        except OSError:
            return False
        connection.close()
        return True
