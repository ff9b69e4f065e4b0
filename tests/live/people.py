"""The accounts that play the contract tests' people on a live GitHub or Gitea."""

import pytest

from cli.demo.gitea_pull_page import GiteaPullPage
from cli.demo.pull_page import DEVELOPER, Post, Seen
from tests.live.rest import Rest

_EVENTS = {"requests_changes": "REQUEST_CHANGES", "comments": "COMMENT", "approves": "APPROVE"}


class Person(Rest):
    """`login` is the name that the tests use. The account's own is `real_login`."""

    def __init__(self, login, url, token, *, pause):
        super().__init__(url, f"token {token.get_secret_value()}", pause=pause)
        self.login, self.token = login, token
        self.real_login = self.is_admin = None

    async def look_up(self, repository):
        self.real_login = (await self.call("GET", "/user"))["login"]
        self.is_admin = (await self.call("GET", repository))["permissions"]["admin"]


class Absent:
    """A test that needs this person is skipped."""

    def __init__(self, login, variable):
        self.login, self._reason = login, f"This test needs another account: set {variable}."

    async def call(self, *_, **__):
        pytest.skip(self._reason)

    @property
    def real_login(self):
        pytest.skip(self._reason)


class GitHubRestPage(GiteaPullPage):
    """A `PullPage` on a real GitHub, which takes comments, statuses and a closing as Gitea does."""

    async def review(self, verdict, body="", inline=(), *, by=DEVELOPER):
        comments = [{"path": path, "line": line, "body": text} for path, line, text in inline]
        review = {"event": _EVENTS[verdict], "body": body, "comments": comments}
        await self._call("POST", f"{self._pull}/reviews", by, **review)

    async def merge(self, *, by=DEVELOPER):
        """Of one that is no draft."""
        await self._call("PUT", f"{self._pull}/merge", by)

    async def read(self):
        pull = await self._call("GET", self._pull)
        asked = await self._call("GET", f"{self._pull}/requested_reviewers")
        return Seen(
            state="merged" if pull["merged"] else pull["state"],
            **{name: pull[name] for name in ("draft", "title", "body")},
            branch=pull["head"]["ref"],
            head_commit=pull["head"]["sha"],
            comments=[Post(e["user"]["login"], e["body"]) for e in await self._call("GET", self._comments)],
            inline=[
                Post(each["user"]["login"], each["body"], each["path"], each["original_line"])
                for each in await self._call("GET", f"{self._pull}/comments")
            ],
            requested_reviewers=sorted(
                [each["login"] for each in asked["users"]] + [each["slug"] for each in asked["teams"]]
            ),
        )
