"""The installed `turnout` command, run as a user would."""

import asyncio
import json
import os
import re
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from pydantic import SecretStr

TURNOUT = Path(sys.executable).with_name("turnout")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def variables_of(settings):
    """The environment of a process that is to join a deployment."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    return {
        f"TURNOUT_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in given.items()
    }


@asynccontextmanager
async def running(*arguments, cwd, env=None, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE) | options
    own = {"TURNOUT_DATA_DIR": str(cwd / "data"), "COLUMNS": "200"}
    process = await asyncio.create_subprocess_exec(
        TURNOUT, *map(str, arguments), cwd=cwd, env=os.environ | own | (env or {}), **pipes
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def turnout(*arguments, cwd, env=None, typed="", **options):
    async with running(*arguments, cwd=cwd, env=env, **options) as process:
        out, err = await process.communicate(typed.encode())
    assert b"Traceback" not in err, err.decode()
    return Outcome(process.returncode, out.decode(), err.decode())


@asynccontextmanager
async def dev_stack(folder, env=None, **options):
    """`turnout dev`, once it is ready, and a client with its admin key."""
    key = "the-admin-key"
    async with running(
        "dev", "--port", 0, cwd=folder, env={"TURNOUT_ADMIN_KEY": key, **(env or {})}, **options
    ) as process:
        banner = (await process.stdout.readuntil(b"Next")).decode()
        url = re.search(r"API +(\S+)", banner)[1]
        async with httpx2.AsyncClient(
            base_url=url, headers={"X-API-Key": key}, timeout=90, trust_env=False
        ) as api:
            yield process, api
