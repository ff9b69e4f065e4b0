"""A connection that keeps failing, or asks for a wait, is left alone, and says so."""

from contextlib import asynccontextmanager
from unittest.mock import patch

import pytest

from cli.standins.server import Reply
from tests.deployment import eventually
from turnout.core.errors import NotFound, Paused, Unavailable
from turnout.workspaces.breakers import FAILURES_BEFORE_PAUSE, ConnectionBreaker


def refusing(server, reply):
    """The list of the requests that it has refused."""
    refused = []
    for method in ("GET", "POST"):
        server.interfere(method, ".*", lambda request, serve: refused.append(request) or reply)
    return refused


async def listed(team, id):
    return next(each for each in await team.items("/api/connections") if each["id"] == id)


async def call(team, id):
    credentials = await team.services.connections.credentials(team.caller.workspace_id, id)
    return await credentials.check(team.services.settings)


@pytest.mark.parametrize("kind", ["jira", "github"])
async def test_a_wait_that_is_asked_for_is_kept_and_shown(team, kind):
    ids = {each["kind"]: each["id"] for each in await team.items("/api/connections")}
    path = f"/api/connections/{ids[kind]}"
    refused = refusing(getattr(team, kind), Reply(429, headers={"Retry-After": "600"}))

    for _ in range(3):
        with pytest.raises(Unavailable) as failure:
            await call(team, ids[kind])

    assert len(refused) == 1
    assert "is paused" in str(failure.value)
    assert 0 < failure.value.retry_after <= 600
    shown = await listed(team, ids[kind])
    assert shown["paused_until"]
    assert "limit" in shown["last_failure"]
    assert await call(team, ids["github" if kind == "jira" else "jira"])

    getattr(team, kind).behave()
    assert (await team.post(f"{path}/test"))["ok"]
    shown = await listed(team, ids[kind])
    assert (shown["paused_until"], shown["last_failure"]) == (None, None)


async def test_failures_in_a_row_pause_it_until_it_is_changed(one_team, monkeypatch):
    team, id, pause = one_team, one_team.connection["id"], ConnectionBreaker._pause
    monkeypatch.setattr(ConnectionBreaker, "_pause", lambda *given: 10_000 * pause(*given))

    async def fail(times):
        refused = refusing(team.jira, Reply(502))
        for _ in range(times):
            with pytest.raises(Unavailable):
                await call(team, id)
        team.jira.behave()
        return len(refused)

    await fail(FAILURES_BEFORE_PAUSE - 1)
    assert await call(team, id)
    assert await fail(FAILURES_BEFORE_PAUSE + 3) == FAILURES_BEFORE_PAUSE

    await team.api.patch(f"/api/connections/{id}", json={"api_token": team.jira.token})
    assert await call(team, id)


async def test_a_pause_ends_by_itself(one_team):
    team, id = one_team, one_team.connection["id"]
    team.jira.refuse("GET", ".*", Reply(503, headers={"Retry-After": "1"}), times=1)
    with pytest.raises(Unavailable):
        await call(team, id)

    async def is_over():
        return not (await listed(team, id))["paused_until"]

    await eventually(is_over)
    assert await call(team, id)
    assert (await listed(team, id))["last_failure"] is None


async def test_waiting_out_a_pause_uses_none_of_a_steps_tries(one_team):
    team, pauses = one_team, iter(range(one_team.services.settings.step_attempts + 1, -1, -1))

    @asynccontextmanager
    async def paused_at_first(breaker):
        if next(pauses, 0):
            raise Paused("It is paused.", retry_after=0.01)
        yield

    with patch.object(ConnectionBreaker, "call", paused_at_first):
        _, run = await team.triage()
    assert run["status"] == "succeeded"


async def test_a_refusal_between_failures_ends_the_row(one_team):
    team, id = one_team, one_team.connection["id"]
    for status in (502, 404) * FAILURES_BEFORE_PAUSE:
        team.jira.refuse("GET", ".*/issue/.*", Reply(status), times=1)
        credentials = await team.services.connections.credentials(team.caller.workspace_id, id)
        with pytest.raises(Unavailable if status == 502 else NotFound):
            await credentials.tracker(team.services.settings).issue("PILOT-1")
    assert not (await listed(team, id))["paused_until"]
