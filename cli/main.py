"""The `turnout` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from cli.terminal import complain
from turnout.core.errors import TurnoutError

# Only the command that is asked for is imported: the server's libraries take over a second to load.
COMMANDS = {
    "demo": "cli.demo.command:demo",
    "dev": "cli.serve:dev",
    "setup": "cli.setup:setup",
    "doctor": "cli.doctor:doctor",
    "triage": "cli.triage:triage",
    "prove": "cli.prove:prove",
    "chat": "cli.chat:chat",
    "locate": "cli.locate:locate",
    "mcp": "cli.mcp:mcp",
    "api": "cli.serve:api",
    "worker": "cli.serve:worker",
    "migrate": "cli.serve:migrate",
    "repo": "cli.repo:app",
    "backup": "cli.backup:backup",
    "restore": "cli.backup:restore",
    "rotate": "cli.rotate:app",
    "runs": "cli.runs:app",
    "routing": "cli.routing:app",
    "workspace": "cli.workspace:app",
    "access": "cli.access:app",
    "sprint": "cli.sprint_live:app",
    "eval": "cli.evaluate_tools:app",
}
_WITHOUT_SERVICES = {"sprint route": "cli.sprint:app", "sprint init": "cli.sprint:app"}


def application(arguments: list[str]) -> typer.Typer:
    """With the command that the arguments ask for, or else with them all."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_turnout)
    if arguments[:1] == ["--version"]:
        return app
    asked = [name for name in arguments[:1] if name in COMMANDS]
    for name in asked or COMMANDS:
        module, _, attribute = _WITHOUT_SERVICES.get(" ".join(arguments[:2]), COMMANDS[name]).partition(":")
        command = getattr(import_module(module), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    status = 1
    atexit.register(lambda: _leave(status))  # registered first, so it runs after every other clean-up
    try:
        _loaded(sys.argv[1:])()
    except TurnoutError as error:
        complain(str(error))
    except SystemExit as end:
        status = int(end.code or 0)
    sys.exit(status)


def _loaded(arguments: list[str]) -> typer.Typer:
    """Garbage collection is off meanwhile: imports leave none, and it would slow the start."""
    gc.disable()
    app = application(arguments)
    gc.freeze()
    gc.enable()
    return app


def _leave(status: int) -> NoReturn:
    """Python's own exit aborts the process if it meets a thread in native code, such as the encoder's."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"turnout {version('turnout')}")
        raise typer.Exit


def _turnout(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Routes requests to agents, and turns bugs into draft pull requests. Start with `turnout demo`."""
