import pytest

from cli.standins.model import ModelStandIn
from tests.llm.asking import ANSWER
from turnout.llm.vendors import Endpoint
from turnout.llm.wire.client import Client


@pytest.fixture
def server():
    with ModelStandIn(lambda messages: ANSWER) as server:
        yield server


@pytest.fixture
async def connect(server):
    clients = []

    def connect(timeout=60, **changes):
        place = {"base_url": server.base_url, "api_key": server.api_key, "allow_private": True}
        clients.append(
            Client(Endpoint(**{"vendor": "compatible", "name": "small"} | place | changes), timeout)
        )
        return clients[-1]

    yield connect
    for client in clients:
        await client.close()
