import asyncio
import uuid
from contextlib import aclosing, asynccontextmanager

import httpx2
import openai
import pytest

from api.app import create_app
from tests.actions.desk import Desk, call, statuses
from tests.chat.test_chat import pause_reply
from tests.deployment import events_of
from tests.issuer import Issuer
from tests.office import Office
from turnout.services import Services

OWN_PAGE = {"X-Requested-With": "Turnout"}


@asynccontextmanager
async def signed_in(team, key):
    async with team.deployment.client() as browser:
        browser.headers.update(OWN_PAGE | {"User-Agent": "A browser"})
        (await browser.post("/sign-in", json={"key": key})).raise_for_status()
        yield browser


async def status(team, key):
    async with team.deployment.client(key) as api:
        return (await api.get("/api/agents")).status_code


async def test_the_operators_key_stays_revoked_when_turnout_starts_again(team):
    start, (first, second, third) = team.services.keys.set_operator_key, (str(uuid.uuid4()) for _ in "123")
    await start(team.caller, first)
    async with signed_in(team, first) as browser:
        await team.api.delete(f"/api/keys/{(await team.items('/api/keys'))[-1]['id']}")
        assert [await start(team.caller, key) for key in (first, second, first)] == [False, True, False]
        assert (await browser.get("/api/agents")).status_code == 401
    assert [await status(team, key) for key in (first, second)] == [401, 200]

    async with signed_in(team, second) as browser:
        await start(team.caller, third)
        assert await status(team, second) == 401
        await start(team.caller, second)
        assert (await browser.get("/api/agents")).status_code == 401


async def test_an_admin_sees_and_ends_a_session(team):
    async with signed_in(team, await team.member()) as browser, signed_in(team, team.key) as own:
        mine, theirs = await team.items("/api/sessions")
        assert (mine["name"], theirs["name"], theirs["role"]) == ("tests", "member", "member")
        assert (theirs["address"], theirs["user_agent"]) == ("127.0.0.1", "A browser")
        path = f"/api/sessions/{theirs['id']}"

        assert [(await team.api.delete(path)).status_code for _ in range(2)] == [204, 404]
        assert [(await each.get("/api/agents")).status_code for each in (browser, own)] == [401, 200]


@pytest.mark.parametrize("how", ["sign out", "revoke"])
async def test_a_reply_stops_reaching_whoever_has_lost_access(office, how):
    team, release = office.team, pause_reply(office.team)
    key = await team.post("/api/keys", name="Laptop")
    async with (
        signed_in(team, key["key"]) as browser,
        browser.stream("POST", "/api/chat", json={"content": "An invoice"}) as reply,
    ):
        kinds = []
        async for kind, _, _ in events_of(reply):
            kinds.append(kind)
            if kind == "token" and how == "revoke":
                await team.api.delete(f"/api/keys/{key['id']}")
            elif kind == "token":
                await browser.post("/sign-out")
    release.set()

    assert kinds == ["accepted", "decision", "token", "error"]


async def test_an_openai_client_hears_that_its_key_is_revoked(office):
    team, release = office.team, pause_reply(office.team)
    key = await team.post("/api/keys", name="Front end")
    async with openai.AsyncOpenAI(base_url=f"{team.deployment.url}/v1", api_key=key["key"]) as client:
        said = [{"role": "user", "content": "An invoice"}]
        reply = await client.chat.completions.create(model="auto", messages=said, stream=True)
        await team.api.delete(f"/api/keys/{key['id']}")
        with pytest.raises(openai.APIError, match="revoked"):
            await anext(chunk async for chunk in reply if chunk.choices[0].finish_reason)
    release.set()


async def test_a_turn_runs_no_more_tools_for_a_revoked_key(one_team):
    desk, loop = await Desk.of(one_team), asyncio.get_running_loop()
    key = await one_team.post("/api/keys", name="Leaver", role="admin")

    def revoke_then_act(messages):
        asyncio.run_coroutine_threadsafe(one_team.api.delete(f"/api/keys/{key['id']}"), loop).result()
        return call("create_agent", name="Late", description="Made too late")

    async with one_team.deployment.client(key["key"]) as api:
        request = await desk.turn(revoke_then_act, api=api)

    assert (statuses(request), await desk.agent_names()) == (["refused"], [])


async def test_a_removed_person_is_refused_whatever_their_issuer_says(team):
    await Office.of(team)
    with Issuer() as issuer:
        trust = {"issuer": issuer.url, "organization": issuer.organization}
        await team.services.workspaces.change_sign_in(team.caller, trust)
        token = issuer.token(email="pat@acme.example")
        async with team.deployment.client(token) as pat:
            key = (await pat.post("/api/keys", json={"name": "Pat's script"})).json()["key"]
            (person,) = await team.items("/api/people")
            path = f"/api/people/{person['id']}"
            assert (await pat.delete(path)).status_code == 409

            assert (await team.api.delete(path)).json()["keys"] == ["Pat's script"]
            assert "removed you" in (await pat.get("/api/agents")).json()["detail"]
        assert await status(team, key) == 200
        await team.api.delete(path, params={"revoke_keys": True})
        await team.post(f"{path}/restore")
        assert [await status(team, each) for each in (token, key)] == [200, 401]


async def test_guessing_is_limited_and_locks_nobody_out(one_team):
    short = uuid.uuid4().hex[:10]
    await one_team.services.keys.set_operator_key(one_team.caller, short)
    settings = one_team.services.settings.model_copy(update={"wrong_keys_per_minute": 3, "redis_url": None})
    async with aclosing(Services(settings, one_team.services.runner)) as services:
        app = create_app(services)

        async def tries(address, *keys):
            transport = httpx2.ASGITransport(app, client=(address, 1))
            async with httpx2.AsyncClient(transport=transport, base_url="http://turnout") as api:
                return [
                    (await api.get("/api/agents", headers={"X-API-Key": key})).status_code for key in keys
                ]

        assert await tries("192.0.2.1", "outdated", "outdated", "b", "c", "d") == [401, 401, 401, 401, 429]
        assert await tries("192.0.2.1", one_team.key, short) == [200, 429]
        assert await tries("192.0.2.2", short, "e", "f", "g", "h", short) == [200, 401, 401, 401, 429, 200]
