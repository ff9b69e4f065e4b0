"""Every platform action, run for real: in its own workspace, and with that one's ids from another."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace
from uuid import UUID

import pytest
from mcp import Client, StdioServerParameters

from tests.actions.desk import Desk, call
from tests.commands import TURNOUT, turnout
from turnout.actions import registry
from turnout.actions.platform import ACTIONS
from turnout.actions.tools import DESTRUCTIVE, READ
from turnout.agents.tools.tool import Permission

MARK = "zanzibar"


async def furnish(desk, tmp_path):
    """One of everything, each bearing the mark. Gives each action's arguments."""
    team, composio = desk.team, desk.team.deployment.composio
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript(f"CREATE TABLE ports (name); INSERT INTO ports VALUES ('{MARK}')")
    await team.post("/api/connections", kind="database", url=f"sqlite:///{tmp_path}/shop.db")
    await team.post("/api/connections", kind="composio", api_key=composio.api_key, user_id=composio.user_id)
    agent, spare = {"agent_id": await desk.agent(MARK)}, {"agent_id": await desk.agent(f"{MARK} too")}
    steps = [agent | {"prompt": "Answer"}]
    recipe = {"recipe_id": (await team.post("/api/workflows", name=MARK, steps=steps))["id"]}
    rule = await team.post("/api/routing/rules", intent_keywords=[MARK], target_agent_id=agent["agent_id"])
    document = await team.post("/api/documents/text", name=f"{MARK}.md", content=f"Our port is {MARK}.")
    await team.post("/api/memories", text=f"My port is {MARK}")
    routed = await desk.turn(content=MARK, **agent)
    script, team.model.script = team.model.script, lambda messages: "Nothing of use."
    unrouted = await team.post("/api/requests", content=f"{MARK}ish")
    failed = await team.post("/api/runs", issue_key=team.world.report_bug().key, dry_run=True)
    await team.ended(failed["id"])
    team.model.script = script
    port, run = {"query": "port"}, {"run_id": failed["id"]}
    return {
        **dict.fromkeys(("search_knowledge", "semantic_search", "recall_memory", "list_tools"), port),
        "search_codebase": {"query": "total"},
        "query_database": {"question": "Which ports are there?"},
        "upload_document": {"name": "new.md", "content": "New"},
        "generate_document": {"title": "Report", "content": "All is well."},
        "delete_document": {"document_id": document["id"]},
        "store_memory": {"text": "I like tea"},
        "create_agent": {"name": "New", "description": "New"},
        "get_agent": agent,
        "update_agent": agent | {"instructions": "Be brief."},
        "assign_tools_to_agent": agent | {"tools": ["search_knowledge"]},
        "delete_agent": spare,
        "create_recipe": {"name": "New", "steps": steps},
        **dict.fromkeys(("get_recipe", "execute_recipe", "delete_recipe"), recipe),
        "create_routing_rule": {"intent_keywords": ["new"], "target_agent_id": agent["agent_id"]},
        "delete_routing_rule": {"rule_id": rule["id"]},
        "preview_routing": {"content": MARK},
        "correct_routing": {"request_id": routed["id"], "correct_agent_id": agent["agent_id"]},
        "replay_request": {"request_id": unrouted["request_id"]} | agent,
        "start_triage": {
            "issue_key": failed["issue_key"],
            "dry_run": True,
            "jira_connection_id": team.connection["id"],
        },
        **dict.fromkeys(("get_triage_run", "cancel_triage_run", "rerun_triage"), run),
        "route_sprint": {"jql": "project = PILOT"},
        "composio_execute": {"tool_slug": "GMAIL_FETCH_EMAILS", "arguments": {"query": "a"}},
    }


async def perform(desk, action, arguments):
    """Outside a turn where that is allowed, since it is quicker."""
    if action.permission != DESTRUCTIVE:
        desk.replies = [json.dumps({"sql": "SELECT name FROM ports"})]
        return (await desk.api.post(f"/api/actions/{action.name}/run", json=arguments)).json()
    request_id = await desk.start(call(action.name, **arguments))
    async for event in desk.team.services.events.follow(desk.team.caller, UUID(request_id)):
        if event.kind == "tool_call" and event.data["status"] == "awaiting_confirmation":
            await desk.answer(event.data, True)
    return (await desk.team.request(request_id))["tool_calls"][0]


async def test_every_action_works_at_home_and_reaches_nothing_from_another_workspace(desk, tmp_path):
    arguments = await furnish(desk, tmp_path)
    in_order = [each for level in Permission for each in ACTIONS if each.permission == level]
    first_destructive = next(each for each in in_order if each.permission == DESTRUCTIVE)

    async with desk.team.deployment.team(tmp_path) as team:
        stranger = await Desk.of(team)
        for action in in_order:
            given = arguments.get(action.name, {})
            outcome = await perform(stranger, action, given)
            assert MARK not in json.dumps([outcome["result"], outcome["error"]]).lower(), action.name
            if '_id"' in json.dumps(given):
                assert outcome["status"] == "failed" and " no " in outcome["error"], outcome

    errors = {}
    for action in in_order:
        if action is first_destructive:  # work that is still going on would use up the model's replies
            for request in await desk.team.items("/api/requests"):
                await desk.team.request(request["id"])
            for run in await desk.team.items("/api/runs"):
                await desk.team.ended(run["id"])
        outcome = await perform(desk, action, arguments.get(action.name, {}))
        errors[action.name] = outcome["error"]
        if action.name in ("search_knowledge", "recall_memory", "query_database", "list_unrouted_requests"):
            assert MARK in json.dumps(outcome["result"]), outcome
    assert "has ended already" in errors.pop("cancel_triage_run")
    assert {name: error for name, error in errors.items() if error} == {}


async def test_the_actions_marked_for_admins_are_those_that_refuse_a_member(desk, member):
    allowed = {each["name"] for each in (await member.get("/api/actions?limit=1000")).json()["items"]}
    assert allowed == {each.name for each in ACTIONS if not each.admin_only}
    for action in ACTIONS:
        if action.permission == READ and not action.parameters.get("required"):
            outcome = (await member.post(f"/api/actions/{action.name}/run", json={})).json()
            assert outcome["status"] == ("refused" if action.admin_only else "succeeded"), outcome


def test_start_up_finds_a_wrong_action():
    class Chosen(registry.Nothing):
        workspace_id: int

    @registry.action(DESTRUCTIVE, examples=[])
    async def careless(app, caller, args: Chosen):
        return args.workspace_id

    with pytest.raises(TypeError) as raised:
        registry.declared_in(SimpleNamespace(careless=careless, one=ACTIONS[0], again=ACTIONS[0]))
    for fault in ("twice", "two examples", "choose workspace_id", "would destroy"):
        assert fault in str(raised.value)


async def test_turnout_mcp_serves_the_official_client_under_the_keys_role(desk, tmp_path):
    env = {"TURNOUT_URL": desk.team.deployment.url, "TURNOUT_API_KEY": await desk.team.member()}
    async with Client(StdioServerParameters(command=str(TURNOUT), args=["mcp"], env=env)) as editor:
        names = {tool.name for tool in (await editor.list_tools()).tools}
        stored = await editor.call_tool("store_memory", {"text": "I like tea"})
        refused = [await editor.call_tool(name, {}) for name in ("clear_memory", "list_team_members")]

    assert names == {each.name for each in ACTIONS if each.permission != DESTRUCTIVE and not each.admin_only}
    assert json.loads(stored.content[0].text)["text"] == "I like tea"
    assert all(each.is_error for each in refused)
    assert [each["status"] for each in await desk.team.items("/api/tool-calls")] == [
        "refused",
        "refused",
        "succeeded",
    ]
    wrong = await turnout("mcp", cwd=tmp_path, env=env | {"TURNOUT_API_KEY": "wrong"})
    assert (wrong.status, wrong.out) == (1, "") and "unknown or revoked" in wrong.err
