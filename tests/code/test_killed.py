import asyncio
import os
import socket
import sys
import tempfile

from tests.deployment import eventually
from turnout.core.scratch import PREFIX, remove_abandoned, scratch_folder

WORKER = """
import asyncio, sys
from turnout.code.git import Remote
asyncio.run(Remote(sys.argv[1]).{call})
"""


async def kill_during(call, service, tmp_path):
    """Returns once git has hung up on a server that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/silent.git"
        variables = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path)}
        script = WORKER.format(call=call)
        worker = await asyncio.create_subprocess_exec(sys.executable, "-c", script, url, env=variables)
        connection, _ = await asyncio.to_thread(server.accept)
        with connection:
            connection.settimeout(60)
            assert service in connection.recv(65536)
            worker.kill()
            await worker.wait()
            await eventually(lambda: connection.recv(65536) == b"")


async def test_a_kill_while_the_host_hangs_leaves_no_git(tmp_path):
    await kill_during("default_branch()", b"git-upload-pack", tmp_path)


async def test_a_kill_during_a_push_leaves_no_git_and_no_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    await kill_during("delete_branch('fix', expected='a' * 40)", b"git-receive-pack", tmp_path)

    async with scratch_folder() as in_use:
        folders = list(tmp_path.glob(f"{PREFIX}*"))
        for each in folders:
            os.utime(each, (0, 0))
        remove_abandoned()
        assert (len(folders), list(tmp_path.glob(f"{PREFIX}*"))) == (2, [in_use])
