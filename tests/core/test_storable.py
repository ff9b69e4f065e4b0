import json

import httpx2
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import Text, cast, func, select, update

from tests.actions.desk import Desk, call, statuses
from tests.deployment import eventually
from tests.properties import HALF_AN_EMOJI as HALF
from tests.properties import quick
from turnout.core.outside.whole_characters import whole_characters
from turnout.core.requests import Request

MARK = "\N{REPLACEMENT CHARACTER}"
TRICKY = st.lists(st.sampled_from([HALF, "\ude00", "😀", "\\", "\\ud83d", '"', "ud83d", "é", " ", "한"])).map(
    "".join
)


@quick
@given(TRICKY, st.integers(1, 20))
async def test_only_halves_are_replaced_wherever_a_reply_is_split(text, size):
    sent = json.dumps(text).encode()

    async def chunks():
        for start in range(0, len(sent), size):
            yield sent[start : start + size]

    response = httpx2.Response(200, headers={"Content-Type": "application/json"}, content=chunks())
    await whole_characters(response)

    assert json.loads(await response.aread()) == text.encode("utf-16", "surrogatepass").decode(
        "utf-16", "replace"
    )


async def post(team, path, **body):
    response = await team.api.post(
        path, content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert response.is_success, response.text
    return response.json()


async def test_a_ticket_with_half_an_emoji_is_triaged(team):
    issue = team.world.report_bug()
    issue.summary += HALF
    issue.description += f"\n{HALF}\x00"
    _, run = await team.triage(issue)

    assert (run["status"], run["ticket"]["summary"][-1]) == ("succeeded", MARK)
    assert [len(await team.items(f"/api/{kind}")) for kind in ("runs", "events")] == [1, 1]


async def test_half_an_emoji_is_replaced_in_what_people_and_models_send(team):
    desk = await Desk.of(team)
    agent = await post(team, "/api/agents", name=f"A{HALF}", description="😀", examples=[HALF])
    desk.replies = [call("create_agent", name=f"B{HALF}", description="Made")]
    said = [{"role": role, "content": f"Make one {HALF}"} for role in ("system", "user")]
    await post(team, "/v1/chat/completions", model="Assistant", messages=said)
    (request,) = await team.items("/api/requests")

    assert (agent["description"], agent["examples"]) == ("😀", [MARK])
    assert statuses(await team.request(request["id"])) == ["succeeded"]
    assert await desk.agent_names() == [f"A{MARK}", f"B{MARK}"]


async def test_a_row_that_holds_half_an_emoji_opens(team):
    await team.deliver(team.jira.add_issue("Tidy up HALF", issue_type="Task"))
    await eventually(lambda: team.items("/api/events", status="ignored"))
    stored, ours = cast(Request.envelope, Text), {"workspace_id": team.caller.workspace_id}
    spoilt = func.replace(stored, "HALF", "\\ud83d")
    async with team.services.db.write() as session:
        as_json = spoilt if team.services.db.is_sqlite else cast(spoilt, Request.envelope.type)
        await session.execute(update(Request.__table__).filter_by(**ours).values(envelope=as_json))
        assert "\\ud83d" in await session.scalar(select(stored).filter_by(**ours))

    assert f"Tidy up {MARK}" in (await team.items("/api/events"))[0]["envelope"]["content"]
