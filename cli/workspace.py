import asyncio
from pathlib import Path
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, ask, reach
from cli.terminal import AsJson, Screen, print_json
from turnout.core.caller import Caller, Role
from turnout.core.errors import Invalid
from turnout.core.fields import checked
from turnout.operation.workspaces import NewWorkspace, WorkspaceView
from turnout.workspaces.keys import CreatedKey, NewKey
from turnout.workspaces.model_terms import NewBudget

app = typer.Typer(no_args_is_help=True, help="Make and list workspaces, their API keys and their budgets.")


@app.command()
def create(
    name: str,
    issuer: Annotated[str | None, typer.Option(help="Accept JWTs of this Clerk or OIDC issuer.")] = None,
    organization: Annotated[str | None, typer.Option(help="The issuer's id for the organisation.")] = None,
    audience: Annotated[str | None, typer.Option(help="The `aud` that tokens must name.")] = None,
    authorized_party: Annotated[list[str] | None, typer.Option(help="An accepted `azp`.")] = None,
    organization_claim: Annotated[str | None, typer.Option(help="If it is not Clerk's.")] = None,
    role_claim: Annotated[str | None, typer.Option(help="If it is not Clerk's.")] = None,
    client_id: Annotated[str | None, typer.Option(help="Turnout's, at the issuer: lets browsers in.")] = None,
    scopes: Annotated[str | None, typer.Option(help="If openid, profile and email are too few.")] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Make a workspace and its first admin key."""
    sign_in = {
        "issuer": issuer,
        "organization": organization,
        "audience": audience,
        "authorized_parties": authorized_party or [],
        "organization_claim": organization_claim,
        "role_claim": role_claim,
        "client_id": client_id,
    } | ({"scopes": scopes} if scopes else {})
    if any(sign_in.values()) and not (issuer and organization):
        raise Invalid("To accept tokens, give both --issuer and --organization.")
    new = checked(NewWorkspace, name=name, sign_in=sign_in if issuer else None)
    workspace, key = asyncio.run(_create(new, data_dir))
    if as_json:
        return print_json(workspace.model_dump() | {"admin_key": key.key})
    screen = Screen()
    screen.say(f"Made the workspace {workspace.name}. Its admin key is shown only this once.")
    return screen.facts({"Id": workspace.id, "Admin key": key.key})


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
    rate_per_minute: Annotated[int | None, typer.Option(help="A rate of its own.")] = None,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Make an API key and print it, this once."""
    new = checked(NewKey, name=name, role=role, rate_per_minute=rate_per_minute)
    Screen().say(ask(lambda it: it.services.keys.create(it.caller, new), workspace, data_dir).key)


@app.command()
def budget(
    dollars: Annotated[float | None, typer.Argument(help="For all model calls in a calendar month.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Have no budget.")] = False,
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
    return Screen().facts({"Monthly budget": monthly, "Spent this month": f"${now.spent_usd:,.2f}"})


async def _create(new: NewWorkspace, data_dir: Path | None) -> tuple[WorkspaceView, CreatedKey]:
    async with reach(data_dir) as (services, _, _):
        workspace = await services.workspaces.create(new)
        first_key = NewKey(name="First admin key", role="admin")
        return workspace, await services.keys.create(Caller.operator(workspace.id), first_key)
