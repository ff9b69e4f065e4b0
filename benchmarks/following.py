"""What following pull requests costs: the wait for an acknowledgement, GitHub's allowance, and history.

    python -m benchmarks.following [--pulls 200]

Exits 1 if a target is missed.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median
from uuid import uuid4

import httpx2
from temporalio import activity
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Worker

from benchmarks.cluster import UNLIMITED, machine_load
from benchmarks.dev_stack import dev_stack
from cli.demo import project
from cli.demo.github_pull_page import GitHubPullPage
from cli.demo.world import World, post, stand_ins
from cli.runtime.servers import TemporalServer
from turnout.core.jobs import PullJob, Timing
from turnout.core.payloads import Sighting
from turnout.core.roles.comment import Comment
from turnout.core.settings import Settings
from turnout.integrations.github.credentials import GitHubCredentials
from turnout.triage.following.follower import pause_between_looks
from worker.workers import SANDBOX
from workflows.follow_pull import FollowPullRequest

ACKNOWLEDGED_SECONDS = 5
HOURLY_ALLOWANCE = 5000
HISTORY_WARNING = 10_240  # events. Temporal ends a workflow at five times that
REVIEWS = 10
IDLE_POLLS = 2

SETTINGS = Settings(allow_private_addresses=True)


async def open_pulls(api: httpx2.AsyncClient, world: World, count: int) -> None:
    await world.connect(api, run_tests=False)
    # With no public address set, the connection knows only the webhook's path.
    world.host_connection["webhook_url"] = str(api.base_url.join(world.host_connection["webhook_url"]))
    world.send_reviews()
    for _ in range(count):
        await post(api, "/api/runs", issue_key=world.jira.add_issue(project.SUMMARY, project.DESCRIPTION).key)
    while (await api.get("/api/runs/outcomes")).json()["runs"].get("running"):
        await asyncio.sleep(2)
    assert len(world.github.pulls(project.NAME)) == count, "every triage opens its pull request"


async def idle(world: World) -> bool:
    """While all are fresh, which is when they are read most often."""
    github, seconds = world.github, IDLE_POLLS * SETTINGS.poll_seconds
    await asyncio.sleep(SETTINGS.poll_seconds + 10)  # the first reads fill the cache
    spent, made = github.spent, len(github.exchanges)
    await asyncio.sleep(seconds)
    spent, made = (
        (now - then) * 3600 / seconds for now, then in ((github.spent, spent), (len(github.exchanges), made))
    )
    print(f"Idle           {spent:,.0f} of {made:,.0f} requests an hour count, of {HOURLY_ALLOWANCE:,}")
    return made > 0 and spent < HOURLY_ALLOWANCE / 5


async def acknowledgements(world: World) -> bool:
    """The baseline is a script that reads the same, and comments, with no webhook, database or workflow."""
    github, waits, baseline = world.github, [], []
    reviews = GitHubCredentials(base_url=github.url, token=github.token).reviews(SETTINGS, project.NAME)
    for pull in github.pulls(project.NAME)[:REVIEWS]:
        comments = github.issues(project.NAME).get(pull.number).comments
        began = time.perf_counter()
        await GitHubPullPage(github, project.NAME, pull.number).review("requests_changes", project.REMARK)
        async with asyncio.timeout(120):
            while not comments:
                await asyncio.sleep(0.01)
            waits.append(time.perf_counter() - began)
            while len(comments) < 2:
                await asyncio.sleep(0.1)
        began = time.perf_counter()
        await reviews.status(pull.number)
        await reviews.remarks(pull.number)
        await reviews.comment(pull.number, Comment([], "The baseline"))
        baseline.append(time.perf_counter() - began)
    ratio = median(waits) / median(baseline)
    print(f"Acknowledged   median {median(waits):.2f} s, worst {max(waits):.2f} s; {ratio:.1f} x baseline")
    return max(waits) < ACKNOWLEDGED_SECONDS


async def a_month(folder: Path) -> bool:
    """The real workflow makes a month's looks, each woken at once rather than after its pause."""
    waited, looks, lengths = timedelta(), 0, {}
    while waited < timedelta(days=31):
        waited, looks = waited + pause_between_looks(SETTINGS, waited), looks + 1
    left = iter(range(looks, -2, -1))

    @activity.defn(name="look_at_pull")
    async def look(job: PullJob) -> Sighting:
        lengths[activity.info().workflow_run_id] = 0
        if not (is_over := next(left) <= 0):
            await client.get_workflow_handle(job.workflow_id).signal("wake")
        return Sighting(again_in_seconds=1, is_over=is_over)

    @activity.defn(name="tell_ticket_of_pull")
    async def tell_ticket(job: PullJob) -> str:
        return "Merged"

    job = PullJob(
        workspace_id=uuid4(), run_id=1, issue_key="PILOT-1", workflow_id="month", timing=Timing.of(SETTINGS)
    )
    async with TemporalServer(folder) as temporal:
        client = await Client.connect(temporal.address, data_converter=pydantic_data_converter)
        served = {"workflows": [FollowPullRequest], "activities": [look, tell_ticket]}
        async with Worker(client, task_queue="month", workflow_runner=SANDBOX, **served):
            await client.execute_workflow(FollowPullRequest.run, job, id="month", task_queue="month")
        for run_id in lengths:
            lengths[run_id] = (
                await client.get_workflow_handle("month", run_id=run_id).describe()
            ).history_length
    longest = max(lengths.values())
    print(f"A month        {looks:,} looks and {sum(lengths.values()):,} events; at most {longest:,} in one")
    return longest < HISTORY_WARNING


async def run(folder: Path, pulls: int) -> bool:
    with stand_ins(folder / "github") as world:
        async with dev_stack(folder, **UNLIMITED) as api:
            await open_pulls(api, world, pulls)
            print(f"{pulls} pull requests, {machine_load()}")
            met = [await idle(world), await acknowledgements(world)]
    return await a_month(folder / "month") and all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pulls", type=int, default=200)
    with tempfile.TemporaryDirectory(prefix="turnout-following-") as folder:
        sys.exit(not asyncio.run(run(Path(folder), parser.parse_args().pulls)))


if __name__ == "__main__":
    main()
