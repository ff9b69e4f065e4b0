from uuid import UUID

from fastapi import APIRouter

from api.dependencies import App, IdempotencyKey, Paged, Who
from turnout.agents.targets import OptionalTarget
from turnout.core.db.paging import Page
from turnout.core.envelope import TICKET_SOURCES, ChannelSource
from turnout.core.requests import RequestStatus
from turnout.intake.requests import Decided, EventView, NewRequest, RequestView

router = APIRouter(prefix="/api", tags=["Requests"])


@router.post("/requests")
async def send_request(
    app: App,
    caller: Who,
    new: NewRequest,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """Answers once the route is decided. The work goes on, at GET /api/requests/{id}."""
    return await app.requests.submit(caller, new, idempotency_key)


@router.get("/requests")
async def list_requests(
    app: App,
    caller: Who,
    paging: Paged,
    source: ChannelSource | None = None,
    status: RequestStatus | None = None,
) -> Page[EventView]:
    """From every channel, newest first. With status=unrouted, this is the unrouted queue."""
    return await app.requests.page(caller, paging, sources=[source] if source else [], status=status)


@router.get("/events")
async def list_events(
    app: App, caller: Who, paging: Paged, status: RequestStatus | None = None
) -> Page[EventView]:
    """The requests that came by webhook, newest first."""
    return await app.requests.page(caller, paging, sources=TICKET_SOURCES, status=status)


@router.get("/requests/{id}")
async def show_request(app: App, caller: Who, id: UUID) -> RequestView:
    return await app.requests.get(caller, id)


@router.post("/requests/{id}/replay")
async def replay_request(app: App, caller: Who, id: UUID, target: OptionalTarget | None = None) -> Decided:
    """Route an unrouted or ignored request again: as things stand now, or to the given target."""
    return await app.requests.replay(caller, id, target or OptionalTarget())


@router.post("/requests/{id}/cancel")
async def cancel_request(app: App, caller: Who, id: UUID) -> RequestView:
    """Stops an agent, a recipe or an orchestration. What was said so far is kept."""
    return await app.requests.cancel(caller, id)
