from sqlalchemy import select

from turnout.clients.oidc import TokenVerifier, claimed_issuer
from turnout.db.database import Database
from turnout.errors import Unauthenticated
from turnout.settings import Settings
from turnout.workspaces.caller import Caller, RequestUser
from turnout.workspaces.keys import hash_key
from turnout.workspaces.rates import RateLimiter
from turnout.workspaces.tables import ApiKey, Workspace


class Authenticator:
    def __init__(self, settings: Settings, db: Database, limiter: RateLimiter) -> None:
        self._default_rate = settings.api_rate_per_minute
        self._db = db
        self._limiter = limiter
        self._tokens = TokenVerifier(timeout=settings.http_timeout_seconds)

    async def admit(self, credential: str | None) -> Caller:
        """Find who an API key or a JWT belongs to, and count the call against their rate."""
        if not credential:
            raise Unauthenticated("Send an API key in X-API-Key, or a key or token in Authorization: Bearer.")
        async with self._db.read() as session:
            key = await session.scalar(
                select(ApiKey).filter_by(key_hash=hash_key(credential), revoked_at=None)
            )
        if key:
            user = RequestUser(id=f"key:{key.id}", name=key.name, auth_type="api_key")
            caller, rate = Caller(key.workspace_id, key.role, user), key.rate_per_minute
        elif credential.count(".") == 2:
            caller, rate = await self._token_holder(credential), None
        else:
            raise Unauthenticated("The API key is unknown or revoked.")
        await self._limiter.admit(
            "API", f"{caller.workspace_id}:{caller.user.id}", rate or self._default_rate
        )
        return caller

    async def _token_holder(self, token: str) -> Caller:
        async with self._db.read() as session:
            bound = await session.scalars(
                select(Workspace).filter_by(issuer=claimed_issuer(token).rstrip("/"))
            )
            sign_ins = {workspace.id: workspace.sign_in for workspace in bound if workspace.sign_in}
        if not sign_ins:
            raise Unauthenticated("No workspace trusts this token's issuer.")
        accepted, person = await self._tokens.verify(token, list(sign_ins.values()))
        workspace_id = next(id for id, sign_in in sign_ins.items() if sign_in == accepted)
        user = RequestUser(
            id=f"user:{person.subject}",
            email=person.email,
            name=person.name,
            auth_type="jwt",
            clerk_user_id=person.subject,
        )
        return Caller(workspace_id, "admin" if person.admin else "member", user)
