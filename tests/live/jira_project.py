"""A user's test project on Jira, as the contract tests need it."""

import base64
from contextlib import suppress

import pytest

from tests.live.rest import Rest
from tests.live.settings import JiraSettings
from turnout.core.errors import NotFound, Refused
from turnout.core.settings import Settings
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.integrations.jira.webhooks import dialect

API = "/rest/api/2"
FILTER = "issue-related-events-section"


class JiraProject:
    roles = ("tracker",)

    def __init__(self, folder):
        self.given = given = JiraSettings.load()
        self.name, self.tag, self.status = given.project, folder.name, given.status
        self.connection = JiraCredentials(base_url=given.url, email=given.email, api_token=given.token)
        self._filed = folder / "jira-tickets"  # since Cloud's search finds a new ticket late
        token = given.token.get_secret_value()
        basic = base64.b64encode(f"{given.email}:{token}".encode()).decode()
        self._api = Rest(given.url, f"Basic {basic}" if given.email else f"Bearer {token}")
        self._client = self.connection.tracker(Settings(allow_private_addresses=True))

    async def connect(self):
        await self._client.myself()
        await self._client.project(self.name)

    def key(self, number):
        return f"{self.name}-{number}"

    async def file(self, *, title, body):
        place = {"project": {"key": self.name}, "issuetype": {"name": self.given.issue_type}}
        made = await self._api.call(
            "POST", f"{API}/issue", fields=place | {"summary": title, "description": body}
        )
        with self._filed.open("a") as file:
            file.write(f"{made['key']}\n")
        return int(made["key"].rpartition("-")[2])

    async def as_administrator(self):
        if not await self._is_administrator():
            pytest.skip("Registering a webhook needs TURNOUT_LIVE_JIRA_TOKEN to be a Jira administrator's.")
        return self.connection

    async def webhooks(self):
        """This run's, by their paths."""
        path, _ = dialect(await self._api.call("GET", f"{API}/serverInfo"), "")
        return {
            f"{path}/{each.get('id') or each['self'].rpartition('/')[2]}": each
            for each in await self._api.call("GET", path)
            if each["url"].endswith(f"/{self.tag}")
        }

    async def narrow(self, path, webhook):
        """A webhook serves the whole site, and this run is to hear of no other project."""
        jql = f'project = "{self.name}"'
        if "configuration" in webhook:
            narrowed = {"configuration": webhook["configuration"] | {"FILTERS": jql}}
        else:
            narrowed = {"filters": {FILTER: jql}}
        await self._api.call("PUT", path, **webhook | narrowed)

    def is_narrow(self, webhook):
        jql = webhook.get("configuration", {}).get("FILTERS") or webhook.get("filters", {}).get(FILTER, "")
        return self.name in jql

    async def clean(self, sweep):
        with sweep.trying("delete the webhook"):
            for path in await self.webhooks() if await self._is_administrator() else ():
                await self._api.call("DELETE", path)
                sweep.deleted.append(path)
        keys = set(self._filed.read_text().split()) if self._filed.exists() else set()
        with sweep.trying("look for a ticket whose filing was cut short"):
            jql = f'project = "{self.name}" AND created >= -180m ORDER BY created DESC'
            recent = (await self._client.search(jql, fields=["summary"], limit=1000)).issues
            keys |= {each["key"] for each in recent if each["fields"]["summary"].startswith(self.tag)}
        for key in sorted(keys):
            with sweep.trying(f"delete {key}"), suppress(NotFound):
                if await self._may("DELETE_ISSUES"):
                    await self._api.call("DELETE", f"{API}/issue/{key}")
                    sweep.deleted.append(key)
                else:
                    sweep.kept.append(f"{key}. The account lacks the permission Delete Issues.")

    async def _is_administrator(self):
        return await self._may("ADMINISTER")

    async def _may(self, permission):
        path = f"{API}/mypermissions?projectKey={self.name}&permissions={permission}"
        try:
            return (await self._api.call("GET", path))["permissions"][permission]["havePermission"]
        except NotFound as error:  # which would pass for a ticket that is gone already
            raise Refused(str(error)) from None
