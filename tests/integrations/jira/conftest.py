import pytest

from cli.standins.jira import JiraStandIn
from cli.standins.server import StandIn
from turnout.integrations.jira.client import JiraClient


@pytest.fixture(params=[None, 10], ids=["cloud", "data-center"])
def jira(request):
    with JiraStandIn(data_center=request.param) as site:
        yield site


@pytest.fixture
def connect(jira):
    settings = {"base_url": jira.url, "api_token": jira.token, "email": jira.email}
    return lambda **changes: JiraClient(**settings | {"timeout": 30, "allow_private": True} | changes)


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def issue(jira):
    return jira.add_issue("Total is wrong", attachments={"app log.txt": b"Traceback"})


@pytest.fixture
def elsewhere():
    with StandIn() as server:
        yield server
