import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import httpx2
import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, RedisError
from temporalio.client import Client

from cli.runtime.ports import ReservedPort
from cli.runtime.programs import find_program
from cli.runtime.servers import RedisServer, TemporalServer
from tests.deployment import eventually
from tests.postgres import postgres_server
from turnout.core.errors import Conflict, NotConfigured, Unavailable
from worker.workers import in_background

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

HOLD_REDIS = """
import asyncio, pathlib, signal, sys
from cli.runtime.servers import RedisServer

async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: print("interrupted", flush=True))
    async with RedisServer(pathlib.Path(sys.argv[1])) as redis:
        print(redis.url, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""

FIND_REDIS = """
import asyncio
from cli.runtime.programs import find_program
print(asyncio.run(find_program("redis-server", package="redis-server")))
"""


async def python(script, *arguments, **options):
    return await asyncio.create_subprocess_exec(
        *[sys.executable, "-c", script, *arguments],
        stdout=asyncio.subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        **options,
    )


async def ping(url):
    async with Redis.from_url(url) as redis:
        return await redis.ping()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def listening_hosts(pid):
    """In the kernel's notation, where 127.0.0.1 is 0100007F."""
    own = {str(descriptor.resolve().name) for descriptor in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def put_on_path(monkeypatch, folder, name, script):
    program = folder / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return program


async def test_a_program_on_path_is_used_as_it_is(tmp_path, monkeypatch):
    program = put_on_path(monkeypatch, tmp_path, "temporal", "true")
    assert await find_program("temporal", package="temporalio-cli") == program


async def test_two_processes_install_once_over_a_half_finished_install(tmp_path):
    debris = tmp_path / "programs" / "redis-server-8" / "bin" / "redis-server"
    debris.parent.mkdir(parents=True)
    debris.write_text("half a program")
    variables = {**os.environ, "PATH": "", "TURNOUT_CACHE_DIR": str(tmp_path)}

    both = [await python(FIND_REDIS, env=variables, stderr=asyncio.subprocess.PIPE) for _ in range(2)]
    outputs = await asyncio.gather(*(process.communicate() for process in both))

    assert [found.decode().strip() for found, _ in outputs] == [str(debris)] * 2, outputs
    assert sum(b"Installing redis-server" in notice for _, notice in outputs) == 1
    version = await asyncio.create_subprocess_exec(debris, "--version", stdout=asyncio.subprocess.PIPE)
    assert b"v=8." in (await version.communicate())[0]


async def test_a_failed_install_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TURNOUT_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(NotConfigured, match=r"Could not install redis-server.*put it on PATH"):
        await find_program("redis-server", package="redis-server")


async def test_temporal_keeps_its_address_and_workflows_over_an_outage(tmp_path):
    async with TemporalServer(tmp_path / "my data") as temporal:
        client = await Client.connect(temporal.address)
        started = await client.start_workflow("Anything", id="kept", task_queue="unserved")

        await temporal.stop()
        assert not listens(urlsplit(temporal.ui_url).port)
        await temporal.start()

        client = await Client.connect(temporal.address)
        assert (await client.get_workflow_handle("kept").describe()).run_id == started.result_run_id
        async with httpx2.AsyncClient(trust_env=False) as browser:
            page = f"{temporal.ui_url}/api/v1/namespaces/default/workflows/kept"
            while (shown := await browser.get(page)).status_code == 503:  # the UI redials once a second
                await asyncio.sleep(0.1)
        assert started.result_run_id in shown.text
    assert not listens(urlsplit(temporal.ui_url).port)


@linux_only
async def test_every_port_of_temporal_is_on_loopback(tmp_path):
    async with TemporalServer(tmp_path) as temporal:
        hosts = listening_hosts(temporal._process._child.pid)
    assert len(hosts) > 2
    assert set(hosts) == {"0100007F"}


async def test_redis_needs_its_password_and_forgets_over_an_outage(tmp_path):
    async with RedisServer(tmp_path) as server:
        with pytest.raises(AuthenticationError):
            await ping(f"redis://127.0.0.1:{urlsplit(server.url).port}")
        async with Redis.from_url(server.url) as redis:
            await redis.set("greeting", "hello")
        await server.stop()
        await server.start()
        async with Redis.from_url(server.url) as redis:
            assert await redis.get("greeting") is None


@linux_only
async def test_redis_shows_neither_its_password_nor_our_secrets(tmp_path, monkeypatch):
    real = await find_program("redis-server", package="redis-server")
    put_on_path(monkeypatch, tmp_path, "redis-server", f'echo "$@"; env; exec "{real}" "$@"')
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    async with RedisServer(tmp_path) as server:
        assert listening_hosts(server._process._child.pid) == ["0100007F"]
    log = (tmp_path / "redis.log").read_text()
    assert "PATH=" in log
    assert "OPENAI_API_KEY" not in log
    assert urlsplit(server.url).password not in log


async def test_a_taken_port_moves_aside(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        taken = stranger.getsockname()[1]
        async with RedisServer(tmp_path, port=taken) as server:
            assert urlsplit(server.url).port != taken
            assert await ping(server.url)


async def test_of_two_servers_that_want_one_port_at_once_one_gets_it(tmp_path):
    wanted = ReservedPort()
    wanted.release()
    first, second = (RedisServer(tmp_path / name, port=wanted.number) for name in ("first", "second"))
    async with second, first:
        assert urlsplit(first.url).port == wanted.number
        assert urlsplit(second.url).port != wanted.number


async def test_a_failed_start_quotes_the_end_of_the_log(tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, "redis-server", "seq 100; echo 'disk is full' >&2; exit 3")
    with pytest.raises(
        Unavailable, match=r"(?s)Redis exited with status 3.*redis\.log.*disk is full"
    ) as failure:
        async with RedisServer(tmp_path):
            pass
    assert " 50\n" not in str(failure.value)


async def test_a_folder_in_use_is_refused(tmp_path):
    async with RedisServer(tmp_path) as first:
        with pytest.raises(Conflict, match="already running"):
            async with RedisServer(tmp_path):
                pass
        assert await ping(first.url)


async def test_a_server_survives_ctrl_c_but_not_its_parent(tmp_path):
    parent = await python(HOLD_REDIS, tmp_path, start_new_session=True)
    try:
        url = (await parent.stdout.readline()).decode().strip()
        os.killpg(parent.pid, signal.SIGINT)
        assert await parent.stdout.readline() == b"interrupted\n"
        assert await ping(url)
    finally:
        parent.kill()
        await parent.wait()

    async with RedisServer(tmp_path) as successor:
        assert await ping(successor.url)
        assert not listens(urlsplit(url).port)


async def test_postgres_gives_separate_databases():
    async with postgres_server() as server:
        for _ in range(2):
            url = await server.new_database()
            connection = await asyncpg.connect(url)
            await connection.execute("CREATE TABLE tickets (key text)")
            assert await connection.fetchval("SHOW fsync") == "off"
            await connection.close()
    assert not listens(urlsplit(url).port)


async def test_a_server_that_dies_is_started_again(tmp_path):
    async with RedisServer(tmp_path) as server, in_background(server.keep_running()):

        async def process_id():
            with suppress(RedisError):
                async with Redis.from_url(server.url) as redis:
                    return (await redis.info())["process_id"]

        os.kill(first := await process_id(), signal.SIGKILL)
        assert await eventually(process_id) != first
