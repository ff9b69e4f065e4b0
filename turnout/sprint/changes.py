"""What would change a ticket's outcome. Each suggestion is tried on the scorer before it is made."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

from turnout.sprint.models import Agent, Config, Ticket, fold
from turnout.sprint.scoring import BOOSTED_TYPES, Scorecard, Scorer, rounded, scored_labels

_MOST_NAMES_TRIED = 10
_MOST_EDITS = 4


class _Edit(NamedTuple):
    words: str
    field: str
    value: Any


def changes(ticket: Ticket, card: Scorecard, config: Config, threshold: Decimal) -> list[str]:
    scorer = Scorer(config, threshold)
    if card.agent:
        return [*_ways_to_lose(ticket, card, scorer), *_threshold_that_flags(card)]
    most = max(_MOST_EDITS // len(card.leaders), 1)
    ways: list[str] = []
    for agent in card.leaders:
        ways += _mappings_that_assign(ticket, agent, config, threshold)[:most]
        ways += _edits_that_assign(ticket, agent, config, scorer)[:most]
    if len(card.leaders) == 1:
        met = math.floor(card.top * 100) / 100
        ways.append(f"Lower the threshold to {met:g}: {_result(card.leaders[0], card)}")
    return ways


def _result(agent: Agent | None, card: Scorecard) -> str:
    if agent:
        return f"goes to {agent} with {rounded(card.top):.2f}."
    return f"flagged{' as a tie' if len(card.leaders) > 1 else ''} at {rounded(card.top):.2f}."


def _sentence(words: str, after: Scorecard) -> str:
    return f"{words[0].upper()}{words[1:]}: {_result(after.agent, after)}"


def _edited(ticket: Ticket, *edits: _Edit) -> Ticket:
    return ticket.model_copy(update={edit.field: edit.value for edit in edits})


def _ways_to_lose(ticket: Ticket, card: Scorecard, scorer: Scorer) -> Iterator[str]:
    score = card.scores[card.leaders[0]]
    edits = [
        _Edit(f"remove the {noun} {hit!r}", field, [name for name in getattr(ticket, field) if name != hit])
        for noun, field, hits in [
            ("label", "labels", score.labels),
            ("component", "components", score.components),
        ]
        for hit in list(dict.fromkeys(hits))[:_MOST_NAMES_TRIED]
    ]
    edits += [
        _Edit("change the type to Task", "type", "Task"),
        _Edit("take the keywords out of the description", "description", ""),
    ]
    for edit in edits:
        if (after := scorer.judge(_edited(ticket, edit))).agent != card.agent:
            yield _sentence(edit.words, after)


def _threshold_that_flags(card: Scorecard) -> Iterator[str]:
    if card.top < 1:
        above = (math.floor(card.top * 100) + 1) / 100
        yield f"Raise the threshold to {above:g}: {_result(None, card)}"


def _edits_that_assign(ticket: Ticket, agent: Agent, config: Config, scorer: Scorer) -> list[str]:
    """Those that take the fewest steps, each step to a different field."""
    edits = list(_edits_towards(ticket, agent, config))
    for steps in range(1, 5):
        ways = [
            _sentence(" and ".join(edit.words for edit in chosen), after)
            for chosen in combinations(edits, steps)
            if len({edit.field for edit in chosen}) == steps
            and (after := scorer.judge(_edited(ticket, *chosen))).agent is agent
        ]
        if ways:
            return ways
    return []


def _edits_towards(ticket: Ticket, agent: Agent, config: Config) -> Iterator[_Edit]:
    terms = config.label_mappings.get(agent, [])
    own = set(map(fold, terms))
    for noun, names in [("label", scored_labels(ticket)), ("component", ticket.components)]:
        field, present = f"{noun}s", set(map(fold, names))
        # Jira's labels hold no spaces.
        fresh = [term for term in terms if fold(term) not in present and (noun != "label" or " " not in term)]
        kept = [name for name in names if fold(name) in own]
        if fresh:
            yield _Edit(f"add the {noun} {fresh[0]!r}", field, [*names, fresh[0]])
        if kept and kept != names:
            yield _Edit(f"remove every {noun} but {', '.join(map(repr, dict.fromkeys(kept)))}", field, kept)
        elif names and not kept and fresh:
            yield _Edit(f"replace the {field} with {fresh[0]!r}", field, fresh[:1])
    if types := BOOSTED_TYPES.get(agent):
        yield _Edit(f"change the type to {types[0]}", "type", types[0])
    if terms:
        yield _Edit(
            f"mention {terms[0]!r} in the description", "description", f"{ticket.description} {terms[0]}"
        )


def _mappings_that_assign(ticket: Ticket, agent: Agent, config: Config, threshold: Decimal) -> list[str]:
    """Giving the agent one of the ticket's unclaimed names or, if none is enough, all of them."""
    claimed = {fold(term) for terms in config.label_mappings.values() for term in terms}
    names = dict.fromkeys([*scored_labels(ticket), *ticket.components])
    unclaimed = [name for name in names if fold(name) not in claimed][:_MOST_NAMES_TRIED]

    def giving(added: list[str]) -> list[str]:
        mappings = config.label_mappings | {agent: [*config.label_mappings.get(agent, []), *added]}
        after = Scorer(config.model_copy(update={"label_mappings": mappings}), threshold).judge(ticket)
        words = f"add {', '.join(map(repr, added))} to labelMappings for {agent.domain}"
        return [_sentence(words, after)] if after.agent is agent else []

    return [way for name in unclaimed for way in giving([name])] or giving(unclaimed)
