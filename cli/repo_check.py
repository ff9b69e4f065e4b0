import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from cli.repo_names import named
from cli.runtime.access import Access, DataDir, WorkspaceName, ask
from cli.runtime.programs import with_bubblewrap
from cli.terminal import AsJson, Screen, print_json
from cli.triage import projects_of
from turnout.code.git import Remote
from turnout.core.fields import checked
from turnout.testbed import Project
from turnout.triage.setup_search import Finding, find_commands
from turnout.triage.testbeds import Testbeds
from turnout.triage.trial import Trial, Trials
from turnout.workspaces.repositories import RepositoryView
from turnout.workspaces.repository_options import RepositoryOptions


def check(
    repository: Annotated[
        str | None, typer.Argument(help="owner/name, its id, or the path of a local git repository.")
    ] = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Try this; it is not saved.")
    ] = None,
    install_command: Annotated[str | None, typer.Option(metavar="SHELL", help="With --test-command.")] = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="If that fails, let the model find the commands.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Try the model's commands without asking.")] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Install the dependencies and run the tests in the sandbox, as a triage would."""
    screen = Screen(stderr=as_json)
    override = checked(RepositoryOptions, projects=projects_of(test_command, install_command))

    async def agree(projects: list[Project]) -> bool:
        screen.heading("The model proposes")
        screen.listing(_as_json(projects, indent=2))
        return yes or _confirmed("Try that? The install gets this machine's network.")

    async def run(access: Access) -> tuple[Trial, Finding | None]:
        rows = [] if repository and Path(repository).is_dir() else await named(access, repository)
        trials = await _trials(access, rows[0] if rows else Path(str(repository)))
        with screen.console.status("Installing, and running the tests"):
            trial = await trials.run(override.projects)
        _show(screen, trial, quiet=as_json)
        if not (fix and trial.problem):
            return trial, None
        screen.say("The model is looking for other commands.")
        finding = await find_commands(access.services.models, trials, trial, agree)
        if finding.trial:
            _show(screen, finding.trial, quiet=as_json)
            await _offer(screen, access, rows, finding.projects)
        else:
            screen.say(("✗ ", "red"), finding.reason or "That was not tried. --yes agrees in advance.")
        return finding.trial or trial, finding

    trial, finding = ask(run, workspace, data_dir)
    if as_json:
        proposed = {"proposed": finding.projects} if finding else {}
        print_json({"ok": not trial.problem, **trial.model_dump(), **proposed})
    raise typer.Exit(1 if trial.problem else 0)


async def _trials(access: Access, repository: RepositoryView | Path) -> Trials:
    services, workspace_id = access.services, access.caller.workspace_id
    settings = await with_bubblewrap(services.settings) if services.db.is_sqlite else services.settings
    if isinstance(repository, Path):
        remote, options, token = Remote(str(repository.resolve())), RepositoryOptions(), None
    else:
        host = await services.connections.host(workspace_id, repository.connection_id, repository.full_name)
        remote, options = await Remote.on(host), repository.options
        token = await services.repositories.registry_token(workspace_id, repository.id)
    return Trials(settings, Testbeds(settings), workspace_id, remote, options, token)


async def _offer(
    screen: Screen, access: Access, rows: Sequence[RepositoryView], projects: list[Project]
) -> None:
    if rows and _confirmed("Save these commands as the repository's overrides?"):
        for row in rows:
            changes = RepositoryOptions.model_validate({"projects": projects})
            await access.services.repositories.set_options(access.caller, row.id, changes)
        screen.say("Saved.")
    else:
        which = ["--repo", rows[0].full_name] if rows else []
        screen.say("To keep them for a connected repository:")
        screen.say(shlex.join(["turnout", "repo", "set", *which, f"projects={_as_json(projects)}"]))


def _confirmed(question: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def _as_json(projects: list[Project], indent: int | None = None) -> str:
    return json.dumps([each.model_dump(exclude_defaults=True) for each in projects], indent=indent)


def _show(screen: Screen, trial: Trial, *, quiet: bool) -> None:
    if quiet:
        return
    screen.facts({"Commit": trial.commit[:12], "Sandbox": trial.sandbox})
    for project in trial.projects:
        screen.heading(f"In {project.path}")
        screen.facts(
            {
                "Install": project.install or "nothing to install",
                "Services": ", ".join(project.services) or None,
                "Build": project.build,
                "Test": project.whole_test,
            }
        )
    if trial.output and (trial.problem or trial.failing):
        screen.heading("Output")
        screen.listing(trial.output)
    screen.say()
    for note in trial.notes:
        screen.say(("! ", "yellow"), note)
    if trial.failing:
        screen.say(("! ", "yellow"), f"Already failing, so no fix is blamed: {len(trial.failing)}")
    if trial.problem:
        screen.say(("✗ ", "red"), trial.problem)
    else:
        screen.say(("✓ ", "green"), f"Fixes can be proven here. Tests that pass: {trial.passed}")
