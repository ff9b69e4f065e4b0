import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sprint.samples import BACKEND, CONFIG, DB, DEVOPS, FRONTEND, MAPPINGS, SECURITY, SPRINT, plan_of
from turnout.core.errors import Conflict, Invalid, NotFound
from turnout.sprint.explain import explain
from turnout.sprint.models import Agent, Plan, Ticket
from turnout.sprint.routing import settle

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
words = st.sampled_from([*(term for terms in MAPPINGS.values() for term in terms), "API", "misc", "ü"])
tickets = st.lists(
    st.builds(
        Ticket,
        id=st.uuids().map(str),
        type=st.sampled_from(["", "Bug", "schema", "Security", "DEVOPS"]),
        labels=st.lists(words, max_size=7),
        components=st.lists(words, max_size=4),
        description=st.lists(words | st.text(max_size=5), max_size=5).map(" ".join),
    ),
    max_size=8,
)
thresholds = st.sampled_from(["0", "0.35", "0.6", "1"])


def result_for(threshold="0.6", config=CONFIG, **fields):
    return plan_of([Ticket(id="T-1", **fields)], threshold, config).result


def scores(**fields):
    return {agent: score for agent, score in result_for(**fields).routing_details[0].scores.items() if score}


def test_the_result_has_its_exact_shape_and_wording():
    def detail(ticket_id, agent, confidence, scores):
        return {
            "ticketId": ticket_id,
            "status": "assigned" if agent else "flagged",
            "assignedAgent": agent,
            "confidence": confidence,
            "scores": dict.fromkeys(Agent, 0) | scores,
        }

    assert plan_of().result.model_dump(mode="json") == {
        "assignments": {
            "backend-coding-agent": ["P-1"],
            "frontend-coding-agent": [],
            "db-coding-agent": [],
            "devops-coding-agent": ["P-2"],
            "security-coding-agent": [],
        },
        "flagged": [
            {
                "ticketId": "P-3",
                "reason": "low-confidence",
                "topScore": 0.35,
                "topAgent": BACKEND,
                "candidates": [BACKEND],
            },
            {
                "ticketId": "P-4",
                "reason": "tie",
                "topScore": 0.2,
                "topAgent": None,
                "candidates": [BACKEND, FRONTEND],
            },
        ],
        "routingDetails": [
            detail("P-1", BACKEND, 0.8, {BACKEND: 0.8}),
            detail("P-2", DEVOPS, 0.6, {DEVOPS: 0.6}),
            detail("P-3", None, 0.35, {BACKEND: 0.35}),
            detail("P-4", None, 0.2, {BACKEND: 0.2, FRONTEND: 0.2}),
        ],
        "warnings": [
            "GOVERNANCE: ticket P-2 routed to devops-coding-agent which is not in approvedDomainAgents. "
            "Human review recommended.",
            "WARNING: devops-coding-agent has 1 ticket(s) assigned but does not appear to be installed "
            "(expected config file: .devops-agent.json). The plan file will include an installation note.",
        ],
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"labels": ["API", "ui", "backend"]}, {BACKEND: 0.27, FRONTEND: 0.13}),
        ({"labels": ["api", "turnout-db-coding-agent"]}, {BACKEND: 0.4}),
        ({"components": ["Design  System", "a", "b", "public api"]}, {FRONTEND: 0.08}),
        ({"components": ["\uff21\uff30\uff29", "Api."]}, {BACKEND: 0.3}),
        ({"type": "vulnerability"}, {SECURITY: 0.2}),
        ({"type": "MIGRATION"}, {DB: 0.2}),
        ({"type": "Security review"}, {}),
        ({"summary": "api"}, {}),
        ({"description": "The API, the backend and the UI."}, {BACKEND: 0.1, FRONTEND: 0.1}),
        ({"description": "rapid apis, author, user_api, asp.net, c#"}, {}),
        ({"description": "In C++, on CI/CD"}, {BACKEND: 0.1, DEVOPS: 0.1}),
        ({"description": "(.NET) design\nsystem"}, {FRONTEND: 0.1, SECURITY: 0.1}),
        ({"labels": ["db"], "components": ["db"], "type": "Schema", "description": "db"}, {DB: 1}),
    ],
)
def test_each_signal(fields, expected):
    assert scores(**fields) == expected


def test_the_threshold_is_compared_exactly_and_not_as_shown():
    assert result_for("0.8", labels=["api"], components=["api"], description="api").assignments[BACKEND]
    shown_as_meeting = Ticket(id="T-1", labels=["api", "api", "x"])
    plan = plan_of([shown_as_meeting], "0.27")
    assert plan.result.flagged[0].top_score == 0.27
    assert "leads with 0.267, under the threshold of 0.27" in explain(plan, "T-1").outcome


def test_equal_scores_tie_however_they_add_up():
    [flag] = result_for("0.1", components=["api"], type="Schema", description="db").flagged  # 0.3, 0.2 + 0.1
    assert (flag.reason, flag.candidates) == ("tie", [BACKEND, DB])
    [flag] = result_for("0").flagged
    assert (flag.reason, flag.top_score, flag.candidates) == ("tie", 0, list(Agent))


def test_the_library_refuses_what_the_readers_would():
    with pytest.raises(Invalid, match="Ticket 5: duplicate id 'p-2', first used by ticket 2"):
        plan_of([*SPRINT, Ticket(id="p-2")])
    with pytest.raises(Invalid, match="outside 0 to 1"):
        plan_of(threshold="1.01")


@quick
@given(tickets, thresholds)
def test_scores_are_bounded_and_each_ticket_appears_once(tickets, threshold):
    result = plan_of(tickets, threshold).result
    placed = [
        *(each for ids in result.assignments.values() for each in ids),
        *(f.ticket_id for f in result.flagged),
    ]
    assert sorted(placed) == sorted(ticket.id for ticket in tickets)
    assert [detail.ticket_id for detail in result.routing_details] == [ticket.id for ticket in tickets]
    for detail in result.routing_details:
        assert all(0 <= score <= detail.confidence <= 1 for score in detail.scores.values())


@quick
@given(tickets, thresholds, st.randoms())
def test_order_does_not_matter(tickets, threshold, random):
    def shuffled(items):
        return random.sample(list(items), len(items))

    def unordered(result):
        entries = [*result.routing_details, *result.flagged]
        return sorted([*(entry.model_dump_json() for entry in entries), *result.warnings])

    mixed = [
        each.model_copy(update={"labels": shuffled(each.labels), "components": shuffled(each.components)})
        for each in shuffled(tickets)
    ]
    mappings = {agent: shuffled(terms) for agent, terms in shuffled(MAPPINGS.items())}
    config = CONFIG.model_copy(update={"label_mappings": mappings})
    assert unordered(plan_of(mixed, threshold, config).result) == unordered(
        plan_of(tickets, threshold).result
    )


def test_a_stored_plan_can_be_settled_again_and_differently():
    plan = Plan.model_validate_json(plan_of().model_dump_json())
    assert plan == plan_of()

    settled = settle(plan, "p-3", DEVOPS)
    assert settled.result.assignments[DEVOPS] == ["P-2", "P-3"]
    assert [flag.ticket_id for flag in settled.result.flagged] == ["P-4"]
    assert settled.result.warnings[1].startswith("GOVERNANCE: ticket P-3")
    assert "has 2 ticket(s)" in settled.result.warnings[2]
    assert "A person then gave it to devops-coding-agent" in explain(settled, "P-3").outcome
    assert plan == plan_of()
    assert settle(settled, "P-3", DEVOPS) == settled
    assert settle(settled, "P-3", BACKEND) == settle(plan, "P-3", BACKEND)


def test_only_a_flagged_ticket_can_be_settled():
    with pytest.raises(Conflict, match="not flagged"):
        settle(plan_of(), "P-1", DB)
    with pytest.raises(NotFound):
        settle(plan_of(), "P-9", DB)


def test_an_explanation_gives_shares_and_what_would_change_them():
    flagged = explain(plan_of(), "P-3")
    assert flagged.agents[BACKEND].labels.model_dump() == {"share": 0.2, "matched": ["api"]}
    assert flagged.agents[BACKEND].components.share == 0.15
    assert flagged.changes[0] == (
        "Add 'perf', 'Orders' to labelMappings for backend: goes to backend-coding-agent with 0.70."
    )
    assert flagged.changes[-1].startswith("Lower the threshold to 0.35:")
    assert not any("threshold" in change for change in explain(plan_of(), "P-4").changes)
    assert explain(plan_of(), "P-2").changes == [
        "Remove the label 'devops': flagged at 0.20.",
        "Change the type to Task: flagged at 0.40.",
        "Raise the threshold to 0.61: flagged at 0.60.",
    ]
