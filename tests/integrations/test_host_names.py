"""Members read why their request failed, but only admins may read a connection's address."""

import asyncio

import pytest

from cli.standins.server import StandIn
from tests.llm.asking import ask
from turnout.core.errors import Forbidden, Unavailable
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.jira.client import JiraClient
from turnout.llm.encoder_endpoint import EndpointEncoder
from turnout.llm.vendors import Endpoint
from turnout.llm.wire.client import Client


async def github(**place):
    await GitHubClient(token="t", app_id=None, private_key=None, installation_id=None, **place).whoami()


async def jira(**place):
    await JiraClient(api_token="t", email=None, **place).myself()


async def model(timeout, **place):
    client = Client(Endpoint("compatible", "m", **place), timeout)
    try:
        await ask(client)
    finally:
        await client.close()


async def encoder(base_url, **place):
    await asyncio.to_thread(EndpointEncoder, "m", url=base_url, api_key=None)


@pytest.mark.parametrize(
    ("call", "allow_private"), [(github, True), (jira, True), (model, True), (encoder, True), (model, False)]
)
async def test_a_failed_connection_does_not_name_its_host(call, allow_private):
    with StandIn() as server:
        for method in ("GET", "POST"):
            server.interfere(method, ".*", lambda request, serve: None)
        with pytest.raises(Unavailable if allow_private else Forbidden) as failure:
            await call(base_url=server.url, timeout=30, allow_private=allow_private)
    assert "127.0.0.1" not in str(failure.value)
