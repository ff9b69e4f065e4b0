import re
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from turnout.core.envelope import ChannelSource
from turnout.core.fields import MAX_ID, Id, Input, Name, View
from turnout.routing.alike import normalise
from turnout.routing.intents import Intent

MAX_KEYWORDS = 100
KEYWORD_CHARS = 4000  # of a message, where keywords are looked for


# What the pages call them.
_SHORT_NAMES = {
    "chat": ChannelSource.CHATBOT,
    "jira": ChannelSource.JIRA_TRIGGER,
    "issue": ChannelSource.ISSUE_TRIGGER,
}


def _choices(pattern: str) -> dict[str, set[ChannelSource]]:
    """Each with the sources that it matches. Wildcards, since a regular expression can take long."""
    choices = [each.strip() for each in re.split("[|,]", pattern.lower().replace(".*", "*"))]
    return {
        each: {source for source in ChannelSource if fnmatchcase(source, _SHORT_NAMES.get(each, each))}
        for each in filter(None, choices)
    }


def sources_matching(pattern: str) -> set[ChannelSource]:
    return {source for sources in _choices(pattern).values() for source in sources}


def _names_sources(pattern: str) -> str:
    choices = _choices(pattern) or {pattern: set()}
    if unknown := [each for each, sources in choices.items() if not sources]:
        raise ValueError(
            f"“{unknown[0]}” matches none of {', '.join(ChannelSource)}. "
            "Put a comma or | between sources, and * for any letters"
        )
    return pattern


class NewRule(Input):
    """Every condition that is given must hold. Of the keywords, one is enough."""

    source_pattern: Annotated[Name, AfterValidator(_names_sources)] | None = Field(
        None, description="Such as chat, slack, api, jira or issue, with commas between them."
    )
    intent_keywords: Annotated[list[Name], Field(max_length=MAX_KEYWORDS)] | None = None
    intent_category: Annotated[Intent, BeforeValidator(lambda name: str(name).upper())] | None = None
    target_agent_id: Id | None = None
    target_workflow_id: Id | None = None
    priority: Annotated[int, Field(ge=-MAX_ID, le=MAX_ID, description="The highest is tried first.")] = 0

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.source_pattern or self.intent_keywords or self.intent_category):
            raise ValueError("a rule needs a condition: intent_keywords, source_pattern or intent_category")
        if bool(self.target_agent_id) == bool(self.target_workflow_id):
            raise ValueError("choose either target_agent_id or target_workflow_id")
        return self


class RuleView(View):
    id: int
    source_pattern: str | None
    intent_keywords: list[str]
    intent_category: str | None
    target_agent_id: int | None
    target_workflow_id: int | None
    priority: int
    created_at: datetime


class Wording:
    """A message, prepared once for every rule's keywords."""

    def __init__(self, text: str) -> None:
        self.text = normalise(text[:KEYWORD_CHARS])
        self.words = set(re.findall(r"\w+", self.text))


class Matcher:
    def __init__(self, rule: RuleView) -> None:
        self.rule = rule
        self._sources = sources_matching(rule.source_pattern or "*")
        # Scripts with no spaces have no whole words to look for.
        self._keywords = [
            (keyword, set(re.findall(r"\w+", keyword)) if keyword[0] < "\u0e00" else None)
            for keyword in map(normalise, rule.intent_keywords)
        ]

    def reasoning(self, source: ChannelSource, wording: Wording, intent: Intent) -> str | None:
        """Why the rule applies, if it does."""
        rule = self.rule
        if source not in self._sources or rule.intent_category not in (None, intent):
            return None
        keyword = next((each for each, words in self._keywords if _holds(wording, each, words)), None)
        if self._keywords and not keyword:
            return None
        reasons = (
            rule.source_pattern and f"the source is {source}",
            keyword and f'the message says "{keyword}"',
            rule.intent_category and f"its category is {intent}",
        )
        return f"Rule {rule.id} applies: {' and '.join(filter(None, reasons))}."


def _holds(wording: Wording, keyword: str, words: set[str] | None) -> bool:
    return (words is None or words <= wording.words) and keyword in wording.text
