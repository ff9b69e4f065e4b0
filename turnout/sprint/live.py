"""Reading a sprint from Jira, and writing its assignments back as labels."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import Field

from turnout.core.errors import Invalid, NotFound, Refused, TooLarge
from turnout.core.jql import quote
from turnout.core.roles.credentials import ServiceCredentials
from turnout.core.roles.tracker import Person
from turnout.core.settings import Settings
from turnout.sprint.models import MAX_TICKETS, Agent, Model, Plan, Ticket
from turnout.sprint.tickets import JIRA_FIELDS, tickets_from_json

_KEYS_NAMED = 10


class Matches(NamedTuple):
    issues: list[dict[str, Any]]  # as in a saved search: `id`, `key` and `fields`
    has_more: bool  # the limit cut it short


class Backlog(Protocol):
    async def myself(self) -> Person: ...

    async def search(self, jql: str, *, fields: Sequence[str], limit: int) -> Matches: ...

    async def set_label(self, key: str, label: str, *, replacing: Collection[str]) -> bool: ...


class BacklogCredentials(ServiceCredentials):
    """A tracker that has sprints, and answers JQL."""

    @abstractmethod
    def backlog(self, settings: Settings) -> Backlog: ...


class LabelReport(Model):
    changed: list[str] = Field(default_factory=list)
    unchanged: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    failed: dict[str, str] = Field(default_factory=dict)

    @property
    def counts(self) -> str:
        return (
            f"{len(self.changed)} changed, {len(self.unchanged)} as they were, "
            f"{len(self.skipped)} skipped, {len(self.failed)} refused"
        )

    @property
    def refusal(self) -> str | None:
        if not (keys := list(self.failed)):
            return None
        tried = len(self.changed) + len(self.unchanged) + len(keys)
        more = f" and {len(keys) - _KEYS_NAMED:,} more" if len(keys) > _KEYS_NAMED else ""
        named = ", ".join(keys[:_KEYS_NAMED]) + more
        return f"The tickets are routed, but Jira refused {len(keys):,} of {tried:,} labels: {named}."


async def read_query(jira: Backlog, jql: str, *, limit: int = MAX_TICKETS) -> list[Ticket]:
    """All that match, or TooLarge: a partial plan would be mistaken for the whole sprint."""
    found = await jira.search(jql, fields=JIRA_FIELDS, limit=limit)
    if found.has_more:
        raise TooLarge(f"The query matches more than the limit of {limit:,} tickets. Narrow it.")
    return tickets_from_json(found.issues, "Jira's reply").tickets


async def read_sprint(
    jira: Backlog, sprint: str | None = None, *, project: str | None = None, limit: int = MAX_TICKETS
) -> list[Ticket]:
    """`sprint` is an id or a name. Without one, the project's open sprints."""
    sprint, project = (sprint or "").strip(), (project or "").strip()
    if not sprint and not project:
        raise Invalid("Name a sprint, or a project whose open sprints to read.")
    clauses = [f"project = {quote(project)}"] if project else []
    if sprint:
        clauses.append(f"sprint = {sprint if sprint.isascii() and sprint.isdigit() else quote(sprint)}")
    else:
        clauses.append("sprint in openSprints()")
    return await read_query(jira, f"{' AND '.join(clauses)} ORDER BY key ASC", limit=limit)


async def write_labels(jira: Backlog, plan: Plan) -> LabelReport:
    """Safe to repeat, so after `Unavailable` just call it again.

    Flagged tickets are skipped. So are those of an unapproved agent, since a label may start work.
    """
    await jira.myself()  # a bad token is one error, not one for each ticket
    ours = [agent.jira_label for agent in Agent]
    report = LabelReport()
    for detail in plan.result.routing_details:
        key, agent = detail.ticket_id, detail.assigned_agent
        if agent is None or not plan.config.approves(agent):
            report.skipped.append(key)
        elif key.isdigit():  # Jira would take a spreadsheet's row number for some other issue's id
            report.failed[key] = f"{key!r} is not a Jira issue key, such as PILOT-12."
        else:
            try:
                has_changed = await jira.set_label(key, agent.jira_label, replacing=ours)
                (report.changed if has_changed else report.unchanged).append(key)
            except (Invalid, NotFound, Refused) as error:
                report.failed[key] = str(error)
    return report
