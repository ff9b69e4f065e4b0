from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from api.problems import problem
from api.web import (
    access,
    chat,
    checklist,
    connections,
    documents,
    repositories,
    routing,
    runs,
    setup,
    sign_in,
    slack,
    sprints,
    triggers,
)
from api.web.headers import BrowserHeaders
from api.web.pages import error_page


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"  # so that an upgrade shows at once
        return response


def add_pages(app: FastAPI) -> None:
    app.add_middleware(BrowserHeaders)
    set_up = (checklist, setup, connections, repositories, triggers, documents, access, slack)
    for pages in (sign_in, chat, sprints, runs, routing, *set_up):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", _Assets(directory=Path(__file__).parent / "static"))

    @app.exception_handler(404)
    async def no_such_path(request: Request, error: HTTPException) -> Response:
        if "text/html" in request.headers.get("Accept", ""):
            return await error_page(request, 404, "There is no page at this address.")
        return problem(404, error.detail)
