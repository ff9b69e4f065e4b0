from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import select

from turnout.core.caller import Caller, RequestUser
from turnout.core.db.base import now
from turnout.core.db.database import Database
from turnout.core.errors import NotFound, Unauthenticated
from turnout.core.fields import reveal
from turnout.core.settings import Settings
from turnout.workspaces.guesses import UNGUESSABLE_CHARACTERS, Guesses
from turnout.workspaces.keys import hash_key
from turnout.workspaces.oidc import SignIn, TokenVerifier, claimed_issuer
from turnout.workspaces.oidc_flow import Attempt, CodeFlow
from turnout.workspaces.people import REMOVED, People, has_lost_access
from turnout.workspaces.rates import RateLimiter
from turnout.workspaces.sessions import Device, Sessions
from turnout.workspaces.tables import ApiKey, Pass, Workspace

UNKNOWN_KEY = "The API key is unknown or revoked."
SESSION_OVER = "Your sign-in has expired."


@dataclass(frozen=True)
class Admission:
    """A caller, and the key, session or token that they used."""

    caller: Caller
    key_hash: str | None = None
    session_id: int | None = None


class Authenticator:
    def __init__(self, settings: Settings, db: Database, limiter: RateLimiter, people: People) -> None:
        self.sessions = Sessions(settings, db)
        self.guesses = Guesses(limiter, settings.wrong_keys_per_minute)
        self._settings = settings
        self._db = db
        self._limiter = limiter
        self._people = people
        self._tokens = TokenVerifier(timeout=settings.http_timeout_seconds)

    async def admit(self, credential: str | None, address: str | None) -> Admission:
        """Find who an API key or a JWT belongs to, and count the call against their rate."""
        if not credential:
            raise Unauthenticated("Send an API key in X-API-Key, or a key or token in Authorization: Bearer.")
        key = await self._key(hash_key(credential))
        if not key and credential.count(".") == 2 and len(credential) >= UNGUESSABLE_CHARACTERS:
            return Admission(await self._admit_person(await self._token_holder(credential)))
        return Admission(await self._admit_key(key, credential, address), key_hash=hash_key(credential))

    async def admit_session(self, token: str) -> Admission:
        found = await self.sessions.find(token)
        if found and found.person:
            return Admission(await self._admit_person(found.person), session_id=found.id)
        if found and found.key_hash and (key := await self._key(found.key_hash)) and not key.revoked_at:
            return Admission(await self._counted(key.holder, key.rate_per_minute), key.key_hash, found.id)
        raise Unauthenticated(SESSION_OVER)

    async def confirm(self, admission: Admission) -> None:
        """Rechecks a long call's access. A token's expiry is ignored: Clerk's live for only a minute."""
        async with self._db.read() as session:
            if admission.session_id:
                expiry = await session.scalar(select(Pass.expires_at).filter_by(id=admission.session_id))
                if not expiry or expiry <= now():
                    raise Unauthenticated(SESSION_OVER)
            if admission.key_hash:
                live = select(ApiKey.id).filter_by(key_hash=admission.key_hash, revoked_at=None)
                if not await session.scalar(live):
                    raise Unauthenticated(UNKNOWN_KEY)
            elif await has_lost_access(session, admission.caller):
                raise Unauthenticated(REMOVED)

    async def sign_in_with_key(self, key: str, device: Device) -> str:
        """Gives a session's token."""
        caller = await self._admit_key(await self._key(hash_key(key)), key, device.address)
        return await self.sessions.of_key(caller.workspace_id, key, device)

    async def single_sign_ons(self) -> list[Workspace]:
        """The workspaces that a browser can enter through an issuer."""
        async with self._db.read() as session:
            bound = await session.scalars(select(Workspace).where(Workspace.issuer.is_not(None)))
            return [each for each in bound if each.sign_in and each.sign_in.client_id]

    async def issuer_url(self, workspace_name: str, attempt: Attempt) -> str:
        _, sign_in = await self._single_sign_on(workspace_name)
        return await self._flow(sign_in).authorization_url(attempt)

    async def sign_in_with_code(
        self, workspace_name: str, attempt: Attempt, code: str, device: Device
    ) -> str:
        """Gives a session's token."""
        workspace_id, sign_in = await self._single_sign_on(workspace_name)
        token = await self._flow(sign_in).id_token(attempt, code)
        # An ID token is addressed to the client, whomever the API's tokens are addressed to.
        for_client = sign_in.model_copy(update={"audience": sign_in.client_id, "authorized_parties": []})
        person = await self._person(token, {workspace_id: for_client})
        await self._people.admit(person, signing_in=True)
        return await self.sessions.of_person(person, device)

    async def _single_sign_on(self, name: str) -> tuple[UUID, SignIn]:
        """With no name, the only one."""
        offered = await self.single_sign_ons()
        exact = [each for each in offered if each.name == name]
        named = exact or [each for each in offered if name.casefold() in ("", each.name.casefold())]
        if len(named) != 1 or not named[0].sign_in:
            raise NotFound(f"No workspace named {name!r} has single sign-on.")
        return named[0].id, named[0].sign_in

    def _flow(self, sign_in: SignIn) -> CodeFlow:
        secret = self._settings.oidc_client_secrets.get(sign_in.client_id or "")
        return CodeFlow(sign_in, reveal(secret), timeout=self._settings.http_timeout_seconds)

    async def _key(self, key_hash: str) -> ApiKey | None:
        async with self._db.read() as session:
            return await session.scalar(select(ApiKey).filter_by(key_hash=key_hash))

    async def _admit_key(self, key: ApiKey | None, given: str, address: str | None) -> Caller:
        await self.guesses.judge(address, given, is_right=key is not None)
        if not key or key.revoked_at:
            raise Unauthenticated(UNKNOWN_KEY)
        return await self._counted(key.holder, key.rate_per_minute)

    async def _admit_person(self, person: Caller) -> Caller:
        return await self._counted(await self._people.admit(person))

    async def _counted(self, caller: Caller, rate: int | None = None) -> Caller:
        who = f"{caller.workspace_id}:{caller.user.id}"
        await self._limiter.admit("API", who, rate or self._settings.api_rate_per_minute)
        return caller

    async def _token_holder(self, token: str) -> Caller:
        async with self._db.read() as session:
            bound = await session.scalars(
                select(Workspace).filter_by(issuer=claimed_issuer(token).rstrip("/"))
            )
            sign_ins = {workspace.id: workspace.sign_in for workspace in bound if workspace.sign_in}
        if not sign_ins:
            raise Unauthenticated("No workspace trusts this token's issuer.")
        return await self._person(token, sign_ins)

    async def _person(self, token: str, sign_ins: dict[UUID, SignIn]) -> Caller:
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
