"""What must hold afterwards, judged from the API and from what Jira and GitHub were left with."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import median
from typing import Any

from benchmarks.cluster import Cluster
from cli.demo import project
from cli.standins.jira.records import Issue

SLOT_SECONDS = 150  # half of what the neighbour's git may hang for


@dataclass
class Sent:
    """What the sender saw."""

    receipts: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by ticket
    answers: Counter[str] = field(default_factory=Counter)


async def violations(
    cluster: Cluster, sent: Sent, bugs: list[Issue], doomed: Collection[str]
) -> dict[str, list[str]]:
    """For each promise, what breaks it."""
    events = {each["id"]: each for each in await cluster.everything("/api/events")}
    ticket_of = {id: each["envelope"]["metadata"].get("issue_key", id) for id, each in events.items()}
    decided = [each["request_id"] for each in await cluster.everything("/api/routing/decisions")]
    acknowledged = {id: key for key, ids in sent.receipts.items() for id in ids}
    github = cluster.world.github
    proposed = {pull.branch for pull in github.pulls(project.NAME) if pull.state == "open"}
    sound = [bug for bug in bugs if bug.key not in doomed]
    fixed = sum(bug.status == "In Review" for bug in sound)
    first_runs = sorted(await cluster.everything("/api/runs"), key=lambda run: run["id"])[:5]
    wait = median(map(_seconds_to_analysis, first_runs))
    return {
        "no acknowledged event is lost": [
            f"{acknowledged[id]} has no decision" for id in acknowledged.keys() - set(decided)
        ],
        "none is decided twice": [
            f"{key} has {count} decisions"
            for key, count in Counter(ticket_of.get(id, id) for id in decided).items()
            if count > 1
        ],
        "all work has ended": [
            f"{ticket_of[id]} is {each['work_status'] or each['status']}"
            for id, each in events.items()
            if not each["is_over"]
        ],
        "each bug has one pull request or one failure comment": [
            f"{bug.key} {flaw}" for bug in bugs for flaw in _flaws(cluster, bug)
        ],
        "no branch is stray": sorted(set(github.branches(project.NAME)) - proposed - {"main"}),
        # Failing every bug with a tidy comment would keep all the promises above.
        "four in five sound bugs reach review": [f"{fixed} of {len(sound)}"] * (fixed < 0.8 * len(sound)),
        "the neighbour holds up no bug": [f"the first five waited {wait:.0f} s"] * (wait > SLOT_SECONDS),
        "a webhook gets 200 or 503": [
            f"{count} got {answer}"
            for answer, count in sent.answers.items()
            if answer not in ("200", "503", "no answer")
        ],
        "every process is up": [
            node.folder.name for node in cluster.apis + cluster.workers if not await node.is_ready()
        ],
    }


def _seconds_to_analysis(run: dict[str, Any]) -> float:
    """Until the first step that needs a slot beside the neighbour's has ended, or the run has."""
    ended = run["steps"][1]["ended_at"] or run["ended_at"] or datetime.now(UTC).isoformat()
    return (datetime.fromisoformat(ended) - datetime.fromisoformat(run["created_at"])).total_seconds()


def _flaws(cluster: Cluster, bug: Issue) -> Iterator[str]:
    pulls = [
        pull for pull in cluster.world.github.pulls(project.NAME) if re.search(rf"\b{bug.key}\b", pull.branch)
    ]
    comments = [each.body for each in bug.comments if each.own]
    plans, outcomes = (
        [body for body in comments if body.endswith(f"-{kind}_")] for kind in ("plan", "outcome")
    )
    if len(pulls) > 1 or len(plans) > 1 or len(outcomes) != 1:
        yield f"has {len(pulls)} pull requests, {len(plans)} plans and {len(outcomes)} closing comments"
        return
    # A failure in the last step keeps the finished pull request.
    undone = bool(re.search(r"at step [1-5] of", outcomes[0]))
    if any(pull.state == "open" for pull in pulls) == undone:
        yield "has an open pull request although it failed" if undone else "has no open pull request"
