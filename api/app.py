from importlib.metadata import version

from fastapi import FastAPI

from api.body_limit import BodyLimit
from api.problems import MEDIA_TYPE, Problem, answer_with_problems
from api.routes import (
    access,
    actions,
    agents,
    chat,
    documents,
    folders,
    health,
    knowledge,
    openai,
    reports,
    requests,
    routing,
    runs,
    setup,
    slack,
    sprints,
    webhooks,
)
from api.stream_guard import StreamGuard
from api.web.site import add_pages
from api.whole_characters import WholeCharacters
from turnout.services import Services


def create_app(services: Services) -> FastAPI:
    problem = {
        "description": "What went wrong",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    app = FastAPI(
        title="Turnout",
        version=version("turnout"),
        responses={"4XX": problem, "5XX": problem},
        docs_url=None,  # both load their scripts from a CDN
        redoc_url=None,
    )
    app.state.services = services
    app.add_middleware(StreamGuard, authenticator=services.authenticator)
    app.add_middleware(WholeCharacters)
    app.add_middleware(BodyLimit, max_bytes=services.settings.max_body_bytes, uploads=documents.UPLOAD_LIMITS)
    answer_with_problems(app)
    for routes in (
        health,
        webhooks,
        requests,
        chat,
        openai,
        routing,
        runs,
        sprints,
        agents,
        actions,
        documents,
        folders,
        knowledge,
        reports,
        setup,
        slack,
        access,
    ):
        app.include_router(routes.router)
    add_pages(app)
    return app
