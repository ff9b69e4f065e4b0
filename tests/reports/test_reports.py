from datetime import UTC, date, datetime

import pytest

from turnout.core.caller import RequestUser
from turnout.core.envelope import RequestEnvelope
from turnout.core.errors import Unavailable
from turnout.core.requests import Request
from turnout.llm.tables import ModelCall
from turnout.reports.periods import Period
from turnout.triage.tables import Run

ALL = {"period": "all_time"}


@pytest.mark.parametrize(
    ("period", "since", "until"),
    [
        ("this_month", "2027-01-01", "2027-01-03"),
        ("last_month", "2026-12-01", "2026-12-31"),
        ("this_week", "2026-12-28", "2027-01-03"),
        ("last_week", "2026-12-21", "2026-12-27"),
        ("last_7_days", "2026-12-28", "2027-01-03"),
    ],
)
def test_periods(period, since, until):
    days = Period(period=period).days(date(2027, 1, 3))
    assert (str(days.since), str(days.until)) == (since, until)


async def test_costs_add_up_by_day_model_and_ticket(team):
    ours = {"workspace_id": team.caller.workspace_id}
    async with team.services.db.write() as session:
        run = Run(**ours, mode="live", site="site", issue_key="PILOT-7", attempt=1, status="succeeded")
        session.add(run)
        await session.flush()
        for day, hour, model, cost in [
            (1, 0, "small", 0.25),
            (1, 23, "big", 2),
            (2, 23, "odd", None),
            (3, 0, "big", 8),
        ]:
            at = datetime(2026, 3, day, hour, tzinfo=UTC)
            call = {"input_tokens": 100, "output_tokens": 10, "run_id": run.id if model == "big" else None}
            session.add(ModelCall(**ours, **call, purpose="fix", model=model, cost_usd=cost, created_at=at))

    async def costs(by):
        report = await team.get("/api/reports/costs", by=by, since="2026-03-01", until="2026-03-02")
        assert (report["total"]["cost_usd"], report["total"]["unpriced_calls"]) == (2.25, 1)
        return [(each["name"], each["cost_usd"]) for each in report["items"]]

    assert await costs("model") == [("big", 2), ("small", 0.25), ("odd", 0)]
    assert await costs("day") == [("2026-03-02", 0), ("2026-03-01", 2.25)]
    assert await costs("ticket") == [("PILOT-7", 2), ("(no ticket)", 0.25)]
    assert await costs("user") == [("(no user)", 2.25)]
    assert [each["summary"] for each in await team.items("/api/reports/history", status="succeeded")] == [
        "PILOT-7"
    ]
    assert await team.items("/api/reports/history", status="failed") == []
    backwards = await team.api.get("/api/reports/usage?since=2026-03-02&until=2026-03-01")
    assert (backwards.status_code, "since must not" in backwards.text) == (422, True)


async def test_reports_follow_real_requests_and_roles(team, tmp_path):
    team.model.script = lambda _: "Done."
    busy = await team.post("/api/agents", name="Refunds", description="Handles refunds")
    await team.post("/api/agents", name="Idle", description="Waits")
    async with team.deployment.client(await team.member()) as member:
        for client, content in ((team.api, "From the admin"), (member, "From the member")):
            sent = await client.post("/api/requests", json={"content": content, "agent_id": busy["id"]})
            await team.request(sent.json()["request_id"])

        async def seen(report, **query):
            return (await member.get(f"/api/reports/{report}", params=query)).json()

        own = await seen("usage", **ALL)
        assert (own["scope"], own["requests"], own["usage"]["calls"]) == ("own", 1, 1)
        assert [each["summary"] for each in (await seen("history"))["items"]] == ["From the member"]
        assert (await seen("agents"))["items"][0]["cost_usd"] is None
        for refused in (await seen("costs"), await seen("team"), await seen("agents", by="cost_usd")):
            assert refused["status"] == 403
        workspace = await seen("workspace")
        assert (workspace["your_role"], workspace["repositories"]) == ("member", 1)

    usage = await team.get("/api/reports/usage", **ALL)
    assert (usage["usage"]["calls"], usage["decisions_by_tier"]) == (2, {"override": 2})
    ranking = {
        each["name"]: (each["requests"], each["success_rate"])
        for each in await team.items("/api/reports/agents", **ALL)
    }
    assert (next(iter(ranking)), ranking["Refunds"], ranking["Idle"]) == ("Refunds", (2, 1), (0, None))
    assert (await team.items("/api/reports/costs", by="agent", **ALL))[0]["name"] == "Refunds"
    (newest,) = await team.items("/api/reports/history", limit=1, agent_id=busy["id"])
    (older,) = await team.items("/api/reports/history", before=newest["started_at"])
    assert (older["summary"], older["handled_by"], older["status"]) == (
        "From the admin",
        "Refunds",
        "succeeded",
    )

    person = RequestUser(id="user:1", name="Ada", auth_type="jwt")
    envelope = RequestEnvelope(source="api", content="Hi", user=person, workspace_id=team.caller.workspace_id)
    async with team.services.db.write() as session:
        session.add(Request.holding(envelope, status="unrouted"))
    members = [
        (each["name"], each["role"], each["requests"]) for each in await team.items("/api/reports/team")
    ]
    assert members == [("tests", "admin", 1), ("member", "member", 1), ("Ada", None, 1)]
    async with team.deployment.team(tmp_path, connect=False) as other:
        assert (await other.get("/api/reports/usage", **ALL))["usage"]["calls"] == 0
        assert await other.items("/api/reports/history") == []


async def test_health_names_what_is_down_and_tells_only_admins_why(one_team, monkeypatch):
    async def down():
        raise Unavailable("Redis does not answer at its address")

    await one_team.services.embeddings.require()
    assert (await one_team.get("/api/reports/health"))["ok"]
    monkeypatch.setattr(one_team.services.redis, "ping", down)
    health = await one_team.get("/api/reports/health")
    assert not health["ok"]
    assert [each["detail"] for each in health["checks"] if not each["ok"]] == [
        "Redis does not answer at its address"
    ]
    async with one_team.deployment.client(await one_team.member()) as member:
        assert "its address" not in (await member.get("/api/reports/health")).text


async def test_a_time_at_the_calendars_end_is_bad_input(one_team):
    reply = await one_team.api.get("/api/reports/history", params={"before": "0001-01-01T00:00:00+14:00"})
    assert reply.status_code in (400, 422) and "before" in reply.text
