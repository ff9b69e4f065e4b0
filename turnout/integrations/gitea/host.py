from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from turnout.core.errors import Refused, Unavailable
from turnout.core.roles.code_host import Author, DraftsUnavailable, GitAccess, NewPull, PullRequest
from turnout.integrations.forge.api import Missing, all_of, parsed
from turnout.integrations.forge.pulls import pull_body
from turnout.integrations.gitea.client import AlreadyThere, GiteaClient

DRAFT_PREFIX = "WIP: "


class _End(BaseModel):
    label: str  # the branch. Once that is deleted, `ref` no longer names it
    sha: str
    repo_id: int


class _Pull(BaseModel):
    number: int
    html_url: str
    head: _End
    base: _End
    draft: bool
    state: Literal["open", "closed"]
    merged: bool
    body: str | None

    def neutral(self) -> PullRequest:
        return PullRequest(
            **self.model_dump(include={"number", "draft", "state", "merged"}),
            url=self.html_url,
            branch=self.head.label,
            head_commit=self.head.sha,
            body=self.body or "",
        )


class GiteaHost:
    def __init__(self, client: GiteaClient, full_name: str, author: Author) -> None:
        self._author = author
        self._client = client
        self._name = full_name

    async def access(self) -> GitAccess:
        return replace(await self._client.git_access(self._name), author=self._author)

    async def require_push(self) -> None:
        if not (await self._client.repository(self._name)).can_push:
            raise Refused(f"The token may read {self._name} but not push to it.")
        try:
            await self._client.request(
                self._name, "GET", "/pulls", action="list the pull requests", query={"limit": 1}
            )
        except Missing:
            raise Refused(f"{self._name} has no commit yet, or has its pull requests switched off.") from None

    async def pulls_from(self, branch: str) -> list[PullRequest]:
        return [each.neutral() for each in await self._pulls_from(branch)]

    async def pull(self, number: int) -> PullRequest:
        answer = await self._client.request(
            self._name, "GET", f"/pulls/{number}", action=f"read pull request {number}"
        )
        return parsed(self._client, _Pull, answer.json).neutral()

    async def open_pull(self, new: NewPull) -> PullRequest:
        title = DRAFT_PREFIX + new.title if new.draft else new.title  # Gitea cuts it to fit
        asked = {"head": new.branch, "base": new.base, "title": title, "body": pull_body(new)}
        try:
            answer = await self._client.request(
                self._name, "POST", "/pulls", action="open a pull request", body=asked
            )
        except AlreadyThere:
            for pull in await self._pulls_from(new.branch):
                if pull.state == "open" and pull.base.label == new.base:
                    return pull.neutral()
            raise Unavailable(
                f"Gitea has a pull request for {new.branch}, but does not list it yet."
            ) from None
        except Missing:
            raise Refused(
                f"Gitea has no branch {new.branch} or no branch {new.base} in {self._name}, "
                "or its pull requests are switched off."
            ) from None
        pull = parsed(self._client, _Pull, answer.json)
        if new.draft and not pull.draft:
            raise DraftsUnavailable(
                f"This Gitea does not take a title that starts with {DRAFT_PREFIX}for a draft."
            )
        return pull.neutral()

    async def close_pull(self, number: int) -> None:
        await self._client.request(
            self._name,
            "PATCH",
            f"/pulls/{number}",
            action=f"close pull request {number}",
            body={"state": "closed"},
        )

    async def _pulls_from(self, branch: str) -> list[_Pull]:
        """Gitea cannot filter by branch, so this looks among the open ones and those closed last."""
        client, action = self._client, "list the pull requests"
        pulls = await all_of(client, _Pull, self._name, "/pulls", action=action, query={"state": "open"})
        lately = {**client.full_pages, "state": "closed", "sort": "recentupdate"}
        closed = await client.request(self._name, "GET", "/pulls", action=action, query=lately)
        pulls += [parsed(client, _Pull, each) for each in closed.json or []]
        # A fork can have a branch of the same name.
        ours = {
            each.number: each
            for each in pulls
            if (each.head.label, each.head.repo_id) == (branch, each.base.repo_id)
        }
        return [ours[number] for number in sorted(ours, reverse=True)]
