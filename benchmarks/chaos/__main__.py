"""Two API processes and two workers take events while all is killed in turn. Exits 1 if a check fails."""

import argparse
import asyncio
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx2

from benchmarks.chaos.checks import Sent, violations
from benchmarks.chaos.faults import TIMEOUT_SECONDS, Faults
from benchmarks.chaos.reviewers import Reviewers
from benchmarks.chaos.safeguards import SAFEGUARDS, command_without
from benchmarks.cluster import TURNOUT, Cluster, cluster, machine_load
from benchmarks.neighbours import neighbour
from cli.runtime.servers import Server
from cli.standins.jira.records import Issue

BUG_SHARE = 0.05
DUPLICATE_SHARE = 0.2
EVENTS_PER_SECOND = 10
NEIGHBOURS_SHARE = 0.1
TIDYING_SECONDS = 70  # after the last late write, by when two more looks have been taken

# Shorter than the defaults, so that the run takes minutes.
TIMERS = {
    "TURNOUT_FIRST_RETRY_SECONDS": "0.5",
    "TURNOUT_STEP_ATTEMPTS": "8",
    "TURNOUT_HEARTBEAT_TIMEOUT_SECONDS": "15",
    "TURNOUT_LEASE_SECONDS": "10",
    "TURNOUT_HTTP_TIMEOUT_SECONDS": str(TIMEOUT_SECONDS),
    "TURNOUT_MODEL_TIMEOUT_SECONDS": str(TIMEOUT_SECONDS),
}


class Storm:
    def __init__(self, cluster: Cluster, sender: httpx2.AsyncClient, seed: int) -> None:
        self._cluster = cluster
        self._sender = sender
        self._chance = random.Random(seed)
        self.sent = Sent()

    def tickets(self, events: int) -> tuple[list[Issue], list[Issue]]:
        """The bugs, and every delivery in its order. A duplicate follows at once, or at any time."""
        world, chance = self._cluster.world, self._chance
        bugs = [world.report_bug() for _ in range(max(round(events * BUG_SHARE), 5))]
        makers = [
            self._cluster.question,
            lambda: world.jira.add_issue("Tidy up", issue_type="Task"),  # its trigger excludes the type
            lambda: world.jira.add_issue(
                f"Who can help with {chance.random()}?", project="MISC"
            ),  # no trigger
        ]
        tickets = bugs + [make() for make in chance.choices(makers, (5, 4, 1), k=events - len(bugs))]
        placed = [(chance.random(), ticket) for ticket in tickets]
        again = chance.sample(placed, round(events * DUPLICATE_SHARE))
        placed += [(chance.choice((place, chance.random())), ticket) for place, ticket in again]
        return bugs, [ticket for _, ticket in sorted(placed, key=lambda pair: pair[0])]

    async def blow(self, deliveries: list[Issue], rounds: int) -> None:
        """Each kill falls in the middle of its own share of the deliveries."""
        nodes = {node.folder.name: node for node in self._cluster.apis + self._cluster.workers}
        everyone = list((nodes | self._cluster.servers).items())
        victims = [each for _ in range(rounds) for each in self._chance.sample(everyone, len(everyone))]
        for turn, (name, victim) in enumerate(victims):
            share = deliveries[
                turn * len(deliveries) // len(victims) : (turn + 1) * len(deliveries) // len(victims)
            ]
            moment = self._chance.uniform(0.3, 0.7) * len(share) / EVENTS_PER_SECOND
            down = self._chance.uniform(1, 5)
            print(f"Killing {name} for {down:.0f} s, amid {len(share)} deliveries", flush=True)
            async with asyncio.TaskGroup() as group:
                group.create_task(_kill(victim, moment, down))
                for number, ticket in enumerate(share):
                    group.create_task(self._deliver(ticket, number))
        print(f"Waiting for the work to end ({machine_load()})", flush=True)

    async def _deliver(self, ticket: Issue, number: int) -> None:
        await asyncio.sleep(number / EVENTS_PER_SECOND)
        request_id = await self.send(*self._cluster.delivery(ticket), number)
        self.sent.receipts[ticket.key].add(request_id)

    async def send(self, address: str, body: bytes, headers: dict[str, str], number: int = 0) -> str:
        """Until it is acknowledged, to the API processes in turn. Gives its request's id."""
        apis = self._cluster.apis
        while True:
            number += 1
            try:
                reply = await self._sender.post(
                    apis[number % len(apis)].url + address, content=body, headers=headers
                )
            except httpx2.TransportError:
                self.sent.answers["no answer"] += 1
            else:
                self.sent.answers[str(reply.status_code)] += 1
                if reply.is_success:
                    return str(reply.json()["request_id"])
            await asyncio.sleep(1)


async def _kill(victim: Server, after: float, down: float) -> None:
    await asyncio.sleep(after)
    await victim.stop()
    await asyncio.sleep(down)
    await victim.start()


async def _settle(cluster: Cluster, reviewers: Reviewers, storm: asyncio.Task[None]) -> None:
    """Reviews begin while the storm still blows."""
    while True:
        await asyncio.sleep(3)
        with suppress(httpx2.HTTPError):
            runs = await cluster.everything("/api/runs")
            if reviewers.take_up(runs) and storm.done() and all(run["ended_at"] for run in runs):
                owed = "turnout_owed_comments 0.0" not in (await cluster.api.get("/metrics")).text
                if not owed and all(each["is_over"] for each in await cluster.everything("/api/events")):
                    return


async def run(options: argparse.Namespace, folder: Path) -> bool:
    command = command_without(options.without) if options.without else [TURNOUT]
    async with (
        cluster(folder, size=2, variables=TIMERS, command=command) as site,
        httpx2.AsyncClient(timeout=30, trust_env=False) as sender,
        neighbour(site, folder / "noisy") as noisy,
    ):
        began, storm = time.monotonic(), Storm(site, sender, options.seed)
        bugs, deliveries = storm.tickets(options.events)
        doomed = {bug.key for bug in bugs[::10]}
        faults = Faults(options.seed)
        faults.afflict(site.world, doomed)
        noise = faults.noisy(noisy, round(options.events * NEIGHBOURS_SHARE))
        reviewers = Reviewers(site, storm.send, options.seed)
        try:
            async with asyncio.timeout(options.minutes * 60), asyncio.TaskGroup() as group:
                for ticket in noise:
                    await storm.send(*noisy.delivery(ticket))
                await _settle(site, reviewers, group.create_task(storm.blow(deliveries, options.rounds)))
                site.world.jira.behave()
                site.world.github.behave()
                await asyncio.sleep(faults.last_landing + TIDYING_SECONDS - time.monotonic())
        except TimeoutError:
            print(f"Not over after {options.minutes} minutes.")
        found = await violations(site, storm.sent, bugs, doomed) | await reviewers.violations()
        found["every event was acknowledged"] = sorted(
            {each.key for each in deliveries} - set(storm.sent.receipts)
        )
        found["no call outlives its deadline"] = [f"one took {faults.longest_drip:.0f} s"] * (
            faults.longest_drip > 3 * TIMEOUT_SECONDS
        )
        found["no comment is posted while it stands there already"] = faults.repeated_comments(site.world)
        faults.is_over.set()
        events, runs = await site.everything("/api/events"), await site.everything("/api/runs")

    print(f"\nSeed {options.seed}, {time.monotonic() - began:.0f} s, {machine_load()}")
    print(
        f"Sent       {options.events} events in {len(deliveries)} deliveries; "
        f"{len(bugs)} bugs, {len(doomed)} doomed; {len(reviewers.reviewed)} reviews; "
        f"{len(noise)} from the neighbour"
    )
    tallies = {
        "Answers": storm.sent.answers,
        "Faults": faults.tally,
        "Events": Counter(each["work_status"] or each["status"] for each in events),
        "Triages": Counter(each["status"] for each in runs),
    }
    for name, tally in tallies.items():
        print(f"{name:<11}" + "; ".join(f"{kind}: {count}" for kind, count in sorted(tally.items())))
    for promise, breaches in found.items():
        print(
            f"FAILED     {promise} ({len(breaches)}): {'; '.join(breaches[:3])}"
            if breaches
            else f"ok         {promise}"
        )
    return not any(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("--events", type=int, default=1000, help="one in 20 is a bug, and at least 5 are")
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 21), metavar="N", default=2, help="kills of each"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, help="the bound on the run: 15, or one for each 100 events")
    parser.add_argument("--without", nargs="+", choices=SAFEGUARDS, help="take these safeguards out")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    options = parser.parse_args()
    options.minutes = options.minutes or max(15, options.events / 100)
    if options.events < 10:
        parser.error("--events must be 10 or more")
    folder = Path(tempfile.mkdtemp(prefix="turnout-chaos-"))
    passed = asyncio.run(run(options, folder))
    if passed and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The logs are in {folder}")
    sys.exit(not passed)


main()
