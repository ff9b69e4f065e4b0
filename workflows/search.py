"""The search attributes by which runs can be found in the Temporal UI."""

from uuid import UUID

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

WORKSPACE = SearchAttributeKey.for_keyword("TurnoutWorkspace")
TICKET = SearchAttributeKey.for_keyword("TurnoutTicket")
STEP = SearchAttributeKey.for_keyword("TurnoutStep")

ALL = (WORKSPACE, TICKET, STEP)


def findable_by(workspace_id: UUID, ticket: str | None) -> TypedSearchAttributes:
    values = {WORKSPACE: str(workspace_id), TICKET: ticket}
    return TypedSearchAttributes([SearchAttributePair(key, value) for key, value in values.items() if value])
