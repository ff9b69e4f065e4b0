"""One repository's commit statuses and Actions jobs on the GitHub stand-in. Each job is a check run too."""

import secrets
import zlib
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import count

from cli.standins.github_answers import Answers, Json, error, identity, links, timestamp
from cli.standins.github_webhooks import Webhooks
from cli.standins.server import Reply, Request

_CI = "github-actions[bot]"


@dataclass
class Result:
    id: int
    commit: str
    name: str
    outcome: str | None  # a status's state, or a job's conclusion, which is None while it runs
    description: str
    log: str | bytes | None = None
    workflow: str = "CI"
    at: str = field(default_factory=timestamp)

    @property
    def run_id(self) -> int:
        return self.id * 2


class Checks:
    def __init__(
        self, answers: Answers, repository: Json, webhooks: Webhooks, lock: AbstractContextManager[object]
    ) -> None:
        self._answers = answers
        self._repository = repository
        self._webhooks = webhooks
        self._lock = lock
        self._statuses: list[Result] = []
        self._jobs: list[Result] = []
        self._ids = count(2**40)
        self._signature = secrets.token_hex(16)

    def add_status(self, commit: str, name: str, state: str, description: str = "") -> None:
        with self._lock:
            self._statuses.append(status := Result(next(self._ids), commit, name, state, description))
            self._webhooks.announce("status", _CI, sha=commit, **self._status(status))

    def add_job(
        self,
        commit: str,
        name: str,
        conclusion: str | None,
        description: str = "",
        log: str | bytes | None = None,
        workflow: str = "CI",
    ) -> None:
        """In a workflow run of its own."""
        with self._lock:
            self._jobs.append(
                job := Result(next(self._ids), commit, name, conclusion, description, log, workflow)
            )
            announce, run = self._webhooks.announce, self._run(job)
            announce(
                "check_run", _CI, action="completed" if conclusion else "created", check_run=self._check(job)
            )
            announce("workflow_run", _CI, action=run["status"], workflow_run=run)
            if conclusion:
                suite = {name: run[name] for name in ("id", "head_sha", "status", "conclusion")}
                announce("check_suite", _CI, action="completed", check_suite=suite)

    def serve(self, request: Request, path: str) -> Reply:
        page = self._answers.page
        match path.split("/")[1:]:
            case ["commits", commit, "status"]:
                return self._serve_statuses(request, commit)
            case ["commits", commit, "check-runs"]:
                return page(request, _on(commit, self._jobs), self._check, under="check_runs")
            case ["actions", "runs"]:
                jobs = _on(request.query.get("head_sha", ""), self._jobs)
                return page(request, jobs, self._run, under="workflow_runs")
            case ["actions", "runs", run_id, "jobs"]:
                return page(
                    request, [e for e in self._jobs if str(e.run_id) == run_id], self._job, under="jobs"
                )
            case ["actions", "jobs", job_id, "logs"] if self._log(job_id) is not None:
                url = f"{self._answers.site}/logs/{self._repository['full_name']}/{job_id}"
                return Reply(302, headers={"Location": f"{url}?sig={self._signature}"})
        return error(404, "Not Found")

    def serve_log(self, request: Request, job_id: str) -> Reply:
        """As the file store, which opens only by the signed address, and takes no token."""
        log = self._log(job_id)
        if log is None or request.query.get("sig") != self._signature or "Authorization" in request.headers:
            return Reply(403)
        return Reply(
            headers={"Content-Type": "text/plain"}, chunks=[log.encode() if isinstance(log, str) else log]
        )

    def _log(self, job_id: str) -> str | bytes | None:
        return next((each.log for each in self._jobs if str(each.id) == job_id), None)

    def _serve_statuses(self, request: Request, commit: str) -> Reply:
        latest = list({each.name: each for each in self._statuses if each.commit == commit}.values())
        states = {each.outcome for each in latest}
        state = (
            "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        )
        reply = self._answers.page(request, latest, self._status, under="statuses")
        url = f"{self._repository['url']}/commits/{commit}"
        reply.json |= {"state": state, "sha": commit, "repository": self._repository}
        reply.json |= {"commit_url": url, "url": f"{url}/status"}
        return reply

    def _status(self, status: Result) -> Json:
        return {
            **identity(status.id, f"{self._repository['url']}/statuses/{status.commit}", self._answers.site),
            **dict.fromkeys(("created_at", "updated_at"), status.at),
            "context": status.name,
            "state": status.outcome,
            "description": status.description or None,
            "target_url": None,
            "avatar_url": None,
        }

    def _common(self, job: Result) -> Json:
        page = f"{self._repository['html_url']}/actions/runs/{job.run_id}/job/{job.id}"
        return {
            **identity(job.id, f"{self._repository['url']}/actions/jobs/{job.id}", page),
            **dict.fromkeys(("created_at", "updated_at", "started_at"), job.at),
            "completed_at": job.at if job.outcome else None,
            "name": job.name,
            "head_sha": job.commit,
            "head_branch": None,
            "status": "completed" if job.outcome else "in_progress",
            "conclusion": job.outcome,
            "pull_requests": [],
        }

    def _check(self, job: Result) -> Json:
        common = self._common(job)
        output = {"title": None, "summary": job.description or None, "text": None, "annotations_count": 0}
        return common | {
            "details_url": common["html_url"],
            "external_id": None,
            "check_suite": {"id": zlib.crc32(f"{job.commit} {job.workflow}".encode())},
            "app": None,
            "output": output | links(common["url"], "annotations"),
        }

    def _job(self, job: Result) -> Json:
        common = self._common(job)
        step = {"number": 1, "name": job.description or "Run"} | {
            e: common[e] for e in ("status", "conclusion")
        }
        return {
            **common,
            **links(common["url"], "run check_run"),
            **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
            "run_id": job.run_id,
            "workflow_name": "CI",
            "labels": [],
            "steps": [step],
        }

    def _run(self, job: Result) -> Json:
        url = f"{self._repository['url']}/actions/runs/{job.run_id}"
        return {
            **self._common(job),
            **identity(job.run_id, url, f"{self._repository['html_url']}/actions/runs/{job.run_id}"),
            **links(url, "jobs logs check_suite cancel rerun artifacts workflow"),
            **dict.fromkeys(("name", "display_title"), job.workflow),
            **dict.fromkeys(("run_number", "workflow_id"), 1),
            **dict.fromkeys(("repository", "head_repository"), self._repository),
            "event": "pull_request",
            "path": ".github/workflows/ci.yml",
            "head_commit": None,
        }


def _on(commit: str, results: list[Result]) -> list[Result]:
    """Newest first."""
    return [each for each in reversed(results) if each.commit == commit]
