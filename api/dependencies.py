from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from turnout.db.paging import MAX_PAGE, Paging
from turnout.fields import MAX_ID
from turnout.services import Services
from turnout.workspaces.caller import Caller


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


App = Annotated[Services, Depends(_services)]


async def _caller(
    app: App,
    key: Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Caller:
    return await app.authenticator.admit(key or (bearer.credentials if bearer else None))


async def _paging(
    limit: Annotated[int, Query(ge=1, description=f"A page holds {MAX_PAGE} at most.")] = 50,
    cursor: Annotated[int | None, Query(ge=0, le=MAX_ID, description="The last page's next_cursor.")] = None,
) -> Paging:
    return Paging(limit, cursor)


Who = Annotated[Caller, Depends(_caller)]
Paged = Annotated[Paging, Depends(_paging)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]
