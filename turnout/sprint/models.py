"""Tickets, config and results. Each travels as JSON, under the camelCase names that the manual lists."""

import unicodedata
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from turnout.core.errors import NotFound

DEFAULT_THRESHOLD = Decimal("0.6")
MAX_TICKETS = 50_000
MAX_TERMS = 1_000
MAX_NAME_LENGTH = 255


class Agent(StrEnum):
    BACKEND = "backend-coding-agent"
    FRONTEND = "frontend-coding-agent"
    DB = "db-coding-agent"
    DEVOPS = "devops-coding-agent"
    SECURITY = "security-coding-agent"

    @property
    def domain(self) -> str:
        return self.removesuffix("-coding-agent")

    @property
    def config_file(self) -> str:
        return f".{self.domain}-agent.json"

    @property
    def jira_label(self) -> str:
        return f"turnout-{self}"


def fold(text: str) -> str:
    """The form in which names and words are compared: case, width, spacing and a full stop do not count."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return folded.rstrip(". ") or folded


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)]
Names = Annotated[list[str], AfterValidator(lambda names: [name.strip() for name in names if name.strip()])]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True
    )


class Ticket(Model):
    id: Name
    summary: str = ""
    type: str = ""
    labels: Names = Field(default_factory=list)
    components: Names = Field(default_factory=list)
    description: str = ""


class Governance(Model):
    approved_domain_agents: list[Agent] = Field(default_factory=list)


class Config(Model):
    label_mappings: dict[Agent, Annotated[list[Name], Field(max_length=MAX_TERMS)]]
    governance: Governance = Governance()

    def approves(self, agent: Agent) -> bool:
        return agent in self.governance.approved_domain_agents


class Flag(Model):
    ticket_id: str
    reason: Literal["low-confidence", "tie"]
    top_score: float
    top_agent: Agent | None
    candidates: list[Agent]


class Detail(Model):
    ticket_id: str
    status: Literal["assigned", "flagged"]
    assigned_agent: Agent | None
    confidence: float
    scores: dict[Agent, float]


class Result(Model):
    """What `--json` prints. Its scores are rounded, so nothing may be decided from them."""

    assignments: dict[Agent, list[str]]
    flagged: list[Flag]
    routing_details: list[Detail]
    warnings: list[str]


class Plan(Model):
    """A result with all that it came from: enough to store, then explain, settle or print it anywhere."""

    version: Literal[1] = 1
    tickets: list[Ticket]
    config: Config
    threshold: Decimal
    installed: list[Agent]
    result: Result
    settled: dict[str, Agent] = Field(default_factory=dict)

    def ticket(self, ticket_id: str) -> Ticket:
        wanted = fold(ticket_id)
        for ticket in self.tickets:
            if fold(ticket.id) == wanted:
                return ticket
        raise NotFound(f"There is no ticket {ticket_id[:60]!r} among the {len(self.tickets):,} routed.")

    def missing_agents(self) -> list[Agent]:
        """Those that have tickets and are not installed."""
        return [each for each in Agent if self.result.assignments[each] and each not in self.installed]
