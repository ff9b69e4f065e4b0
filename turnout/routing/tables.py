from datetime import datetime
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import JSON, ForeignKey, Index, Text, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import IDS_NEVER_REUSED, Document, Owned, Table
from turnout.core.payloads import Tier
from turnout.routing.decision import CountedAs, RouteType
from turnout.workspaces.findings import Finding

MAX_LESSON_CHARS = 2000  # the encoder reads less than this


class Decision(Owned):
    """The audit trail. Its agent and workflow ids outlive what they name."""

    __tablename__ = "routing_decisions"
    __table_args__ = (
        UniqueConstraint("request_id", "round"),
        Index(None, "workspace_id", "id"),
        Index(None, "workspace_id", "created_at"),
        Index(None, "workspace_id", "was_corrected", "id"),
        Index(None, "workspace_id", "tier", "id"),
        Index(None, "workspace_id", "counted_as", "id"),
        Index(None, "workspace_id", "agent_id", "id"),
        Index(None, "workspace_id", "route_type"),
        IDS_NEVER_REUSED,
    )
    noun = "decision"

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[UUID] = mapped_column(ForeignKey("requests.id"))
    round: Mapped[int]
    source: Mapped[str]
    envelope_hash: Mapped[str]
    excerpt: Mapped[str]
    tier: Mapped[Tier] = mapped_column(Text)
    counted_as: Mapped[CountedAs] = mapped_column(Text, server_default="none")
    route_type: Mapped[RouteType | None] = mapped_column(Text)
    agent_id: Mapped[int | None]
    workflow_id: Mapped[int | None]
    target: Mapped[str | None]
    confidence: Mapped[float]
    reasoning: Mapped[str]
    cached: Mapped[bool]
    fallback: Mapped[bool]
    doubted: Mapped[bool] = mapped_column(server_default=false())
    intent_category: Mapped[str]
    latency_ms: Mapped[float]
    audit_agreed: Mapped[bool | None]  # set if the model was asked although the learned tier was sure
    was_corrected: Mapped[bool] = mapped_column(default=False)
    corrected_agent_id: Mapped[int | None]


class Trigger(Owned):
    __tablename__ = "triggers"
    __table_args__ = (Index(None, "workspace_id", "project_key"), IDS_NEVER_REUSED)
    noun = "trigger"

    id: Mapped[int] = mapped_column(primary_key=True)
    connection_id: Mapped[int] = mapped_column(ForeignKey("connections.id"))
    tracker_connection_id: Mapped[int | None] = mapped_column(
        "jira_connection_id", ForeignKey("connections.id")
    )
    trigger_id: Mapped[str | None] = mapped_column(unique=True)  # a forwarder's own id for it
    project_key: Mapped[str]
    issue_types: Mapped[list[str]] = mapped_column(JSON)
    agent_id: Mapped[int | None] = mapped_column(ForeignKey("agents.id"))
    workflow_id: Mapped[int | None] = mapped_column(ForeignKey("workflows.id"))
    polled_at: Mapped[datetime | None]  # tickets made before this have been fetched
    comments_polled_at: Mapped[datetime | None]
    poll_failure: Mapped[Finding | None] = mapped_column(Document(Finding))


class Rule(Owned):
    __tablename__ = "routing_rules"
    __table_args__ = (Index(None, "workspace_id"), IDS_NEVER_REUSED)
    noun = "rule"

    id: Mapped[int] = mapped_column(primary_key=True)
    source_pattern: Mapped[str | None]
    intent_keywords: Mapped[list[str]] = mapped_column(JSON)
    intent_category: Mapped[str | None]
    target_agent_id: Mapped[int | None] = mapped_column(ForeignKey("agents.id", ondelete="CASCADE"))
    target_workflow_id: Mapped[int | None] = mapped_column(ForeignKey("workflows.id", ondelete="CASCADE"))
    priority: Mapped[int]


RULE_ORDER = (Rule.priority.desc(), Rule.id)  # in which they are tried


class Lesson(Owned):
    """A training example: the model tier's answer, a review of one, an import or a correction."""

    __tablename__ = "routing_lessons"
    __table_args__ = (Index(None, "workspace_id", "message_hash"), Index(None, "agent_id"), IDS_NEVER_REUSED)
    noun = "example"

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]
    text: Mapped[str]
    message_hash: Mapped[str]
    agent_id: Mapped[int | None] = mapped_column(ForeignKey("agents.id", ondelete="CASCADE"))
    corrected_request_id: Mapped[UUID | None] = mapped_column(unique=True)  # it outlives the request
    user_id: Mapped[str | None]  # who made the correction
    previous_agent_id: Mapped[int | None]  # inside a conversation; it outlives the agent
    last_reply: Mapped[str | None]


class StoredSuspect(BaseModel):
    lesson_id: int
    rival_agent_id: int | None
    lead: float


class StoredClassifier(Table):
    __tablename__ = "routing_classifiers"

    workspace_id: Mapped[UUID] = mapped_column(ForeignKey("workspaces.id"), primary_key=True)
    content: Mapped[bytes]
    suspects: Mapped[list[StoredSuspect] | None] = mapped_column(Document(list[StoredSuspect]))


class StoredVector(Table):
    """Saves training from encoding every example again."""

    __tablename__ = "routing_vectors"

    workspace_id: Mapped[UUID] = mapped_column(ForeignKey("workspaces.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)  # a hash of the encoder's identity and the text
    vector: Mapped[bytes]
