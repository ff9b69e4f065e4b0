"""Every error as RFC 9457 problem details."""

import math
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from turnout.core import errors
from turnout.core.fields import describe_errors
from turnout.core.redaction import redact

MEDIA_TYPE = "application/problem+json"
UNEXPECTED = "Turnout failed unexpectedly. Its log has the details."

_STATUS: dict[type, int] = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.NotConfigured: 409,
    errors.OverBudget: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.RateLimited: 429,
    errors.Refused: 502,
    errors.Unavailable: 503,
    errors.GaveUp: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def status_of(error: errors.TurnoutError) -> int:
    return next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    printable = redact(detail).encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    # OpenAI's clients look for the reason in `error`.
    return JSONResponse(
        body.model_dump() | {"error": {"message": printable}}, status, headers, media_type=MEDIA_TYPE
    )


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.TurnoutError)
    async def ours(request: Request, error: errors.TurnoutError) -> JSONResponse:
        status = status_of(error)
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if isinstance(error, errors.Unavailable):
            headers["Retry-After"] = str(math.ceil(error.retry_after or 5))
        return problem(status, str(error), headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(400, f"The body is not valid JSON: {first['ctx']['error']}.")
        if isinstance(error.body, bytes):
            return problem(415, "Send the body as JSON, with Content-Type: application/json.")
        return problem(422, describe_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def framework(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return problem(500, UNEXPECTED)
