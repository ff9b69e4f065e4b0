import uuid
from datetime import timedelta

import pytest

from api.web import (
    access,
    chat,
    checklist,
    connections,
    repositories,
    routing,
    runs,
    setup,
    sprints,
    triggers,
)
from tests.issuer import Issuer
from tests.web.browser import Tab
from turnout.operation.workspaces import NewWorkspace
from turnout.workspaces.oidc import SignIn

SET_UP = (checklist, setup, connections, repositories, triggers, access)
OWN_PAGE = {"X-Requested-With": "Turnout"}
AGENT = {"name": "Billing", "description": "Invoices"}


def paths(*modules):
    routes = [route for module in modules for route in module.router.routes]
    return [route.path for route in routes if "GET" in route.methods and "{" not in route.path]


@pytest.fixture
async def web(one_team):
    """A client with a cookie jar and no key."""
    async with one_team.deployment.client() as client:
        yield client


async def sign_in(web, key, **more):
    return await web.post("/sign-in", json={"key": key, **more}, headers=OWN_PAGE)


async def test_a_page_that_fails_unexpectedly_is_still_a_page(web, one_team, monkeypatch):
    async def fail(*_):
        raise RuntimeError("an inner detail")

    await sign_in(web, one_team.key)
    monkeypatch.setattr(one_team.services.rules, "page", fail)
    page = await web.get("/routing/rules")

    assert (page.status_code, page.headers["Content-Type"]) == (500, "text/html; charset=utf-8")
    assert "failed unexpectedly" in page.text and "inner detail" not in page.text


async def test_a_key_signs_in_and_out(browser, one_team):
    async with Tab.opened(browser, one_team.deployment.url) as tab:
        tab.expected = ["401"]
        await tab.fill("/routing/rules", key="wrong")
        await tab.press("Sign in")
        await tab.sees("unknown or revoked")
        await tab.is_sound()
        await tab.field("key").fill(f" {one_team.key} ")
        await tab.press("Sign in")
        await tab.sees("No rules yet")

        (cookie,) = await tab.page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
        await tab.press("Sign out")
        await tab.sees("Sign in to Turnout")
        assert await one_team.services.authenticator.sessions.find(cookie["value"]) is None


async def test_an_issuer_signs_in_its_own_organisation_alone(browser, on_sqlite):
    name = f"sso-{uuid.uuid4()}"
    with Issuer(discovery=True) as issuer:
        trust = SignIn(
            issuer=issuer.url, organization=issuer.organization, client_id="turnout", admin_groups=["ops"]
        )
        await on_sqlite.services.workspaces.create(NewWorkspace(name=name, sign_in=trust))
        async with Tab.opened(browser, on_sqlite.url) as tab:
            tab.expected = ["401"]
            await tab.page.goto("/sign-in/callback?code=x&state=y")
            await tab.sees("started in another browser")
            for issuer.person, outcome in [
                ({"o": {"id": "org_other"}}, "No workspace belongs"),
                ({"nonce": "old"}, "another sign-in"),
                ({"aud": "another app"}, "audience"),
                ({"name": "Pat", "groups": ["ops"]}, "Pat"),
            ]:
                await tab.page.goto("/setup")
                await tab.press("Continue with single sign-on")
                await tab.sees(outcome)
            assert tab.page.url.endswith("/setup")


async def test_a_link_signs_in_once_and_the_session_ends_with_its_key(team):
    key = await team.post("/api/keys", name="Laptop")
    link = await team.services.authenticator.sessions.link(team.caller.workspace_id, key["key"])
    async with team.deployment.client() as first, team.deployment.client() as second:
        assert (await first.get(link, follow_redirects=True)).url.path == "/"
        assert (await second.get(link)).status_code == 401
        await team.api.delete(f"/api/keys/{key['id']}")
        assert (await first.get("/api/agents")).status_code == 401
        assert "expired=1" in (await first.get("/")).headers["Location"]


async def test_a_session_expires(one_team, monkeypatch):
    sessions = one_team.services.authenticator.sessions
    monkeypatch.setattr(sessions, "lifetime", timedelta())
    assert await sessions.find(await sessions.of_key(one_team.caller.workspace_id, one_team.key)) is None


async def test_signing_in_again_ends_the_session_that_it_replaces(web, one_team):
    (first,) = (await sign_in(web, one_team.key)).cookies.values()
    await sign_in(web, one_team.key)

    assert await one_team.services.authenticator.sessions.find(first) is None
    assert (await web.get("/sign-in/check")).status_code == 204


async def test_behind_a_tls_proxy_only_this_host_can_set_the_cookie(web, one_team):
    proxied = OWN_PAGE | {"X-Forwarded-Proto": "https"}
    given = await web.post("/sign-in", json={"key": one_team.key}, headers=proxied)
    cookie, *attributes = given.headers["Set-Cookie"].split("; ")

    assert cookie.startswith("__Host-") and {"Secure", "Path=/"} <= set(attributes)
    for sent, status in {cookie: 204, cookie.removeprefix("__Host-"): 401}.items():
        assert (await web.get("/sign-in/check", headers=proxied | {"Cookie": sent})).status_code == status
    assert "Secure" in (await web.post("/sign-out", headers=proxied)).headers["Set-Cookie"]


async def test_a_cookie_changes_nothing_from_another_page(web, one_team):
    assert (await web.post("/sign-in", json={"key": one_team.key})).status_code == 403
    await sign_in(web, one_team.key)
    for headers, status in [({}, 403), (OWN_PAGE | {"Sec-Fetch-Site": "same-site"}, 403), (OWN_PAGE, 201)]:
        assert (await web.post("/api/agents", json=AGENT, headers=headers)).status_code == status


async def test_a_sign_in_leads_only_to_this_site(web, one_team):
    for elsewhere in ("//example.test", "https://example.test", "/\\example.test", "/\t/example.test"):
        assert (await sign_in(web, one_team.key, next=elsewhere)).json() == {"location": "/"}


async def test_every_page_needs_a_sign_in_and_has_a_strict_policy(web, one_team):
    pages = paths(chat, runs, sprints, routing, *SET_UP)
    assert {(await web.get(path)).status_code for path in pages} == {303}
    await sign_in(web, one_team.key)
    kinds = [f"/setup/connections/new/{kind}" for kind in ("model", "composio", "database")]
    faulty = {"/runs/999999": 404, "/runs/x": 422, "/routing/decisions?tier=x": 422, "/nowhere": 404}
    for path, status in (dict.fromkeys(pages + kinds, 200) | faulty).items():
        page = await web.get(path, headers={"Accept": "text/html"})
        assert (page.status_code, "<h1" in page.text) == (status, True), path
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe-" not in policy


async def test_what_the_cookie_reads_from_the_api_is_neither_cached_nor_run(web, one_team):
    document = await one_team.post("/api/documents/text", name="page.html", content="<p>Leave</p>")
    await sign_in(web, one_team.key)
    for path, policy in {"/api/agents": "default-src 'none'", document["download_path"]: "sandbox"}.items():
        headers = (await web.get(path)).raise_for_status().headers
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
        assert headers["Content-Security-Policy"].startswith(policy)


async def test_a_member_sees_no_admin_page_and_no_other_conversation(web, office):
    turn = await office.team.chat("A private invoice")
    await sign_in(web, await office.team.member())
    home = (await web.get("/")).text

    assert "Admins can read" in (await web.get("/chat")).text
    assert "private invoice" not in home and 'href="/setup"' not in home
    assert {(await web.get(path)).status_code for path in paths(routing, *SET_UP)} == {403}
    for path in (f"/chat/{turn.conversation_id}", f"/requests/{turn.request_id}/live"):
        assert (await web.get(path)).status_code == 404
