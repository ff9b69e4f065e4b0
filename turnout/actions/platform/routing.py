from uuid import UUID

from pydantic import Field

from turnout.actions.registry import Actor, App, Listing, action
from turnout.actions.tools import DESTRUCTIVE, READ, WRITE
from turnout.agents.targets import OptionalTarget
from turnout.core.envelope import ChannelSource
from turnout.core.errors import Forbidden
from turnout.core.fields import Id, Input
from turnout.routing.lessons import NewCorrection
from turnout.routing.reports import DecisionFilter
from turnout.routing.router import Preview
from turnout.routing.rules import NewRule

EXCERPT_CHARS = 300


class OneRule(Input):
    rule_id: Id = Field(description="An id from list_routing_rules.")


class Decisions(Listing, DecisionFilter):
    pass


class ChatPreview(Preview):
    source: ChannelSource = ChannelSource.CHATBOT  # where whoever asks would send it


class Weeks(Input):
    weeks: int = Field(4, ge=1, le=104)


class Replay(OptionalTarget):
    request_id: UUID = Field(description="An id from list_unrouted_requests.")


@action(
    READ,
    admin=True,
    examples=[
        "list the routing rules",
        "which rules are set up for messages?",
        "is there a rule for this keyword",
    ],
)
async def list_routing_rules(app: App, caller: Actor, args: Listing) -> object:
    """List the rules that route requests by keyword, source or category."""
    return await app.rules.page(caller, args.paging, "priority")


@action(
    WRITE,
    admin=True,
    examples=[
        "create a routing rule",
        "route messages containing 'refund' to the refunds agent",
        "whenever someone asks about outages, send it to the ops bot",
        "every request from this source must go to agent 2",
        "anything about contracts belongs with Legal",
        "if the text includes this word, direct it to that agent",
    ],
)
async def create_routing_rule(app: App, caller: Actor, args: NewRule) -> object:
    """Add a rule that sends requests with certain keywords, or from a source, to an agent or recipe."""
    return await app.rules.create(caller, args)


async def _rule(app: App, caller: Actor, args: OneRule) -> str:
    rule = await app.rules.get(caller, args.rule_id)
    return f"Delete routing rule {rule.id}: {rule.condition} goes to {rule.target}"


@action(
    DESTRUCTIVE,
    admin=True,
    target=_rule,
    examples=[
        "delete this routing rule",
        "drop the rule for refunds",
        "stop routing by that keyword, remove its rule",
    ],
)
async def delete_routing_rule(app: App, caller: Actor, args: OneRule) -> object:
    """Remove a routing rule."""
    await app.rules.delete(caller, args.rule_id)
    return {"deleted": args.rule_id}


@action(
    READ,
    examples=[
        "where would this message be routed?",
        "which agent would answer 'I lost my badge'",
        "simulate the routing",
        "try this text on the router without sending it",
        "suppose I sent this question, who would take it",
        "check how a phrase would be routed",
    ],
)
async def preview_routing(app: App, caller: Actor, args: ChatPreview) -> object:
    """Test which agent a message would go to, without sending it."""
    return await app.router.preview(caller, args)


@action(
    READ,
    admin=True,
    examples=[
        "show recent routing decisions",
        "why was this request sent to that agent?",
        "the routing log",
        "explain how my previous message was routed",
    ],
)
async def list_routing_decisions(app: App, caller: Actor, args: Decisions) -> object:
    """Show where recent requests were routed, and why."""
    return await app.routing_reports.decisions(caller, args.paging, args)


@action(
    WRITE,
    examples=[
        "wrong agent, this was for support",
        "that message should have gone to finance",
        "correct a routing mistake",
        "you routed that incorrectly",
        "reassign my last request to the right agent",
    ],
)
async def correct_routing(app: App, caller: Actor, args: NewCorrection) -> object:
    """Tell the router which agent a misrouted request should have had, so that it learns."""
    if not caller.can_confirm:  # else a ticket's text could outrank the router for everybody
        raise Forbidden("Only a person can correct routing, so a run that a webhook started cannot.")
    return await app.lessons.correct(caller, args)


@action(
    READ,
    admin=True,
    examples=[
        "show the routing statistics",
        "how accurate and fast is routing?",
        "what percentage of messages is routed for free, by the cache or the learned tier",
    ],
)
async def get_routing_stats(app: App, caller: Actor, args: Weeks) -> object:
    """Report the router's performance: the share decided without a model, corrections and cache hits."""
    return {
        "weeks": (await app.routing_reports.weeks(caller, args.weeks)).items,
        "cache": await app.router.cache_stats(caller),
    }


@action(
    READ,
    admin=True,
    examples=[
        "show the unrouted queue",
        "which events went unhandled?",
        "is anything parked",
        "messages that no agent handled",
        "what could not be routed",
    ],
)
async def list_unrouted_requests(app: App, caller: Actor, args: Listing) -> object:
    """List the requests that no agent took, with the reasons."""
    page = await app.requests.page(caller, args.paging, sources=(), status="unrouted")
    items = [
        {
            "id": each.id,
            "at": each.created_at,
            "content": each.envelope.content[:EXCERPT_CHARS],
            "reason": each.reason,
        }
        for each in page.items
    ]
    return {"items": items, "next_cursor": page.next_cursor}


async def _request(app: App, caller: Actor, args: Replay) -> str:
    request = await app.requests.get(caller, args.request_id)
    return f"Route request {request.id} again: {request.envelope.content[:EXCERPT_CHARS]}"


@action(
    WRITE,
    admin=True,
    target=_request,
    examples=["replay this request", "send the unrouted message through once more", "retry the parked event"],
)
async def replay_request(app: App, caller: Actor, args: Replay) -> object:
    """Route an unrouted or ignored request again, as things stand now or to a given agent."""
    return await app.requests.replay(caller, args.request_id, args)
