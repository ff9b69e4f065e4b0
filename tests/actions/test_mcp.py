import gzip
import json

import pytest

from cli.standins.server import Reply, StandIn
from turnout.agents.tools import mcp
from turnout.agents.tools.mcp import Address, McpClient
from turnout.core.errors import Refused, Unavailable


@pytest.fixture
def server():
    """It has sessions, and neither offers a stream nor lets clients end a session, as the protocol allows."""

    def answer(request):
        if "id" not in request.json:
            return Reply(202)
        if request.json["method"] == "tools/list":
            return Reply(json=message(request, result={"tools": []}))
        if request.json["method"] != "initialize":
            return Reply(json=message(request, error={"code": -32601, "message": "No such thing"}))
        about = {"name": "old", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        return Reply(json=message(request, result=result), headers={"Mcp-Session-Id": "1"})

    with StandIn() as server:
        server.route("POST", "/mcp", answer)
        for method in ("GET", "DELETE"):
            server.route(method, "/mcp", lambda request: Reply(405))
        yield server


def message(request, **fields):
    return {"jsonrpc": "2.0", "id": request.json["id"]} | fields


async def call(server):
    return await McpClient("old", Address(f"{server.url}/mcp", {}, True), timeout=60).call("read", {})


def on_call(server, act):
    server.interfere(
        "POST",
        "/mcp",
        lambda request, serve: act(request),
        when=lambda request: request.json["method"] == "tools/call",
    )


async def test_a_failure_is_judged_by_the_call_and_not_by_the_end_of_its_session(server):
    with pytest.raises(Refused, match="said: No such thing"):
        await call(server)
    on_call(server, lambda request: Reply(403))
    with pytest.raises(Refused, match="refused the credentials"):
        await call(server)


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_reply_is_read_up_to_a_limit(server, monkeypatch, kind, encoding):
    def reply(request):
        body = json.dumps(message(request, result={"content": [{"type": "text", "text": "ok"}]}))
        body = body[:-1] + " " * padding + "}"
        sent = (body if kind == "application/json" else f"data: {body}\n\n").encode()
        headers = {"Content-Type": kind, "Content-Encoding": encoding}
        return Reply(headers=headers, chunks=[gzip.compress(sent) if encoding == "gzip" else sent])

    monkeypatch.setattr(mcp, "MAX_REPLY_MEGABYTES", 2)
    on_call(server, reply)
    padding = 1_500_000
    assert await call(server) == "ok"
    padding = 2_000_000
    with pytest.raises(Unavailable, match="over 2 MB"):
        await call(server)


async def test_structured_data_is_given_unless_the_text_repeats_it(server):
    on_call(server, lambda request: Reply(json=message(request, result=result)))
    for texts, data, expected in [
        (["Found 1 city."], {"cities": ["Plzeň"]}, 'Found 1 city.\n{"cities": ["Plzeň"]}'),
        ([], {"result": []}, '{"result": []}'),
        (['{"a":1}'], {"a": 1}, '{"a":1}'),
        (["12"], {"result": "12"}, "12"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ]:
        result = {"content": [{"type": "text", "text": each} for each in texts], "structuredContent": data}
        assert await call(server) == expected
