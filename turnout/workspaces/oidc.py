"""Signing in with a JWT from Clerk or any OpenID Connect issuer."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx2
import jwt
from pydantic import BaseModel, ValidationError

from turnout.core.errors import Refused, Unauthenticated, Unavailable
from turnout.core.outside.http import Http
from turnout.core.storable import storable

MAX_TOKEN_CHARACTERS = 32_768
SKEW_SECONDS = 5
KEEP_KEYS_SECONDS = 300
REFETCH_PAUSE_SECONDS = 10
ADMIN_ROLES = ("admin",)
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")


class SignIn(BaseModel):
    """Whose tokens open a workspace. A claim's name may be a dotted path, and its value a list."""

    issuer: str
    organization: str
    audience: str | None = None
    authorized_parties: list[str] = []
    organization_claim: str | None = None
    role_claim: str | None = None
    client_id: str | None = None  # Turnout's own at the issuer; with it, browsers can sign in
    scopes: str = "openid profile email"
    admin_roles: list[str] = []  # in place of ADMIN_ROLES
    admin_groups: list[str] = []
    admin_emails: list[str] = []
    groups_claim: str | None = None


class Identity(BaseModel):
    subject: str
    email: str | None
    name: str | None
    admin: bool


class _Discovery(BaseModel):
    jwks_uri: str


class _KeySet(BaseModel):
    keys: list[dict[str, Any]]


@dataclass
class _CachedKeys:
    keys: list[dict[str, Any]] = field(default_factory=list)
    good_until: float = -math.inf
    next_fetch: float = -math.inf
    failure: str | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


def claimed_issuer(token: str) -> str:
    """Not verified: good only for finding the candidates to give to `TokenVerifier.verify`."""
    if len(token) > MAX_TOKEN_CHARACTERS:
        raise Unauthenticated(f"The token is longer than {MAX_TOKEN_CHARACTERS} characters.")
    try:
        issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
    except (jwt.InvalidTokenError, ValueError, RecursionError):
        raise Unauthenticated("The token is not a JWT.") from None
    if not (issuer and isinstance(issuer, str) and issuer.isprintable()):
        raise Unauthenticated("The token names no issuer.")
    return issuer


class TokenVerifier:
    """Keep one per process: it holds the issuers' keys."""

    def __init__(self, *, timeout: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._timeout = timeout
        self._clock = clock
        self._cache: defaultdict[str, _CachedKeys] = defaultdict(_CachedKeys)

    async def verify(self, token: str, candidates: Sequence[SignIn]) -> tuple[SignIn, Identity]:
        """The candidates' issuer is called, so it must come from the operator."""
        issuer = claimed_issuer(token).rstrip("/")
        candidates = [sign_in for sign_in in candidates if sign_in.issuer.rstrip("/") == issuer]
        if not candidates:
            raise Unauthenticated("No workspace accepts tokens from this token's issuer.")
        claims = await self._verified_claims(token, issuer)
        if not claims.get("sub"):
            raise Unauthenticated("The token names no user (sub).")
        if claims.get("sts") == "pending":
            raise Unauthenticated("The session is pending. Finish signing in and join an organization.")
        sign_in = _choose(candidates, claims)
        return sign_in, Identity(
            subject=claims["sub"],
            email=next(iter(_values(claims, "email")), None),
            name=next(iter(_values(claims, "name")), None),
            admin=_is_admin(sign_in, claims),
        )

    async def _verified_claims(self, token: str, issuer: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in _ALGORITHMS:
            raise Unauthenticated("The token must be signed with a public-key algorithm, such as RS256.")
        cached = self._cache[issuer]
        claims = _decode(token, header, cached.keys) if self._clock() < cached.good_until else None
        if claims is None:
            # Clerk keeps the key id when it changes the key, so a bad signature also calls for a fresh look.
            await self._refresh(cached, issuer)
            claims = _decode(token, header, cached.keys)
        if claims is None:
            raise Unauthenticated("The token's signature matches none of its issuer's keys.")
        return claims

    async def _refresh(self, cached: _CachedKeys, issuer: str) -> None:
        async with cached.lock:
            if self._clock() >= cached.next_fetch:
                try:
                    cached.keys = await _fetch_keys(issuer, self._timeout)
                    cached.good_until, cached.failure = self._clock() + KEEP_KEYS_SECONDS, None
                except Unavailable as error:
                    cached.failure = f"The signing keys of {issuer} could not be fetched: {error}."
                cached.next_fetch = self._clock() + REFETCH_PAUSE_SECONDS
        if cached.failure:
            raise Unavailable(cached.failure, retry_after=REFETCH_PAUSE_SECONDS)


async def _fetch_keys(issuer: str, timeout: float) -> list[dict[str, Any]]:
    try:
        async with Http("it", timeout, allow_private=True).client(issuer, "send them") as http:
            response = await http.get(await _keys_url(http, issuer))
            return _KeySet.model_validate_json(response.raise_for_status().content).keys
    except httpx2.HTTPStatusError as error:
        raise Unavailable(f"it answered HTTP {error.response.status_code}") from None
    except (Unavailable, Refused) as error:
        raise Unavailable(str(error).rstrip(".")) from None
    except ValidationError:
        raise Unavailable("its answer is not a JSON Web Key Set") from None


async def _keys_url(http: httpx2.AsyncClient, issuer: str) -> str:
    response = await http.get(f"{issuer}/.well-known/openid-configuration")
    if response.is_server_error:
        response.raise_for_status()
    try:
        return _Discovery.model_validate_json(response.content).jwks_uri
    except ValidationError:
        return f"{issuer}/.well-known/jwks.json"


def _decode(token: str, header: dict[str, Any], keys: list[dict[str, Any]]) -> dict[str, Any] | None:
    """None if no key made the signature."""
    algorithm = header["alg"]
    for key in keys:
        named = header.get("kid") in (None, key.get("kid"))
        if not named or key.get("use", "sig") != "sig" or key.get("alg", algorithm) != algorithm:
            continue
        try:
            return jwt.decode(
                token,
                jwt.PyJWK(key, algorithm),
                algorithms=[algorithm],
                leeway=SKEW_SECONDS,
                options={"require": ["exp"], "verify_aud": False},
            )
        except (jwt.InvalidSignatureError, jwt.InvalidKeyError, jwt.PyJWKError):
            continue
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("The token has expired. Get a new one.") from None
        except jwt.ImmatureSignatureError:
            raise Unauthenticated("The token is not valid yet. Check this server's clock.") from None
        except jwt.InvalidTokenError as error:
            raise Unauthenticated(f"The token is not valid: {error}") from None
    return None


def _choose(candidates: Sequence[SignIn], claims: dict[str, Any]) -> SignIn:
    if not any(_organizations(sign_in, claims) for sign_in in candidates):
        raise Unauthenticated(
            "The token names no organization. Choose one when you sign in. If there is no such choice, "
            "the operator must check --scopes and --organization-claim."
        )
    named = [sign_in for sign_in in candidates if sign_in.organization in _organizations(sign_in, claims)]
    if not named:
        raise Unauthenticated("No workspace belongs to the token's organization.")
    accepting = [sign_in for sign_in in named if not _objection(sign_in, claims)]
    if not accepting:
        raise Unauthenticated(_objection(named[0], claims))
    if len(accepting) > 1:
        raise Unauthenticated("The token fits several workspaces. Use one that names a single organization.")
    return accepting[0]


def _is_admin(sign_in: SignIn, claims: dict[str, Any]) -> bool:
    roles = (
        _values(claims, sign_in.role_claim) if sign_in.role_claim else _values(claims, "o.rol", "org_role")
    )
    if sign_in.admin_roles and not sign_in.role_claim:
        roles += _values(claims, "roles")  # it may speak of another application, so it must be asked for
    # At some issuers people can type any address into their own profile.
    emails = _values(claims, "email") if claims.get("email_verified") in (True, "true") else []
    return bool(
        _role_names(roles) & _role_names(sign_in.admin_roles or ADMIN_ROLES)
        or _in_any_case(emails) & _in_any_case(sign_in.admin_emails)
        or set(_values(claims, sign_in.groups_claim or "groups")) & set(sign_in.admin_groups)
    )


def _role_names(roles: Sequence[str]) -> set[str]:
    """Clerk writes `org:admin` in its dashboard and older tokens, and `admin` in newer ones."""
    return {role.removeprefix("org:") for role in _in_any_case(roles)}


def _in_any_case(names: Sequence[str]) -> set[str]:
    """Of ASCII alone: Unicode's rules would take a Kelvin sign for a K."""
    return {name.lower() if name.isascii() else name for name in names}


def _organizations(sign_in: SignIn, claims: dict[str, Any]) -> list[str]:
    if sign_in.organization_claim:
        return _values(claims, sign_in.organization_claim)
    return _values(claims, "o.id", "org_id")


def _objection(sign_in: SignIn, claims: dict[str, Any]) -> str | None:
    """Why the token is not meant for this workspace, if it is not."""
    if sign_in.authorized_parties and claims.get("azp") not in sign_in.authorized_parties:
        return "The token's authorized party (azp) is not one that the workspace accepts."
    if sign_in.audience and sign_in.audience not in _values(claims, "aud"):
        return "The token's audience (aud) is not the workspace's."
    if claims.get("aud") and not (sign_in.audience or sign_in.authorized_parties):
        # Or else any other application of the same issuer could pass its users' tokens on to us.
        return "The token names an audience (aud), but the workspace has none set. The operator can set it."
    return None


def _values(claims: dict[str, Any], *names: str) -> list[str]:
    """The strings in the first of these claims that is present."""
    for name in names:
        value: Any = claims
        # Auth0's custom claims are URLs, whose dots are no path.
        for step in [name] if name in claims else name.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if value:
            return [
                storable(str(item))
                for item in (value if isinstance(value, list) else [value])
                if type(item) in (str, int)
            ]
    return []
