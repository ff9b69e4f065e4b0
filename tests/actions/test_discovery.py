import json

import pytest

from benchmarks.discovery import HELD_OUT, labelled_requests
from tests.commands import turnout
from turnout.agents.tools.discovery import is_greeting
from turnout.core.errors import Unavailable


async def ranked(team, query):
    return [each["name"] for each in (await team.post("/api/actions/search", query=query))["items"]]


async def test_plain_requests_put_their_action_first(one_team):
    wanted = {
        "help me find information about deployments": "search_knowledge",
        "analyze the codebase structure": "search_codebase",
        "send an update to the team": "composio_execute",
        "Create me an agent": "create_agent",
        "What's my token usage this month?": "get_llm_usage_stats",
        "List my recipes": "list_recipes",
    }
    assert {query: (await ranked(one_team, query))[0] for query in wanted} == wanted


async def test_the_right_action_is_in_the_top_three_for_nine_requests_in_ten(one_team):
    requests, search = labelled_requests(HELD_OUT), one_team.services.discovery.search
    found = [[each.name for each in await search(one_team.caller, one.text, limit=3)] for one in requests]
    right = sum(one.route in names for one, names in zip(requests, found, strict=True))
    assert len(requests) >= 120 and right / len(requests) > 0.9


@pytest.mark.parametrize("broken", ["at loading", "in use"])
async def test_keywords_rank_when_the_encoder_fails(one_team, monkeypatch, broken):
    embeddings = one_team.services.embeddings

    def fail(*_):
        raise Unavailable("The encoder is away.")

    if broken == "in use":
        monkeypatch.setattr(await embeddings.require(), "encode", fail)
    else:
        monkeypatch.setattr(embeddings, "require", fail)
    assert (await ranked(one_team, "token usage"))[0] == "get_llm_usage_stats"


def test_only_a_bare_pleasantry_is_a_greeting():
    assert all(map(is_greeting, ["hi", "Good morning, team!", "thanks a lot 🙏", "Hey, what's up?"]))
    assert not any(map(is_greeting, ["yes", "history", "hi, list my agents", "hi " * 9000 + "costs", "?"]))


async def test_eval_tools_writes_a_ranking_for_each_query(tmp_path):
    tools = {"Weather": "Forecasts rain and sun", "Zork": "A tool", "Cook": "Finds dishes to make"}
    (tmp_path / "routes.json").write_text(
        json.dumps([{"name": a, "description": b} for a, b in tools.items()])
    )
    (tmp_path / "train.jsonl").write_text('{"text": "book a flight to Rome", "route": "Zork"}')
    (tmp_path / "eval.csv").write_text("text,route\nneed an umbrella?,Weather\nplane tickets to Oslo,Zork\n")

    done = await turnout("eval", "tools", ".", "--examples", 1, "--out", "out.jsonl", "--json", cwd=tmp_path)

    lines = [json.loads(line)["ranked"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(names[0], len(names)) for names in lines] == [("Weather", 3), ("Zork", 3)]
    assert (done.json["turnout"]["top_1"], done.json["bm25"]["top_1"]) == (1, 0.5)
