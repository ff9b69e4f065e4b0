import asyncio
import os
import socket
import sys
import tempfile

from tests.deployment import eventually
from turnout.core.scratch import PREFIX, remove_abandoned, scratch_folder

PUSH = """
import asyncio, sys
from turnout.code.git import Remote
asyncio.run(Remote(sys.argv[1]).delete_branch("fix", expected="a" * 40))
"""


async def test_a_kill_during_a_push_leaves_no_git_and_no_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/silent.git"
        variables = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path)}
        worker = await asyncio.create_subprocess_exec(sys.executable, "-c", PUSH, url, env=variables)
        connection, _ = await asyncio.to_thread(server.accept)
        with connection:
            connection.settimeout(60)
            assert b"git-receive-pack" in connection.recv(65536)
            worker.kill()
            await worker.wait()
            await eventually(lambda: connection.recv(65536) == b"")

    async with scratch_folder() as in_use:
        folders = list(tmp_path.glob(f"{PREFIX}*"))
        for each in folders:
            os.utime(each, (0, 0))
        remove_abandoned()
        assert (len(folders), list(tmp_path.glob(f"{PREFIX}*"))) == (2, [in_use])
