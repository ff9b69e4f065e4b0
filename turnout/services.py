from typing import Annotated, get_args

from pydantic import Field

from turnout.actions.app import App
from turnout.actions.platform import ACTIONS
from turnout.agents.recipes import Workflows
from turnout.agents.service import Agents
from turnout.agents.tools.calls import Calls
from turnout.agents.tools.discovery import Discovery
from turnout.agents.tools.executor import Executor
from turnout.agents.tools.servers import ToolServers
from turnout.agents.turns import Turns
from turnout.agents.work import Work
from turnout.channels.inbox import ChannelInbox
from turnout.channels.listeners import Listeners
from turnout.channels.messages import Messages
from turnout.channels.notices import Notices
from turnout.channels.presses import Presses
from turnout.channels.relay import ChannelRelay
from turnout.channels.replies import Replies
from turnout.channels.tasks import Tasks
from turnout.chat.events import Events
from turnout.chat.orchestration import Orchestration
from turnout.chat.service import Chat
from turnout.chat.steps import Steps
from turnout.core.db.database import Database
from turnout.core.errors import NotConfigured
from turnout.core.fields import reveal
from turnout.core.jobs import Runner, Timing
from turnout.core.redis import OptionalRedis
from turnout.core.roles.credentials import Credentials
from turnout.core.settings import Settings
from turnout.core.streams import Streams
from turnout.intake.inbox import Inbox
from turnout.intake.polling import TicketPoll
from turnout.intake.relay import Relay
from turnout.intake.requests import Requests
from turnout.intake.trackers import Trackers
from turnout.intake.triggers import Triggers
from turnout.intake.webhook_secrets import WebhookSecrets
from turnout.intake.webhooks import Webhooks
from turnout.integrations.composio.credentials import ComposioCredentials
from turnout.integrations.gitea.credentials import GiteaCredentials
from turnout.integrations.github.credentials import GitHubCredentials
from turnout.integrations.jira.credentials import JiraCredentials
from turnout.integrations.local.host import LocalRepository
from turnout.integrations.local.tracker import TicketFile
from turnout.integrations.slack.credentials import SlackCredentials
from turnout.knowledge.code_search import CodeSearch
from turnout.knowledge.databases import Databases
from turnout.knowledge.documents import Documents
from turnout.knowledge.embedding import Embedder
from turnout.knowledge.folder_sync import FolderSync
from turnout.knowledge.folders import Folders
from turnout.knowledge.memory import Memories
from turnout.knowledge.search import DocumentSearch
from turnout.llm.embeddings import Embeddings
from turnout.llm.models import Models
from turnout.operation.health import Health
from turnout.operation.monitor import Monitor
from turnout.operation.retention import Retention
from turnout.operation.setup_checks import SetupChecks
from turnout.operation.workspaces import Workspaces
from turnout.reports.history import History
from turnout.reports.overview import Overview
from turnout.reports.usage import Reports
from turnout.routing.cache import RoutingCache
from turnout.routing.free_tiers import FreeTiers
from turnout.routing.learned_tier import LearnedTier
from turnout.routing.lessons import Lessons
from turnout.routing.model_tier import ModelTier
from turnout.routing.reports import RoutingReports
from turnout.routing.review import Review
from turnout.routing.router import Router
from turnout.routing.rule_list import Rules
from turnout.routing.trainer import Trainer
from turnout.sprint.service import Sprints
from turnout.triage.attempt import Attempt
from turnout.triage.commands import Commands
from turnout.triage.control import Control
from turnout.triage.following.follower import Follower
from turnout.triage.following.reviser import Reviser
from turnout.triage.following.steering import Steering
from turnout.triage.following.waking import Waking
from turnout.triage.late_writes import LateWrites
from turnout.triage.lost_runs import LostRuns
from turnout.triage.pipeline import Pipeline
from turnout.triage.polling import Poller
from turnout.triage.roles import Roles
from turnout.triage.runs import Runs
from turnout.triage.tables import Run, run_id_of
from turnout.triage.testbeds import Testbeds
from turnout.triage.ticket_names import TicketNames
from turnout.workspaces.auth import Authenticator
from turnout.workspaces.changes import Changes
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import DatabaseCredentials, ModelCredentials
from turnout.workspaces.keys import ApiKeys
from turnout.workspaces.model_terms import ModelTerms
from turnout.workspaces.people import People
from turnout.workspaces.rates import RateLimiter
from turnout.workspaces.repositories import Repositories

# Naming a service's credentials here is all that registers it.
_Kinds = (
    JiraCredentials
    | GitHubCredentials
    | GiteaCredentials
    | ComposioCredentials
    | SlackCredentials
    | ModelCredentials
    | DatabaseCredentials
)

AnyCredentials = Annotated[_Kinds, Field(discriminator="kind")]
CONNECTION_KINDS: tuple[type[Credentials], ...] = get_args(_Kinds)


class Services:
    """Every service, wired once per process, for the API, the command line and the activities alike."""

    def __init__(self, settings: Settings, runner: Runner) -> None:
        if settings.database_url is None:
            raise NotConfigured("TURNOUT_DATABASE_URL is not set.")
        self.settings = settings
        self.runner = runner
        self.db = db = Database(settings.database_url.get_secret_value())
        self.redis = OptionalRedis(reveal(settings.redis_url))
        limiter = RateLimiter(self.redis)
        streams = Streams(self.redis)

        self.monitor = Monitor(db, self.redis, runner)
        self.retention = Retention(db, settings.retention_days)

        self.workspaces = Workspaces(db)
        self.keys = ApiKeys(db)
        self.people = People(db)
        self.changes = Changes(db)
        self.authenticator = Authenticator(settings, db, limiter, self.people)
        self.connections = connections = Connections(settings, db, CONNECTION_KINDS)
        self.repositories = Repositories(settings, db, connections)
        self.model_terms = ModelTerms(db, connections)
        self.models = Models(settings, db, self.model_terms.of)
        self.embeddings = Embeddings(settings)
        self.health = Health(settings, self.models, self.embeddings)

        self._embedder = Embedder(db, self.embeddings)
        self.documents = Documents(db, self._embedder)
        self.folders = Folders(db, runner, Timing.of(settings))
        self.folder_sync = FolderSync(db, connections, self._embedder)
        self.document_search = DocumentSearch(db, self.embeddings, self._embedder)
        self.memories = Memories(db, self.embeddings)
        self.code_search = CodeSearch(settings, db, connections)
        self.databases = Databases(settings, connections, self.models)
        self.reports = Reports(db)
        self.history = History(db)
        self.overview = Overview(db, self.redis, runner, self.models, self.embeddings)

        self.calls = Calls(db, streams, runner)
        self.tool_servers = ToolServers(settings, db, connections, self.embeddings, self.calls)
        self.discovery = Discovery(db, self.embeddings, ACTIONS)

        self.agents = Agents(db, self.discovery)
        self.workflows = Workflows(db)
        self.work = Work(db, streams)
        self.testbeds = Testbeds(settings)

        roles = Roles(settings, connections, TicketFile, LocalRepository)

        def attempt_of(run: Run) -> Attempt:
            return Attempt(
                run, roles, settings, db, connections, self.repositories, self.models, self.testbeds
            )

        self.pipeline = Pipeline(db, attempt_of, runner)
        self.control = Control(db, runner)
        self.follower = Follower(settings, db, attempt_of, self.control)
        self.reviser = Reviser(db, attempt_of, runner)
        self.waking = Waking(settings, db, runner)
        self.steering = Steering(db, attempt_of, self.waking)
        self.late_writes = LateWrites(settings, db, attempt_of, runner)
        self.lost_runs = LostRuns(settings, db, runner)
        ticket_names = TicketNames(db, connections)
        self.runs = Runs(settings, db, ticket_names, self.pipeline, self.steering, self.lost_runs, runner)
        self.sprints = Sprints(settings, db, connections, runner)

        inbox = Inbox(settings, db)
        self.triggers = Triggers(settings, db, connections)
        self.trackers = Trackers(settings, db, connections)
        self.setup_checks = SetupChecks(
            settings,
            db,
            self.health,
            connections,
            self.repositories,
            self.trackers,
            self.workflows,
            self.models,
            limiter,
        )
        commands = Commands(db, self.repositories, attempt_of, self.runs, self.control, self.steering)
        tickets = TicketPoll(settings, db, connections, inbox)
        self.webhook_secrets = WebhookSecrets(settings, db, connections, self.triggers)
        self.poller = Poller(settings, db, tickets, commands, self.control)
        self.webhooks = Webhooks(settings, db, connections, self.webhook_secrets, inbox)
        self.requests = Requests(settings, db, runner, streams, self.work, run_id_of, ticket_names.of_request)
        self.relay = Relay(settings, db, inbox, runner, streams, limiter, self.requests)
        self.chat = Chat(settings, db, self.requests, limiter)
        self.events = Events(self.requests, streams, settings.public_url)

        cache = RoutingCache(self.redis, settings.routing_cache_ttl_hours)
        free_tiers = FreeTiers(cache, LearnedTier(db, self.embeddings), settings.routing_audit_share)
        self.router = Router(db, streams, cache, free_tiers, ModelTier(settings, self.models))
        self.rules = Rules(db)
        self.lessons = Lessons(db, cache)
        self.routing_review = Review(db)
        self.trainer = Trainer(db, self.embeddings, runner, Timing.of(settings))
        self.routing_reports = RoutingReports(db)
        self.orchestration = Orchestration(settings, db, self.models, self.router, self.work)

        app = App(
            agents=self.agents,
            code_search=self.code_search,
            connections=self.connections,
            databases=self.databases,
            discovery=self.discovery,
            document_search=self.document_search,
            documents=self.documents,
            history=self.history,
            lessons=self.lessons,
            memories=self.memories,
            overview=self.overview,
            reports=self.reports,
            repositories=self.repositories,
            requests=self.requests,
            router=self.router,
            routing_reports=self.routing_reports,
            rules=self.rules,
            runs=self.runs,
            sprints=self.sprints,
            tool_servers=self.tool_servers,
            triggers=self.triggers,
            workflows=self.workflows,
        )
        self.executor = Executor(settings, db, self.calls, self.discovery, self.tool_servers, app=app)
        self.turns = Turns(settings, db, self.models, self.work, self.discovery, self.executor)
        self.steps = Steps(settings, db, self.turns, self.work)

        self.channel_inbox = channel_inbox = ChannelInbox(settings, db, connections)
        self.channel_listeners = Listeners(settings, db, connections, channel_inbox)
        notices = Notices(settings, db, connections)
        self.channel_relay = ChannelRelay(settings, db, channel_inbox, notices, runner)
        replies = Replies(settings, db, self.requests, streams, limiter)
        messages = Messages(settings, db, self.chat, replies, runner)
        presses = Presses(
            settings,
            db,
            channel_inbox,
            replies,
            self.requests,
            self.lessons,
            self.calls,
            self.control,
            runner,
        )
        self.channel_tasks = Tasks(settings, db, connections, messages, presses, notices)

    async def aclose(self) -> None:
        await self._embedder.aclose()
        await self.models.close()
        await self.redis.close()
        await self.db.aclose()
