from decimal import Decimal

from turnout.sprint import routing
from turnout.sprint.models import Agent, Config, Governance, Ticket

BACKEND, FRONTEND, DB, DEVOPS, SECURITY = Agent

MAPPINGS = {
    BACKEND: ["backend", "api", "c++"],
    FRONTEND: ["frontend", "UI", "design system"],
    DB: ["db", "schema", "c"],
    DEVOPS: ["devops", "ci/cd"],
    SECURITY: ["security", "auth", ".net"],
}
CONFIG = Config(
    label_mappings=MAPPINGS, governance=Governance(approved_domain_agents=[BACKEND, FRONTEND, DB, SECURITY])
)

SPRINT = [
    Ticket(
        id="P-1",
        summary="Limit refunds",
        type="Story",
        labels=["backend", "api"],
        components=["API"],
        description='One, "two"\nthe API',
    ),
    Ticket(id="P-2", summary="Café builds", type="Infrastructure", labels=["devops"]),
    Ticket(
        id="P-3", summary="Slow history", type="Bug", labels=["api", "perf"], components=["Orders", "API"]
    ),
    Ticket(id="P-4", summary="Form errors", type="Bug", labels=["api", "ui"]),
]


def plan_of(tickets=SPRINT, threshold="0.6", config=CONFIG):
    return routing.route(tickets, config, installed=[BACKEND], threshold=Decimal(threshold))
