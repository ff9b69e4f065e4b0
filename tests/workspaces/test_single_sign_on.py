"""Against oidc-provider-mock, an issuer that others wrote."""

import asyncio
import sys
import uuid
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest
from pydantic import SecretStr

from cli.runtime.ports import LOOPBACK, ReservedPort
from tests.commands import TURNOUT, turnout, variables_of
from tests.deployment import eventually
from tests.issuer import Issuer

OWN_PAGE = {"X-Requested-With": "Turnout"}
# In an environment of its own, because it fails with the Authlib that Turnout uses.
PROVIDER = (
    "--with",
    "authlib==1.6.12",
    "oidc-provider-mock==0.3.4",
    "--require-registration=true",
    "--require-nonce=true",
)


@pytest.fixture(scope="module")
async def provider():
    port = ReservedPort()
    port.release()
    uv = (TURNOUT.with_name("uv"), "tool", "run", "--quiet", "--python", sys.executable)
    process = await asyncio.create_subprocess_exec(*uv, *PROVIDER, f"--port={port.number}")
    try:
        async with httpx2.AsyncClient(base_url=f"http://{LOOPBACK}:{port.number}", trust_env=False) as api:

            async def answers():
                assert process.returncode is None
                with suppress(httpx2.ConnectError):
                    return await api.get("/jwks")

            await eventually(answers)
            yield api
    finally:
        process.terminate()
        await process.wait()


class Company:
    def __init__(self, team, provider):
        self.team, self.provider, self.id = team, provider, str(uuid.uuid4())

    async def trust(self, **options):
        await self.team.services.workspaces.change_sign_in(self.team.caller, options)

    @asynccontextmanager
    async def browser(self, subject, **claims):
        await self.provider.put(f"/users/{subject}", json={"tenant": self.id} | claims)
        async with self.team.deployment.client() as browser:
            form = await self.provider.post(await issuer_url(self.team, browser), data={"sub": subject})
            browser.outcome = await browser.get(form.headers["Location"])
            yield browser


async def issuer_url(team, browser):
    name = next(
        each.name for each in await team.services.workspaces.all() if each.id == team.caller.workspace_id
    )
    started = await browser.post("/sign-in/issuer", json={"workspace": name}, headers=OWN_PAGE)
    return started.json()["location"]


@pytest.fixture
async def company(on_postgres, provider, tmp_path, monkeypatch):
    async with on_postgres.team(tmp_path, connect=False) as team:
        back = {"redirect_uris": [f"{team.deployment.url}/sign-in/callback"]}
        client = (await provider.post("/oauth2/clients", json=back)).json()
        secrets = team.services.settings.oidc_client_secrets
        monkeypatch.setitem(secrets, client["client_id"], SecretStr(client["client_secret"]))
        company = Company(team, provider)
        await company.trust(
            issuer=str(provider.base_url),
            organization=company.id,
            organization_claim="tenant",
            client_id=client["client_id"],
        )
        yield company


async def test_admins_are_named_by_role_group_or_address(company, tmp_path):
    flags = ["--admin-role", "Owner", "--admin-group", "platform", "--admin-email", "Pat@acme.example"]
    environment = variables_of(company.team.services.settings)
    workspace = ["--workspace", company.team.caller.workspace_id]
    await turnout("workspace", "sign-in", *flags, *workspace, cwd=tmp_path, env=environment)

    for claims, status in [
        ({"roles": ["owner"]}, 200),
        ({"groups": ["staff", "platform"]}, 200),
        ({"email": "pat@ACME.example", "email_verified": True}, 200),
        ({"email": "pat@acme.example", "email_verified": False}, 403),
        ({"roles": ["admin"], "groups": ["Platform fans"]}, 403),
        ({"roles": ["owner"], "tenant": "another"}, 401),
    ]:
        async with company.browser(str(uuid.uuid4()), **claims) as browser:
            assert (await browser.get("/api/keys")).status_code == status, (claims, browser.outcome.text)


async def test_a_session_ends_with_its_person_or_their_role(company):
    team = company.team
    await company.trust(admin_groups=["platform"])
    async with company.browser("pat", groups=["platform"]) as before, company.browser("pat") as after:
        assert [(await each.get("/api/keys")).status_code for each in (before, after)] == [401, 403]
        (person,) = await team.items("/api/people")
        await team.api.delete(f"/api/people/{person['id']}")
        async with company.browser("pat") as removed:
            assert "removed you" in removed.outcome.text
        await team.post(f"/api/people/{person['id']}/restore")
        assert (await after.get("/api/agents")).status_code == 401

    async with company.browser("pat", groups=["platform"]) as browser:
        await company.trust(admin_groups=["security"])
        assert (await browser.get("/api/agents")).status_code == 401


async def test_a_wrong_client_secret_is_named(company):
    secrets = company.team.services.settings.oidc_client_secrets
    secrets.update(dict.fromkeys(secrets, SecretStr("outdated")))
    async with company.browser("pat") as browser:
        assert (browser.outcome.status_code, "refused the sign-in" in browser.outcome.text) == (401, True)


async def test_clerk_is_asked_for_the_organisation_and_gives_no_role(on_postgres, tmp_path):
    async with on_postgres.team(tmp_path, connect=False) as team, team.deployment.client() as browser:
        with Issuer(discovery=True) as clerk:
            trust = {"issuer": clerk.url, "organization": clerk.organization, "client_id": "turnout"}
            await Company(team, None).trust(**trust, admin_emails=["pat@acme.example"])
            clerk.person = {"email": "pat@acme.example", "email_verified": True}
            await browser.get(await issuer_url(team, browser), follow_redirects=True)

        assert (await browser.get("/api/keys")).status_code == 200
