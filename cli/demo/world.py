"""The outside services, with the project in them, connected to Turnout through its API."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2

from cli.demo import project, script
from cli.demo.pull_page import DEVELOPER
from cli.standins.github import GitHubStandIn
from cli.standins.jira import JiraStandIn
from cli.standins.jira.records import Issue
from cli.standins.model import ModelStandIn
from cli.standins.server import Reply, StandIn
from turnout.core.errors import Refused
from turnout.triage.records import Step

MODEL = "scripted"


@dataclass
class World:
    jira: JiraStandIn
    github: GitHubStandIn
    model: ModelStandIn
    repository: Path
    host_connection: dict[str, Any] = field(default_factory=dict)

    async def connect(
        self, api: httpx2.AsyncClient, *, scripted: bool = True, **options: object
    ) -> dict[str, Any]:
        """Make the API calls that `turnout setup` would. Returns the Jira connection."""
        site = {"base_url": self.jira.url, "email": self.jira.email, "api_token": self.jira.token}
        jira = await post(api, "/api/connections", kind="jira", **site)
        self.host_connection = await post(
            api, "/api/connections", kind="github", base_url=self.github.url, token=self.github.token
        )
        await post(api, "/api/repositories", full_name=project.NAME, project_key="PILOT", options=options)
        if scripted:
            await connect_model(api, self.model)
        await subscribe_triage(api, jira["id"])
        return jira

    def send_reviews(self) -> None:
        """Give the developer write access, and add the webhook as the repository's administrator would."""
        repository, connection = self.github.repository(project.NAME), self.host_connection
        repository.issues.roles[DEVELOPER] = "write"
        repository.webhooks.add(connection["webhook_url"], connection["webhook_secret"])

    def report_bug(self) -> Issue:
        return self.jira.add_issue(
            project.SUMMARY, project.DESCRIPTION, comments=project.COMMENTS, attachments=project.attachments()
        )

    def call_of(self, step: Step) -> tuple[StandIn, str, str]:
        """The service, method and path of an outside call that this step alone makes first."""
        return {
            Step.READ: (self.jira, "GET", r"/rest/api/2/issue/[^/]+"),
            Step.ANALYZE: (self.github, "GET", r".*\.git/info/refs"),
            Step.PLAN: (self.model, "POST", "/v1/chat/completions"),
            Step.FIX: (self.github, "POST", r".*\.git/git-receive-pack"),
            Step.PR: (self.github, "POST", r".*/pulls"),
            Step.UPDATE: (self.jira, "POST", r".*/transitions"),
        }[step]

    def refuse(self, step: Step) -> None:
        service, method, path = self.call_of(step)
        why = "The stand-in was told to refuse this."
        body = {"errorMessages": [why]} if service is self.jira else {"message": why}
        service.refuse(method, path, Reply(403, body))

    def read_back(self, issue: Issue) -> dict[str, Any]:
        pulls = self.github.pulls(project.NAME)
        return {
            "repository": str(self.repository),
            "base_branch": "main",
            "pull_requests": [
                {"branch": pull.branch, "draft": pull.draft, "state": pull.state, "body": pull.body}
                for pull in pulls
            ],
            "ticket": {
                "key": issue.key,
                "status": issue.status,
                "comments": [comment.body for comment in issue.comments if comment.own],
            },
        }


@contextmanager
def stand_ins(folder: Path) -> Iterator[World]:
    with JiraStandIn() as jira, GitHubStandIn(folder) as github, ModelStandIn(script.answer) as model:
        yield World(jira, github, model, github.add_repository(project.NAME, project.FILES))


async def connect_model(api: httpx2.AsyncClient, model: ModelStandIn) -> None:
    await post(
        api, "/api/connections", kind="model", model=MODEL, base_url=model.base_url, api_key=model.api_key
    )


async def subscribe_triage(
    api: httpx2.AsyncClient, connection_id: int, project_key: str = "PILOT"
) -> dict[str, Any]:
    workflows = (await api.get("/api/workflows")).json()["items"]
    triage = next(each["id"] for each in workflows if each["slug"] == "bug-triage")
    return await post(
        api, "/api/triggers", connection_id=connection_id, project_key=project_key, workflow_id=triage
    )


async def post(api: httpx2.AsyncClient, path: str, /, **body: object) -> dict[str, Any]:
    response = await api.post(path, json=body)
    if response.is_error:
        raise Refused(f"POST {path} answered {response.status_code}: {response.json()['detail']}")
    return dict(response.json())
