import asyncio
from pathlib import Path
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, ask, reach
from cli.terminal import AsJson, Screen, print_json
from turnout.core import units
from turnout.core.caller import Caller, Role
from turnout.core.errors import Invalid
from turnout.core.fields import checked
from turnout.operation.workspaces import NewWorkspace, WorkspaceView
from turnout.workspaces.keys import CreatedKey, NewKey
from turnout.workspaces.model_terms import NewBudget
from turnout.workspaces.oidc import ADMIN_ROLES, SignIn

app = typer.Typer(no_args_is_help=True, help="Make and list workspaces; set keys, sign-in and budgets.")

Issuer = Annotated[str | None, typer.Option(help="Accept JWTs of this Clerk or OIDC issuer.")]
Organization = Annotated[str | None, typer.Option(help="The issuer's id for the organisation.")]
Audience = Annotated[str | None, typer.Option(help="The `aud` that tokens must name.")]
Parties = Annotated[list[str] | None, typer.Option("--authorized-party", help="An accepted `azp`.")]
Claim = Annotated[str | None, typer.Option(help="If it is not Clerk's.")]
GroupsClaim = Annotated[str | None, typer.Option(help="If it is not `groups`.")]
ClientId = Annotated[str | None, typer.Option(help="Turnout's client id at the issuer, for browsers.")]
Scopes = Annotated[str | None, typer.Option(help="In place of openid, profile and email.")]
Roles = Annotated[list[str] | None, typer.Option("--admin-role", help="The admins' role, if not `admin`.")]
Groups = Annotated[list[str] | None, typer.Option("--admin-group", help="Its members are admins.")]
Emails = Annotated[list[str] | None, typer.Option("--admin-email", help="An admin's verified address.")]


@app.command()
def create(
    context: typer.Context,
    name: str,
    issuer: Issuer = None,
    organization: Organization = None,
    audience: Audience = None,
    authorized_parties: Parties = None,
    organization_claim: Claim = None,
    role_claim: Claim = None,
    groups_claim: GroupsClaim = None,
    client_id: ClientId = None,
    scopes: Scopes = None,
    admin_roles: Roles = None,
    admin_groups: Groups = None,
    admin_emails: Emails = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Make a workspace and its first admin key."""
    given = _sign_in_options(context)
    if given and not (issuer and organization):
        raise Invalid("To accept tokens, give both --issuer and --organization.")
    new = checked(NewWorkspace, name=name, sign_in=given or None)
    workspace, key = asyncio.run(_create(new, data_dir))
    if as_json:
        return print_json(workspace.model_dump() | {"admin_key": key.key})
    screen = Screen()
    screen.say(f"Made the workspace {workspace.name}. Its admin key is shown only this once.")
    return screen.facts({"Id": workspace.id, "Admin key": key.key})


@app.command()
def sign_in(
    context: typer.Context,
    issuer: Issuer = None,
    organization: Organization = None,
    audience: Audience = None,
    authorized_parties: Parties = None,
    organization_claim: Claim = None,
    role_claim: Claim = None,
    groups_claim: GroupsClaim = None,
    client_id: ClientId = None,
    scopes: Scopes = None,
    admin_roles: Roles = None,
    admin_groups: Groups = None,
    admin_emails: Emails = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show or change a workspace's single sign-on. What is left out stays, and "" resets an option."""
    changes = _sign_in_options(context)
    now = ask(lambda it: it.services.workspaces.change_sign_in(it.caller, changes), workspace, data_dir)
    if as_json:
        return print_json(now)
    return Screen().facts(
        {
            name.replace("_", " ").capitalize(): ", ".join(value) if isinstance(value, list) else value
            for name, value in now.model_copy(update={"admin_roles": now.admin_roles or [*ADMIN_ROLES]})
        }
    )


@app.command("list")
def list_workspaces(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """List the workspaces."""

    async def read() -> list[WorkspaceView]:
        async with reach(data_dir) as (services, _, _):
            return await services.workspaces.all()

    workspaces = asyncio.run(read())
    if as_json:
        return print_json({"items": workspaces})
    return Screen().table(
        ("Name", "Id", "Issuer"), ((each.name, each.id, each.issuer) for each in workspaces)
    )


@app.command()
def key(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    role: Role = "member",
    rate_per_minute: Annotated[int | None, typer.Option(help="Its own limit on calls a minute.")] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Make an API key and print it, this once."""
    new = checked(NewKey, name=name, role=role, rate_per_minute=rate_per_minute)
    Screen().say(ask(lambda it: it.services.keys.create(it.caller, new), workspace, data_dir).key)


@app.command()
def budget(
    dollars: Annotated[float | None, typer.Argument(help="For all model calls in a calendar month.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the budget.")] = False,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show or set the monthly budget for models."""
    if remove and dollars is not None:
        raise Invalid("Give an amount or --remove, not both.")
    if remove or dollars is not None:
        new = checked(NewBudget, monthly_budget_usd=dollars)
        now = ask(lambda it: it.services.model_terms.set_budget(it.caller, new), workspace, data_dir)
    else:
        now = ask(lambda it: it.services.model_terms.budget(it.caller), workspace, data_dir)
    if as_json:
        return print_json(now.model_dump())
    monthly = "none" if now.monthly_budget_usd is None else f"${now.monthly_budget_usd:,.2f}"
    return Screen().facts({"Monthly budget": monthly, "Spent this month": units.dollars(now.spent_usd)})


def _sign_in_options(context: typer.Context) -> dict[str, object]:
    """Those that were given. An empty one stands for its default."""
    options: dict[str, object] = {}
    for name, field in SignIn.model_fields.items():
        given = context.params[name]
        if isinstance(given, str):
            if not given.strip() and field.is_required():
                raise Invalid(f"--{name} cannot be empty.")
            options[name] = given.strip() or field.default
        elif given:
            options[name] = [each.strip() for each in given if each.strip()]
    return options


async def _create(new: NewWorkspace, data_dir: Path | None) -> tuple[WorkspaceView, CreatedKey]:
    async with reach(data_dir) as (services, _, _):
        workspace = await services.workspaces.create(new)
        first_key = NewKey(name="First admin key", role="admin")
        return workspace, await services.keys.create(Caller.operator(workspace.id), first_key)
