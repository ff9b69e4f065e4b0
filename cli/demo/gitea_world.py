"""The project on a real Gitea, which is both its tracker and its code host."""

from dataclasses import dataclass
from typing import Any

import httpx2

from cli.demo import project
from cli.demo.gitea_site import Account
from cli.demo.world import post, subscribe_triage
from turnout.integrations.forge.feed import EVENTS


@dataclass
class GiteaWorld:
    admin: Account
    bot: Account  # Turnout's account, which has write access and is no administrator
    developer: Account
    name: str = project.NAME

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"

    async def add_project(self, *, private: bool = False) -> None:
        access = {self.bot.login: "write", self.developer.login: "write"}
        await self.admin.add_repository(self.name, project.FILES, access, private=private)

    async def connect(self, api: httpx2.AsyncClient, url: str, **options: object) -> dict[str, Any]:
        """Make the API calls that `turnout setup` would. Returns the connection."""
        connection = await post(api, "/api/connections", kind="gitea", base_url=url, token=self.bot.token)
        place = {"full_name": self.name, "project_key": self.name, "connection_id": connection["id"]}
        await post(api, "/api/repositories", **place, options=options)
        await subscribe_triage(api, connection["id"], self.name)
        return connection

    async def add_webhook(self, connection: dict[str, Any]) -> None:
        """As the administrator, since the bot may not."""
        config = {
            "url": connection["webhook_url"],
            "secret": connection["webhook_secret"],
            "content_type": "json",
        }
        await self.admin.call(
            "POST", f"{self.path}/hooks", type="gitea", active=True, events=EVENTS, config=config
        )

    async def report_bug(self, author: Account, body: str = project.DESCRIPTION) -> int:
        """Its number. The label comes last, so that the triage finds the issue whole."""
        filed = await author.call("POST", f"{self.path}/issues", title=project.SUMMARY, body=body)
        issue = f"{self.path}/issues/{filed['number']}"
        for filename, content in project.attachments().items():
            await author.attach(issue, filename, content)
        for comment in project.COMMENTS:
            await author.call("POST", f"{issue}/comments", body=comment)
        await self.developer.call("POST", f"{issue}/labels", labels=["bug"])
        return int(filed["number"])

    async def read_back(self, number: int) -> dict[str, Any]:
        issue = await self.admin.call("GET", f"{self.path}/issues/{number}")
        comments = await self.admin.call("GET", f"{self.path}/issues/{number}/comments")
        pulls = await self.admin.call("GET", f"{self.path}/pulls?state=all")
        label = next((each["name"] for each in issue["labels"] if each["name"] != "bug"), None)
        return {
            "base_branch": "main",
            "pull_requests": [
                {"branch": each["head"]["label"], "url": each["html_url"]}
                | {name: each[name] for name in ("draft", "state", "body")}
                for each in reversed(pulls)
            ],
            "ticket": {
                "key": f"{self.name}#{number}",
                "url": issue["html_url"],
                "status": label if label and issue["state"] == "open" else issue["state"],
                "comments": [each["body"] for each in comments if each["user"]["login"] == self.bot.login],
            },
        }
