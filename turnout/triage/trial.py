"""Tries a repository's set-up as a triage would use it, with no ticket and no model."""

from dataclasses import dataclass
from uuid import UUID

from pydantic import BaseModel

from turnout.code.git import Remote
from turnout.core.errors import Refused, TurnoutError
from turnout.core.redaction import redact
from turnout.core.settings import Settings
from turnout.sandbox.process import shorten
from turnout.testbed import Project, RegistryToken, TestRun
from turnout.triage.testbeds import Testbeds
from turnout.workspaces.repository_options import RepositoryOptions

SHOWN_OUTPUT_CHARS = 3000


class Trial(BaseModel):
    commit: str
    sandbox: str | None = None
    projects: list[Project] = []
    passed: int = 0
    failing: list[str] = []
    notes: list[str] = []
    output: str = ""
    problem: str | None = None  # why no fix could be proven here


@dataclass(frozen=True)
class Trials:
    settings: Settings
    testbeds: Testbeds
    workspace_id: UUID
    remote: Remote
    options: RepositoryOptions
    token: RegistryToken | None

    async def run(self, projects: list[Project]) -> Trial:
        """`projects`, if there are any, take the place of the repository's own overrides."""
        remote = self.remote
        options = self.options.model_copy(update={"projects": projects or self.options.projects})
        branch = options.base_branch or await remote.default_branch()
        if not (commit := await remote.head_of(branch)):
            raise Refused(f"The repository has no branch {branch}. Correct its base_branch.")
        trial, cache = (
            Trial(commit=commit),
            self.settings.cache_for("installs", self.workspace_id, remote.url),
        )
        async with remote.checkout(commit) as checkout:
            try:
                async with self.testbeds.bench(
                    checkout.path, options, cache=cache, token=self.token
                ) as bench:
                    trial.sandbox, trial.projects = bench.sandbox.name, list(bench.projects)
                    trial.notes = list(map(redact, bench.notes))
                    run = await bench.run()
            except TurnoutError as error:
                trial.problem, _, trial.output = redact(str(error)).partition("\n")
                return trial
        trial.passed, trial.failing = (
            len(run.named("passed")),
            list(map(redact, run.named("failed", "error"))),
        )
        trial.output, trial.problem = shorten(redact(run.output), SHOWN_OUTPUT_CHARS), _problem(run)
        return trial


def _problem(run: TestRun) -> str | None:
    if run.ended_by:
        return f"The tests reached the cap on {run.ended_by}."
    if not run.named("passed"):
        return "No test passed." if run.tests else "No test was found."
    if set(run.named("passed")) <= set(run.by_exit_code):
        return "The test command gives only an exit code, which proves no fix. Name its runner."
    return None
