from collections.abc import Sequence

from cli.demo.pull_page import DEVELOPER, CheckState, Inline, Post, Seen, Verdict
from cli.standins.github import GitHubStandIn

_REVIEW_STATES = {"requests_changes": "CHANGES_REQUESTED", "comments": "COMMENTED", "approves": "APPROVED"}
_OUTCOMES = {"passed": "success", "failed": "failure"}


class GitHubPullPage:
    """A `PullPage`. Who can write is in `github.issues(full_name).roles`."""

    def __init__(self, github: GitHubStandIn, full_name: str, number: int) -> None:
        self._repository = github.repository(full_name)
        self._issue = self._repository.issues.get(number)
        [self._pull] = [each for each in github.pulls(full_name) if each.number == number]

    async def review(
        self, verdict: Verdict, body: str = "", inline: Sequence[Inline] = (), *, by: str = DEVELOPER
    ) -> None:
        self._repository.reviews.add(self._pull, _REVIEW_STATES[verdict], body, inline, by=by)

    async def comment(self, body: str, *, by: str = DEVELOPER) -> int:
        return self._repository.issues.comment(self._issue, body, author=by).id

    async def edit_comment(self, comment_id: int, body: str, *, by: str = DEVELOPER) -> None:
        self._repository.issues.edit_comment(self._issue, comment_id, body, by=by)

    async def set_check(
        self, name: str, state: CheckState, description: str = "", *, log: str | None = None, commit: str = ""
    ) -> None:
        checks, commit = self._repository.checks, commit or (await self.read()).head_commit
        if log is None:
            checks.add_status(commit, name, _OUTCOMES.get(state, "pending"), description)
        else:
            checks.add_job(commit, name, _OUTCOMES.get(state), description, log)

    async def merge(self, *, by: str = DEVELOPER) -> None:
        self._repository.pulls.mark_ready(self._pull, by=by)
        self._repository.pulls.merge(self._pull, by=by)

    async def close(self, *, by: str = DEVELOPER) -> None:
        self._repository.pulls.close(self._pull, by=by)

    async def read(self) -> Seen:
        self._repository.pulls.follow_branches()
        pull = self._pull
        return Seen(
            state="merged" if pull.merged else "open" if pull.state == "open" else "closed",
            draft=pull.draft,
            title=pull.title,
            body=pull.body,
            branch=pull.branch,
            head_commit=pull.head_commit,
            comments=[Post(each.author, each.body) for each in self._issue.comments],
            inline=[Post(each.author, each.body, each.path, each.line) for each in pull.inline],
            requested_reviewers=sorted(pull.requested_reviewers + pull.requested_teams),
        )
