"""What every page shares: the templates, the visitor, the headers and the error page."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import urlencode

import structlog
from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from api.dependencies import App, Who, session_cookie
from api.problems import UNEXPECTED, status_of
from api.web.filters import FILTERS
from turnout.core.caller import Caller
from turnout.core.db.paging import Paging
from turnout.core.errors import TurnoutError, Unauthenticated
from turnout.core.fields import describe_errors
from turnout.core.redaction import redact
from turnout.services import Services

_TEMPLATES = Environment(
    loader=PackageLoader("api.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    undefined=StrictUndefined,
)
_TEMPLATES.filters.update(FILTERS)

log = structlog.get_logger(__name__)


async def render(template: str, /, **context: object) -> str:
    """In a thread, since this process also routes, and a long conversation is much Markdown."""
    return await asyncio.to_thread(lambda: _TEMPLATES.get_template(f"{template}.html").render(context))


async def respond(request: Request, template: str, status: int = 200, /, **context: object) -> Response:
    caller = getattr(request.state, "caller", None)
    html = await render(template, url=request.url, query=request.query_params, me=caller, **context)
    return HTMLResponse(html.encode(errors="replace"), status)


async def error_page(request: Request, status: int, detail: str) -> Response:
    return await respond(request, "error", status, title=HTTPStatus(status).phrase, detail=redact(detail))


@dataclass
class Visitor:
    app: Services
    caller: Caller
    request: Request

    async def show(self, template: str, /, **context: object) -> Response:
        return await respond(self.request, template, **context)

    async def form(self, title: str, api: str, template: str = "form", **context: object) -> Response:
        """A form that leads back to the list above it, such as /setup/agents."""
        its_list = "/".join(self.request.url.path.split("/")[:3])
        return await self.show(template, title=title, api=api, back=its_list, **context)

    async def agents(self) -> dict[int, str]:
        return {each.id: each.name for each in (await self.app.agents.page(self.caller, Paging())).items}

    async def workflows(self) -> dict[int, str]:
        return {each.id: each.name for each in (await self.app.workflows.page(self.caller, Paging())).items}


async def _visitor(app: App, caller: Who, request: Request) -> Visitor:
    request.state.caller = caller
    return Visitor(app, caller, request)


Visit = Annotated[Visitor, Depends(_visitor)]


async def require_admin(visit: Visit) -> None:
    visit.caller.require_admin()


class PageRoute(APIRoute):
    """Answers a person's errors with a page, and a script's as the API does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_people(request: Request) -> Response:
            if "X-Requested-With" in request.headers or request.method != "GET":
                return await handle(request)
            try:
                return await handle(request)
            except Unauthenticated:
                return _to_sign_in(request)
            except TurnoutError as error:
                return await error_page(request, status_of(error), str(error))
            except RequestValidationError as error:
                return await error_page(request, 422, describe_errors(error.errors()))
            except Exception:
                log.exception("A page failed unexpectedly", path=request.url.path)
                return await error_page(request, 500, UNEXPECTED)

        return handle_for_people


def _to_sign_in(request: Request) -> Response:
    here = f"{request.url.path}?{request.url.query}".removesuffix("?")
    expired = {"expired": 1} if session_cookie(request) in request.cookies else {}
    return RedirectResponse(f"/sign-in?{urlencode({'next': here} | expired)}", 303)
