import hashlib
import hmac
import json
from unittest.mock import ANY

import pytest

from cli.standins.jira import JiraStandIn, Webhook
from cli.standins.server import Reply
from tests.deployment import eventually
from turnout.core.errors import Refused
from turnout.core.roles.comment import Comment
from turnout.integrations.jira.client import JiraClient
from turnout.integrations.jira.ingestor import JiraIngestor

every_kind = pytest.mark.parametrize("jira", [None, 9, 10], indirect=True)


@pytest.fixture
def hook(elsewhere):
    elsewhere.route("POST", "/hook", lambda request: Reply())
    return f"{elsewhere.url}/hook"


def signature(secret, body):
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


@every_kind
async def test_registering_twice_gives_one_delivery_with_the_new_secret(jira, client, issue, hook, elsewhere):
    theirs = Webhook(f"{elsewhere.url}/theirs", events=["jira:issue_deleted"])
    jira.webhooks.append(theirs)
    assert await client.ensure_webhook(url=hook, secret="old") is True
    jira.webhooks[1].jql = "project = PILOT"
    assert await client.ensure_webhook(url=hook, secret="new") is False

    assert [answer.status_code for answer in jira.announce(issue)] == [200]

    [(delivery, _)] = elsewhere.exchanges
    assert delivery.headers["X-Hub-Signature"] == signature("new", delivery.body)
    assert (delivery.json["webhookEvent"], delivery.json["issue"]["key"]) == ("jira:issue_created", "PILOT-1")
    assert jira.webhooks == [theirs, Webhook(hook, "new", ANY, name="Turnout", jql="project = PILOT")]


@every_kind
async def test_a_registered_webhook_tells_which_ticket_has_a_comment(jira, client, issue, hook, elsewhere):
    await client.ensure_webhook(url=hook, secret="s3cret")
    await client.add_comment(issue.key, Comment([], "Words"), internal=False)

    async def commented_on():
        return {JiraIngestor().read({}, sent.json).commented_on for sent, _ in elsewhere.exchanges} - {None}

    assert await eventually(commented_on) == {issue.key}


@every_kind
async def test_only_an_administrator_may_register(jira, client, hook):
    jira.admin = False
    with pytest.raises(Refused, match="Only a Jira administrator"):
        await client.ensure_webhook(url=hook, secret="s3cret")


def test_a_delivery_is_signed_over_its_exact_bytes(jira):
    body, headers = jira.delivery(jira.add_issue("Größe"), "s3cret")
    assert headers["X-Hub-Signature"] == signature("s3cret", body)
    assert json.loads(body)["issue"]["fields"]["summary"] == "Größe"


@pytest.mark.parametrize(
    ("data_center", "echoes"),
    [
        (None, [("comment_created", True), ("jira:issue_updated", True)]),
        (10, [("jira:issue_updated", True), ("comment_created", False), ("jira:issue_updated", True)]),
    ],
)
async def test_our_writes_echo_to_webhooks_that_subscribe(data_center, echoes, hook, elsewhere):
    with JiraStandIn(data_center=data_center) as jira:
        jira.webhooks += [Webhook(hook), Webhook(hook, events=["comment_created", "jira:issue_updated"])]
        client = JiraClient(
            base_url=jira.url, api_token=jira.token, email=jira.email, timeout=30, allow_private=True
        )
        issue = jira.add_issue("Total is wrong")
        await client.add_comment(issue.key, Comment([], "Plan"), internal=False)
        await client.move_to(issue.key, "In Review")

    assert [(sent.json["webhookEvent"], "issue" in sent.json) for sent, _ in elsewhere.exchanges] == echoes
