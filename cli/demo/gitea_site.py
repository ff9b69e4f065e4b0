"""People and repositories on a real Gitea, made and used as people would, apart from Turnout's own client."""

import base64
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx2

from turnout.core.errors import Refused

BOT_SCOPES = ("write:repository", "write:issue", "read:user")


@dataclass
class Account:
    """Calls the API as one person."""

    http: httpx2.AsyncClient  # its base URL is the site's
    login: str
    token: str
    password: str = ""

    async def call(self, method: str, path: str, /, **body: object) -> Any:
        return await self._send(method, path, json=body or None)

    async def attach(self, path: str, filename: str, content: bytes) -> None:
        """`path` is an issue's or a comment's."""
        await self._send("POST", f"{path}/assets", files={"attachment": (filename, content)})

    async def add_user(self, login: str, scopes: tuple[str, ...] = ("all",)) -> "Account":
        password = secrets.token_urlsafe(9)
        person = {"username": login, "email": f"{login}@example.com", "password": password}
        await self.call("POST", "/admin/users", **person, must_change_password=False)
        wanted = {"name": "api", "scopes": scopes}
        made = await self._send("POST", f"/users/{login}/tokens", json=wanted, auth=(login, password))
        return Account(self.http, login, made["sha1"], password)

    async def add_repository(
        self, full_name: str, files: Mapping[str, str], access: Mapping[str, str], *, private: bool = False
    ) -> None:
        """In a new organization, with the label `bug`. `access` gives logins `read` or `write`."""
        owner, _, name = full_name.partition("/")
        await self.call("POST", "/orgs", username=owner)
        await self.call("POST", f"/orgs/{owner}/repos", name=name, default_branch="main", private=private)
        created = [
            {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        await self.call("POST", f"/repos/{full_name}/contents", files=created, message="Start the project")
        await self.call("POST", f"/repos/{full_name}/labels", name="bug", color="ee0701")
        for login, permission in access.items():
            await self.call("PUT", f"/repos/{full_name}/collaborators/{login}", permission=permission)

    async def _send(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Authorization": f"token {self.token}"}
        response = await self.http.request(method, f"/api/v1{path}", headers=headers, **options)
        if response.is_error:
            raise Refused(f"Gitea answered {response.status_code} to {method} {path}: {response.text[:500]}")
        return response.json() if response.content else None
