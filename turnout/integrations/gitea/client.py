"""Gitea's REST API, with a token."""

import re
from itertools import count
from typing import Any, ClassVar

import httpx2
from pydantic import BaseModel

from turnout.core.errors import Invalid, Refused
from turnout.core.outside.breaker import Breaker
from turnout.core.outside.http import Http
from turnout.core.roles.code_host import GitAccess
from turnout.core.roles.feed import MAX_CHOICES
from turnout.core.roles.tracker import Download
from turnout.integrations.forge.api import Answer, Denied, Missing, Query, Repository, parsed
from turnout.integrations.forge.logs import fetch_log
from turnout.integrations.forge.models import REPOSITORY, User

SCOPES = "write:repository, write:issue and read:user"

_NOT_AN_API = "The base URL does not answer as Gitea. Give the address of its home page."


class AlreadyThere(Refused):
    """What was to be made exists."""


class NotOffered(Refused):
    """The call makes no sense for this repository."""


class _Permissions(BaseModel):
    push: bool


class _Repository(BaseModel):
    full_name: str
    archived: bool
    has_issues: bool
    permissions: _Permissions


class GiteaClient:
    title: ClassVar[str] = "Gitea"
    full_pages: ClassVar[Query] = {"limit": 50}

    def __init__(
        self, site: str, token: str, *, timeout: float, allow_private: bool, breaker: Breaker | None = None
    ) -> None:
        self.site = site
        self._token = token
        self._headers = {"Authorization": f"token {token}"}
        self._http = Http(self.title, timeout, allow_private, breaker)
        self._repositories: dict[str, Repository] = {}

    async def myself(self) -> User:
        try:
            answer = await self.call("GET", "/user", action="say who is calling")
        except Missing:
            above = re.fullmatch(r"(https?://.+)/[^/]+/[^/]+", self.site)
            hint = f" If {self.site} is a repository, that is {above[1]}." if above else ""
            raise Refused(_NOT_AN_API + hint) from None
        return parsed(self, User, answer.json)

    async def repositories(self) -> list[str]:
        names: list[str] = []
        for page in count(1):
            query = {**self.full_pages, "page": page}
            answer = await self.call("GET", "/user/repos", action="list the repositories", params=query)
            names += [parsed(self, _Repository, each).full_name for each in answer.json or []]
            if not (answer.json and answer.has_more) or len(names) >= MAX_CHOICES:
                break
        return names

    async def repository(self, full_name: str) -> Repository:
        if full_name not in self._repositories:
            action = f"read {full_name}"
            response = await self._send("GET", _path_of(full_name), action)
            if (
                response.status_code == 301
            ):  # renamed. Only the name is taken, so the token stays on this site
                present_name = response.headers.get("Location", "").partition("/api/v1/repos/")[2]
                if present_name:
                    response = await self._send("GET", _path_of(present_name), action)
            if response.status_code == 404:
                raise Refused(
                    f"The Gitea repository {full_name} does not exist, or the token has no access to it."
                )
            found = parsed(self, _Repository, self._answer(response, action).json)
            self._repositories[full_name] = Repository(
                full_name=found.full_name,
                can_push=found.permissions.push and not found.archived,
                has_issues=found.has_issues,
            )
        return self._repositories[full_name]

    async def git_access(self, full_name: str) -> GitAccess:
        # Never the answer's clone_url: the token goes only to the host that it was entered for.
        return GitAccess(f"{self.site}/{(await self.repository(full_name)).full_name}.git", self._token)

    async def request(
        self,
        full_name: str,
        method: str,
        path: str,
        *,
        action: str,
        query: Query | None = None,
        body: Any = None,
    ) -> Answer:
        name = (await self.repository(full_name)).full_name
        return await self.call(
            method, _path_of(name) + path, action=f"{action} in {name}", params=query, json=body
        )

    async def call(self, method: str, path: str, *, action: str, **options: Any) -> Answer:
        return self._answer(await self._send(method, path, action, **options), action)

    async def log(self, full_name: str, job_id: int) -> str:
        path = f"{_path_of((await self.repository(full_name)).full_name)}/actions/jobs/{job_id}/logs"
        return await fetch_log(self._http, f"{self.site}/api/v1{path}", self._headers)

    async def download(self, url: str, *, max_bytes: int) -> Download:
        if not url.startswith(f"{self.site}/attachments/"):
            raise Refused("it is not on this Gitea")
        return await self._http.download(url, max_bytes=max_bytes, headers=self._headers)

    async def _send(self, method: str, path: str, action: str, **options: Any) -> httpx2.Response:
        url = f"{self.site}/api/v1{path}"
        return await self._http.request(method, url, action, headers=self._headers, **options)

    def _answer(self, response: httpx2.Response, action: str) -> Answer:
        status = response.status_code
        if status == 401:
            raise Refused(
                "Gitea did not accept the token. It may have been deleted: give the connection a new one."
            )
        if response.is_client_error:
            reason = self._reason(response)
            if "required scope" in reason:
                raise Denied(f"The Gitea token may not {action}. It needs the scopes {SCOPES}.")
            error = {403: Denied, 404: Missing, 405: NotOffered, 409: AlreadyThere}.get(status, Refused)
            raise error(f"Gitea refused to {action} ({status}): {reason}")
        if not response.is_success:
            raise Refused(_NOT_AN_API)
        try:
            answer = Answer.of(None if status == 204 else response.json(), response.headers)
            # These two lists come in pages, if a page is asked for, and link to no next one.
            if response.url.path.endswith(("/status", "/reviews")) and "page" in response.url.params:
                return Answer(answer.json, total=int(response.headers.get("X-Total-Count", 0)))
            return answer
        except (ValueError, RecursionError):
            raise Refused(_NOT_AN_API) from None

    def _reason(self, response: httpx2.Response) -> str:
        try:
            reason = str(response.json()["message"])
        except (ValueError, LookupError, TypeError):
            reason = response.reason_phrase
        return " ".join(reason.replace(self._token, "[redacted]").split())[:500]


def _path_of(full_name: str) -> str:
    if not re.fullmatch(REPOSITORY, full_name):
        raise Invalid(f"{full_name[:200]!r} is not a repository's name. Write it as owner/name.")
    return f"/repos/{full_name}"
