from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, TypeAdapter

from turnout.core.errors import Invalid
from turnout.core.fields import Input, Name, split_at_commas
from turnout.core.jql import condition_of
from turnout.testbed.project import Project, ServiceName

_NAME = TypeAdapter[str](Name)


def _condition(jql: str) -> str:
    try:
        return condition_of(jql)
    except Invalid as error:
        raise ValueError(str(error)) from None


def _status(given: object) -> str:
    """Programs read it as text, so none is stored as "". A union would report each mistake twice."""
    return "" if given in (None, "") else _NAME.validate_python(given)


Jql = Annotated[str, StringConstraints(max_length=4000), AfterValidator(_condition)]
Logins = Annotated[list[Name], Field(max_length=50), BeforeValidator(split_at_commas)]
StatusOrNone = Annotated[str, BeforeValidator(_status, json_schema_input_type=str | None)]

CHECKED_OPTIONS = ("base_branch", "review_status", "merged_status")  # by set-up's check of a repository


class RepositoryOptions(Input):
    base_branch: Name | None = Field(None, description="The repository's default branch if left out.")
    review_status: StatusOrNone = Field(
        "In Review",
        description="Where a ticket goes once it has a pull request. If empty, it stays where it is.",
    )
    protected_paths: Annotated[list[Name], Field(max_length=200)] = Field(
        default_factory=list, description="Globs that no fix may touch, beside CI configuration."
    )
    skip_ci: bool = Field(False, description="Mark commits [skip ci], so that a push runs no workflow.")
    allow_non_draft: bool = Field(
        False, description="Open an ordinary pull request where drafts are refused."
    )

    run_tests: bool = Field(True, description="If off, nothing is run, and every fix is marked not tested.")
    projects: Annotated[list[Project], Field(max_length=100)] = Field(
        default_factory=list, description="Install and test commands that replace those detected at a path."
    )
    services: list[ServiceName] = Field(
        default_factory=list, description="What every project's tests get, in place of those detected."
    )
    test_seconds: float = Field(300, gt=0, le=3600, description="The cap on one test run.")
    unproven: Literal["open", "plan_only"] = Field("open", description="What becomes of a fix without proof.")

    follow_pulls: bool = Field(True, description="Answer reviews, fix failed checks and resolve conflicts.")
    reviewers: Logins = Field(default_factory=list, description="Logins, or org/team, to ask for a review.")
    review_bots: Logins = Field(
        default_factory=list, description="Logins or ids of the bots whose reviews count."
    )
    own_account_counts: bool = Field(
        False, description="The connection's token is a person's, whose own remarks count too."
    )
    mark_ready: bool = Field(
        False, description="Mark a draft as ready once it is proven and its checks pass."
    )
    merged_status: Name | None = Field(None, description="Where a ticket goes once its fix is merged.")
    max_revisions: int = Field(10, ge=0, le=100, description="Of one pull request. Then Turnout hands over.")
    max_revisions_usd: float = Field(
        10, gt=0, allow_inf_nan=False, description="For all revisions of one pull request, likewise."
    )

    jql: Jql | None = Field(None, description="New tickets that do not match it are left alone.")
    require_approval: bool = Field(False, description="Every plan waits for a person's approval.")
    approve_outsiders: bool = Field(
        True, description="A public issue's plan waits for approval unless its author can write here."
    )
    allowed_group: Name | None = Field(
        None, description="The Jira group that may give commands. Other reporters' tickets need approval."
    )
    max_open_pulls: int | None = Field(None, ge=1, le=10_000, description="Further tickets wait.")
    max_daily_usd: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Further tickets wait for the next day, in UTC."
    )
    paused: bool = Field(False, description="Tickets wait until this is switched off.")
    slack_channel: Name | None = Field(
        None, description="The id of a channel that hears of plans, pull requests and failures: C0123ABCD."
    )
