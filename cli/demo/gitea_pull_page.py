import asyncio
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from cli.demo.gitea_site import Account
from cli.demo.pull_page import DEVELOPER, CheckState, Inline, Post, Seen, Verdict
from turnout.core.errors import Refused
from turnout.integrations.gitea.host import DRAFT_PREFIX

_EVENTS = {"requests_changes": "REQUEST_CHANGES", "comments": "COMMENT", "approves": "APPROVED"}
_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


class GiteaPullPage:
    """A `PullPage`. `people` are those who act, and `DEVELOPER` is among them."""

    def __init__(self, people: Iterable[Account], full_name: str, number: int) -> None:
        self._people = {each.login: each for each in people}
        self._repository = f"/repos/{full_name}"
        self._pull, self._comments = f"/pulls/{number}", f"/issues/{number}/comments"

    async def review(
        self, verdict: Verdict, body: str = "", inline: Sequence[Inline] = (), *, by: str = DEVELOPER
    ) -> None:
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in inline]
        await self._call(
            "POST", f"{self._pull}/reviews", by, event=_EVENTS[verdict], body=body, comments=comments
        )

    async def comment(self, body: str, *, by: str = DEVELOPER) -> int:
        return int((await self._call("POST", self._comments, by, body=body))["id"])

    async def edit_comment(self, comment_id: int, body: str, *, by: str = DEVELOPER) -> None:
        await self._call("PATCH", f"/issues/comments/{comment_id}", by, body=body)

    async def set_check(
        self, name: str, state: CheckState, description: str = "", *, log: str | None = None, commit: str = ""
    ) -> None:
        commit = commit or (await self._call("GET", self._pull))["head"]["sha"]
        await self._call(
            "POST", f"/statuses/{commit}", context=name, state=_STATES[state], description=description
        )

    async def merge(self, *, by: str = DEVELOPER) -> None:
        pull = await self._call("GET", self._pull)
        if pull["draft"]:
            await self._call("PATCH", self._pull, by, title=pull["title"].removeprefix(DRAFT_PREFIX))
        async with asyncio.timeout(60):
            while True:
                try:
                    await self._call("POST", f"{self._pull}/merge", by, Do="merge")
                    return
                except Refused as refusal:
                    if "try again later" not in str(refusal):  # until Gitea has worked out that it can
                        raise
                await asyncio.sleep(0.1)

    async def close(self, *, by: str = DEVELOPER) -> None:
        await self._call("PATCH", self._pull, by, state="closed")

    async def read(self) -> Seen:
        pull, reviews = await self._call("GET", self._pull), await self._reviews()
        inline = [
            each
            for review in reviews
            if review["comments_count"]
            for each in await self._call("GET", f"{self._pull}/reviews/{review['id']}/comments")
        ]
        # The pull request's own list holds those who have answered, too.
        last = {(e["user"] or {}).get("login") or e["team"]["name"]: e["state"] for e in reviews}
        return Seen(
            state="merged" if pull["merged"] else pull["state"],
            draft=pull["draft"],
            title=pull["title"],
            body=pull["body"],
            branch=pull["head"]["label"],
            head_commit=pull["head"]["sha"],
            comments=[Post(e["user"]["login"], e["body"]) for e in await self._call("GET", self._comments)],
            inline=[
                Post(each["user"]["login"], each["body"], each["path"], each["position"])
                for each in sorted(inline, key=lambda each: each["id"])
            ],
            requested_reviewers=sorted(name for name, state in last.items() if state == "REQUEST_REVIEW"),
        )

    async def _reviews(self) -> list[Any]:
        reviews: list[Any] = []
        pages = count(1)
        while page := await self._call("GET", f"{self._pull}/reviews?limit=50&page={next(pages)}"):
            reviews += page
        return reviews

    async def _call(self, method: str, path: str, by: str = DEVELOPER, /, **body: object) -> Any:
        return await self._people[by].call(method, self._repository + path, **body)
