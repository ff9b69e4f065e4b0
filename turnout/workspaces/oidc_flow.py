"""OpenID Connect's authorization code flow with PKCE, by which a browser gets an ID token."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
import jwt
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from pydantic import BaseModel, Field, HttpUrl

from turnout.core.errors import Unauthenticated, Unavailable
from turnout.core.outside.http import Http
from turnout.workspaces.oidc import SignIn

CLERK_ORGANIZATION_SCOPE = "user:org:read"


def _random() -> str:
    return secrets.token_urlsafe(48)


class Attempt(BaseModel):
    """What the browser keeps while it is away at the issuer."""

    redirect_uri: str
    state: str = Field(default_factory=_random)
    nonce: str = Field(default_factory=_random)
    verifier: str = Field(default_factory=_random)


class _Endpoints(BaseModel):
    authorization_endpoint: HttpUrl
    token_endpoint: HttpUrl
    scopes_supported: list[str] | None = None


class CodeFlow:
    def __init__(self, sign_in: SignIn, client_secret: str | None, *, timeout: float) -> None:
        self._sign_in = sign_in
        self._secret = client_secret
        self._http = Http(sign_in.issuer, timeout, allow_private=True)  # the operator names it

    async def authorization_url(self, attempt: Attempt) -> str:
        async with self._client(attempt) as (client, endpoints):
            url, _ = client.create_authorization_url(
                str(endpoints.authorization_endpoint),
                attempt.state,
                attempt.verifier,
                nonce=attempt.nonce,
                scope=self._scopes(endpoints),
            )
        return str(url)

    async def id_token(self, attempt: Attempt, code: str) -> str:
        """It answers this attempt. Its signature is still to be checked, by `TokenVerifier`."""
        async with self._client(attempt) as (client, endpoints):
            tokens = await client.fetch_token(
                str(endpoints.token_endpoint), code=code, code_verifier=attempt.verifier
            )
        try:
            claims = jwt.decode(tokens.get("id_token", ""), options={"verify_signature": False})
        except jwt.InvalidTokenError:
            raise Unauthenticated("The issuer gave no ID token. The scopes must include openid.") from None
        if claims.get("nonce") != attempt.nonce:
            raise Unauthenticated("The ID token belongs to another sign-in. Try again.")
        return str(tokens["id_token"])

    def _scopes(self, endpoints: _Endpoints) -> str:
        """Clerk names the organisation only if asked. Other issuers may refuse a scope that they lack."""
        scopes = self._sign_in.scopes.split()
        is_clerk = "clerk" in (endpoints.authorization_endpoint.host or "").split(".")
        may_have_it = not endpoints.scopes_supported or CLERK_ORGANIZATION_SCOPE in endpoints.scopes_supported
        if not self._sign_in.organization_claim and (is_clerk or may_have_it):
            scopes.append(CLERK_ORGANIZATION_SCOPE)
        return " ".join(dict.fromkeys(scopes))

    @asynccontextmanager
    async def _client(self, attempt: Attempt) -> AsyncIterator[tuple[AsyncOAuth2Client, _Endpoints]]:
        issuer = self._sign_in.issuer.rstrip("/")
        try:
            async with (
                self._http.deadline("sign somebody in"),
                AsyncOAuth2Client(
                    self._sign_in.client_id,
                    self._secret,
                    redirect_uri=attempt.redirect_uri,
                    code_challenge_method="S256",
                    **self._http.client_options(),
                ) as client,
            ):
                found = await client.request(
                    "GET", f"{issuer}/.well-known/openid-configuration", withhold_token=True
                )
                yield client, _Endpoints.model_validate_json(found.content)
        except AuthlibBaseError as error:
            raise Unauthenticated(
                f"{issuer} refused the sign-in: {error.description or error.error}"
            ) from None
        except (httpx2.HTTPStatusError, ValueError):
            raise Unavailable(f"{issuer} does not answer as an OpenID Connect issuer does.") from None
