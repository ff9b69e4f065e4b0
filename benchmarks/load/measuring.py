import asyncio
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.cluster import Cluster
from cli.runtime.ports import LOOPBACK
from cli.standins.jira.records import Issue


def percentile(seconds: Sequence[float], share: float) -> float:
    """In milliseconds."""
    return 1000 * sorted(seconds)[math.ceil(share * len(seconds)) - 1]


def spread(seconds: Sequence[float]) -> str:
    return ", ".join(
        f"p{round(share * 100)} {percentile(seconds, share):.0f} ms" for share in (0.5, 0.95, 0.99)
    )


async def send(cluster: Cluster, port: int, tickets: Sequence[Issue], rate: float) -> list[float]:
    """Each ticket at its appointed time, whatever became of the last, and timed from then.

    Plain sockets, since an HTTP library would take a good part of the CPU that is being measured.
    """

    def written(ticket: Issue) -> bytes:
        path, body, headers = cluster.delivery(ticket)
        headers |= {"Host": LOOPBACK, "Content-Length": str(len(body)), "Connection": "close"}
        lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        return "\r\n".join(lines).encode() + body

    async def call(message: bytes, due: float) -> float:
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        with closing(writer):
            writer.write(message)
            reply = await reader.read()
        if not reply.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"A webhook was answered with {reply!r}")
        return time.perf_counter() - due

    messages, calls = [written(ticket) for ticket in tickets], []
    began = time.perf_counter()
    for number, message in enumerate(messages):
        due = began + number / rate
        await asyncio.sleep(due - time.perf_counter())
        calls.append(asyncio.create_task(call(message, due)))
    return await asyncio.gather(*calls)


def processes() -> dict[str, psutil.Process]:
    """Our servers, by the names of their folders."""
    named = {Path(child.cwd()).name: child for child in psutil.Process().children()}
    return {"postgres" if name == "data" else name: child for name, child in named.items()}


def cpu_seconds() -> Counter[str]:
    used: Counter[str] = Counter()
    for name, process in processes().items():
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used[name] += sum(each.cpu_times()[:4])
    return used


def megabytes(name: str) -> float:
    return processes()[name].memory_info().rss / 2**20
