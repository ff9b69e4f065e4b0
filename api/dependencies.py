from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from turnout.core.caller import Caller
from turnout.core.db.paging import MAX_PAGE, MAX_PAGE_BYTES, Paging
from turnout.core.errors import Forbidden
from turnout.core.fields import MAX_ID
from turnout.services import Services
from turnout.workspaces.auth import Admission
from turnout.workspaces.sessions import Device


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


App = Annotated[Services, Depends(_services)]


def is_https(request: Request) -> bool:
    """A proxy may have ended the TLS. A forged header only makes the sender's own cookie stricter."""
    scheme = request.headers.get("X-Forwarded-Proto", "").partition(",")[0]
    public_url = request.app.state.services.settings.public_url
    return "https" in (scheme, request.url.scheme) or public_url == f"https://{request.url.netloc}"


def cookie_name(request: Request, name: str) -> str:
    """With the prefix, a neighbouring subdomain cannot plant its own sign-in in the browser."""
    return f"__Host-{name}" if is_https(request) else name


def session_cookie(request: Request) -> str:
    """Cookies ignore ports, so without this two Turnouts on one machine would sign each other out."""
    port = request.url.port
    return cookie_name(request, f"turnout_session_{port}" if port else "turnout_session")


def device_of(request: Request) -> Device:
    """The server has already put a trusted proxy's X-Forwarded-For in the place of its address."""
    return Device(request.client.host if request.client else None, request.headers.get("User-Agent"))


async def require_own_page(request: Request) -> None:
    """Against CSRF: no other origin can add a header without CORS, which Turnout never grants."""
    same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    if not (same_origin and request.headers.get("X-Requested-With") == "Turnout"):
        raise Forbidden("A browser can make this change only from Turnout's own pages.")


async def _admission(
    app: App,
    request: Request,
    key: Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Admission:
    credential = key or (bearer.credentials if bearer else None)
    if credential or not (session := request.cookies.get(session_cookie(request))):
        admission = await app.db.promptly(app.authenticator.admit(credential, device_of(request).address))
    else:
        if request.method not in ("GET", "HEAD"):
            await require_own_page(request)
        admission = await app.db.promptly(app.authenticator.admit_session(session))
    request.state.admission = admission  # for api/stream_guard.py
    return admission


Admitted = Annotated[Admission, Depends(_admission)]


async def _caller(admission: Admitted) -> Caller:
    return admission.caller


async def _paging(
    limit: Annotated[int, Query(ge=1, description=f"A page holds {MAX_PAGE} at most.")] = 50,
    cursor: Annotated[int | None, Query(ge=0, le=MAX_ID, description="The last page's next_cursor.")] = None,
) -> Paging:
    return Paging(limit, cursor, MAX_PAGE_BYTES)


IdempotencyKey = Annotated[str | None, Header(max_length=255, description="A repeat does nothing again.")]
Who = Annotated[Caller, Depends(_caller)]
Paged = Annotated[Paging, Depends(_paging)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]
