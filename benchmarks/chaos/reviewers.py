"""People who review each pull request as it appears, and what must hold of it afterwards."""

import asyncio
import random
import re
import subprocess
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.cluster import Cluster
from cli.demo import project, script
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.pull_page import DEVELOPER, Inline
from cli.standins.model import Calls
from turnout.triage.fixer.revising import REVISER_ROLE

REMARKS = 2
MAX_REVIEWS = 48  # each costs as much as a triage
DOOMED = "This one cannot be done."

Deliver = Callable[[str, bytes, dict[str, str]], Awaitable[Any]]


@dataclass
class Reviewed:
    number: int
    branch: str
    first_commit: str
    is_doomed: bool
    persons_commits: list[str] = field(default_factory=list)
    red_commit: str | None = None


class Reviewers:
    """The first pull requests get a review. In turn, one also gets a red check, one a push, and one a
    review whose revision must fail."""

    def __init__(self, cluster: Cluster, deliver: Deliver, seed: int) -> None:
        self._cluster = cluster
        self._github = cluster.world.github
        self._deliver = deliver
        self._chance = random.Random(seed)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.reviewed: list[Reviewed] = []
        self._github.issues(project.NAME).roles[DEVELOPER] = "write"
        fixer = cluster.world.model.script
        cluster.world.model.script = lambda messages: _revision(messages) or fixer(messages)

    def take_up(self, runs: list[dict[str, Any]]) -> bool:
        """Starts on those of the runs that have succeeded. True once all reviewers are done."""
        for run in runs:
            if (
                run["status"] == "succeeded"
                and run["id"] not in self._tasks
                and len(self._tasks) < MAX_REVIEWS
            ):
                self._tasks[run["id"]] = asyncio.create_task(self._review(run, len(self._tasks) % 4))
        return all(each.done() and not each.result() for each in self._tasks.values())

    async def _review(self, run: dict[str, Any], turn: int) -> None:
        number = run["pull_request"]["number"]
        page = GitHubPullPage(self._github, project.NAME, number)
        pull = Reviewed(number, run["branch"], (await page.read()).head_commit, is_doomed=turn == 3)
        self.reviewed.append(pull)
        text = DOOMED if pull.is_doomed else "Please explain."
        await page.review(
            "requests_changes", inline=[Inline("billing/shares.py", 5 + n, text) for n in range(REMARKS)]
        )
        await self._announce(number)
        if turn == 1:
            await asyncio.sleep(self._chance.uniform(0, 4))
            pull.persons_commits.append(
                self._github.commit_as_person(project.NAME, pull.branch, {"NOTES.md": "Mine"})
            )
            await self._announce(number)
        await self._until_answered(number, 1)
        if turn == 0:
            pull.red_commit = (await page.read()).head_commit
            await page.set_check("lint", "failed", "A comment is missing", log="error: add a comment")
            await self._announce(number)
            await self._until_answered(number, 2)

    async def _announce(self, number: int) -> None:
        """Twice, and each time until it is acknowledged."""
        connection, hooks = (
            self._cluster.world.host_connection,
            self._github.repository(project.NAME).webhooks,
        )
        news = {"action": "synchronize", "pull_request": {"number": number}, "nonce": self._chance.random()}
        body, headers = hooks.signed("pull_request", DEVELOPER, connection["webhook_secret"], **news)
        for _ in range(2):
            await self._deliver(connection["webhook_url"], body, headers)

    async def _until_answered(self, number: int, revisions: int) -> None:
        comments = self._github.issues(project.NAME).get(number).comments
        while len({each.body for each in comments if _ENDS.match(each.body)}) < revisions:
            await asyncio.sleep(1)

    async def violations(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {promise: [] for promise in _PROMISES}
        pushed = 0
        for pull in self.reviewed:
            seen = await GitHubPullPage(self._github, project.NAME, pull.number).read()
            own = [each.body for each in (*seen.comments, *seen.inline) if each.author == self._github.login]
            pushed += any(" is pushed" in each for each in own)
            for promise, flaw in self._flaws(pull, own):
                found[_PROMISES[promise]].append(f"#{pull.number} {flaw}")
        sound = sum(not each.is_doomed for each in self.reviewed)
        found["four in five sound reviews get their commit"] = [f"{pushed} of {sound}"] * (
            pushed < 0.8 * max(sound, 1)
        )
        return found

    def _flaws(self, pull: Reviewed, own: list[str]) -> Iterator[tuple[int, str]]:
        keys = Counter(each.rpartition("-")[2] for each in own)
        yield from ((0, f"has {key} {count} times") for key, count in keys.items() if count > 1)
        endings = [each for each in own if _ENDS.match(each)]
        replies, has_failed = (
            sum("inline" in each for each in keys.elements()),
            not endings or "failed\n" in endings[0],
        )
        if replies != (0 if has_failed else REMARKS):
            yield 0, f"has {replies} replies to {REMARKS} remarks"
        log = self._git(
            "log",
            "--format=%H %(trailers:key=Turnout-Revision,valueonly,separator=)",
            f"{pull.first_commit}..{pull.branch}",
        )
        commits = dict(line.partition(" ")[::2] for line in log.splitlines())
        ours, claimed = sorted(filter(None, commits.values())), sum(" is pushed" in each for each in endings)
        if len(set(ours)) != len(ours) or len(ours) > 1 + bool(pull.red_commit):
            yield 1, f"has commits of the revisions {', '.join(ours)}"
        yield from ((2, f"lost {each[:8]}") for each in pull.persons_commits if each not in commits)
        if pull.persons_commits and "NOTES.md" not in self._git("ls-tree", "--name-only", pull.branch):
            yield 2, "lost NOTES.md"
        if len(ours) != claimed or len(endings) != 1 + bool(pull.red_commit) or (pull.is_doomed and ours):
            yield (
                3,
                f"has {len(ours)} commits of revisions, and {claimed} of {len(endings)} answers claim one",
            )

    def _git(self, *arguments: str) -> str:
        command = ["git", "--git-dir", self._cluster.world.repository, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


_ENDS = re.compile(r"## Revision \d+ (is pushed|failed)")
_PROMISES = (
    "each remark is answered once",
    "no commit is doubled",
    "no person's commit is lost",
    "a revision that fails leaves the branch, and says so",
)


def _revision(messages: list[dict[str, Any]]) -> Calls | None:
    if not messages[0]["content"].startswith(REVISER_ROLE):
        return None
    if DOOMED in messages[1]["content"]:
        return Calls([("decline", {"kind": "unproven", "reason": "No change would pass the tests."})])
    # It can be made again and again, so a doubled revision would show.
    edit = {"path": "billing/shares.py", "old": "def split_evenly", "new": "# Explained.\ndef split_evenly"}
    return Calls([("edit", edit), script.SUBMIT])
