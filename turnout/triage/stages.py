"""What a step is given: all that the steps before it have stored, each stage adding to the last."""

from pydantic import BaseModel, ConfigDict

from turnout.testbed.proof import Proof
from turnout.triage.records import Conventions, Excerpt, Plan, Pull, Submission, Ticket


class Stage(BaseModel):
    model_config = ConfigDict(from_attributes=True, frozen=True)


class Read(Stage):
    ticket: Ticket


class Analyzed(Read):
    base_branch: str
    base_commit: str
    excerpts: list[Excerpt] | None  # None if the run finishes an earlier attempt's pull request
    conventions: Conventions


class Planned(Analyzed):
    plan: Plan


class Fixed(Planned):
    patch: str
    submission: Submission | None  # None if an earlier release made the patch
    proof: Proof
    branch: str | None  # None if the repository takes no push


class Proposed(Fixed):
    pull_request: Pull | None  # None if the host has no pull requests
