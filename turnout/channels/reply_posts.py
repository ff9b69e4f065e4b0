"""What a reply looks like at each stage."""

import json
from collections.abc import Iterator, Mapping

from turnout.agents.tools.calls import CallView
from turnout.core.loose_json import as_list, as_object
from turnout.core.roles.channel import Button, Post
from turnout.core.roles.comment import Block, Link, Paragraph
from turnout.intake.requests import RequestView

MAX_SOURCES = 5
MAX_ARGUMENT_CHARS = 2000

WORKING = Post(notes=["Working…"])


def draft(request: RequestView, said: str) -> Post:
    return Post(_author(request), said, notes=WORKING.notes)


def question(request: RequestView, said: str, call: CallView) -> Post:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    if len(arguments) > MAX_ARGUMENT_CHARS:
        arguments = f"{arguments[:MAX_ARGUMENT_CHARS]}… ({len(arguments):,} characters in all)"
    who = request.envelope.user.name or "The person who asked"
    return Post(
        _author(request),
        said,
        [Paragraph(call.description, "Confirm")],
        [f"{call.name} {arguments}", f"Only {who} can answer, until {call.expires_at:%H:%M} UTC."],
        [Button("Allow", f"allow {call.id}", "danger"), Button("Decline", f"decline {call.id}")],
    )


def finished(
    request: RequestView, agents: Mapping[int, str], correction: str, public_url: str | None
) -> Post:
    blocks: list[Block] = []
    if request.run_id and not request.is_over:
        run, lead = f"run {request.run_id}", "The triage has started:"
        url = public_url and f"{public_url}/runs/{request.run_id}"
        blocks.append(Link(lead, run, url) if url else Paragraph(f"{lead} {run}"))
    elif request.work_status == "cancelled":
        blocks.append(Paragraph("Stopped."))
    elif problem := request.error or request.reason:
        blocks.append(Paragraph(problem, "Could not answer"))

    notes = [_answered(call) for call in request.tool_calls if call.expires_at]
    if sources := list(dict.fromkeys(_sources(request)))[:MAX_SOURCES]:
        notes.append(f"Sources: {'; '.join(sources)}")

    right, buttons = request.corrected_agent_id, []
    if right in agents and right:
        notes.append(correction or f"This should have gone to {agents[right]}.")
        buttons = [
            Button(f"Ask {agents[right]} now", f"again {request.id}", "primary"),
            Button("Undo", f"undo {request.id}"),
        ]
    elif request.decision and request.decision.tier != "override":
        others = {id: name for id, name in agents.items() if id != request.decision.agent_id}
        buttons = [Button(name, f"correct {request.id} {id}") for id, name in others.items()]
        notes += ["Wrong agent? Say who should have had it:"] if buttons else []
    return Post(_author(request), request.result or "", blocks, notes, buttons)


def _author(request: RequestView) -> str:
    if not (request.decision and request.decision.route_type):
        return ""
    stepped = dict.fromkeys(step.agent_name for step in request.steps if step.agent_name)
    return request.decision.target or ", ".join(stepped) or "Several agents"


def _answered(call: CallView) -> str:
    """What became of a call that needed a confirmation."""
    outcome = "Done" if call.status == "succeeded" else f"Not done ({call.status})"
    return f"{outcome}: {call.description}"


def _sources(request: RequestView) -> Iterator[str]:
    """What the agent's searches gave it, the best first."""
    for call in request.tool_calls:
        for found in map(as_object, as_list(as_object(call.result).get("items"))):
            if call.name in ("search_knowledge", "semantic_search") and found.get("document"):
                place = f"page {found['page']}" if found.get("page") else found.get("heading")
                yield f"{found['document']}, {place}" if place else found["document"]
            elif call.name == "search_codebase" and found.get("path"):
                yield f"{found['repository']} {found['path']}, line {found['start_line']}"
