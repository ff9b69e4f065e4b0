"""Work on Jira tickets: bug triage, what it is set up with, and sprint routing."""

from pydantic import Field

from turnout.actions.registry import Actor, App, Listing, action
from turnout.actions.tools import DESTRUCTIVE, READ, WRITE
from turnout.core.fields import Id, Input, Name, Prose, checked
from turnout.sprint.service import NewSprint
from turnout.triage.records import RunStatus
from turnout.triage.runs import IssueKey, NewRun


class OneRun(Input):
    run_id: Id = Field(description="An id from list_triage_runs.")


class Runs(Listing):
    status: RunStatus | None = None
    issue_key: IssueKey | None = None


class Sprint(Input):
    """Writing labels to Jira is left to a person."""

    project: Name | None = Field(None, description="A Jira project's key, for its open sprints.")
    sprint: Name | None = Field(None, description="A sprint's name or id.")
    jql: Prose | None = Field(None, description="A query for the tickets, instead of those two.")


@action(
    WRITE,
    admin=True,
    examples=[
        "triage PILOT-12",
        "fix the bug in ticket SHOP-404",
        "work on this Jira issue and make a pull request",
        "look into the error reported in ABC-77",
        "solve issue DEV-3",
        "begin a triage of issue WWW-2",
    ],
)
async def start_triage(app: App, caller: Actor, args: NewRun) -> object:
    """Start fixing a bug: analyse its ticket, write a patch and open a draft pull request."""
    return await app.runs.start(caller, args)


@action(
    READ,
    examples=[
        "list the triage runs",
        "what bug fixes are in progress?",
        "which tickets got a pull request",
        "show the latest bug fix attempts",
    ],
)
async def list_triage_runs(app: App, caller: Actor, args: Runs) -> object:
    """List the bug triage runs, newest first, with their status and pull requests."""
    page = await app.runs.page(caller, args.paging, status=args.status, issue_key=args.issue_key)
    listed = page.model_dump(exclude={"items": {"__all__": {"steps"}}})
    return {"outcomes": await app.runs.outcomes(caller), **listed}  # or the model would count one page


@action(
    READ,
    examples=[
        "what is the status of run 3?",
        "what happened with the triage of PILOT-12",
        "any progress on SHOP-404?",
        "has the fix for ticket DEV-3 been done",
    ],
)
async def get_triage_run(app: App, caller: Actor, args: OneRun) -> object:
    """Show one triage run: its progress, plan, patch and cost, or why it failed."""
    return (await app.runs.get(caller, args.run_id)).model_dump(exclude={"ticket", "commands"})


async def _run(app: App, caller: Actor, args: OneRun) -> str:
    run = await app.runs.get(caller, args.run_id)
    if run.steps[-1].started_at:
        return f"Cancel run {run.id} on {run.issue_key} in its last step. Its pull request stays"
    return f"Cancel run {run.id} on {run.issue_key}, and remove its branch and pull request"


@action(
    DESTRUCTIVE,
    admin=True,
    target=_run,
    examples=["cancel run 3", "stop the triage of PILOT-12", "abort the bug fix"],
)
async def cancel_triage_run(app: App, caller: Actor, args: OneRun) -> object:
    """Stop a bug fix that is under way, and undo its work."""
    return (await app.runs.cancel(caller, args.run_id)).model_dump(include={"id", "issue_key", "status"})


@action(
    WRITE,
    admin=True,
    examples=["rerun run 3", "try fixing PILOT-12 again", "repeat the failed run", "do the triage over"],
)
async def rerun_triage(app: App, caller: Actor, args: OneRun) -> object:
    """Retry a triage run that has ended, as a new attempt at its ticket."""
    return await app.runs.rerun(caller, args.run_id)


@action(
    READ,
    admin=True,
    examples=[
        "list our repositories",
        "which GitHub repos are set up?",
        "which repository is mapped to this Jira project",
        "which code repositories can be worked on",
    ],
)
async def list_repositories(app: App, caller: Actor, args: Listing) -> object:
    """List the git repositories in which bugs are fixed, and the Jira project of each."""
    return await app.repositories.page(caller, args.paging)


@action(
    READ,
    admin=True,
    examples=[
        "list the triggers",
        "which projects are watched for new bugs?",
        "which webhooks and events are we subscribed to",
    ],
)
async def list_triggers(app: App, caller: Actor, args: Listing) -> object:
    """List the triggers: the subscriptions to Jira events that start an agent or a workflow."""
    return await app.triggers.page(caller, args.paging)


@action(
    WRITE,
    admin=True,
    examples=[
        "route the current sprint",
        "plan the sprint and say who gets which ticket",
        "distribute the backlog",
    ],
)
async def route_sprint(app: App, caller: Actor, args: Sprint) -> object:
    """Assign each ticket of a Jira sprint to a domain agent, and flag the unclear ones. Changes nothing in
    Jira."""
    return await app.sprints.start(caller, checked(NewSprint, **dict(args)))
