"""How the stand-ins misbehave."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from benchmarks.cluster import Cluster
from cli.demo.world import World
from cli.standins.jira.records import Issue
from cli.standins.server import Reply, Request, lose_reply

SHARE = 0.08
TIMEOUT_SECONDS = 8  # Turnout's, for this run
LATE_SECONDS = (3, 12)
KINDS = ("429", "500", "slow", "no answer", "done, but no answer", "dripping", "504, and done later")
NEIGHBOURS_BUGS = 24  # more than both workers have places


class Faults:
    def __init__(self, seed: int) -> None:
        self.tally: Counter[str] = Counter()
        self.longest_drip = 0.0  # seconds for which Turnout went on reading one
        self.last_landing = 0.0  # when the last late write takes effect
        self.is_over = threading.Event()
        self._chance = random.Random(seed)
        self._unanswered: list[Request] = []
        self._late: list[Request] = []

    def afflict(self, world: World, doomed: Collection[str]) -> None:
        """GitHub refuses the doomed tickets' pull requests."""

        def is_doomed(request: Request) -> bool:
            return any(request.json["head"].endswith(key) for key in doomed)

        refusal = Reply(403, {"message": "This pull request is refused on purpose."})
        world.github.interfere("POST", ".*/pulls", lambda request, serve: refusal, when=is_doomed)
        # The writes that are hardest to repeat safely lose a reply and land late in every run, however small.
        for service, path in (
            *((world.github, each) for each in (".*/pulls", ".*/git-receive-pack", ".*/replies")),
            (world.jira, ".*/comment"),
        ):
            service.interfere("POST", path, self._lose, times=2)
            service.interfere("POST", path, self._land_late, times=1)
        world.jira.interfere("GET", ".*/transitions", self._drip, times=1)
        for service in (world.jira, world.github, world.model):
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
                service.interfere(method, ".*", self._any, when=lambda _: self._chance.random() < SHARE)

    def noisy(self, neighbour: Cluster, events: int) -> list[Issue]:
        """Its git hangs for the whole run, and so does its model. Gives the tickets that it floods with."""

        def hang(request: Request, serve: Callable[[], Reply]) -> None:
            self.is_over.wait()

        world = neighbour.world
        world.github.interfere("GET", r".*\.git/.*", hang)
        world.model.interfere("POST", ".*", hang)
        flood = [world.jira.add_issue(f"Question {number}", project="MISC") for number in range(events)]
        return [*(world.report_bug() for _ in range(NEIGHBOURS_BUGS)), *flood]

    def repeated_comments(self, world: World) -> list[str]:
        """Those posted again although they stood there already, even if one of the two was removed later."""
        unanswered, late = ({id(each) for each in requests} for requests in (self._unanswered, self._late))
        standing, repeated = set(), []
        for request, _ in world.jira.exchanges + world.github.exchanges:
            if request.method == "POST" and request.path.endswith(("/comment", "/comments", "/replies")):
                if (request.path, request.body) in standing and id(request) not in late:
                    repeated.append(request.path)
                if id(request) in unanswered:
                    standing.add((request.path, request.body))
        return repeated

    def _any(self, request: Request, serve: Callable[[], Reply]) -> Reply | None:
        kind = self._chance.choice(KINDS)
        # Git has minutes for a command, and a model may stream for as long.
        if kind == "dripping" and ".git/" not in request.path and not request.path.startswith("/v1/"):
            return self._drip(request, serve)
        if kind == "504, and done later":
            return self._land_late(request, serve)
        if kind == "done, but no answer":
            return self._lose(request, serve)
        if kind in ("429", "500"):
            self.tally[kind] += 1
            return Reply(int(kind), {"message": "Chaos"}, {"Retry-After": "1"} if kind == "429" else {})
        self.tally["no answer" if kind == "no answer" else "slow"] += 1
        time.sleep(TIMEOUT_SECONDS + 1 if kind == "no answer" else 2)
        return None if kind == "no answer" else serve()

    def _lose(self, request: Request, serve: Callable[[], Reply]) -> None:
        self.tally["done, but no answer"] += 1
        self._unanswered.append(request)
        lose_reply(request, serve)

    def _land_late(self, request: Request, serve: Callable[[], Reply]) -> Reply:
        self.tally["504, and done later"] += 1
        delay = self._chance.uniform(*LATE_SECONDS)
        if request.method != "GET":
            self._late.append(request)
            self.last_landing = max(self.last_landing, time.monotonic() + delay)
            threading.Timer(delay, serve).start()
        return Reply(504, {"message": "Chaos"})

    def _drip(self, request: Request, serve: Callable[[], Reply]) -> Reply:
        def drops() -> Iterator[bytes]:
            began = time.monotonic()
            while not self.is_over.wait(1):  # or until the client hangs up
                yield b" "
                self.longest_drip = max(self.longest_drip, time.monotonic() - began)

        self.tally["dripping"] += 1
        return Reply(headers={"Content-Type": "application/json"}, chunks=drops())
