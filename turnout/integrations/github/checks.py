"""A commit's checks on GitHub: check runs, or the jobs of Actions where a token may not read those."""

import re
from typing import Literal

from pydantic import BaseModel

from turnout.core.roles.reviews import Check
from turnout.integrations.forge.api import all_of
from turnout.integrations.forge.review_models import CommitStatus
from turnout.integrations.github.client import GitHubClient

MAX_DESCRIPTION = 8000

_JOB_PAGE = re.compile(r"/actions/runs/\d+/job/(\d+)")
_STATES: dict[str | None, Literal["passed", "failed"]] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
}


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Step(BaseModel):
    name: str
    conclusion: str | None = None


class _Suite(BaseModel):
    id: int


class _Run(BaseModel):
    """A check run, a workflow's run, or one of its jobs. It has no conclusion until it ends."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    details_url: str | None = None
    check_suite: _Suite | None = None
    output: _Output | None = None
    steps: list[_Step] | None = None

    def check(self, *, log_id: str | None) -> Check:
        said = [self.output.title, self.output.summary, self.output.text] if self.output else []
        said += [f"Failed at: {e.name}" for e in self.steps or [] if _STATES.get(e.conclusion) == "failed"]
        return Check(
            name=self.name or "Workflow",
            state=_STATES.get(self.conclusion, "pending"),
            description="\n".join(filter(None, said))[:MAX_DESCRIPTION],
            url=self.html_url or self.details_url,
            log_id=log_id,
        )


def status_check(status: CommitStatus) -> Check:
    state = _STATES.get(status.state, "pending")
    return Check(
        name=status.context, state=state, description=status.description or "", url=status.target_url
    )


async def check_runs(client: GitHubClient, full_name: str, commit: str) -> list[Check]:
    """Each suite's latest. One of Actions has its job's id. For another App's, that leads to no log."""
    runs = await _runs(client, full_name, f"/commits/{commit}/check-runs", "check_runs")
    return [
        run.check(log_id=page[1] if (page := _JOB_PAGE.search(run.details_url or "")) else str(run.id))
        for run in {(each.check_suite and each.check_suite.id, each.name): each for each in runs}.values()
    ]


async def jobs(client: GitHubClient, full_name: str, commit: str) -> list[Check]:
    """Each workflow's latest. A run stands for its jobs while it has none."""
    latest = {}
    for run in await _runs(client, full_name, "/actions/runs", "workflow_runs", head_sha=commit):
        its_jobs = await _runs(client, full_name, f"/actions/runs/{run.id}/jobs", "jobs")
        for check in [job.check(log_id=str(job.id)) for job in its_jobs] or [run.check(log_id=None)]:
            latest[run.name, check.name] = check
    return list(latest.values())


async def _runs(client: GitHubClient, full_name: str, path: str, under: str, **query: str) -> list[_Run]:
    runs = await all_of(client, _Run, full_name, path, action="read the checks", query=query, under=under)
    return sorted(runs, key=lambda run: run.id)
