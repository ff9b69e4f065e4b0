from datetime import datetime
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, ask
from cli.terminal import AsJson, Screen, print_json
from turnout.core.db.paging import MAX_PAGE, Paging
from turnout.core.fields import MAX_ID
from turnout.workspaces.changes import Kind

app = typer.Typer(
    no_args_is_help=True, help="List and revoke keys, sessions and people; see who changed what."
)

ListedId = Annotated[int, typer.Argument(min=1, max=MAX_ID, help="As the list shows it.")]


@app.command()
def keys(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the API keys. `turnout workspace key` makes one."""
    page = ask(lambda it: it.services.keys.page(it.caller, Paging()), workspace, data_dir)
    if as_json:
        return print_json(page)
    rows = ((key.id, key.name, key.role, _time(key.created_at), _time(key.revoked_at)) for key in page.items)
    return Screen().table(("Id", "Name", "Role", "Made (UTC)", "Revoked"), rows)


@app.command()
def revoke(key: ListedId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Revoke a key for good, and end its sessions and streams."""
    ask(lambda it: it.services.keys.revoke(it.caller, key), workspace, data_dir)
    Screen().say(f"Revoked key {key}.")


@app.command()
def sessions(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the browsers that are signed in."""
    page = ask(lambda it: it.services.authenticator.sessions.page(it.caller, Paging()), workspace, data_dir)
    if as_json:
        return print_json(page)
    rows = ((each.id, each.name, each.role, each.address, _time(each.created_at)) for each in page.items)
    return Screen().table(("Id", "Signed in as", "Role", "From", "Since (UTC)"), rows)


@app.command()
def end(session: ListedId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Sign a browser out."""
    ask(lambda it: it.services.authenticator.sessions.revoke(it.caller, session), workspace, data_dir)
    Screen().say(f"Ended session {session}.")


@app.command()
def people(workspace: WorkspaceName = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the people from single sign-on and Slack."""
    page = ask(lambda it: it.services.people.page(it.caller, Paging()), workspace, data_dir)
    if as_json:
        return print_json(page)
    rows = (
        (
            each.id,
            each.name or each.user_id,
            each.email,
            each.role,
            _time(each.seen_at),
            _time(each.removed_at),
        )
        for each in page.items
    )
    return Screen().table(("Id", "Name", "Address", "Role", "Seen (UTC)", "Removed"), rows)


@app.command()
def remove(
    person: ListedId,
    revoke_keys: Annotated[bool, typer.Option("--revoke-keys", help="Those that they made, too.")] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Sign a person out, and refuse them whatever their issuer says."""
    removed = ask(
        lambda it: it.services.people.remove(it.caller, person, revoke_keys=revoke_keys), workspace, data_dir
    )
    screen = Screen()
    screen.say(f"Removed {removed.email or removed.user_id}.")
    if removed.keys:
        screen.say(f"Keys that they made still work: {', '.join(removed.keys)}. --revoke-keys ends those.")


@app.command()
def restore(person: ListedId, workspace: WorkspaceName = None, data_dir: DataDir = None) -> None:
    """Let a removed person sign in again."""
    restored = ask(lambda it: it.services.people.restore(it.caller, person), workspace, data_dir)
    Screen().say(f"{restored.email or restored.user_id} can sign in again.")


@app.command()
def changes(
    kind: Kind | None = None,
    limit: Annotated[int, typer.Option(min=1, max=MAX_PAGE)] = 50,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show who changed keys, connections and options, the newest first."""
    page = ask(lambda it: it.services.changes.page(it.caller, Paging(limit), kind), workspace, data_dir)
    if as_json:
        return print_json(page)
    rows = []
    for change in page.items:
        what = f"{change.action} {change.kind.replace('_', ' ')} {change.subject}"
        fields = (f"  {name}: {difference}" for name, difference in change.fields.items())
        rows.append((_time(change.created_at), change.user_name, "\n".join([what, *fields])))
    return Screen().table(("When (UTC)", "By", "Change"), rows)


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""
