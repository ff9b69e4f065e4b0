from fastapi import APIRouter

from api.dependencies import App

router = APIRouter(tags=["Health"])


@router.get("/readyz")
async def ready(app: App) -> dict[str, str]:
    """Needs only the database: with Temporal or Redis down, webhooks must still be let in."""
    await app.db.ping()
    return {"status": "ready"}
