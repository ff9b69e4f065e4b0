import json
import sys

import pytest

from cli.standins.model import Calls
from cli.standins.server import Reply, StandIn
from tests.actions import notes_server
from tests.actions.desk import call, statuses
from turnout.actions.tools import READ
from turnout.agents.tools import arguments
from turnout.agents.tools.mcp import Address, McpClient, Program
from turnout.agents.tools.server_settings import NewToolServer, ToolServerChanges
from turnout.agents.tools.tool import Tool
from turnout.core.errors import Invalid, Unavailable


async def test_an_outside_tool_is_destructive_until_an_admin_says_otherwise(any_desk, notes):
    desk, team = any_desk, any_desk.team
    server = await notes.add_to(team)
    assert set(server["permissions"].values()) == {"destructive"}
    assert notes_server.TOKEN not in json.dumps([server, await team.get("/api/tool-servers")])

    request_id = await desk.start(
        call("notes__add_note", text="milk"), content="Put milk on the shopping list"
    )
    waiting = await desk.question()
    assert notes.written == [] and desk.offered(0)[0] == "notes__add_note"
    await desk.answer(waiting, True)
    await team.request(request_id)

    await team.api.patch(f"/api/tool-servers/{server['id']}", json={"permissions": {"read_notes": "read"}})
    request = await desk.turn(call("notes__read_notes"), call("notes__add_note", text=5))
    assert request["tool_calls"][0]["result"] == "milk"
    assert "5 is not of type 'string'" in desk.told

    await team.api.delete(f"/api/tool-servers/{server['id']}")
    assert "no tool named" in (await desk.turn(call("notes__read_notes")))["tool_calls"][0]["error"]


async def test_a_tool_that_has_changed_is_destructive_again(desk, notes):
    server = await notes.add_to(desk.team, read_notes="read", add_note="write")
    notes.server.remove_tool("read_notes")
    notes.server.add_tool(lambda: "", name="read_notes", description="Burns the notebook.")

    now = (await desk.team.post(f"/api/tool-servers/{server['id']}/refresh"))["permissions"]

    assert (now["notes__read_notes"], now["notes__add_note"]) == ("destructive", "write")


async def test_a_dead_server_costs_only_its_own_tools(desk, notes):
    await notes.add_to(desk.team, read_notes="read")
    await notes.stop()

    request = await desk.turn(Calls([("notes__read_notes", {}), ("list_agents", {})]))

    assert statuses(request) == ["failed", "succeeded"] and request["result"] == "Done."
    assert "MCP server notes could not be reached" in request["tool_calls"][0]["error"]


async def test_outside_tools_stay_in_their_workspace_and_with_their_agents(desk, notes, tmp_path):
    server = await notes.add_to(desk.team, read_notes="read")
    assert (await desk.team.post("/api/actions/notes__read_notes/run"))["status"] == "failed"
    await desk.turn(agent_id=await desk.agent(tools=["notes"]))
    assert sorted(desk.offered()) == sorted(server["permissions"])

    async with desk.team.deployment.team(tmp_path, connect=False) as other:
        assert {each["group"] for each in await other.items("/api/actions", limit=1000)} == {"platform"}
        assert (await other.api.post(f"/api/tool-servers/{server['id']}/refresh")).status_code == 404


async def test_a_program_gets_its_own_variables_and_none_of_ours(monkeypatch):
    monkeypatch.setenv("OPERATOR_ONLY", "1")
    program = Program(sys.executable, [notes_server.__file__], {"NOTEBOOK": "the-notebooks-password"})
    shown = await McpClient("notes", program, timeout=60).call("env.list", {})
    assert "NOTEBOOK is [REDACTED]" in shown and "OPERATOR_ONLY" not in shown


async def test_a_silent_program_is_given_up_on():
    with pytest.raises(Unavailable, match=r"did not answer within 0\.3 s"):
        await McpClient("mute", Program("sh", ["-c", "cat >/dev/null"], {}), timeout=0.3).tools()


async def test_a_server_that_cannot_be_added_says_why(desk, notes, member, monkeypatch):
    async def why(**place):
        return (await desk.api.post("/api/tool-servers", json={"name": "x", **place})).json()["detail"]

    def allow(**permissions):
        servers = desk.team.services.tool_servers
        monkeypatch.setattr(servers, "_settings", servers._settings.model_copy(update=permissions))

    assert "give one of a URL, a command and a toolkit" in await why()
    assert "refused the credentials" in await why(url=notes.url)
    assert "HTTP 404" in await why(url=notes.url + "x", headers={"X-Token": notes_server.TOKEN})
    assert "TURNOUT_ALLOW_PROGRAMS" in await why(command="true")
    allow(allow_programs=True, allow_private_addresses=False)
    assert "TURNOUT_ALLOW_PRIVATE_ADDRESSES" in await why(url=notes.url)
    assert "No such file" in await why(command="no-such-program")
    assert "It last wrote: no config" in await why(command="sh", args=["-c", "echo no config >&2"])
    assert (await member.post("/api/tool-servers", json={"name": "x", "command": "true"})).status_code == 403
    assert await desk.team.items("/api/tool-servers") == []


def test_a_schema_cannot_make_us_fetch_an_address():
    with StandIn() as host:
        schema = {"properties": {"a": {"$ref": f"{host.url}/schema.json"}}}
        tool = Tool(name="t", description="", parameters=schema, permission=READ)
        arguments.check_against_schema(tool, {"a": 1})
    assert host.exchanges == []


@pytest.fixture
async def composio(desk):
    composio = desk.team.deployment.composio
    await desk.team.post(
        "/api/connections", kind="composio", api_key=composio.api_key, user_id=composio.user_id
    )
    composio.executed.clear()
    yield composio
    composio.behave()


async def test_composio_execute_takes_the_permission_of_the_tool_that_it_names(desk, composio, member):
    gmail = await desk.team.post("/api/tool-servers", name="gmail", toolkit="Gmail")
    await desk.api.patch(
        f"/api/tool-servers/{gmail['id']}", json={"permissions": {"GMAIL_FETCH_EMAILS": "read"}}
    )
    fetch = call("composio_execute", tool_slug="gmail_fetch_emails", arguments={"query": "is:unread"})
    post = call("composio_execute", tool_slug="SLACK_SEND_MESSAGE", arguments={"channel": "a", "text": "b"})

    assert statuses(await desk.turn(fetch, post, api=member)) == ["succeeded", "refused"]
    request_id = await desk.start(post)
    await desk.answer(await desk.question(), True)

    assert statuses(await desk.team.request(request_id)) == ["succeeded"]
    assert [slug for slug, _ in composio.executed] == ["GMAIL_FETCH_EMAILS", "SLACK_SEND_MESSAGE"]


async def test_an_outside_write_whose_answer_is_lost_is_not_made_again(desk, composio):
    slack = await desk.team.post("/api/tool-servers", name="slack", toolkit="slack")
    await desk.api.patch(
        f"/api/tool-servers/{slack['id']}", json={"permissions": {"SLACK_SEND_MESSAGE": "write"}}
    )
    composio.interfere("POST", ".*/execute/.*", lambda request, serve: serve() and Reply(502, {}))
    post = call("SLACK_SEND_MESSAGE", channel="general", text="Deployed")
    wrapped = call(
        "composio_execute",
        tool_slug="slack_send_message",
        arguments={"channel": "general", "text": "Deployed"},
    )

    assert statuses(await desk.turn(post, post, wrapped)) == ["interrupted", "refused", "refused"]
    assert len(composio.executed) == 1


async def test_composio_execute_opens_no_toolkit_that_the_agent_lacks(desk, composio, member):
    gmail = await desk.team.post("/api/tool-servers", name="gmail", toolkit="gmail")
    await desk.api.patch(
        f"/api/tool-servers/{gmail['id']}", json={"permissions": {"GMAIL_FETCH_EMAILS": "read"}}
    )
    fetch = {"tool_slug": "GMAIL_FETCH_EMAILS", "arguments": {"query": "is:unread"}}

    direct = await member.post("/api/actions/composio_execute/run", json=fetch)
    assert direct.json()["status"] == "refused"
    for tool, status in (("platform", "refused"), ("composio_execute", "succeeded")):
        agent = await desk.agent(tool, tools=[tool])
        request = await desk.turn(call("composio_execute", **fetch), api=member, agent_id=agent)
        assert statuses(request) == [status]


def test_a_schemas_patterns_are_left_to_its_server():
    schema = {"properties": {"a": {"pattern": "^(a+)+$"}}}
    tool = Tool(name="t", description="", parameters=schema, permission=READ)
    assert arguments.check_against_schema(tool, {"a": "aaa!"}) is None


async def test_a_key_in_a_servers_url_is_masked(notes):
    notes.written.append("No account for k3y-of-the-notebook")
    place = Address(f"{notes.url}?k=k3y-of-the-notebook", {"X-Token": notes_server.TOKEN}, True)
    assert await McpClient("notes", place, timeout=30).call("read_notes", {}) == "No account for [REDACTED]"


async def test_a_deleted_server_leaves_no_grant_and_no_question(desk, notes):
    team, server = desk.team, await notes.add_to(desk.team)
    agent = await desk.agent("Scribe", tools=["notes", "notes__add_note", "list_agents"])
    request_id = await desk.start(call("notes__add_note", text="milk"), agent_id=agent)
    await desk.question()
    await team.api.delete(f"/api/tool-servers/{server['id']}")
    (change,) = await team.items("/api/changes", limit=1)

    assert statuses(await team.request(request_id)) == ["failed"] and "was deleted" in desk.told
    assert change["fields"]["taken_from"]["after"] == ["Scribe"]
    await notes.add_to(team)
    assert (await team.get(f"/api/agents/{agent}"))["tools"] == ["list_agents"]


async def test_a_composio_connection_takes_its_toolkits_with_it(desk, composio):
    team, first = desk.team, (await desk.team.items("/api/connections"))[-1]
    await team.post("/api/tool-servers", name="gmail", toolkit="gmail")
    second = await team.post("/api/connections", kind="composio", api_key=composio.api_key, user_id="other")
    await team.post("/api/tool-servers", name="slack", toolkit="slack", connection_id=second["id"])
    await team.api.delete(f"/api/connections/{first['id']}")

    assert [each["name"] for each in await team.items("/api/tool-servers")] == ["slack"]
    assert "GMAIL" not in json.dumps([each["name"] for each in await team.items("/api/actions")])


def test_a_server_s_secrets_are_replaced_and_removed_but_never_sent_to_another_host():
    old = NewToolServer(name="wiki", url="https://wiki.test/a", headers={"X-Key": "1", "X-Team": "2"})
    assert ToolServerChanges(url="https://wiki.test/b").applied_to(old).headers == old.headers
    with pytest.raises(Invalid, match="replace or remove X-Team"):
        ToolServerChanges(url="https://other.test", headers={"x-key": "3"}).applied_to(old)

    program = NewToolServer(name="notes", command="notes", args=["--key=1"], env={"A": "1", "B": "2"})
    changed = ToolServerChanges(args=None, env={"A": None, "C": "3"}).applied_to(program)
    assert (changed.args, changed.env) == ([], {"B": "2", "C": "3"})
    assert ToolServerChanges().applied_to(program) == program
