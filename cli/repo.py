import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.runtime.access import Access, DataDir, WorkspaceName, ask
from cli.runtime.programs import with_bubblewrap
from cli.terminal import AsJson, Screen, print_json
from cli.triage import projects_of
from turnout.code.git import Remote
from turnout.core.db.paging import MAX_PAGE, Paging
from turnout.core.errors import Invalid, NotConfigured, NotFound
from turnout.core.fields import checked
from turnout.triage.testbeds import Testbeds
from turnout.triage.trial import Trial, try_repository
from turnout.workspaces.repositories import Registry, RepositoryView
from turnout.workspaces.repository_options import RepositoryOptions

Which = Annotated[
    str | None, typer.Option("--repo", metavar="NAME", help="owner/name or its id, if there are several.")
]

app = typer.Typer(no_args_is_help=True, help="Check, configure, pause and resume repositories.")


@app.command("list")
def list_repositories(
    workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False
) -> None:
    """List the repositories, with the options that differ from the defaults."""
    rows = ask(_all, workspace, data_dir)
    if as_json:
        print_json({"items": rows})
    else:
        Screen().table(
            ("Id", "Repository", "Project", "Component", "Options"),
            ((r.id, r.full_name, r.project_key, r.component, _spelled(r.options)) for r in rows),
        )


@app.command()
def check(
    repository: Annotated[
        str | None, typer.Argument(help="owner/name, its id, or the path of a local git repository.")
    ] = None,
    test_command: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Try this; it is not saved.")
    ] = None,
    install_command: Annotated[str | None, typer.Option(metavar="SHELL", help="With --test-command.")] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Install the dependencies and run the tests in the sandbox, as a triage would."""
    screen = Screen(stderr=as_json)
    override = checked(RepositoryOptions, projects=projects_of(test_command, install_command))

    async def run(access: Access) -> Trial:
        services, workspace_id = access.services, access.caller.workspace_id
        settings = await with_bubblewrap(services.settings) if services.db.is_sqlite else services.settings
        options, token = override, None
        if repository and Path(repository).is_dir():
            remote = Remote(str(Path(repository).resolve()))
        else:
            row = (await _named(access, repository))[0]
            remote = await Remote.on(
                await services.connections.host(workspace_id, row.connection_id, row.full_name)
            )
            options = row.options.model_copy(update={"projects": override.projects or row.options.projects})
            token = await services.repositories.registry_token(workspace_id, row.id)
        with screen.console.status("Installing, and running the tests"):
            return await try_repository(settings, Testbeds(settings), workspace_id, remote, options, token)

    trial = ask(run, workspace, data_dir)
    if as_json:
        print_json({"ok": not trial.problem, **trial.model_dump()})
    else:
        _show_trial(screen, trial)
    raise typer.Exit(1 if trial.problem else 0)


@app.command("set")
def set_options(
    options: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="NAME= alone unsets it.")],
    repository: Which = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Change options, such as max_open_pulls=5 or jql='labels = autofix'."""
    _change(checked(RepositoryOptions, **dict(map(_setting, options))), repository, workspace, data_dir)


@app.command()
def pause(repository: Which = None, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Have tickets wait. A fix that has begun is finished."""
    _change(RepositoryOptions.model_validate({"paused": True}), repository, workspace, data_dir)


@app.command()
def resume(repository: Which = None, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Take up the tickets that waited."""
    _change(RepositoryOptions.model_validate({"paused": False}), repository, workspace, data_dir)


@app.command()
def token(
    url: Annotated[str | None, typer.Argument(help="The registry. Omit it to remove the token.")] = None,
    username: str = "__token__",
    repository: Which = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Store a read-only registry token for installs. It is asked for, or read from standard input."""
    registry = None
    if url:
        secret = typer.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
        registry = checked(Registry, url=url, token=secret, username=username)

    async def store(access: Access) -> None:
        for row in await _named(access, repository):
            await access.services.repositories.set_registry(access.caller, row.id, registry)

    ask(store, workspace, data_dir)
    Screen().say("Stored the token, encrypted." if registry else "Removed the token.")


def _change(
    changes: RepositoryOptions, name: str | None, workspace: str | None, data_dir: Path | None
) -> None:
    async def change(access: Access) -> None:
        for row in await _named(access, name):
            changed = await access.services.repositories.set_options(access.caller, row.id, changes)
            Screen().say(f"{changed.full_name}: {_spelled(changed.options) or 'the defaults'}")
        if access.is_served:
            await access.services.control.release(access.caller.workspace_id)

    ask(change, workspace, data_dir)


def _setting(pair: str) -> tuple[str, object]:
    name, equals, text = pair.partition("=")
    name = name.strip().lower().replace("-", "_")
    if not equals or name not in RepositoryOptions.model_fields:
        raise Invalid(f"{pair!r} is not NAME=VALUE with one of: {', '.join(RepositoryOptions.model_fields)}.")
    if not text:
        return name, getattr(RepositoryOptions(), name)
    if text.startswith("["):
        try:
            return name, json.loads(text)
        except ValueError as error:
            raise Invalid(f"{name} is not a JSON list: {error}.") from None
    return name, text


def _spelled(options: RepositoryOptions) -> str:
    usual = RepositoryOptions().model_dump()
    changed = {name: value for name, value in options.model_dump().items() if value != usual[name]}
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in changed.items())


async def _all(access: Access) -> list[RepositoryView]:
    return (await access.services.repositories.page(access.caller, Paging(MAX_PAGE))).items


async def _named(access: Access, name: str | None) -> list[RepositoryView]:
    """One repository can serve several projects, with an entry for each."""
    if not (rows := await _all(access)):
        raise NotConfigured("This workspace has no repository. Add one with `turnout setup`.")
    known = sorted({row.full_name for row in rows})
    if name is None and len(known) > 1:
        raise Invalid(f"Name one of the repositories: {', '.join(known)}.")
    if not (found := [r for r in rows if name is None or name.lower() in (r.full_name.lower(), str(r.id))]):
        raise NotFound(f"There is no repository {name}. There are: {', '.join(known)}.")
    return found


def _show_trial(screen: Screen, trial: Trial) -> None:
    screen.facts({"Commit": trial.commit[:12], "Sandbox": trial.sandbox})
    for project in trial.projects:
        screen.heading(f"In {project.path}")
        screen.facts({"Install": project.install or "nothing to install", "Test": project.test})
    if trial.output and (trial.problem or trial.failing):
        screen.heading("Output")
        screen.listing(trial.output)
    screen.say()
    if trial.failing:
        screen.say(("! ", "yellow"), f"Failing already, which no fix is blamed for: {len(trial.failing)}")
    if trial.problem:
        screen.say(("✗ ", "red"), trial.problem)
    else:
        screen.say(("✓ ", "green"), f"Fixes can be proven here. Tests that pass: {trial.passed}")
