from dataclasses import dataclass

from turnout.agents.recipes import Workflows
from turnout.agents.service import Agents
from turnout.agents.tools.discovery import Discovery
from turnout.agents.tools.servers import ToolServers
from turnout.intake.requests import Requests
from turnout.intake.triggers import Triggers
from turnout.knowledge.code_search import CodeSearch
from turnout.knowledge.databases import Databases
from turnout.knowledge.documents import Documents
from turnout.knowledge.memory import Memories
from turnout.knowledge.search import DocumentSearch
from turnout.reports.history import History
from turnout.reports.overview import Overview
from turnout.reports.usage import Reports
from turnout.routing.lessons import Lessons
from turnout.routing.reports import RoutingReports
from turnout.routing.router import Router
from turnout.routing.rule_list import Rules
from turnout.sprint.service import Sprints
from turnout.triage.runs import Runs
from turnout.workspaces.connections import Connections
from turnout.workspaces.repositories import Repositories


@dataclass(frozen=True, kw_only=True)
class App:
    """The services that actions call. The database, the settings and the API keys are left out on purpose."""

    agents: Agents
    code_search: CodeSearch
    connections: Connections
    databases: Databases
    discovery: Discovery
    document_search: DocumentSearch
    documents: Documents
    history: History
    lessons: Lessons
    memories: Memories
    overview: Overview
    reports: Reports
    repositories: Repositories
    requests: Requests
    router: Router
    routing_reports: RoutingReports
    rules: Rules
    runs: Runs
    sprints: Sprints
    tool_servers: ToolServers
    triggers: Triggers
    workflows: Workflows
