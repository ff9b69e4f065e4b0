from contextlib import nullcontext

import pytest

from cli.standins.jira import Transition
from cli.standins.server import Reply, lose_reply
from turnout.core.errors import Refused, Unavailable

TRANSITIONS = ".*/transitions"


@pytest.mark.parametrize("target", ["In Review", " in  review", "10001", "Submit for review"])
async def test_moves_by_status_id_or_transition_name(client, issue, target):
    await client.move_to(issue.key, target)
    assert issue.status == "In Review"


async def test_a_status_wins_over_a_transition_of_the_same_name(jira, client, issue):
    jira.project().transitions.insert(0, Transition("5", "In Review", "Done"))
    await client.move_to(issue.key, "In Review")
    assert issue.status == "In Review"


async def test_finds_a_translated_status(jira, client, issue):
    way = {
        "id": "31",
        "name": "Prüfen",
        "to": {"id": "10001", "name": "Prüfung", "untranslatedName": "In Review"},
    }
    jira.refuse("GET", TRANSITIONS, Reply(json={"transitions": [way]}))
    await client.move_to(issue.key, "In Review")
    assert issue.status == "In Review"


async def test_a_second_try_succeeds_after_a_lost_reply(jira, client, issue):
    jira.interfere("POST", TRANSITIONS, lose_reply, times=1)
    with pytest.raises(Unavailable):
        await client.move_to(issue.key, "In Review")

    await client.move_to(issue.key, "In Review")

    assert [request.method for request, _ in jira.exchanges].count("POST") == 1


async def test_succeeds_when_somebody_else_gets_there_first(jira, client, issue):
    def overtake(request, serve):
        issue.status = "In Review"
        return serve()

    jira.interfere("POST", TRANSITIONS, overtake)
    await client.move_to(issue.key, "In Review")
    assert [reply.status for request, reply in jira.exchanges if request.method == "POST"] == [400]


async def test_names_the_status_and_the_offers_when_there_is_no_way(jira, client, issue):
    jira.remove_way_to("In Review")
    with pytest.raises(Refused, match=r"still in To Do.*Start work \(to In Progress\), Finish \(to Done\)"):
        await client.move_to(issue.key, "In Review")
    assert issue.status == "To Do"


async def test_explains_an_empty_list(jira, client, issue):
    jira.project().permissions.remove("TRANSITION_ISSUES")
    with pytest.raises(Refused, match=r"still in To Do.*no transitions.*Transition Issues permission"):
        await client.move_to(issue.key, "In Review")


async def test_names_required_fields_unless_another_way_needs_none(jira, client, issue):
    jira.project().transitions = [Transition("31", "Hand over", "In Review", ("Reviewer", "Estimate"))]
    with pytest.raises(Refused, match=r"still in To Do.*Hand over requires Reviewer, Estimate"):
        await client.move_to(issue.key, "In Review")

    jira.project().transitions.append(Transition("32", "Quick review", "In Review"))
    await client.move_to(issue.key, "In Review")
    assert issue.status == "In Review"


async def test_passes_on_a_validators_objection(jira, client, issue):
    jira.refuse("POST", TRANSITIONS, Reply(400, {"errorMessages": ["Log your work first."]}))
    with pytest.raises(Refused, match=r"move PILOT-1 to In Review.*Log your work first"):
        await client.move_to(issue.key, "In Review")


@pytest.mark.parametrize("after", [None, "In Review"])
async def test_the_check_of_a_status_agrees_with_the_move(jira, client, issue, after):
    start = after or "To Do"
    jira.project().transitions = [
        Transition("1", "Ship", "Done", only_from=start),
        Transition("2", "Resume", "In Progress", only_from="Done"),
    ]
    for target, works in {"Done": True, "ship": True, "Shipp": False, "In Progress": False}.items():
        issue.status = start
        for step in (
            client.check_status("PILOT", target, ["Bug"], after=after),
            client.move_to(issue.key, target),
        ):
            with nullcontext() if works else pytest.raises(Refused, match=target):
                assert "Warning" not in (await step or "")


async def test_a_merged_status_that_may_be_a_transition_is_a_warning_until_it_can_be_tried(client, issue):
    found = await client.check_status("PILOT", "Finish", ["Bug"], after="In Review")
    assert found.startswith("Warning: A Bug in PILOT has no status Finish")
