"""Whatever a server does, a call to it ends, holds little, and takes no thread that others need."""

import asyncio
import gzip
import itertools
import ssl
import threading
import time

import pytest
import trustme

from cli.standins.server import Reply, StandIn
from tests.deployment import eventually
from turnout.agents.tools.mcp import Address, McpClient
from turnout.code import git
from turnout.core import threads
from turnout.core.errors import Refused, Unavailable
from turnout.core.outside import blocking, http
from turnout.integrations.composio.client import ComposioClient
from turnout.integrations.gitea.client import GiteaClient
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.jira.client import JiraClient
from turnout.llm import encoder_endpoint
from turnout.llm.vendors import Endpoint
from turnout.llm.wire import http as model_http
from turnout.workspaces import oidc
from turnout.workspaces.oidc_flow import Attempt, CodeFlow

JSON = {"Content-Type": "application/json"}


def jira_at(url, timeout):
    return JiraClient(base_url=url, api_token="t", email=None, timeout=timeout, allow_private=True)


def github(url, timeout):
    no_app = {"app_id": None, "private_key": None, "installation_id": None}
    return GitHubClient(base_url=url, token="t", timeout=timeout, allow_private=True, **no_app).whoami()


async def embeddings(url, timeout):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder_endpoint, "TIMEOUT_SECONDS", timeout)
        await asyncio.to_thread(encoder_endpoint.EndpointEncoder, "m", url=url, api_key=None)


def sign_on(url, timeout):
    flow = CodeFlow(oidc.SignIn(issuer=url, organization="o", client_id="c"), None, timeout=timeout)
    return flow.authorization_url(Attempt(redirect_uri=url))


CALLS = {
    "jira": lambda url, timeout: jira_at(url, timeout).myself(),
    "github": github,
    "gitea": lambda url, timeout: GiteaClient(url, "t", timeout=timeout, allow_private=True).myself(),
    "composio": lambda url, timeout: ComposioClient(base_url=url, api_key="k", timeout=timeout).webhook_url(),
    "mcp": lambda url, timeout: McpClient("m", Address(url, {}, True), timeout=timeout).tools(),
    "embeddings": embeddings,
    "signing keys": oidc._fetch_keys,
    "sign-on": sign_on,
}
every_service = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
blocking_ones = pytest.mark.parametrize("call", [CALLS["jira"], github], ids=["jira", "github"])


class Dripping(StandIn):
    """Sends a byte every few milliseconds, until the caller hangs up."""

    def __init__(self):
        super().__init__()
        self.open_replies = []
        for method in ("GET", "POST"):
            self.route(method, ".*", lambda request: Reply(headers=JSON, chunks=self._drips()))

    def _answer(self, request):
        return self.serve(request)  # unrecorded, so that a reply is let go when its caller leaves

    def _drips(self):
        self.open_replies.append(True)
        try:
            while True:
                yield b" "
                time.sleep(0.02)
        finally:
            self.open_replies.pop()


@pytest.fixture
def dripping():
    with Dripping() as server:
        yield server


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


def calling_threads():
    return [each for each in threading.enumerate() if each.name.startswith("outside-call")]


@every_service
async def test_a_reply_that_drips_is_cut_off(dripping, call):
    with pytest.raises(Unavailable, match=r"did not answer within 0\.2 s"):
        await call(dripping.url, 0.2)
    await eventually(lambda: not dripping.open_replies and not calling_threads())


@every_service
async def test_an_endless_compressed_reply_is_cut_off(server, call):
    endless = itertools.repeat(gzip.compress(b" " * 4_000_000))
    for method in ("GET", "POST"):
        server.refuse(method, ".*", Reply(headers=JSON | {"Content-Encoding": "gzip"}, chunks=endless))
    with pytest.raises(Unavailable, match=r"a reply of over \d+ MB"):
        await call(server.url, 90)


@blocking_ones
async def test_hanging_calls_take_no_shared_thread_and_end_when_cancelled(dripping, call):
    calls = [asyncio.create_task(call(dripping.url, 600)) for _ in range(threads.THREADS + 1)]
    await eventually(lambda: len(dripping.open_replies) == len(calls))

    await threads.require_free_thread()

    for each in calls:
        each.cancel()
    await eventually(lambda: not dripping.open_replies and not calling_threads())


@pytest.mark.parametrize(
    ("limit", "value", "says"),
    [("TIMEOUTS_PER_CALL", 0.005, r"within 0\.3 s"), ("REPLIES_PER_CALL", 0.001, "sent over")],
)
async def test_pages_without_end_are_cut_off(server, monkeypatch, limit, value, says):
    monkeypatch.setattr(blocking, limit, value)
    comment = {"id": "1", "body": "x" * 5000, "created": "2026-01-01T00:00:00.000+0000"}
    server.refuse("GET", ".*", Reply(json={"comments": [comment], "total": 10**9}))
    with pytest.raises(Unavailable, match=says):
        await jira_at(server.url, 60).comments("PILOT-1")
    await eventually(lambda: not calling_threads())


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_your_own_authority_is_trusted_once_it_is_named(tmp_path, monkeypatch, variable):
    authority, context, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), StandIn()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    server.route("GET", "/user", lambda request: Reply(json={"login": "turnout"}))
    url = server.url.replace("http:", "https:")
    uncached = http.authorities.__wrapped__
    for module in (http, model_http):
        monkeypatch.setattr(module, "authorities", uncached)
    with server:
        with pytest.raises(Refused, match="certificate is not trusted"):
            await github(url, 60)
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
        assert await github(url, 60) == "turnout"
        async with model_http.http_client(Endpoint(vendor="compatible", name="m", base_url=url), 60) as model:
            assert (await model.get(f"{url}/user")).json() == {"login": "turnout"}


async def test_what_git_says_is_read_up_to_a_limit(server, monkeypatch):
    monkeypatch.setattr(git, "MAX_OUTPUT_MB", 1)
    branches = (f"{'a' * 40}\trefs/heads/{number}\n".encode() for number in range(30_000))
    server.route("GET", "/shop.git/info/refs", lambda request: Reply(chunks=[b"".join(branches)]))
    with pytest.raises(Refused, match="over 1 MB"):
        await git.Remote(f"{server.url}/shop.git").branches("")
