from fastapi import APIRouter, Request

from api.dependencies import App, PathId
from turnout.intake.inbox import Receipt

router = APIRouter(prefix="/api", tags=["Webhooks"])


@router.post("/jira/webhook/{connection_id}")
async def jira_webhook(app: App, connection_id: PathId, request: Request) -> Receipt:
    """Signed in X-Hub-Signature. Jira Automation may send the secret as a bearer token instead."""
    return await app.webhooks.from_jira(connection_id, request.headers, await request.body())


@router.post("/composio/webhook")
async def composio_webhook(app: App, request: Request) -> Receipt:
    """Signed in webhook-signature. Takes payload versions V1 to V3."""
    return await app.webhooks.from_composio(request.headers, await request.body())
