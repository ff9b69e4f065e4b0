import json

import pytest

from cli.standins.model import Calls
from cli.standins.server import Reply
from tests.actions.desk import call, statuses
from tests.deployment import eventually
from turnout.agents.turns import MAX_REPLIES
from turnout.llm import text_calls
from turnout.llm.messages import ToolSpec

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def new_agent(name):
    return "create_agent", {"name": name, "description": f"For {name}"}


async def test_a_write_is_described_then_run_and_can_be_read_afterwards(any_desk):
    desk, team = any_desk, any_desk.team
    desk.replies = [Calls([new_agent("Refunds")], text="One moment."), "I made it."]

    turn = await team.chat("Create me an agent for refunds")

    running, ended = turn.all("tool_call")
    assert (running["status"], running["permission"], running["result"]) == ("running", "write", None)
    assert running["description"] == 'Create agent: name "Refunds", description "For Refunds"'
    assert (ended["status"], ended["result"]["name"]) == ("succeeded", "Refunds")
    assert await desk.agent_names() == ["Refunds"]
    assert (
        turn.done["text"]
        == "".join(each["text"] for each in turn.all("token"))
        == "One moment.\n\nI made it."
    )
    assert (
        (await team.request(turn.request_id))["tool_calls"] == [ended] == await team.items("/api/tool-calls")
    )
    assert ended["position"] == len("One moment.\n\n")
    assert desk.offered(0)[0] == "create_agent" and len(desk.offered(0)) == 15
    assert json.loads(desk.told)["name"] == "Refunds"


async def test_the_router_can_choose_the_default_agent(desk):
    await desk.agent()
    decision = (await desk.team.post("/api/requests", content="What did we spend this month?"))["decision"]
    assert (decision["agent_id"], decision["tier"], decision["fallback"]) == (desk.assistant, "llm", False)


async def test_a_greeting_and_an_agent_without_tools_load_none(desk):
    await desk.turn(content="Hello there, how are you?")
    await desk.turn(content="List my agents", agent_id=await desk.agent())
    await desk.turn(content="Hello, list my agents")
    assert [bool(desk.offered(number)) for number in range(3)] == [False, False, True]


async def test_the_model_can_search_for_more_tools(desk):
    await desk.turn(call("search_tools", query="check the system's health"), content="List my recipes")
    assert "get_system_health" not in desk.offered(0)
    assert desk.offered(1)[0] == "get_system_health" and len(desk.offered(1)) == 15


async def test_a_follow_up_gets_the_tools_of_its_conversation(desk):
    desk.replies = ["Shall I erase your memories?"]
    first = await desk.team.chat("I want my stored memories gone")
    await desk.team.chat("yes please", conversation_id=first.conversation_id)
    assert "clear_memory" in desk.offered()


async def test_an_agent_has_only_its_own_tools(desk):
    agent = await desk.agent(tools=["List_Agents"])
    calls = [new_agent("Sneaky"), ("list_agents", {}), ("search_tools", {"query": "create an agent"})]

    request = await desk.turn(Calls(calls), agent_id=agent)

    assert desk.offered() == ["list_agents"]
    assert statuses(request) == ["failed", "succeeded", "succeeded"]
    assert [each["name"] for each in request["tool_calls"][2]["result"]] == ["list_agents"]
    refusal = await desk.api.patch(f"/api/agents/{agent}", json={"tools": ["list_agent"]})
    assert "Did you mean list_agents" in refusal.json()["detail"]


async def test_a_member_is_neither_offered_nor_allowed_an_admins_tools(desk, member):
    await desk.team.post("/api/actions/list_agents/run")
    request = await desk.turn(Calls([new_agent("Mine")]), content="Create an agent", api=member)

    assert "create_agent" not in desk.offered(0)
    assert statuses(request) == ["refused"] and await desk.agent_names() == []
    assert [each["name"] for each in (await member.get("/api/tool-calls")).json()["items"]] == [
        "create_agent"
    ]


async def test_mistakes_go_back_to_the_model(desk):
    mistakes = {
        "Did you mean list_agents": ("list_agent", {}),
        "get_agent(agent_id): agent_id: Field required": ("get_agent", {}),
        "workspace_id: Extra inputs": ("list_agents", {"workspace_id": "another"}),
        "not valid JSON": ("list_agents", '{"limit": '),
        "one JSON object": ("list_agents", "[1]"),
        "nested more than": ("list_agents", '{"a":' * 50 + "1" + "}" * 50),
        "no agent with id 999999": ("get_agent", {"agent_id": 999_999}),
        "no tool named ''": ("", {}),
    }

    request = await desk.turn(Calls(list(mistakes.values())), Calls([("list_agents", "")]))

    told = [each["content"] for each in desk.asked[1]["messages"] if each["role"] == "tool"]
    assert [wanted for wanted, text in zip(mistakes, told, strict=True) if wanted not in text] == []
    assert statuses(request) == ["failed"] * len(mistakes) + ["succeeded"]
    assert request["result"] == "Done."


async def test_a_turn_makes_ten_writes_at_most(desk):
    writes = [new_agent(f"Agent {number}") for number in range(11)]
    request = await desk.turn(Calls(writes[:6]), Calls([*writes[6:], ("list_agents", {})]))
    assert statuses(request) == ["succeeded"] * 10 + ["refused", "succeeded"]
    assert len(await desk.agent_names()) == 10


async def test_a_model_that_never_stops_is_stopped(desk):
    request = await desk.turn(*[call("get_memory_stats")] * 50)
    assert len(desk.asked) == MAX_REPLIES
    assert request["work_status"] == "failed" and "still calling tools" in request["error"]


async def test_a_model_without_native_calls_writes_them_as_text(desk):
    desk.team.model.takes_tools = False
    desk.replies = [
        'Looking. <tool_call>{"name": "list_agents", "arguments": {}}</tool_call> Guessing.',
        "One.",
    ]

    turn = await desk.team.chat("List my agents")

    assert "- list_agents(limit?, cursor?)" in desk.asked[-1]["messages"][0]["content"]
    assert desk.told.startswith("Result of list_agents") and "Assistant" in desk.told
    assert turn.done["text"] == "".join(each["text"] for each in turn.all("token")) == "Looking. \n\nOne."


@pytest.mark.parametrize(
    ("reply", "said", "names"),
    [
        ('{"tool": "known", "args": {"b": 1}}', "", ["known"]),
        ('\n```json\n{"name": "known"}\n```', "", ["known"]),
        ('So <tool_call>{"name": "known"}<tool_call>{"name": "b", oops', "So ", ["known", "b"]),
        ('{"name": "Ada", "born": 1815}', None, []),
        ("a < b, and <tool> is no call <tool_", None, []),
        ("```python\nx = 1\n```", None, []),
    ],
)
def test_no_part_of_a_written_call_is_streamed(reply, said, names):
    tools = [ToolSpec(name="known", description="Known.", parameters={})]
    text, calls = text_calls.split(reply, tools)
    sieve = text_calls.Sieve(tools)
    assert (text, [each.name for each in calls]) == (reply if said is None else said, names)
    assert all(text.startswith(sieve.sift(letter)) for letter in reply)


async def test_a_retried_model_call_keeps_what_was_said_and_done_before(desk):
    def then_fail_once(messages):
        desk.team.model.refuse("POST", "/v1/chat/completions", Reply(503, {}), times=1)
        return Calls([new_agent("Once")], text="First.")

    desk.replies = [then_fail_once, "Second."]
    turn = await desk.team.chat("Create an agent")

    after_reset = [
        data["text"] for kind, data, _ in turn.events[turn.kinds.index("reset") :] if kind == "token"
    ]
    assert "".join(after_reset) == turn.done["text"] == "First.\n\nSecond."
    assert await desk.agent_names() == ["Once"]


async def test_temporal_shows_each_call_and_holds_no_argument(desk):
    request = await desk.turn(call("store_memory", text=f"My llama's token is {SECRET}"))

    assert SECRET not in json.dumps([request, desk.asked])
    assert request["tool_calls"][0]["arguments"] == {"text": "My llama's token is [REDACTED]"}
    history = await desk.team.deployment.history(f"work-api-{request['id']}-1")
    assert b'"store_memory"' in [event.user_metadata.summary.data for event in history.events]
    assert not any(b"llama" in event.SerializeToString() for event in history.events)


async def test_a_recipes_agents_use_their_tools_but_start_no_recipe(desk):
    steps = [{"agent_id": desk.assistant, "prompt": prompt} for prompt in ("Count agents", "Report")]
    recipe = (await desk.team.post("/api/workflows", name="Census", steps=steps))["id"]
    again = call("execute_recipe", recipe_id=recipe)

    request = await desk.turn(call("list_agents"), "One.", again, "There is one.", workflow_id=recipe)

    assert [(each["step"], each["status"]) for each in request["tool_calls"]] == [
        (1, "succeeded"),
        (2, "refused"),
    ]
    assert [step["output"] for step in request["steps"]] == ["One.", "There is one."]
    assert request["result"] == "There is one."


async def test_the_learned_tier_knows_a_platform_request_from_the_start(desk):
    await desk.agent("Travel")
    await desk.api.patch("/api/routing/learning", json={"learning": True})

    async def learned():
        decision = await desk.team.post("/api/routing/preview", content="List all my agents")
        return decision["tier"] == "learned" and decision

    assert (await eventually(learned, 30))["agent_id"] == desk.assistant


async def test_a_write_that_breaks_after_its_commit_is_not_made_again(desk, monkeypatch):
    monkeypatch.setattr("turnout.actions.platform.agents._brief", lambda _: 1 / 0)
    assert statuses(await desk.turn(Calls([new_agent("A")] * 2))) == ["interrupted", "refused"]
