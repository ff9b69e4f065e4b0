import asyncio
import json
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from jwt.utils import base64url_encode

from cli.standins.server import Reply, lose_reply
from tests.issuer import Issuer
from turnout.core.errors import Unauthenticated, Unavailable
from turnout.workspaces.oidc import Identity, SignIn, TokenVerifier, claimed_issuer

KEYS = "/.well-known/jwks.json"


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def verifier(clock):
    return TokenVerifier(timeout=60, clock=lambda: clock.now)


@pytest.fixture
def verify(issuer, verifier):
    async def verify(token, **settings):
        _, identity = await verifier.verify(token, [workspace(issuer, **settings)])
        return identity

    return verify


def workspace(issuer, **settings):
    return SignIn(**{"issuer": issuer.url, "organization": issuer.organization} | settings)


def fetches(issuer):
    return sum(request.path == KEYS for request, _ in issuer.exchanges)


def unsigned(header, claims):
    return b".".join(base64url_encode(part.encode()) for part in (json.dumps(header), claims, "x")).decode()


async def test_the_token_picks_its_workspace(issuer, verifier):
    other, ours = workspace(issuer, organization="org_other"), workspace(issuer)
    token = issuer.token(email="user@acme.example")
    assert claimed_issuer(token) == issuer.url
    identity = Identity(subject="user_1", email="user@acme.example", name=None, admin=True)
    assert await verifier.verify(token, [other, ours]) == (ours, identity)


@pytest.mark.parametrize(
    ("claims", "settings", "admin"),
    [
        ({"o": {"id": "org_acme", "rol": "member"}}, {}, False),
        ({"o": None, "org_id": "org_acme", "org_role": "org:admin"}, {}, True),
        ({"o": None, "org_id": "org_acme", "aud": ["api", "userinfo"]}, {"audience": "api"}, False),
        ({"aud": "account"}, {"authorized_parties": [Issuer.party]}, True),
        ({"o": None, "groups": ["staff", "org_acme"]}, {"organization_claim": "groups"}, False),
        ({"tenant": 7}, {"organization_claim": "tenant", "organization": "7"}, True),
        ({"realm": {"roles": ["user", "admin"]}}, {"role_claim": "realm.roles"}, True),
        ({"https://acme.example/role": "admin"}, {"role_claim": "https://acme.example/role"}, True),
        ({"o": {"id": "org_acme", "rol": "Admin"}}, {}, True),
        ({"o": {"id": "org_acme", "rol": "owner"}}, {"admin_roles": ["org:owner"]}, True),
        ({"o": {"id": "org_acme"}, "roles": ["admin"]}, {}, False),
        ({"role": "not-admin"}, {"role_claim": "role"}, False),
    ],
)
async def test_each_issuers_claims_are_understood(issuer, verify, claims, settings, admin):
    assert (await verify(issuer.token(**claims), **settings)).admin is admin


@pytest.mark.parametrize(
    ("claims", "settings", "cause"),
    [
        ({"exp": None}, {}, '"exp"'),
        ({"sub": None}, {}, "names no user"),
        ({"sub": ""}, {}, "names no user"),
        ({"nbf": 2**33}, {}, "not valid yet"),
        ({"sts": "pending"}, {}, "pending"),
        ({"o": None}, {}, "names no organization"),
        ({}, {"organization_claim": "groups"}, "names no organization"),
        ({"o": {"id": "org_acme2", "slg": "org_acme"}}, {}, "No workspace belongs"),
        ({}, {"authorized_parties": ["https://other.example"]}, "azp"),
        ({"azp": None}, {"authorized_parties": [Issuer.party]}, "azp"),
        ({"aud": "api-2"}, {"audience": "api"}, "not the workspace's"),
        ({}, {"audience": "api"}, "not the workspace's"),
        ({"aud": "another-app"}, {}, "has none set"),
    ],
)
async def test_each_refusal_names_its_cause(issuer, verify, claims, settings, cause):
    with pytest.raises(Unauthenticated, match=cause):
        await verify(issuer.token(**claims), **settings)


async def test_a_little_skew_is_allowed_and_no_more(issuer, verify):
    assert await verify(issuer.token(nbf=int(time.time()) + 4))
    with pytest.raises(Unauthenticated, match="expired"):
        await verify(issuer.token(exp=int(time.time()) - 6))


async def test_a_token_for_two_workspaces_is_not_guessed_at(issuer, verifier):
    both = [workspace(issuer, organization=name, organization_claim="groups") for name in "ab"]
    with pytest.raises(Unauthenticated, match="several workspaces"):
        await verifier.verify(issuer.token(groups=["a", "b"]), both)


async def test_an_issuer_that_only_the_token_names_is_not_called(issuer, verify):
    with pytest.raises(Unauthenticated, match="No workspace accepts"):
        await verify(issuer.token(iss=f"{issuer.url}/other"))
    assert issuer.exchanges == []


@pytest.mark.parametrize("algorithm", ["none", "HS256", None, ["RS256"]])
async def test_only_public_key_algorithms_count(issuer, verify, algorithm):
    with pytest.raises(Unauthenticated, match="public-key algorithm"):
        await verify(unsigned({"alg": algorithm}, json.dumps({"iss": issuer.url})))


@pytest.mark.parametrize("algorithm", ["RS256", "PS512", "ES256", "EdDSA"])
async def test_a_made_up_signature_is_refused(issuer, verify, algorithm):
    with pytest.raises(Unauthenticated, match="signature"):
        await verify(unsigned({"alg": algorithm}, json.dumps({"iss": issuer.url})))


@pytest.mark.parametrize(
    "token",
    [
        "",
        "a.b.c",
        "é.\ud800.c",
        unsigned({}, "[]"),
        unsigned({}, '{"iss": 5}'),
        unsigned({}, r'{"iss": "\u0000"}'),
        unsigned({"kid": []}, '{"iss": "a"}'),
        unsigned({}, "[" * 20_000),
        jwt.encode({"iss": "a" * 40_000}, None, "none"),
    ],
    ids=range(9),
)
def test_garbage_is_unauthenticated(token):
    with pytest.raises(Unauthenticated):
        claimed_issuer(token)


@pytest.mark.parametrize(
    ("algorithm", "key"),
    [
        ("PS256", None),
        ("ES256", ec.generate_private_key(ec.SECP256R1())),
        ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
    ],
)
async def test_discovery_and_other_kinds_of_key(verifier, algorithm, key):
    with Issuer(discovery=True) as issuer:
        issuer.rotate(key=key, algorithm=algorithm)
        _, identity = await verifier.verify(issuer.token(iss=f"{issuer.url}/"), [workspace(issuer)])
    assert identity.subject == "user_1"


async def test_keys_are_fetched_once_and_kept_five_minutes(issuer, verify, clock):
    token = issuer.token()
    await asyncio.gather(*(verify(token) for _ in range(10)))
    issuer.rotate()
    clock.now = 299
    await verify(token)
    assert fetches(issuer) == 1
    clock.now = 301
    with pytest.raises(Unauthenticated, match="signature"):
        await verify(token)


@pytest.mark.parametrize("kid", ["ins_1", "ins_2"])
async def test_a_new_key_is_fetched_but_at_a_bounded_rate(issuer, verify, clock, kid):
    await verify(issuer.token())
    issuer.rotate(kid=kid)
    for _ in range(3):
        with pytest.raises(Unauthenticated, match="signature"):
            await verify(issuer.token())
    clock.now = 11
    await verify(issuer.token())
    assert fetches(issuer) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lose_reply, "could not be reached"),
        (lambda request, serve: Reply(503), "HTTP 503"),
        (lambda request, serve: Reply(302, headers={"Location": KEYS}), "HTTP 302"),
        (lambda request, serve: Reply(chunks=[b"<html>"]), "not a JSON Web Key Set"),
    ],
)
async def test_a_failing_issuer_is_unavailable_and_left_alone_for_a_while(
    issuer, verify, clock, fault, cause
):
    issuer.interfere("GET", KEYS, fault, times=1)
    for _ in range(2):
        with pytest.raises(Unavailable, match=cause):
            await verify(issuer.token())
    clock.now = 11
    assert (await verify(issuer.token())).subject == "user_1"


async def test_a_failed_refetch_keeps_the_keys_that_are_still_good(issuer, verify, clock):
    token = issuer.token()
    await verify(token)
    issuer.rotate()
    issuer.refuse("GET", ".*", Reply(500))
    clock.now = 11
    with pytest.raises(Unavailable):
        await verify(issuer.token())
    assert (await verify(token)).subject == "user_1"
