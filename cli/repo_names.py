"""Finds the repository that a command names."""

from cli.runtime.access import Access
from turnout.core.db.paging import MAX_PAGE, Paging
from turnout.core.errors import Invalid, NotConfigured, NotFound
from turnout.workspaces.repositories import CheckedRepository


async def all_repositories(access: Access) -> list[CheckedRepository]:
    return (await access.services.repositories.page(access.caller, Paging(MAX_PAGE))).items


async def named(access: Access, name: str | None) -> list[CheckedRepository]:
    """One repository can serve several projects, with an entry for each."""
    if not (rows := await all_repositories(access)):
        raise NotConfigured("This workspace has no repository. Add one with `turnout setup`.")
    known = sorted({row.full_name for row in rows})
    if name is None and len(known) > 1:
        raise Invalid(f"Name one of the repositories: {', '.join(known)}.")
    if not (found := [r for r in rows if name is None or name.lower() in (r.full_name.lower(), str(r.id))]):
        raise NotFound(f"There is no repository {name}. There are: {', '.join(known)}.")
    return found
