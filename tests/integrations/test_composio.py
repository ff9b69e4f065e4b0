import json
import traceback

import pytest

from cli.standins.composio import ComposioStandIn, Trigger
from cli.standins.server import Reply, lose_reply
from tests.shared_data import DATA, needs_data
from turnout.core.errors import Invalid, Refused, Unavailable
from turnout.integrations.composio.client import ComposioClient

HOOK = "https://turnout.example/api/composio/webhook"
ISSUE = {"issue_id": "10001", "issue_key": "SHOP-1", "summary": "Broken", "description": None}


@pytest.fixture
def composio():
    with ComposioStandIn() as composio:
        yield composio


@pytest.fixture
def client(composio):
    return ComposioClient(base_url=f"{composio.url}/", api_key=f"{composio.api_key}\n", timeout=60)


async def test_a_trigger_is_made_once_even_if_a_reply_is_lost(composio, client):
    composio.interfere("POST", ".*", lose_reply, times=1)
    with pytest.raises(Unavailable, match="dropped the connection"):
        await client.create_trigger(user_id=composio.user_id, project_key="SHOP")
    trigger_id = await client.create_trigger(user_id=composio.user_id, project_key="SHOP")
    assert composio.triggers == {trigger_id: Trigger(composio.user_id, "SHOP")}


async def test_deleting_twice_is_fine(composio, client):
    trigger_id = await client.create_trigger(user_id=composio.user_id, project_key="SHOP")
    await client.delete_trigger(trigger_id)
    await client.delete_trigger(trigger_id)
    assert composio.triggers == {}


@pytest.mark.parametrize("trigger_id", ["", "..", "../../webhook_subscriptions/ws_1", "ti_1?all=1", "ti_1\n"])
async def test_an_id_cannot_alter_the_url(composio, client, trigger_id):
    with pytest.raises(Invalid, match="not a Composio id"):
        await client.delete_trigger(trigger_id)
    assert composio.exchanges == []


async def test_a_missing_jira_account_is_named(client):
    with pytest.raises(Refused, match="'stranger' has no active Jira account"):
        await client.create_trigger(user_id="stranger", project_key="SHOP")


async def test_the_webhook_url_is_set_and_replaced(composio, client):
    assert await client.webhook_url() is None
    for url in ("https://old.example/hook", HOOK):
        assert await client.set_webhook_url(url) == composio.secret
        request, _ = composio.exchanges[-1]
        assert (request.json["version"], await client.webhook_url()) == ("V3", url)


async def test_an_answer_without_the_secret(composio, client):
    composio.refuse("POST", ".*", Reply(json={"id": "ws_1", "webhook_url": HOOK}))
    with pytest.raises(Refused, match="COMPOSIO_WEBHOOK_SECRET"):
        await client.set_webhook_url(HOOK)


async def test_wrong_settings_are_named(composio):
    with pytest.raises(Refused, match="refused the API key"):
        await ComposioClient(base_url=composio.url, api_key="old", timeout=60).delete_trigger("ti_1")
    with pytest.raises(Invalid, match="base URL"):
        await ComposioClient(base_url="", api_key="key", timeout=60).webhook_url()
    with pytest.raises(Invalid, match="Copy it again"):
        ComposioClient(base_url=composio.url, api_key="ak_…", timeout=60)


async def test_a_rate_limit_says_how_long_to_wait(composio, client):
    composio.refuse("GET", ".*", Reply(429, headers={"Retry-After": "12"}), times=1)
    with pytest.raises(Unavailable, match="HTTP 429") as caught:
        await client.webhook_url()
    assert caught.value.retry_after == 12


@pytest.mark.parametrize(
    ("status", "error"), [(200, Unavailable), (307, Refused), (403, Refused), (502, Unavailable)]
)
async def test_a_failure_quotes_no_secret_and_follows_no_redirect(composio, client, status, error):
    elsewhere = {"Location": f"{composio.url}/api/v3.1/webhook_subscriptions"}
    composio.refuse("GET", ".*", Reply(status, {"error": {"message": composio.api_key}}, elsewhere), times=1)
    with pytest.raises(error) as caught:
        await client.webhook_url()
    assert composio.api_key not in "".join(traceback.format_exception(caught.value))


def test_the_stand_in_signs_as_composio_does(composio):
    composio.secret = "example-secret"
    assert (
        composio.signature("msg_1", "1767225600", b"{}") == "v1,+BuBSjzKrz/sWBUcn9/aMfMHVEh1CR6AeM9VvOalht8="
    )
    (body, headers), (_, again) = (composio.delivery("ti_1", **ISSUE, version="V1") for _ in range(2))
    signed = composio.signature(headers["webhook-id"], headers["webhook-timestamp"], body)
    assert headers["webhook-signature"] == signed
    assert headers["webhook-id"] != again["webhook-id"]


@needs_data
@pytest.mark.parametrize("version", ["V2", "V3"])
def test_deliveries_have_the_fields_of_real_ones(composio, version):
    def fields(value):
        return {key: fields(inner) for key, inner in value.items()} if isinstance(value, dict) else None

    body, _ = composio.delivery("ti_1", **ISSUE, version=version)
    sample = (DATA / "webhooks" / f"composio-{version.lower()}-new-issue.json").read_bytes()
    assert fields(json.loads(body)) == fields(json.loads(sample))
