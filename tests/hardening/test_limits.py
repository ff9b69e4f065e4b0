"""The stated limits, tried just past and far past, on real processes under a cap on memory and time."""

import asyncio
import io
import json
import resource
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest
from pypdf import PdfWriter

from tests.commands import dev_stack, turnout

MIB = 2**20
MEMORY = 1536 * MIB
SECONDS = 60  # catches a hang, not slowness
SECRET = "the-webhook-secret"
WEBHOOK = "/api/jira/webhook/1"
AS_JSON = {"Content-Type": "application/json", "Authorization": f"Bearer {SECRET}"}
# The stated rates would take a minute's worth of calls each.
RATES = {
    "TURNOUT_CHAT_RATE_PER_MINUTE": "2",
    "TURNOUT_WEBHOOK_RATE_PER_MINUTE": "1",
    "TURNOUT_MAX_BACKLOG": "3",
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


@dataclass
class Server:
    api: httpx2.AsyncClient
    database: Path

    async def post(self, path, **call):
        async with asyncio.timeout(SECONDS):
            return await self.api.post(path, **call)

    async def assert_refused(self, reply, status, limit):
        assert (reply.status_code, limit in reply.text) == (status, True), reply.text[:500]
        assert (await self.api.get("/readyz")).status_code == 200


@pytest.fixture(scope="module")
async def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with (folder / "log").open("w") as log:
        async with dev_stack(folder, RATES, preexec_fn=cap_memory, stderr=log) as (process, api):
            jira = {"kind": "jira", "base_url": str(api.base_url), "api_token": "a", "webhook_secret": SECRET}
            (await api.post("/api/connections", json=jira)).raise_for_status()
            yield Server(api, folder / "data/turnout.db")
            process.terminate()
            assert await process.wait() == 0


def text(field, **others):
    return lambda size: {"json": {field: "x" * size, **others}}


def items(field, item, **others):
    return lambda size: {"json": {field: [item] * size, **others}}


def raw(make):
    return lambda size: {"content": make(size), "headers": AS_JSON}


def file(name, make):
    return lambda size: {"files": {"file": (name, make(size))}}


def pdf(pages):
    writer, saved = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    writer.write(saved)
    return saved.getvalue()


def completion(size):
    return {"json": {"model": "auto", "messages": [{"role": "user", "content": "x" * size}]}}


def recipe(size):
    return {"json": {"name": "Long", "steps": [{"agent_id": 1, "prompt": "x" * size}]}}


def fields(size):
    return {"json": dict.fromkeys(range(size), 0)}


spaces = raw(lambda size: b" " * size)
nested = raw(lambda size: b'{"a":' + b"[" * (size - 1) + b"]" * (size - 1) + b"}")
values = raw(lambda size: b'{"a":[' + b"0," * size + b"0]}")
steps = items("steps", {"agent_id": 1, "prompt": "Go"}, name="Long")
keywords = items("intent_keywords", "a", target_agent_id=1)
labelled = raw(lambda size: b"text,route\n" + b"a,b\n" * size)
UPLOAD = "/api/documents"

# What is limited: the route, a call of a given size, sizes that are too much, the status, the limit's name.
CALLS = {
    "body": ("/api/requests", spaces, [2 * MIB + 1, 64 * MIB], 413, "2,097,152 bytes"),
    "webhook body": (WEBHOOK, spaces, [2 * MIB + 1], 413, "2,097,152 bytes"),
    "webhook levels": (WEBHOOK, nested, [101, 1_000_000], 413, "100 levels"),
    "webhook values": (WEBHOOK, values, [50_001, 1_000_000], 413, "50,000 values"),
    "fields": ("/api/requests", fields, [101, 150_000], 422, "100 fields"),
    "request": ("/api/requests", text("content"), [32_001, 2_000_000], 422, "32000 characters"),
    "chat message": ("/api/chat", text("content"), [32_001, 2_000_000], 422, "32000 characters"),
    "completion": ("/v1/chat/completions", completion, [32_001, 2_000_000], 422, "32000 characters"),
    "prompt": ("/api/workflows", recipe, [32_001, 2_000_000], 422, "32000 characters"),
    "recipe steps": ("/api/workflows", steps, [21, 50_000], 422, "20 items"),
    "keywords": ("/api/routing/rules", keywords, [101, 400_000], 422, "100 items"),
    "labelled rows": ("/api/routing/examples", labelled, [200_001, 500_000], 413, "200,000 rows"),
    "memory": ("/api/memories", text("text"), [2001, 2_000_000], 422, "2000 characters"),
    "query rows": (
        "/api/databases/query",
        lambda size: {"json": {"question": "All?", "max_rows": size}},
        [1001, 10**30],
        422,
        "at most 1000",
    ),
    "text as JSON": (f"{UPLOAD}/text", text("content", name="a"), [1_000_001], 422, "1000000 characters"),
    "document bytes": (UPLOAD, file("a.txt", bytes), [25 * MIB + 1, 64 * MIB], 413, "25 MiB"),
    "document characters": (
        UPLOAD,
        file("a.txt", lambda size: b"x" * size),
        [5_000_001, 25 * MIB],
        413,
        "5,000,000 characters",
    ),
    "passages": (UPLOAD, file("a.md", lambda size: b"# a\nb\n" * size), [20_001], 413, "20,000 passages"),
    "PDF pages": (UPLOAD, file("a.pdf", pdf), [2001], 413, "2,000"),
    "Markdown lines": (
        UPLOAD,
        file("a.md", lambda size: b"a\n" * size),
        [500_001, 2_500_000],
        413,
        "500,000 lines",
    ),
}


@pytest.mark.parametrize(("name", "size"), [(name, size) for name, row in CALLS.items() for size in row[2]])
async def test_a_call_past_a_limit_is_refused_by_name(server, name, size):
    path, call, _, status, limit = CALLS[name]

    await server.assert_refused(await server.post(path, **call(size)), status, limit)


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/api/requests", "2,097,152 bytes"),
        ("/api/routing/examples", "2,097,152 bytes"),
        ("/api/composio/webhook", "2,097,152 bytes"),
        (WEBHOOK, "2,097,152 bytes"),
        ("/sign-in", "2,097,152 bytes"),
        (UPLOAD, "25 MiB"),
    ],
)
async def test_a_body_that_never_ends_is_refused(server, path, limit):
    """By hand, since httpx2 reads no answer until it has sent everything."""
    url, key = server.api.base_url, server.api.headers["X-API-Key"]
    kind = "multipart/form-data; boundary=b" if path == UPLOAD else "application/json"
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(
        f"POST {path} HTTP/1.1\r\nHost: {url.host}\r\nX-API-Key: {key}\r\nX-Requested-With: Turnout\r\n"
        f"Content-Type: {kind}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    )
    chunk = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
    answer = asyncio.create_task(reader.readuntil(b"}}"))
    async with asyncio.timeout(SECONDS):
        while not answer.done():
            writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            chunk = b"x" * 2**16
            await writer.drain()
            await asyncio.sleep(0)
    writer.transport.abort()
    status, rest = answer.result().decode().split(maxsplit=2)[1:]

    await server.assert_refused(httpx2.Response(int(status), text=rest), 413, limit)


async def test_headers_that_never_end_are_refused(server):
    reader, writer = await asyncio.open_connection(server.api.base_url.host, server.api.base_url.port)
    writer.write(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MIB + 1, b"x"))
    status, rest = (await asyncio.wait_for(reader.read(), SECONDS)).decode().split(maxsplit=2)[1:]
    writer.close()

    await server.assert_refused(httpx2.Response(int(status), text=rest), 400, "1 MiB")


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (
            "/v1/chat/completions",
            '{"model": "auto", "messages": [{"role": "user", "content": [%s]}]}',
            "content",
        ),
        ("/api/sprints", '{"installed": [%s]}', "installed.0"),
        ("/api/sprints", '{"tickets": [%s]}', "tickets"),
        ("/api/routing/rules", '{"intent_keywords": [%s]}', "100 items"),
    ],
    ids=["parts", "installed", "tickets", "keywords"],
)
async def test_a_million_wrong_items_are_not_each_described(server, path, body, cause):
    reply = await server.post(path, content=body % ",".join("0" * 10**6), headers=AS_JSON)

    await server.assert_refused(reply, 422, cause)


async def test_calls_and_chat_past_their_rates_are_told_when_to_return(server):
    async def key(**rate):
        return {"X-API-Key": (await server.post("/api/keys", json={"name": "Busy", **rate})).json()["key"]}

    for path, headers, limit in [
        ("/api/memories/search", await key(rate_per_minute=2), "API limit of 2 a minute"),
        ("/api/chat", await key(), "chat limit of 2 a minute"),
    ]:
        body = {"content": "Hello"} if path == "/api/chat" else {}
        replies = await asyncio.gather(*(server.post(path, json=body, headers=headers) for _ in range(20)))
        refused = [each for each in replies if each.status_code != 200]

        assert len(refused) == 18
        for reply in refused:
            assert 0 < int(reply.headers["Retry-After"]) <= 60
            await server.assert_refused(reply, 429, limit)


async def test_webhooks_past_their_rate_wait_until_the_backlog_is_full(server):
    tickets = [{"key": f"A-{number}", "id": number, "fields": {"summary": "Hi"}} for number in range(1, 21)]
    replies = [await server.post(WEBHOOK, json=ticket, headers=AS_JSON) for ticket in tickets]
    stored = (await server.api.get("/api/events")).json()["items"]

    assert 3 <= len(stored) == sum(each.is_success for each in replies) < 10
    await server.assert_refused(replies[-1], 429, "TURNOUT_MAX_BACKLOG")


def fill(database, table, total):
    """Copies the last row, since thousands of calls would take minutes."""
    with closing(sqlite3.connect(database, timeout=SECONDS)) as db, db:
        names = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "id"]
        copied = ", ".join(f"{each} || ?1" if each in ("name", "sha256") else f'"{each}"' for each in names)
        count, last = db.execute(f"SELECT count(*), max(id) FROM {table}").fetchone()
        db.executemany(
            f"INSERT INTO {table} ({json.dumps(names)[1:-1]}) SELECT {copied} FROM {table} WHERE id = ?2",
            [(number, last) for number in range(count, total)],
        )


@pytest.mark.parametrize(
    ("path", "table", "most", "new"),
    [
        ("/api/memories", "memories", 2000, lambda word: {"text": word}),
        (f"{UPLOAD}/text", "documents", 10_000, lambda word: {"name": word, "content": word}),
        (
            "/api/routing/rules",
            "routing_rules",
            1000,
            lambda word: {"intent_keywords": [word], "target_workflow_id": 1},
        ),
        ("/api/agents", "agents", 1000, lambda word: {"name": word, "description": word}),
    ],
    ids=["memories", "documents", "rules", "agents"],
)
async def test_the_last_thing_fits_and_the_next_is_refused(server, path, table, most, new):
    assert (await server.post(path, json=new("first"))).status_code == 201
    fill(server.database, table, most - 1)

    assert (await server.post(path, json=new("last"))).status_code == 201
    await server.assert_refused(await server.post(path, json=new("more")), 413, f"{most:,} ")
    if most > 1000:
        page = (await server.api.get(path.removesuffix("/text"), params={"limit": 10**9})).json()
        assert (len(page["items"]), bool(page["next_cursor"])) == (1000, True)


def config(words):
    return json.dumps({"labelMappings": {"backend-coding-agent": words}})


SPRINT = "sprint route --config config.json"

# The command, what `big` holds (a number is that many zero bytes), and the limit's name.
COMMANDS = {
    "sprint file": (f"{SPRINT} big", 100_000_001, "100 MB"),
    "endless sprint file": (f"{SPRINT} /dev/zero", "", "100 MB"),
    "sprint tickets": (f"{SPRINT} big", json.dumps([{"id": f"A-{n}"} for n in range(50_001)]), "50,000"),
    "ticket id": (f"{SPRINT} big", json.dumps([{"id": "x" * 256}]), "255 characters"),
    "config": ("sprint route tickets.json --config big", 1_000_001, "1 MB"),
    "guidelines": (f"{SPRINT} tickets.json --guidelines big", 2**36, "1 MB"),
    "words": ("sprint route tickets.json --config big", config(["a"] * 1001), "1,000 words"),
    "tickets to locate": ("locate --repo . --tickets big", 2**36, "100 MB"),
    "labelled file": ("eval routing big", 2**36, "50 MB"),
    "endless ticket": ("triage --repo . --ticket /dev/zero", "", "1 MiB"),
}


@pytest.mark.parametrize("name", COMMANDS)
async def test_a_file_past_a_limit_is_refused_by_name(tmp_path, name):
    command, content, limit = COMMANDS[name]
    (tmp_path / "config.json").write_text(config(["api"]))
    (tmp_path / "tickets.json").write_text('[{"id": "A-1"}]')
    with (tmp_path / "big").open("w") as big:
        big.truncate(content) if isinstance(content, int) else big.write(content)

    async with asyncio.timeout(SECONDS):
        outcome = await turnout(*command.split(), cwd=tmp_path, preexec_fn=cap_memory)
    (tmp_path / "big").unlink()

    assert (outcome.status, limit in outcome.err) == (1, True), outcome.err
