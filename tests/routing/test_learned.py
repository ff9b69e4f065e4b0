"""The learner, on made-up vectors: each topic is a direction, and its messages scatter around it."""

import io
import random
import string
from dataclasses import replace

import numpy as np
import pytest

from turnout.core.errors import Conflict, Invalid, Malformed
from turnout.llm.encoder import unit_rows
from turnout.routing import learned
from turnout.routing.learned import (
    Action,
    Classifier,
    Example,
    Exchange,
    Source,
    Turn,
    probation,
    ridge,
    training,
)
from turnout.routing.learned.similarity import spellings_of

A, B, C, ELSEWHERE = np.eye(64)[:4]
BESIDE_A = 0.8 * A + 0.6 * C
NAMES = {"a": "Agent A", "b": "Agent B"}


class Workspace:
    def __init__(self):
        self.examples, self.vectors, self._chance = [], [], np.random.default_rng(0)

    def message(self, topic):
        text = "".join(self._chance.choice(list(string.ascii_lowercase), 30))
        return text, unit_rows(topic + self._chance.normal(0, 0.05, (1, 64)))[0]

    def add(self, route, topic, count=1, source=Source.MODEL):
        for _ in range(count):
            text, vector = self.message(topic)
            self.examples.append(Example(text, route, source, at=len(self.examples)))
            self.vectors.append(vector)
        return text, vector

    def add_turns(self, previous, route, topic, count):
        self.add(route, topic, count)
        self.examples[-count:] = [replace(each, previous=previous) for each in self.examples[-count:]]

    def train(self):
        return learned.train(self.examples, np.array(self.vectors), encoder="made-up")

    def decide(self, topic, routes=NAMES, after=None):
        stored = Classifier.from_bytes(self.train().to_bytes())
        return learned.decide(stored, *self.message(topic), routes=routes, after=after, audit_share=0)


@pytest.fixture
def workspace():
    settled = Workspace()
    settled.add("a", A, source=Source.DESCRIPTION)
    settled.add("b", B, source=Source.DESCRIPTION)
    settled.add("a", A, 60)
    settled.add("b", B, 60)
    return settled


def test_answers_what_it_knows_and_abstains_otherwise(workspace):
    known = workspace.decide(A)
    assert (known.action, known.route) == (Action.ANSWER, "a")
    assert "Agent A" in known.reasoning
    for topic in (ELSEWHERE, A + B):
        unsure = workspace.decide(topic)
        assert unsure.action == Action.ABSTAIN
        assert 0 <= unsure.confidence < known.confidence <= 1


def test_a_lone_route_does_not_take_everything():
    workspace = Workspace()
    workspace.add("a", A, 200)
    assert workspace.decide(A, {"a": "A"}).action == Action.ANSWER
    assert workspace.decide(ELSEWHERE, {"a": "A"}).action == Action.ABSTAIN


def test_learns_what_is_out_of_scope(workspace):
    assert workspace.decide(BESIDE_A).action == Action.ANSWER
    workspace.add(None, BESIDE_A, 5, Source.WRITTEN)
    assert workspace.decide(BESIDE_A).action == Action.ABSTAIN


def test_a_slip_of_the_model_is_not_learned_but_a_correction_is(workspace):
    slip = workspace.add("b", A)
    corrected = workspace.add("b", A, source=Source.CORRECTION)
    classifier = workspace.train()
    assert classifier.predict(*slip).route == "a"
    assert classifier.predict(*corrected).route == "b"
    assert learned.decide(classifier, *corrected, routes=NAMES, audit_share=0).action == Action.ANSWER


def test_a_deleted_route_goes_at_once_and_its_messages_go_to_the_model(workspace):
    verdict = workspace.decide(A, {"b": "Agent B"})
    assert (verdict.action, verdict.route) == (Action.ABSTAIN, "b")
    assert workspace.decide(B, {"b": "Agent B"}).action == Action.ANSWER
    assert workspace.decide(A, {}).route is None


def test_nothing_is_answered_until_a_new_route_is_trained(workspace):
    assert workspace.decide(A, NAMES | {"c": "Agent C"}).action == Action.PROBATION
    assert learned.decide(None, *workspace.message(A), routes=NAMES).action == Action.ABSTAIN


def test_probation_holds_messages_near_a_newcomer_until_it_has_examples(workspace):
    routes = NAMES | {"c": "Agent C"}
    workspace.add("c", BESIDE_A, source=Source.DESCRIPTION)
    held = workspace.decide(0.9 * A + 0.3 * C, routes)
    assert held.action == Action.PROBATION
    assert "Agent C" in held.reasoning
    assert workspace.decide(B, routes).action == Action.ANSWER
    assert workspace.decide(0.9 * A + 0.3 * C).action == Action.ANSWER  # the newcomer was deleted

    workspace.add("c", BESIDE_A, probation.ENOUGH_EXAMPLES)
    assert workspace.train().on_probation == []
    verdict = workspace.decide(BESIDE_A, routes)
    assert (verdict.action, verdict.route) == (Action.ANSWER, "c")


def test_probation_ends_for_a_route_that_the_model_never_picks(workspace):
    workspace.add("a", BESIDE_A, probation.ENOUGH_CHANCES)
    workspace.add("c", BESIDE_A, source=Source.DESCRIPTION)
    assert workspace.train().on_probation == ["c"]
    workspace.add("a", BESIDE_A, probation.ENOUGH_CHANCES)
    assert workspace.train().on_probation == []


def test_a_new_route_wins_messages_that_the_model_used_to_give_to_another(workspace):
    workspace.add("a", C, 100)
    workspace.add("c", C, source=Source.DESCRIPTION)
    workspace.add("c", C, 10)
    verdict = workspace.decide(C, NAMES | {"c": "Agent C"})
    assert (verdict.action, verdict.route) == (Action.ANSWER, "c")


def test_a_route_keeps_its_own_answers_from_before_its_description(workspace):
    workspace.add("c", C, 30)
    workspace.add("c", C + 2 * ELSEWHERE, source=Source.DESCRIPTION)
    assert workspace.decide(C, NAMES | {"c": "Agent C"}).action == Action.ANSWER


def test_turns_that_stayed_teach_staying_and_no_route_even_when_the_model_slips(workspace):
    assert workspace.decide(ELSEWHERE, after=Exchange("a", "")).turn == Turn.UNSURE
    workspace.add_turns("a", "a", ELSEWHERE, 20)
    workspace.add_turns("a", "b", ELSEWHERE, 1)
    workspace.add_turns("b", "b", ELSEWHERE, 20)

    for last in NAMES:
        stays = workspace.decide(ELSEWHERE, after=Exchange(last, ""))
        assert (stays.action, stays.turn, stays.route) == (Action.ANSWER, Turn.STAYS, last)
    moves = workspace.decide(B, after=Exchange("a", ""))
    assert (moves.action, moves.turn, moves.route) == (Action.ANSWER, Turn.OPENS, "b")
    assert workspace.decide(ELSEWHERE).action == Action.ABSTAIN
    assert workspace.decide(ELSEWHERE, after=Exchange("a", "", doubted=True)).action == Action.ABSTAIN


def test_a_close_call_goes_to_the_model_once_later_turns_would_inherit_it():
    workspace, names = Workspace(), NAMES | {"c": "Agent C"}
    for route, topic in (("a", A), ("b", B), ("c", A + 0.45 * C)):
        workspace.add(route, topic, 20)
    assert workspace.decide(A, names).action == Action.ANSWER

    workspace.add_turns("b", "b", ELSEWHERE, 20)
    assert [workspace.decide(topic, names).action for topic in (A, B)] == [Action.PROBATION, Action.ANSWER]


def test_a_share_of_confident_messages_is_audited(workspace):
    classifier, message, chance = workspace.train(), workspace.message(A), random.Random(0)
    verdicts = [learned.decide(classifier, *message, routes=NAMES, chance=chance) for _ in range(1000)]
    assert 10 <= sum(verdict.action == Action.AUDIT for verdict in verdicts) <= 35
    assert {verdict.route for verdict in verdicts} == {"a"}


@pytest.mark.parametrize(
    ("state", "due"),
    [
        ({"trained_on": 10, "new_answers": 1}, True),
        ({"trained_on": 1000, "new_answers": 5}, False),
        ({"trained_on": 1000, "new_answers": 50}, True),
        ({"trained_on": 1000, "new_answers": 0, "edits": 1}, True),
        ({"trained_on": 1000, "new_answers": 1, "seconds_since": 3600}, True),
        ({"trained_on": 0, "new_answers": 0, "seconds_since": 3600}, False),
    ],
)
def test_when_to_retrain(state, due):
    assert learned.should_retrain(**state) is due


def test_the_stored_form_predicts_the_same_and_holds_no_text(workspace):
    workspace.add("c", BESIDE_A, source=Source.DESCRIPTION)
    classifier = workspace.train()
    loaded = Classifier.from_bytes(classifier.to_bytes())
    assert loaded.encoder == "made-up"
    for message in map(workspace.message, (A, B, BESIDE_A, ELSEWHERE)):
        assert loaded.predict(*message) == classifier.predict(*message)
    assert workspace.examples[5].text.encode() not in classifier.to_bytes()


def test_many_vectors_are_shortened_and_route_the_same(workspace, monkeypatch):
    whole = workspace.train()
    monkeypatch.setattr(training, "_MAX_NUMBERS", 100)
    monkeypatch.setattr(training, "_SHORT_DIMENSIONS", 32)
    stored = workspace.train().to_bytes()
    assert np.load(io.BytesIO(stored))["vectors"].shape == (122, 32)
    for message in map(workspace.message, (A, B, ELSEWHERE)):
        lead = Classifier.from_bytes(stored).predict(*message).lead
        assert lead == pytest.approx(whole.predict(*message).lead, abs=0.05)


def test_damaged_pickled_or_later_bytes_are_refused(workspace):
    def saved(**arrays):
        np.savez(stream := io.BytesIO(), **arrays)
        return stream.getvalue()

    for content in (b"", workspace.train().to_bytes()[:-99], saved(format=np.array(1, dtype=object))):
        with pytest.raises(Malformed):
            Classifier.from_bytes(content)
    with pytest.raises(Conflict, match="later release"):
        Classifier.from_bytes(saved(format=2))


def test_the_hash_of_stored_classifiers_does_not_drift():
    assert spellings_of(["Ab"]).indices.tolist() == [18541, 26833, 40579, 50289, 56986]


def test_the_large_solver_agrees_with_the_exact_one(monkeypatch):
    monkeypatch.setattr(ridge, "_LANDMARKS", 40)
    monkeypatch.setattr(ridge, "_BLOCK", 64)
    monkeypatch.setattr(ridge, "_TARGETS_AT_ONCE", 3)
    texts, vectors = zip(*map(Workspace().message, [A, B, BESIDE_A] * 100), strict=True)
    problem = np.array(vectors), spellings_of(texts), np.full(300, 0.1, np.float32)
    targets = np.eye(4, dtype=np.float32)[np.arange(300) % 3]  # the last route has no example
    targets[0] = [0, 1, 0, 0]
    exact, large = ridge.ridge(*problem), ridge.Iterative(*problem)
    assert np.abs(0.1 * (large.solve(targets) - exact.solve(targets))).max() < 0.03
    assert large.held_out(targets)[0].argmax() == exact.held_out(targets)[0].argmax() == 0


def test_the_exact_solver_copes_with_identical_examples_of_the_highest_weight():
    vectors = np.tile(Workspace().message(A)[1], (1500, 1))
    problem = ridge.ridge(vectors, spellings_of(["same"] * 1500), np.full(1500, 0.02, np.float32))
    assert problem.solve(np.ones((1500, 1), np.float32)).sum() == pytest.approx(1, abs=0.01)


def test_of_alike_messages_the_most_trusted_then_the_newest_stays():
    examples = [
        Example("Pay  my bill", "a", Source.CORRECTION, at=2),
        Example("pay my bill", "b", Source.CORRECTION, at=1),
        Example("PAY MY BILL\n", "b", Source.MODEL, at=3),
        Example("pay my bill?", "b", Source.MODEL),
    ]
    assert learned.select(examples) == [0, 3]


def test_past_the_limit_the_largest_route_loses_its_oldest():
    examples = [Example("a", "a", Source.DESCRIPTION), Example("fix", "a", Source.CORRECTION)]
    examples += [Example(f"{route} {at}", route, Source.MODEL, at) for at, route in enumerate("bbaaaaaa")]
    kept = [examples[row].text for row in learned.select(examples, 6)]
    assert kept == ["a", "fix", "b 0", "b 1", "a 6", "a 7"]


def test_a_description_that_lists_topics_teaches_each():
    listed = learned.describe("7", "people_team", "Handles leave, pay and the 401k.")
    assert listed[0].text.startswith("people team: Handles")
    assert [example.text for example in listed[1:]] == ["Handles leave", "pay", "the 401k."]
    assert len(learned.describe("7", "cards", "Tracks a card that was sent and is late.")) == 1


def test_training_needs_a_route():
    with pytest.raises(Invalid, match="nothing to learn"):
        learned.train([Example("hi", None, Source.MODEL)], np.ones((1, 4), np.float32), encoder="made-up")
