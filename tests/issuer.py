"""A token issuer that behaves like Clerk."""

import secrets
import time
from urllib.parse import parse_qsl, urlencode

import jwt
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from cryptography.hazmat.primitives.asymmetric import rsa

from cli.standins.server import Reply, StandIn


class Issuer(StandIn):
    """`url` is the issuer. With `discovery`, the keys are found only through OIDC discovery."""

    organization = "org_acme"
    party = "https://app.example"

    def __init__(self, *, discovery=False):
        super().__init__()
        self.rotate()
        self.person = {}  # claims of whoever signs in through a browser
        self._codes = {}
        if discovery:
            document = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
            document |= {
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
            }
            self.route("GET", "/authorize", self._authorize)
            self.route("POST", "/token", self._exchange)
            self.route("GET", "/.well-known/openid-configuration", lambda request: Reply(json=document))
        self.route("GET", "/keys" if discovery else "/.well-known/jwks.json", self._keys)

    def rotate(self, *, kid="ins_1", key=None, algorithm="RS256"):
        self.kid, self.algorithm = kid, algorithm
        self.key = key or rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def token(self, **claims):
        """A Clerk version 2 token for an admin of `organization`. A claim given as None is left out."""
        now = int(time.time())
        usual = {
            "iss": self.url,
            "sub": "user_1",
            "sid": "sess_1",
            "azp": self.party,
            "iat": now,
            "nbf": now - 10,
            "exp": now + 60,
            "v": 2,
            "sts": "active",
            "o": {"id": self.organization, "slg": "acme", "rol": "admin"},
        }
        present = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(present, self.key, self.algorithm, headers={"kid": self.kid})

    def _authorize(self, request):
        code = secrets.token_urlsafe()
        self._codes[code] = asked = request.query
        back = urlencode({"code": code, "state": asked["state"]})
        return Reply(302, headers={"Location": f"{asked['redirect_uri']}?{back}"})

    def _exchange(self, request):
        given = dict(parse_qsl(request.body.decode()))
        asked = self._codes.pop(given["code"], {})
        proof = (create_s256_code_challenge(given["code_verifier"]), given["redirect_uri"])
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return Reply(400, {"error": "invalid_grant"})
        claims = {"aud": asked["client_id"], "azp": None, "nonce": asked["nonce"], "o": None}
        if "user:org:read" in asked["scope"].split():  # and an ID token lists no role
            claims["org_id"] = self.organization
        claims |= self.person
        return Reply(
            json={"access_token": "unused", "token_type": "Bearer", "id_token": self.token(**claims)}
        )

    def _keys(self, request):
        key = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return Reply(json={"keys": [key | {"kid": self.kid, "use": "sig"}]})
