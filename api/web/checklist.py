from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fastapi import APIRouter, Depends, Response

from api.web.connections import health_of
from api.web.filters import label
from api.web.pages import PageRoute, Visit, require_admin
from turnout.core.db.paging import Paging
from turnout.core.roles.credentials import HostCredentials, TrackerCredentials
from turnout.workspaces.findings import Finding

router = APIRouter(prefix="/setup", route_class=PageRoute, dependencies=[Depends(require_admin)])


@dataclass
class Row:
    name: str
    path: str  # in the API
    health: Finding | None


@dataclass
class Step:
    text: str
    why: str
    href: str
    rows: Sequence[Row] = ()  # it is done when there are some, and all are known to work
    is_done: bool = False  # of a step with nothing to check

    @property
    def status(self) -> str:
        found = {row.health and row.health.status for row in self.rows}
        if "failed" in found:
            return "failed"
        return "done" if self.is_done or (found and None not in found) else "waiting"


@router.get("")
async def checklist(visit: Visit) -> Response:
    app, caller = visit.app, visit.caller
    connections = (await app.connections.page(caller, Paging())).items
    trackers, hosts = app.connections.kinds(TrackerCredentials), app.connections.kinds(HostCredentials)

    def rows_of(kinds: Collection[str]) -> list[Row]:
        return [
            Row(label(each.kind), f"/api/connections/{each.id}", health_of(each))
            for each in connections
            if each.kind in kinds
        ]

    model = await app.setup_checks.model_view(caller)
    models = [Row(model.name, "/api/model", model.health)] if model.name else []
    repositories = [
        Row(each.full_name, f"/api/repositories/{each.id}", each.health)
        for each in (await app.repositories.page(caller, Paging())).items
    ]
    triggers = [
        Row(each.project_key, f"/api/triggers/{each.id}", each.health)
        for each in (await app.triggers.page(caller, Paging())).items
    ]
    routing = [
        Step(
            "Connect a model",
            "OpenAI, or any server with the same API.",
            "/setup/connections" if model.connection_id else "/setup/connections/new/model",
            models,
        ),
        Step(
            "Add an agent",
            "A name and a description are enough for routing.",
            "/setup/agents/new",
            is_done=len((await app.agents.page(caller, Paging(2))).items) > 1,
        ),
        Step(
            "Send a message",
            "See where it goes, and correct it if that is wrong.",
            "/",
            is_done=bool((await app.chat.conversations(caller, Paging(1))).items),
        ),
        Step(
            "Connect Slack",
            "Optional: people then ask where they already talk.",
            "/setup/slack",
            rows_of(["slack"]),
        ),
    ]
    triage = [
        Step(
            "Connect a tracker",
            f"Where bugs are filed: {', '.join(map(label, trackers))}.",
            "/setup/connections",
            # If Jira is connected too, a code host is probably not used as a tracker.
            rows_of(trackers.keys() - hosts.keys()) or rows_of(trackers),
        ),
        Step(
            "Connect a code host",
            f"{', '.join(map(label, hosts))}. One connection can be both tracker and host.",
            "/setup/connections",
            rows_of(hosts),
        ),
        Step(
            "Add a repository",
            "Where a project's bugs are fixed.",
            "/setup/repositories" if repositories else "/setup/repositories/new",
            repositories,
        ),
        Step(
            "Add a trigger",
            "It sends the project's new bugs to the triage.",
            "/setup/triggers" if triggers else "/setup/triggers/new",
            triggers,
        ),
        Step(
            "Triage a ticket",
            "A dry run makes the plan and the diff, and writes nothing outside.",
            "/runs/new",
            is_done=bool((await app.runs.page(caller, Paging(1), status="succeeded")).items),
        ),
    ]
    return await visit.show(
        "setup/checklist", lists={"Route messages": routing, "Turn bugs into pull requests": triage}
    )
