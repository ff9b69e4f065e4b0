"""The whole product in the test's own process, on real Temporal and Redis."""

import asyncio
import inspect
import json
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

import httpx2
from sqlalchemy import update
from temporalio.service import RPCError

from api.server import listen, serving
from cli.demo import project
from cli.demo.world import post, stand_ins
from cli.runtime.access import opened
from cli.runtime.ports import LOOPBACK
from cli.runtime.programs import with_bubblewrap
from cli.runtime.servers import RedisServer, TemporalServer
from cli.serve import url_of
from cli.standins.composio import ComposioStandIn
from turnout.core.caller import Caller
from turnout.core.jobs import WORKER_QUEUES
from turnout.core.outside.http import authorities
from turnout.core.roles.feed import PullNews
from turnout.core.settings import Settings
from turnout.operation.workspaces import NewWorkspace
from turnout.routing.lessons import LearningChanges
from turnout.services import Services
from turnout.triage.following.tables import FollowedPull
from turnout.triage.tables import Run
from turnout.workspaces.keys import NewKey
from worker.workers import in_background, work
from workflows.search import WORKSPACE

QUICK = {
    "first_retry_seconds": 0.05,
    "step_attempts": 3,
    "owed_seconds": 60,
    "poll_seconds": 0,
    "shutdown_seconds": 1,
    "retention_days": 0,
    "encryption_keys": "a key for tests that is long enough to be accepted",
    "allow_private_addresses": True,
    "allow_local_paths": True,
    "api_rate_per_minute": 100_000,
    "routing_audit_share": 0,
    "wrong_keys_per_minute": 100_000,
}


async def eventually(probe, seconds=90):
    """The probe's first true result. The limit only ends a test that would hang."""
    async with asyncio.timeout(seconds):
        while True:
            began, result = time.monotonic(), probe()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            # Probes share a process with the product, and must leave it most of the time.
            await asyncio.sleep(min(0.03 + 8 * (time.monotonic() - began), 0.25))


@dataclass
class Deployment:
    url: str
    services: Services
    temporal: TemporalServer
    redis: RedisServer
    composio: ComposioStandIn

    def client(self, key=None):
        headers = {"X-API-Key": key} if key else {}
        return httpx2.AsyncClient(
            base_url=self.url, headers=headers, timeout=90, trust_env=False, verify=authorities()
        )

    @asynccontextmanager
    async def team(self, folder, *, connect=True):
        workspace = await self.services.workspaces.create(NewWorkspace(name=f"team-{uuid.uuid4()}"))
        caller = Caller.operator(workspace.id)
        await self.services.lessons.switch(
            caller, LearningChanges(learning=False)
        )  # so that tiers are certain
        key = await self.services.keys.create(caller, NewKey(name="tests", role="admin"))
        async with self.client(key.key) as api:
            with stand_ins(folder / workspace.name) as world:
                team = Team(self, caller, key.key, api, world)
                if connect:
                    team.connection = await world.connect(api, run_tests=False)  # most tests need no proof
                try:
                    yield team
                finally:
                    await self._stop_background_work(workspace.id)

    async def _stop_background_work(self, workspace_id):
        """A later test's stand-in may get this one's port."""
        async with self.services.db.write() as session:
            for table, idle in ((FollowedPull, {"due_at": None}), (Run, {"unanswered_writes": 0})):
                await session.execute(update(table).filter_by(workspace_id=workspace_id).values(idle))
        client = await self.services.runner.client()
        rechecks = client.list_workflows(f"WorkflowType='Recheck' AND {WORKSPACE.name}='{workspace_id}'")
        pulls = await self.services.waking.jobs(Run.workspace_id == workspace_id)
        for workflow_id in [each.workflow_id for each in pulls] + [each.id async for each in rechecks]:
            with suppress(RPCError):  # it has ended
                await client.get_workflow_handle(workflow_id).terminate()

    async def history(self, workflow_id):
        return await (await self.services.runner.client()).get_workflow_handle(workflow_id).fetch_history()


class Team:
    def __init__(self, deployment, caller, key, api, world):
        self.deployment, self.caller, self.key, self.api, self.world = deployment, caller, key, api, world
        self.services = deployment.services
        self.jira, self.github, self.model = world.jira, world.github, world.model
        self.connection = None

    async def post(self, path, /, **body):
        return await post(self.api, path, **body)

    async def get(self, path, /, **query):
        response = await self.api.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    async def items(self, path, /, **query):
        return (await self.get(path, **query))["items"]

    async def member(self, **fields):
        return (await self.post("/api/keys", name="member", **fields))["key"]

    @property
    def webhook(self):
        return f"/api/jira/webhook/{self.connection['id']}"

    async def deliver(self, issue):
        body, headers = self.jira.delivery(issue, self.connection["webhook_secret"])
        return await self.api.post(self.webhook, content=body, headers=headers)

    async def report(self, issue=None):
        """Announce a bug, and give it with its run's id."""
        issue = issue or self.world.report_bug()
        request = await self.request((await self.deliver(issue)).json()["request_id"], until="run_id")
        return issue, request["run_id"]

    async def triage(self, issue=None):
        issue, run_id = await self.report(issue)
        return issue, await self.ended(run_id)

    async def ended(self, run_id):
        """The run, once its workflow has nothing left to do."""

        async def finished():
            run = await self.get(f"/api/runs/{run_id}")
            return run["ended_at"] and run

        async def has_had_its_first_look():
            due_at = await self.next_look(run)
            return not due_at or due_at > datetime.fromisoformat(run["ended_at"])

        await self.services.runner.wait_for((run := await eventually(finished))["workflow_id"], 90)
        if run["pull_state"] == "open":
            await eventually(has_had_its_first_look)
        return await finished()

    async def look_at(self, run):
        """Returns once a look at its pull request, begun after this call, has ended."""
        waking, news = (
            self.services.waking,
            PullNews(repository=project.NAME, number=run["pull_request"]["number"]),
        )
        jobs = await waking.make_due(self.caller.workspace_id, news)
        due_at = await self.next_look(run)
        await waking.wake(jobs)

        async def has_looked():
            return await self.next_look(run) != due_at

        await eventually(has_looked)

    async def next_look(self, run):
        async with self.services.db.read() as session:
            return (await session.get(FollowedPull, run["id"])).due_at

    async def request(self, request_id, until=None):
        """The request, once it has this field, or else once nothing more will happen to it."""

        async def settled():
            found = await self.get(f"/api/requests/{request_id}")
            return (found["is_over"] or (until and found[until])) and found

        return await eventually(settled)

    async def chat(self, content, *, api=None, **fields):
        async with (api or self.api).stream(
            "POST", "/api/chat", json={"content": content, **fields}
        ) as response:
            assert response.status_code == 200, await response.aread()
            return Turn([event async for event in events_of(response)])

    def pulls(self, state="open"):
        return [pull for pull in self.github.pulls(project.NAME) if pull.state == state]

    def branches(self):
        return sorted(set(self.github.branches(project.NAME)) - {"main"})


async def events_of(response):
    """Each server-sent event as (kind, data, id)."""
    fields = {}
    async for line in response.aiter_lines():
        name, _, value = line.partition(": ")
        if name:
            fields[name] = value
        elif fields:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
            fields = {}


class Turn:
    def __init__(self, events):
        self.events, self.kinds = events, [kind for kind, _, _ in events]
        self.accepted, self.decision, self.done = (
            self.all(kind)[0] for kind in ("accepted", "decision", "done")
        )
        self.request_id, self.conversation_id = self.accepted["request_id"], self.accepted["conversation_id"]

    def all(self, wanted):
        return [data for kind, data, _ in self.events if kind == wanted]


def own_comments(issue):
    return [comment.body for comment in issue.comments if comment.own]


@asynccontextmanager
async def deployed(folder, database_url, *, workers=True, **settings):
    """Runs in a task of its own, because a fixture's set-up and tear-down do not share one."""
    ready, done = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def host():
        async with AsyncExitStack() as stack:
            temporal = await stack.enter_async_context(TemporalServer(folder / "temporal"))
            redis = await stack.enter_async_context(RedisServer(folder / "redis"))
            composio = stack.enter_context(ComposioStandIn())
            listener = listen(LOOPBACK, 0)
            places = {
                "data_dir": folder,
                "database_url": database_url,
                "temporal_address": temporal.address,
                "redis_url": redis.url,
                "composio_base_url": composio.url,
                "public_url": url_of(listener),
            }
            services, client = await stack.enter_async_context(
                opened(await with_bubblewrap(Settings(**QUICK | places | settings)), migrate=True)
            )
            await client.client()
            if workers:
                await stack.enter_async_context(in_background(work(client, services, *WORKER_QUEUES)))
            await stack.enter_async_context(serving(listener, services, client))
            ready.set_result(Deployment(url_of(listener), services, temporal, redis, composio))
            await done.wait()

    task = asyncio.create_task(host())
    await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield task.result() if task.done() else ready.result()
    finally:
        done.set()
        await task
