import asyncio
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, ask, opened
from cli.runtime.embedded import DataFolder, existing
from cli.terminal import AsJson, Screen, print_json
from turnout.core.fields import MAX_ID, checked
from turnout.core.settings import Settings, load_settings
from turnout.intake.webhook_secrets import Rotation
from turnout.operation.resealing import reseal
from turnout.workspaces.cipher import Cipher

app = typer.Typer(no_args_is_help=True, help="Replace the encryption key or a webhook secret.")


@app.command()
def key(data_dir: DataDir = None) -> None:
    """Encrypt every stored secret with the first of TURNOUT_ENCRYPTION_KEYS, or a data folder's new key."""
    given = load_settings()
    if given.database_url and data_dir is None:
        count = asyncio.run(_reseal(given, migrate=False))
        then = "Only the first of TURNOUT_ENCRYPTION_KEYS is needed now, except by older backups."
    else:
        folder = DataFolder(existing(data_dir or given.data_dir))
        with folder.new_key():
            count = asyncio.run(_reseal(folder.settings(given), migrate=True))
        then = f"{folder.path} has a new key."
    Screen().say(f"Encrypted {count} secret{'' if count == 1 else 's'} anew. {then}")


@app.command()
def webhook_secret(
    connection: Annotated[int, typer.Argument(min=1, max=MAX_ID, help="The connection's id.")],
    secret: Annotated[
        str | None,
        typer.Option(envvar="TURNOUT_NEW_WEBHOOK_SECRET", help="Generated if left out, except for Composio."),
    ] = None,
    overlap_hours: Annotated[float, typer.Option(help="How long the old secret still works.")] = 24,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Give a Jira, GitHub, Gitea or Composio connection a new webhook secret."""
    rotation = checked(Rotation, secret=secret, overlap_hours=overlap_hours)
    rotated = ask(
        lambda it: it.services.webhook_secrets.rotate(it.caller, connection, rotation), workspace, data_dir
    )
    if as_json:
        return print_json(rotated)
    screen = Screen()
    screen.say(f"The old secret works until {rotated.old_secret_until:%Y-%m-%d %H:%M} UTC.")
    if rotated.warning:
        screen.say(("! ", "yellow"), rotated.warning)
    return screen.facts({"New secret": rotated.webhook_secret})


async def _reseal(settings: Settings, *, migrate: bool) -> int:
    async with opened(settings, migrate=migrate) as (services, _):
        return await reseal(services.db, Cipher(settings.encryption_keys))
