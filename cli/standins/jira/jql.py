"""The part of JQL that the stand-in understands. Anything else is a BadQuery, which it answers with 400.

Fields: project, key, issuetype, labels, component and sprint with =, != and IN; created and updated with <,
<=, > and >=. Also AND, parentheses, `sprint in openSprints()`, and ORDER BY key or created.
"""

import operator
import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from cli.standins.jira.records import Issue, Project, Sprint

Test = Callable[[Issue], bool]

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[!<>]=|[\w.-]+|\S""")
_RESERVED = {"and", "or", "not", "in", "is", "order", "by", "empty", "null"}
_ALIASES = {"issuekey": "key", "issue": "key", "id": "key", "type": "issuetype"}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MINUTES = {"w": 10_080, "d": 1_440, "h": 60, "m": 1}

_VALUES: dict[str, Callable[[Issue], list[str]]] = {
    "project": lambda issue: [issue.project.key, issue.project.id],
    "key": lambda issue: [issue.key, issue.id, *issue.former_keys],
    "issuetype": lambda issue: [issue.issue_type],
    "labels": lambda issue: issue.labels,
    "component": lambda issue: issue.components,
    "sprint": lambda issue: [name for sprint in issue.sprints for name in (str(sprint.id), sprint.name)],
}
_ORDERS: dict[str, Callable[[Issue], Any]] = {
    "key": lambda issue: (issue.project.key, int(issue.key.rpartition("-")[2])),
    "created": lambda issue: issue.created,
}


class BadQuery(Exception):
    pass


class Query:
    def __init__(self, jql: str, projects: Collection[Project], sprints: Collection[Sprint]) -> None:
        self._tokens = _TOKEN.findall(jql)[::-1]
        self._known = {
            "project": {name.lower() for project in projects for name in (project.key, project.id)},
            "sprint": {name.lower() for sprint in sprints for name in (str(sprint.id), sprint.name)},
        }
        self._tests = [] if self._peek() in ("", "order") else self._conjunction()
        self._order = self._ordering() if self._accept("order") else [("key", True)]
        if self._tokens:
            raise self._unexpected("AND or ORDER BY")

    @property
    def is_bounded(self) -> bool:
        return bool(self._tests)

    def run(self, issues: Collection[Issue]) -> list[Issue]:
        found = [issue for issue in issues if all(test(issue) for test in self._tests)]
        for field, descending in reversed(self._order):
            found.sort(key=_ORDERS[field], reverse=descending)
        return found

    def _conjunction(self) -> list[Test]:
        tests: list[Test] = []
        while not tests or self._accept("and"):
            if self._accept("("):
                tests += self._conjunction()
                self._expect(")")
            else:
                tests.append(self._clause())
        return tests

    def _clause(self) -> Test:
        field = self._field([*_VALUES, "created", "updated"])
        if field in ("created", "updated"):
            compare, moment = _COMPARISONS[self._expect(*_COMPARISONS)], _moment(self._value())
            return lambda issue: compare(getattr(issue, field), moment)
        relation = self._expect("=", "!=", "in")
        if (field, relation) == ("sprint", "in") and self._accept("opensprints"):
            self._expect("(")
            self._expect(")")
            return lambda issue: any(sprint.is_open for sprint in issue.sprints)
        wanted = {value.lower() for value in (self._list() if relation == "in" else [self._value()])}
        if unknown := wanted - self._known.get(field, wanted):
            raise BadQuery(f"The value '{min(unknown)}' does not exist for the field '{field}'.")

        def test(issue: Issue) -> bool:
            # As in Jira, an empty field is neither equal nor unequal to anything.
            held = {value.lower() for value in _VALUES[field](issue)}
            return bool(held) and held.isdisjoint(wanted) == (relation == "!=")

        return test

    def _list(self) -> list[str]:
        self._expect("(")
        values = [self._value()]
        while self._expect(",", ")") == ",":
            values.append(self._value())
        return values

    def _ordering(self) -> list[tuple[str, bool]]:
        self._expect("by")
        order: list[tuple[str, bool]] = []
        while not order or self._accept(","):
            field = self._field(_ORDERS)
            direction = self._accept("asc", "desc") or ("desc" if field == "created" else "asc")
            order.append((field, direction == "desc"))
        return order

    def _field(self, known: Collection[str]) -> str:
        written = self._value()
        field = _ALIASES.get(written.lower(), written.lower())
        if field not in known:
            raise BadQuery(f"Field '{written}' does not exist or you do not have permission to view it.")
        return field

    def _value(self) -> str:
        token = self._peek()
        if len(token) > 1 and token[0] in "\"'":
            return re.sub(r"\\(.)", r"\1", self._tokens.pop()[1:-1])
        if token in _RESERVED or not re.fullmatch(r"[\w.-]+", token):
            raise self._unexpected("a name or a value")
        return str(self._tokens.pop())

    def _peek(self) -> str:
        return str(self._tokens[-1]).lower() if self._tokens else ""

    def _accept(self, *words: str) -> str:
        return str(self._tokens.pop()).lower() if self._peek() in words else ""

    def _expect(self, *words: str) -> str:
        if word := self._accept(*words):
            return word
        raise self._unexpected(" or ".join(f"'{word}'" for word in words))

    def _unexpected(self, expected: str) -> BadQuery:
        found = f"'{self._tokens[-1]}'" if self._tokens else "the end of the query"
        return BadQuery(f"Error in the JQL Query: Expecting {expected} but got {found}.")


def _moment(value: str) -> datetime:
    try:
        if re.fullmatch(r"-?(\d+[wdhm] ?)+", value):
            minutes = sum(int(count) * _MINUTES[unit] for count, unit in re.findall(r"(\d+)(\w)", value))
            return datetime.now(UTC) + timedelta(minutes=-minutes if value[0] == "-" else minutes)
        pattern = "%Y-%m-%d %H:%M" if " " in value else "%Y-%m-%d"
        return datetime.strptime(value.replace("/", "-"), pattern).replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadQuery(f"Date value '{value}' for field 'created' is invalid.") from None
