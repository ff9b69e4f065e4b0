import json
import sys
from pathlib import Path
from typing import Annotated, get_origin

import typer

from cli.doctor import show_check
from cli.repo_check import check
from cli.repo_names import all_repositories, named
from cli.runtime.access import Access, DataDir, WorkspaceName, ask
from cli.terminal import AsJson, Screen, print_json
from turnout.core.errors import Invalid
from turnout.core.fields import checked, comma_separated
from turnout.workspaces.repositories import Registry
from turnout.workspaces.repository_options import CHECKED_OPTIONS, RepositoryOptions

Which = Annotated[
    str | None, typer.Option("--repo", metavar="NAME", help="owner/name or its id, if there are several.")
]

app = typer.Typer(no_args_is_help=True, help="Check, configure, pause and resume repositories.")


@app.command("list")
def list_repositories(
    workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False
) -> None:
    """List the repositories, with the options that differ from the defaults."""
    rows = ask(all_repositories, workspace, data_dir)
    if as_json:
        print_json({"items": rows})
    else:
        Screen().table(
            ("Id", "Repository", "Project", "Component", "Options"),
            ((r.id, r.full_name, r.project_key, r.component, _spelled(r.options)) for r in rows),
        )


app.command()(check)


@app.command("set")
def set_options(
    options: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="NAME= alone unsets it.")],
    repository: Which = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Change options, such as max_open_pulls=5, reviewers=ana,ben or jql='labels = autofix'."""
    _change(checked(RepositoryOptions, **dict(map(_setting, options))), repository, workspace, data_dir)


@app.command()
def pause(repository: Which = None, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Pause triage: new tickets wait. A fix that has begun is finished."""
    _change(RepositoryOptions.model_validate({"paused": True}), repository, workspace, data_dir)


@app.command()
def resume(repository: Which = None, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Resume triage, and start the tickets that waited."""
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
        for row in await named(access, repository):
            await access.services.repositories.set_registry(access.caller, row.id, registry)

    ask(store, workspace, data_dir)
    Screen().say("Stored the token, encrypted." if registry else "Removed the token.")


def _change(
    changes: RepositoryOptions, name: str | None, workspace: str | None, data_dir: Path | None
) -> None:
    async def change(access: Access) -> None:
        for row in await named(access, name):
            changed = await access.services.repositories.set_options(access.caller, row.id, changes)
            Screen().say(f"{changed.full_name}: {_spelled(changed.options) or 'the defaults'}")
            if changes.model_fields_set.intersection(CHECKED_OPTIONS):
                show_check(Screen(), await access.services.setup_checks.repository(access.caller, row.id))
        if access.is_served:
            await access.services.control.release(access.caller.workspace_id)

    ask(change, workspace, data_dir)


def _setting(pair: str) -> tuple[str, object]:
    name, equals, text = pair.partition("=")
    name = name.strip().lower().replace("-", "_")
    if not equals or name not in RepositoryOptions.model_fields:
        raise Invalid(f"{pair!r} is not NAME=VALUE with one of: {', '.join(RepositoryOptions.model_fields)}.")
    if name in ("review_status", "merged_status") and text.lower() == "none":
        return name, None
    if not text:
        return name, getattr(RepositoryOptions(), name)
    if text.startswith("["):
        try:
            return name, json.loads(text)
        except ValueError as error:
            raise Invalid(f"{name} is not a JSON list: {error}.") from None
    if get_origin(RepositoryOptions.model_fields[name].annotation) is list:
        return name, comma_separated(text)
    return name, text


def _spelled(options: RepositoryOptions) -> str:
    usual = RepositoryOptions().model_dump()
    changed = {name: value for name, value in options.model_dump().items() if value != usual[name]}
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in changed.items())
