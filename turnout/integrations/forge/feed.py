"""Polling a repository's issues, and having it announce them and its pull requests."""

from datetime import UTC, datetime
from typing import Any, ClassVar

import structlog

from turnout.core.errors import Refused
from turnout.core.roles.feed import Polled, PolledTicket
from turnout.integrations.forge.api import MAX_ITEMS, Api, Denied, Missing, Query, all_of, first_of, parsed
from turnout.integrations.forge.models import HistoryEntry, Hook, ListedIssue, Named, issue_key
from turnout.integrations.forge.pull_events import PULL_EVENTS

EVENTS = ("issues", *PULL_EVENTS)

log = structlog.get_logger(__name__)


class ForgeFeed:
    issue_query: ClassVar[Query]
    history_path: ClassVar[str]  # below an issue's
    hook_fields: ClassVar[dict[str, str]]

    def __init__(self, api: Api) -> None:
        self._api = api

    async def check_project(self, project_key: str, issue_types: list[str]) -> str:
        repository = await self._api.repository(project_key)
        if not repository.has_issues:
            raise Refused(f"{repository.full_name} has its issues switched off.")
        if not repository.can_push:
            raise Refused(
                f"The credentials need write access to {repository.full_name}, to label its issues."
            )
        known = {"*", *map(str.casefold, await self.issue_types(project_key))}
        found = f"The issues of {repository.full_name} can be read and labelled"
        # No refusal: it may be a type, or a label of the organization's.
        unknown = [each for each in issue_types if each.casefold() not in known]
        return f"{found}. Warning: it has no label {', '.join(unknown)} of its own" if unknown else found

    async def check_status(
        self, project_key: str, status: str, issue_types: list[str], *, after: str | None
    ) -> str:
        return ""  # a label, which is made if need be

    async def projects(self) -> dict[str, str]:
        return {name.lower(): f"Issues on {self._api.title}" for name in await self._api.repositories()}

    async def issue_types(self, project_key: str) -> list[str]:
        return [
            each.name
            for each in await all_of(self._api, Named, project_key, "/labels", action="list the labels")
        ]

    statuses = issue_types

    async def new_tickets(self, project_key: str, since: datetime) -> Polled:
        """An issue counts as new when it is filed, and again when a label is added, but not at a comment."""
        tickets = []
        for issue, payload in reversed(await self._changed(project_key, since)):
            if issue.state != "open":
                continue
            history = await self._history(project_key, issue) if issue.types else []
            moved_at = max((each.created_at for each in history if each.event == "transferred"), default=None)
            if issue.created_at >= since and not moved_at:
                tickets.append(PolledTicket(issue.ticket(project_key), issue.created_at, payload))
            tickets += [
                PolledTicket(issue.ticket(project_key, only=name), at, payload)
                for name, at in _labelled_at(issue, history).items()
                if at >= since and not (moved_at and at <= moved_at)
            ]
        return Polled(tickets)

    async def changed_tickets(self, project_key: str, since: datetime) -> list[str]:
        return [issue_key(project_key, issue.number) for issue, _ in await self._changed(project_key, since)]

    async def register_webhook(
        self, project_keys: list[str], *, repositories: list[str], url: str, secret: str
    ) -> None:
        """Not for the issues of a repository with no trigger: each would be routed as a request."""
        wanted: dict[str, tuple[str, ...]] = {each.lower(): PULL_EVENTS for each in repositories}
        wanted |= dict.fromkeys(project_keys, EVENTS)
        if not wanted:
            raise Refused(
                f"A {self._api.title} webhook belongs to a repository. Add one, or a trigger for one, first."
            )
        refused = []
        for repository, events in sorted(wanted.items()):
            try:
                await self._replace_hook(repository, set(events), url, secret)
            except (Denied, Missing):
                refused.append(repository)
        if refused:
            issues = "issues, their labels, " if set(refused) & set(project_keys) else ""
            raise Refused(
                f"Only an administrator of {', '.join(refused)} can register a webhook. Ask one to add it "
                "under Settings > Webhooks, with this connection's webhook URL and secret, the content "
                f"type application/json, and the events for {issues}comments, pull requests, their reviews, "
                "statuses, checks and pushes."
            )

    async def _changed(self, repository: str, since: datetime) -> list[tuple[ListedIssue, dict[str, Any]]]:
        """Newest first, each beside its JSON."""
        query = {**self.issue_query, "state": "all", "since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        answer = await first_of(self._api, repository, "/issues", action="list the issues", query=query)
        if answer.has_more:
            log.warning(f"Only the newest {MAX_ITEMS} changed issues were polled", repository=repository)
        issues = [(parsed(self._api, ListedIssue, each), each) for each in answer.json]
        return [(issue, payload) for issue, payload in issues if issue.pull_request is None]

    async def _history(self, repository: str, issue: ListedIssue) -> list[HistoryEntry]:
        path, action = (
            f"/issues/{issue.number}{self.history_path}",
            f"read the history of issue {issue.number}",
        )
        try:
            answer = await first_of(self._api, repository, path, action=action)
        except Missing:  # deleted since it was listed
            return []
        return [parsed(self._api, HistoryEntry, each) for each in answer.json]

    async def _replace_hook(self, repository: str, events: set[str], url: str, secret: str) -> None:
        """Not an edit, since Gitea would answer 200 and keep the old secret."""
        action = "register a webhook"
        for hook in await all_of(self._api, Hook, repository, "/hooks", action=action):
            if hook.config.get("url") == url:
                events.update(hook.events)
                await self._api.request(repository, "DELETE", f"/hooks/{hook.id}", action=action)
        config = {"url": url, "content_type": "json", "secret": secret}
        new = {**self.hook_fields, "active": True, "events": sorted(events), "config": config}
        await self._api.request(repository, "POST", "/hooks", action=action, body=new)


def _labelled_at(issue: ListedIssue, history: list[HistoryEntry]) -> dict[str, datetime]:
    """Of a label that is on now, the last entry is the one that put it on."""
    return {
        named.name: entry.created_at
        for entry in history
        if (named := entry.label or entry.issue_type) and named.name in issue.types
    }
