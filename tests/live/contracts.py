"""The suite's own contract tests with a live site for their fixtures, and the test of its webhook.

Only `make live` runs this: pytest does not collect it by its name, and tests/conftest.py hides the settings.
"""

import asyncio
import json
import os
from inspect import signature
from pathlib import Path

import pytest

from tests.integrations import test_contracts
from tests.integrations.reviews import test_contract
from tests.integrations.reviews.conftest import Opened
from tests.integrations.test_contracts import DESCRIPTION, SETTINGS, SUMMARY, Played
from tests.live.jira_project import JiraProject
from tests.live.listener import listening
from tests.live.settings import Listening
from tests.live.sites import FOLDER_VARIABLE, SITE_VARIABLE, SITES
from turnout.core.roles.credentials import new_secret

DELIVERY_SECONDS = 120

if SITE_VARIABLE not in os.environ:
    pytest.skip("Only `make live` runs these.", allow_module_level=True)
Site = SITES[os.environ[SITE_VARIABLE]]

globals().update(
    (name, test)
    for module in (test_contracts, test_contract)
    for name, test in vars(module).items()
    if name.startswith("test_") and set(signature(test).parameters) & set(Site.roles)
)


@pytest.fixture(scope="module")
async def site():
    site = Site(Path(os.environ[FOLDER_VARIABLE]))
    await site.connect()
    return site


@pytest.fixture
async def tracker(site):
    summary = f"{site.tag} {SUMMARY}"
    key = site.key(await site.file(title=summary, body=DESCRIPTION))
    role = site.connection.tracker(SETTINGS)
    return Played(role, key=key, missing_key=site.key(999_999_999), summary=summary, status=site.status)


@pytest.fixture
def host(site):
    return Played(site.connection.host(SETTINGS, site.name), branch=site.new_branch())


@pytest.fixture
async def pull(site):
    await site.start_base()
    return await Opened.on(site, site.new_branch())


@pytest.fixture
async def register(site):
    """Registers this run's webhook with a new secret, and gives that."""
    feed = (await site.as_administrator()).feed(SETTINGS)
    url = f"{Listening.load().public_url or 'https://turnout.invalid'}/{site.tag}"

    async def register():
        secret = new_secret().get_secret_value()
        await feed.register_webhook([site.name], repositories=[site.name], url=url, secret=secret)
        for path, webhook in (await site.webhooks()).items():
            if Site is JiraProject and not site.is_narrow(webhook):
                await site.narrow(path, webhook)
        return secret

    return register


async def test_a_webhook_that_is_registered_twice_is_there_once(site, register):
    for _ in range(2):
        await register()
    [webhook] = (await site.webhooks()).values()
    assert {"issues", "jira:issue_created"} & set(webhook["events"])


async def test_the_webhook_tells_of_a_new_ticket_and_signs_with_the_latest_secret(site, register):
    given, ingestor = Listening.load(), site.connection.ingestor
    if not given.public_url:
        pytest.skip("A delivery needs TURNOUT_LIVE_PUBLIC_URL.")
    await register()
    secret = await register()
    async with listening(given.port, f"/{site.tag}") as heard, asyncio.timeout(DELIVERY_SECONDS):
        key = site.key(await site.file(title=f"{site.tag} {SUMMARY}", body=DESCRIPTION))
        ticket = None
        while not (ticket and ticket.issue_key.lower() == key.lower()):
            request, body = await heard.get()
            headers = {name.lower(): value for name, value in request.headers.items()}
            ticket = ingestor.read(headers, json.loads(body)).ticket

    ingestor.verify(headers, body, secret)
    assert (ticket.summary, ticket.description) == (f"{site.tag} {SUMMARY}", DESCRIPTION)
