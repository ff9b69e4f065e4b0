"""Where GitHub's reviews and checks differ from Gitea's."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import structlog
from github.Repository import Repository as ApiRepository

from turnout.core.errors import Refused, Unavailable
from turnout.core.outside.http import Http
from turnout.core.roles.comment import Comment
from turnout.core.roles.reviews import Author, Check, Remark
from turnout.integrations.forge.api import MAX_ITEMS, Denied, Missing
from turnout.integrations.forge.logs import fetch_log
from turnout.integrations.forge.review_models import InlineComment, Review
from turnout.integrations.forge.reviews import ForgeReviews, text_of
from turnout.integrations.github import checks
from turnout.integrations.github.client import GitHubClient
from turnout.integrations.github.issues import can_write
from turnout.integrations.github.memory import REFUSALS

_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}"""
_MARK_READY = """mutation($pullRequestId: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $pullRequestId}) { pullRequest { isDraft } }
}"""

log = structlog.get_logger(__name__)


class _Inline(InlineComment):
    in_reply_to_id: int | None = None  # the thread's first comment
    line: int | None = None
    side: str | None = None
    subject_type: str | None = None

    def as_remark(self) -> Remark:
        # A comment on a whole file can claim line 1, and one on the left side counts the base's lines.
        line = None if self.subject_type == "file" or self.side == "LEFT" else self.line
        thread = str(self.in_reply_to_id or self.id)
        return self.remark("inline", path=self.path, line=line, hunk=self.diff_hunk or "", thread=thread)


class GitHubReviews(ForgeReviews):
    def __init__(self, client: GitHubClient, full_name: str, files: Http) -> None:
        super().__init__(client, full_name)
        self._client = client
        self._files = files

    async def own_login(self) -> str:
        return await self._client.login()

    async def can_write(self, author: Author) -> bool:
        """Never a bot: a person may have the login that it is shown under."""
        return not author.is_bot and await can_write(self._client, self._name, author.login)

    async def resolved_threads(self, number: int) -> set[str]:
        owner, _, name = (await self._client.repository(self._name)).full_name.partition("/")
        asked = {"owner": owner, "name": name, "number": number, "after": None}
        resolved: set[str] = set()
        with suppress(Refused, LookupError, TypeError):  # GraphQL leaves null what may not be seen
            for _page in range(MAX_ITEMS // 100):
                data = await self._graphql(_THREADS, asked, "list the review threads")
                threads = data["repository"]["pullRequest"]["reviewThreads"]
                resolved.update(
                    str(first["fullDatabaseId"])
                    for thread in threads["nodes"]
                    if thread["isResolved"]
                    for first in thread["comments"]["nodes"][:1]
                )
                if not threads["pageInfo"]["hasNextPage"]:
                    break
                asked["after"] = threads["pageInfo"]["endCursor"]
        return resolved

    async def checks(self, commit: str) -> list[Check]:
        async def statuses() -> list[Check]:
            latest = {each.context: each for each in await self._statuses(commit)}
            return [checks.status_check(each) for each in latest.values()]

        client, name = self._client, self._name
        runs = await self._if_allowed("check runs", lambda: checks.check_runs(client, name, commit))
        if runs is None:  # a fine-grained token cannot be given that permission
            runs = await self._if_allowed("Actions", lambda: checks.jobs(client, name, commit))
        found = [*(await self._if_allowed("commit statuses", statuses) or []), *(runs or [])]
        # Two workflows can each have a job of one name, and the worse must show.
        found.sort(key=lambda each: ("passed", "pending", "failed").index(each.state))
        return list({each.name: each for each in found}.values())

    async def log(self, check: Check) -> str:
        def locate(repository: ApiRepository, _: str) -> str:
            url = f"{repository.url}/actions/jobs/{check.log_id}/logs"
            return str(repository.requester.requestJsonAndCheck("GET", url)[0].get("location", ""))

        if not check.log_id:
            return ""
        try:
            url = await self._client.call_on(self._name, "find a job's log", locate)
        except (Denied, Missing):
            return ""
        return url and await fetch_log(self._files, url)

    async def mark_ready(self, number: int) -> None:
        pull = await self._pull(number)
        if pull.draft:
            action = f"mark pull request {number} as ready"
            await self._graphql(_MARK_READY, {"pullRequestId": pull.node_id}, action)

    async def _inline(self, number: int, reviews: list[Review]) -> list[tuple[InlineComment, Remark]]:
        action = f"read the remarks on pull request {number}"
        comments = await self._all(_Inline, f"/pulls/{number}/comments", action)
        return [(each, each.as_remark()) for each in sorted(comments, key=lambda each: each.id)]

    async def _reply_in_thread(self, number: int, remark: Remark, comment: Comment) -> None:
        path = f"/pulls/{number}/comments/{remark.thread}/replies"
        await self._send("POST", path, f"reply on pull request {number}", body=text_of(comment))

    async def _if_allowed(self, what: str, read: Callable[[], Awaitable[list[Check]]]) -> list[Check] | None:
        key = (self._client.identity, self._name, what)
        if REFUSALS.get(key):
            return None
        try:
            return await read()
        except Denied:
            log.info(f"The GitHub credentials may not read {what}", repository=self._name)
            REFUSALS.keep(key, True)
        except Missing:  # not kept: it may be this commit alone
            pass
        return None

    async def _graphql(self, query: str, variables: dict[str, Any], action: str) -> Any:
        """A refusal comes with status 200."""

        def ask(repository: ApiRepository, _: str) -> Any:
            requester, body = repository.requester, {"query": query, "variables": variables}
            answer = requester.requestJsonAndCheck("POST", requester.graphql_url, input=body)[1]
            errors = dict(answer).get("errors") or []
            if any("type" in each and each["type"].startswith("RATE_LIMIT") for each in errors):
                raise Unavailable("GitHub's rate limit for GraphQL was reached.", retry_after=60)
            if errors:
                raise Refused(f"GitHub refused to {action}: {errors[0]['message'][:500]}")
            return answer["data"]

        return await self._client.call_on(self._name, action, ask)
