"""`turnout dev` in a process of its own, as the benchmarks' subject."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2

from cli.runtime.ports import LOOPBACK, ReservedPort

KEY = "the-benchmark-key"


@asynccontextmanager
async def dev_stack(folder: Path, **settings: str) -> AsyncIterator[httpx2.AsyncClient]:
    """A client with the admin key, once /readyz answers."""
    port = ReservedPort()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    variables = inherited | {"TURNOUT_ADMIN_KEY": KEY, "TURNOUT_LOG_LEVEL": "error", **settings}
    command = [
        Path(sys.executable).with_name("turnout"),
        "dev",
        f"--port={port.number}",
        f"--data-dir={folder}",
    ]
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, env=variables, stdout=asyncio.subprocess.DEVNULL
    )
    try:
        url = f"http://{LOOPBACK}:{port.number}"
        async with httpx2.AsyncClient(
            base_url=url, headers={"X-API-Key": KEY}, timeout=120, trust_env=False
        ) as api:
            while process.returncode is None:
                with suppress(httpx2.TransportError):
                    if (await api.get("/readyz")).is_success:
                        break
                await asyncio.sleep(0.02)
            yield api
    finally:
        process.terminate()
        await process.wait()
        port.release()


def addresses(folder: Path) -> dict[str, str]:
    return dict(json.loads((folder / "running.json").read_text()))
