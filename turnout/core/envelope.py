from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from turnout.core.caller import RequestUser
from turnout.core.db.base import now


class ChannelSource(StrEnum):
    CHATBOT = "chatbot"
    JIRA_TRIGGER = "jira_trigger"
    ISSUE_TRIGGER = "issue_trigger"  # a ticket from any other tracker
    SLACK = "slack"
    WHATSAPP = "whatsapp"
    API = "api"
    WORKFLOW = "workflow"


SOURCE_NAMES = {
    ChannelSource.CHATBOT: "Chat",
    ChannelSource.JIRA_TRIGGER: "Jira",
    ChannelSource.ISSUE_TRIGGER: "Issues",
    ChannelSource.SLACK: "Slack",
    ChannelSource.WHATSAPP: "WhatsApp",
    ChannelSource.API: "API",
    ChannelSource.WORKFLOW: "Workflow",
}
TICKET_SOURCES = (ChannelSource.JIRA_TRIGGER, ChannelSource.ISSUE_TRIGGER)
# Where a person waits for the answer, and may write again.
CHAT_SOURCES = frozenset({ChannelSource.CHATBOT, ChannelSource.SLACK, ChannelSource.WHATSAPP})


class RequestEnvelope(BaseModel):
    """A request from any channel, with its secrets redacted."""

    id: UUID = Field(default_factory=uuid4)
    source: ChannelSource
    content: str
    raw_payload: dict[str, Any] = Field(default_factory=dict)
    user: RequestUser
    workspace_id: UUID
    metadata: dict[str, Any] = Field(default_factory=dict)
    override_agent_id: int | None = None
    override_workflow_id: int | None = None
    conversation_id: UUID | None = None
    previous_agent_id: int | None = Field(
        None, description="The agent that answered last in the conversation."
    )
    previous_doubted: bool = Field(False, description="The choice of that agent was in doubt.")
    last_reply: str = Field("", description="The end of its answer.")
    is_follow_up: bool = False
    without_tools: bool = Field(False, description="The agent may only answer.")
    timestamp: datetime = Field(default_factory=now)
