import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator, BaseModel, StringConstraints

from api.dependencies import App, Who, cookie_name, device_of, is_https, require_own_page, session_cookie
from api.problems import status_of
from api.web.pages import PageRoute, respond
from turnout.core.errors import TurnoutError, Unauthenticated
from turnout.core.fields import Input, Token
from turnout.services import Services
from turnout.workspaces.oidc_flow import Attempt

CALLBACK = "/sign-in/callback"
TRIP_COOKIE = "turnout_sign_in"
TRIP_SECONDS = 600

router = APIRouter(route_class=PageRoute)
own_page = [Depends(require_own_page)]


def _on_this_site(path: str) -> str:
    return path if re.fullmatch(r"/(?!/)[\w/?&=%.+-]{0,1000}", path, re.ASCII) else "/"


Next = Annotated[str, AfterValidator(_on_this_site)]


class KeySignIn(Input):
    key: Token
    next: Next = "/"


class IssuerSignIn(Input):
    workspace: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""
    next: Next = "/"


class Trip(IssuerSignIn):
    attempt: Attempt


class Onward(BaseModel):
    location: str


@router.get("/sign-in")
async def sign_in_page(app: App, request: Request) -> Response:
    return await _page(app, request)


@router.post("/sign-in", dependencies=own_page)
async def with_key(app: App, request: Request, response: Response, given: KeySignIn) -> Onward:
    session = await app.authenticator.sign_in_with_key(given.key.get_secret_value(), device_of(request))
    await _start(app, request, response, session)
    return Onward(location=given.next)


@router.get("/sign-in/link")
async def with_link(app: App, request: Request, token: str = "") -> Response:
    try:
        session = await app.authenticator.sessions.of_link(token, device_of(request))
    except Unauthenticated as error:
        return await _page(app, request, error)
    return await _start(app, request, RedirectResponse("/", 303), session)


@router.post("/sign-in/issuer", dependencies=own_page)
async def to_issuer(app: App, request: Request, response: Response, given: IssuerSignIn) -> Onward:
    site = app.settings.public_url or str(request.base_url).rstrip("/")
    trip = Trip(**dict(given), attempt=Attempt(redirect_uri=site + CALLBACK))
    location = await app.authenticator.issuer_url(trip.workspace, trip.attempt)
    packed = urlsafe_b64encode(trip.model_dump_json().encode()).decode()
    _set_cookie(request, response, cookie_name(request, TRIP_COOKIE), packed, TRIP_SECONDS)
    return Onward(location=location)


@router.get(CALLBACK)
async def from_issuer(app: App, request: Request, state: str = "", code: str = "") -> Response:
    try:
        trip = _trip(request, state)
        if not code:
            why = request.query_params.get("error_description") or request.query_params.get("error")
            raise Unauthenticated(f"The issuer did not sign you in: {why or 'it gave no reason'}")
        session = await app.authenticator.sign_in_with_code(
            trip.workspace, trip.attempt, code, device_of(request)
        )
    except TurnoutError as error:
        return await _page(app, request, error)
    response = RedirectResponse(trip.next, 303)
    _set_cookie(request, response, cookie_name(request, TRIP_COOKIE))
    return await _start(app, request, response, session)


@router.get("/sign-in/check", status_code=204)
async def check(caller: Who) -> None:
    """A page that has lost its connection or its sign-in asks here whether it is back."""


@router.post("/sign-out", dependencies=own_page)
async def sign_out(app: App, request: Request, response: Response) -> Onward:
    await app.authenticator.sessions.end(request.cookies.get(session_cookie(request), ""))
    _set_cookie(request, response, session_cookie(request))
    return Onward(location="/sign-in")


async def _page(app: Services, request: Request, error: TurnoutError | None = None) -> Response:
    issuers = len(await app.authenticator.single_sign_ons())
    return await respond(request, "sign_in", status_of(error) if error else 200, issuers=issuers, error=error)


def _trip(request: Request, state: str) -> Trip:
    packed = request.cookies.get(cookie_name(request, TRIP_COOKIE), "")
    try:
        trip = Trip.model_validate_json(urlsafe_b64decode(packed))
    except ValueError:
        trip = None
    if not (trip and trip.attempt.state == state):
        raise Unauthenticated("That sign-in took too long, or was started in another browser. Try again.")
    return trip


async def _start(app: Services, request: Request, response: Response, session: str) -> Response:
    if replaced := request.cookies.get(session_cookie(request)):
        await app.authenticator.sessions.end(replaced)
    seconds = int(app.authenticator.sessions.lifetime.total_seconds())
    _set_cookie(request, response, session_cookie(request), session, seconds)
    return response


def _set_cookie(request: Request, response: Response, name: str, value: str = "", seconds: int = 0) -> None:
    """With no value, removes it."""
    # Lax, since a link from Jira or Slack should open signed in. No GET changes a workspace.
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_https(request))
