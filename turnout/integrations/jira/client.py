"""Jira Cloud and Data Center, over REST v2."""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeVar

import requests
from jira import JIRA
from jira.resilientsession import raise_on_error

from turnout.core.errors import Invalid, NotFound, Refused, TooLarge
from turnout.core.jql import condition_of
from turnout.core.outside.blocking import run_blocking
from turnout.core.outside.breaker import Breaker
from turnout.core.outside.http import Http
from turnout.core.roles.comment import Comment
from turnout.core.roles.tracker import Attachment, Download, Issue, IssueComment, Person
from turnout.integrations.jira import projects, search, transitions, webhooks, wiki
from turnout.integrations.jira.models import ISSUE_FIELDS, JiraProject, comment_from, issue_from, person_from
from turnout.integrations.jira.site import Site
from turnout.sprint.live import Matches

T = TypeVar("T")

MAX_COMMENT_LENGTH = 30_000  # Jira's usual cap is 32,767
_MAX_LINK_FIELD_LENGTH = 255

_PROJECT_KEY = re.compile(r"[A-Za-z0-9_]{1,255}")
_ISSUE_KEY_OR_ID = re.compile(rf"({_PROJECT_KEY.pattern}-)?[0-9]{{1,18}}")
_ATTACHMENT_PATH = re.compile(r"/(rest/api/[23]/attachment/content|secure/attachment)/[0-9]+(/[^/]*)?$")

_PERMISSIONS = {
    "BROWSE_PROJECTS": "Browse Projects",
    "ADD_COMMENTS": "Add Comments",
    "LINK_ISSUES": "Link Issues",
    "TRANSITION_ISSUES": "Transition Issues",
}


class JiraClient:
    """The tracker. With an email the token is a Cloud API token; without, a Data Center access token."""

    def __init__(
        self,
        *,
        base_url: str,
        api_token: str,
        email: str | None,
        timeout: float,
        allow_private: bool,
        browse_url: str | None = None,
        breaker: Breaker | None = None,
    ) -> None:
        self._site = Site(
            base_url=base_url.strip().rstrip("/"),
            api_token=api_token.strip(),
            email=email and email.strip(),
        )
        self._http = Http("Jira", timeout, allow_private, breaker)
        self._browse_url = browse_url or self._site.base_url

    async def myself(self) -> Person:
        return await self._call("identify the account", lambda jira: person_from(jira.myself()))

    async def is_trusted(self, person: Person | None, repository: str) -> bool:
        """Jira's own permissions say who may file and comment. A repository's allowed_group narrows that."""
        return True

    async def is_member(self, person: Person, group: str) -> bool:
        """On Cloud, asking needs the permission Browse Users and Groups."""

        def read(jira: JIRA) -> bool:
            by = "accountId" if jira.server_info().get("deploymentType") == "Cloud" else "username"
            groups = jira._get_json("user", {by: person.id, "expand": "groups"})["groups"]["items"]
            return group.casefold() in (each["name"].casefold() for each in groups)

        try:
            return await self._call("list a user's groups", read)
        except NotFound:  # deleted, or hidden from this account
            return False

    async def project(self, key: str) -> JiraProject:
        """Refuses if the account lacks a permission that triage needs there."""
        _require_project_key(key)

        def read(jira: JIRA) -> JiraProject:
            project = jira.project(key.upper()).raw
            held = jira.my_permissions(project["key"], permissions=",".join(_PERMISSIONS))["permissions"]
            if missing := [name for each, name in _PERMISSIONS.items() if not held[each]["havePermission"]]:
                account = person_from(jira.myself())
                raise Refused(
                    f"The Jira account {account.name} lacks these permissions in {project['key']}: "
                    f"{', '.join(missing)}. Ask a project administrator to grant them."
                )
            issue_types = [issue_type["name"] for issue_type in project["issueTypes"]]
            return JiraProject(key=project["key"], name=project["name"], issue_types=issue_types)

        return await self._call(f"read the project {key}", read)

    async def projects(self) -> dict[str, str]:
        return await self._call("list the projects", projects.listed)

    async def statuses(self, key: str) -> dict[str, list[str]]:
        """By issue type."""
        _require_project_key(key)

        def read(jira: JIRA) -> dict[str, list[str]]:
            by_type = projects.statuses_by_type(jira, key)
            return {name: [each["name"] for each in statuses] for name, statuses in by_type.items()}

        return await self._call(f"list the statuses of {key}", read)

    async def check_status(self, key: str, status: str, issue_types: list[str], *, after: str | None) -> str:
        _require_project_key(key)
        return await self._call(
            f"list the statuses of {key}",
            lambda jira: projects.check_status(jira, key, status, issue_types, after=after),
        )

    async def issue(self, key: str) -> Issue:
        """An issue that was moved comes back under its new key."""
        _require_issue_key(key)
        return await self._call(
            f"read {key}", lambda jira: issue_from(jira.issue(key, fields=ISSUE_FIELDS).raw, self._browse_url)
        )

    async def search(self, jql: str, *, fields: Sequence[str], limit: int) -> Matches:
        """The first `limit` matches, across pages. Put values into `jql` with `quote`."""
        return await self._call("run the search", lambda jira: search.find(jira, jql, fields, limit))

    async def matches(self, issue: Issue, query: str) -> bool:
        condition, id = condition_of(query), int(issue.id)  # by key, Cloud may not yet find a new issue
        jql = f"key = {id}" + (condition and f" AND ({condition})")
        found = await self._call(
            f"check {issue.key} against the filter", lambda jira: search.find(jira, jql, [], 1, [id])
        )
        return bool(found.issues)

    async def comments(self, key: str) -> list[IssueComment]:
        _require_issue_key(key)

        def read(jira: JIRA) -> list[IssueComment]:
            comments: list[IssueComment] = []
            while True:
                # The library's comments() drops the total, and a site may cap the page below what was asked.
                query = {"startAt": len(comments), "maxResults": 100, "expand": "properties"}
                page = jira._get_json(f"issue/{key}/comment", query)
                comments += map(comment_from, page["comments"])
                if not page["comments"] or len(comments) >= page["total"]:
                    return comments

        return await self._call(f"read the comments of {key}", read)

    async def download(self, attachment: Attachment, *, max_bytes: int) -> Download:
        too_large = TooLarge(f"{attachment.filename} is larger than the limit of {max_bytes:,} bytes.")
        if (attachment.size or 0) > max_bytes:
            raise too_large
        # Jira names its browser address, which is not where a scoped token or an internal base URL works.
        path = _ATTACHMENT_PATH.search(attachment.url)
        url = self._site.base_url + path[0] if path else attachment.url

        def read(jira: JIRA) -> bytes:
            # The library's own request() reads the whole body, even when asked to stream.
            with requests.Session.request(
                jira._session, "GET", url, stream=True, headers={"Accept": "*/*"}
            ) as response:
                raise_on_error(response)
                is_page = "html" in response.headers.get("Content-Type", "")
                if is_page and response.history and "html" not in attachment.media_type:
                    jira.myself()  # an expired token is the likely cause
                    raise Refused(f"Jira sent a sign-in page instead of {attachment.filename}.")
                if len(response.content) > max_bytes:
                    raise too_large
                return response.content

        content = await self._call(f"send {attachment.filename}", read, stream_bytes=max_bytes)
        return Download(content, attachment.media_type)

    async def add_comment(self, key: str, comment: Comment, *, internal: bool) -> None:
        _require_issue_key(key)
        body = wiki.shorten(wiki.render(comment), MAX_COMMENT_LENGTH)
        await self._call(
            f"add a comment to {key}", lambda jira: jira.add_comment(key, body, is_internal=internal)
        )

    async def delete_comment(self, key: str, comment_id: str) -> None:
        """It needs the permission Delete Own Comments."""
        _require_issue_key(key)
        with suppress(NotFound):
            await self._call(
                f"delete a comment on {key}",
                lambda jira: jira._session.delete(jira._get_url(f"issue/{key}/comment/{int(comment_id)}")),
            )

    async def link(self, key: str, *, url: str, title: str) -> None:
        """Linking the same URL again updates the link."""
        _require_issue_key(key)
        link = {
            "globalId": f"turnout:{hashlib.sha256(url.encode()).hexdigest()}",
            "object": {"url": url, "title": title[:_MAX_LINK_FIELD_LENGTH]},
        }
        # The library's add_remote_link() first lists application links, which only an administrator may.
        await self._call(
            f"add a link to {key}",
            lambda jira: jira._session.post(jira._get_url(f"issue/{key}/remotelink"), json=link),
        )

    async def set_label(self, key: str, label: str, *, replacing: Collection[str]) -> bool:
        """Leave `label` as the issue's only one out of `replacing`. True if that took a change."""
        _require_issue_key(key)

        def write(jira: JIRA) -> bool:
            held = jira.issue(key, fields="labels").raw["fields"].get("labels") or []
            # Sent as additions and removals, so that a label which somebody adds meanwhile stays.
            edits = [{"remove": each} for each in held if each in replacing and each != label]
            edits += [] if label in held else [{"add": label}]
            if edits:
                jira._session.put(jira._get_url(f"issue/{key}"), json={"update": {"labels": edits}})
            return bool(edits)

        return await self._call(f"label {key}", write)

    async def move_to(self, key: str, status: str) -> None:
        """`status` is a status's id or name, or a transition's name. Being there already is success."""
        _require_issue_key(key)
        await self._call(f"move {key} to {status}", lambda jira: transitions.move(jira, key, status))

    async def ensure_webhook(self, *, url: str, secret: str) -> bool:
        """Have new issues and comments sent to `url`, signed. True if that took a new registration."""
        return await self._call("register the webhook", lambda jira: webhooks.ensure(jira, url, secret))

    async def _call(self, purpose: str, work: Callable[[JIRA], T], stream_bytes: int | None = None) -> T:
        def run() -> T:
            with self._site.connect(purpose) as jira:
                return work(jira)

        return await run_blocking(self._http, purpose, run, stream_bytes=stream_bytes)


def _require_project_key(key: str) -> None:
    if not _PROJECT_KEY.fullmatch(key):
        raise Invalid(f"{key[:60]!r} is not a Jira project key, such as PILOT.")


def _require_issue_key(key: str) -> None:
    if not _ISSUE_KEY_OR_ID.fullmatch(key):
        raise Invalid(f"{key[:60]!r} is not a Jira issue key, such as PILOT-12.")
