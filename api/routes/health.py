import asyncio
import hmac

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from activities.shares import require_slots
from api.dependencies import App, device_of
from turnout.core.errors import Unauthenticated
from turnout.core.fields import reveal
from turnout.core.threads import require_free_thread

_LOOPBACK = ("127.0.0.1", "::1")
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """Checks no dependency, since restarting this process would not fix one."""
    return {"status": "alive"}


@router.get("/readyz")
async def ready(app: App, request: Request) -> dict[str, str]:
    """Needs the database and a free thread. A worker also needs Temporal, and slots that are not stuck."""
    if is_worker := getattr(request.app.state, "is_worker", False):
        require_slots()
    await asyncio.gather(app.db.ping(), require_free_thread(), *([app.runner.ping()] if is_worker else []))
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(app: App, request: Request) -> Response:
    """For Prometheus. Takes TURNOUT_METRICS_TOKEN as a bearer token; with none set, answers on loopback."""
    if token := reveal(app.settings.metrics_token):
        given = request.headers.get("authorization", "").partition(" ")[2]
        allowed = hmac.compare_digest(given.encode(), token.encode())
        if given:
            await app.authenticator.guesses.judge(device_of(request).address, given, is_right=allowed)
    else:
        allowed = _comes_straight_from_loopback(request)
    if not allowed:
        raise Unauthenticated("Set TURNOUT_METRICS_TOKEN, and send it as a bearer token.")
    return Response(await app.monitor.page(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _comes_straight_from_loopback(request: Request) -> bool:
    """A proxy on this host calls from loopback too. A bare nginx adds no header, but speaks HTTP/1.0."""
    return (
        device_of(request).address in _LOOPBACK
        and request.url.hostname in (*_LOOPBACK, "localhost", "0.0.0.0")
        and request.scope["http_version"] != "1.0"
        and not any(name.startswith(_PROXY_HEADERS) for name in request.headers)
    )
