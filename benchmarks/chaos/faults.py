"""How the stand-ins misbehave."""

import random
import time
from collections import Counter
from collections.abc import Callable, Collection

from cli.demo.world import World
from cli.standins.server import Reply, Request, lose_reply

SHARE = 0.08
TIMEOUT_SECONDS = 8  # Turnout's, for this run
KINDS = ("429", "500", "slow", "no answer", "done, but no answer")


def misbehave(world: World, seed: int, doomed: Collection[str]) -> Counter[str]:
    """Gives the running tally of faults. GitHub refuses the doomed tickets' pull requests."""
    tally: Counter[str] = Counter()
    chance = random.Random(seed)

    def is_doomed(request: Request) -> bool:
        return any(request.json["head"].endswith(key) for key in doomed)

    def act(request: Request, serve: Callable[[], Reply]) -> Reply | None:
        kind = chance.choice(KINDS)
        tally[kind] += 1
        if kind in ("429", "500"):
            return Reply(int(kind), {"message": "Chaos"}, {"Retry-After": "1"} if kind == "429" else {})
        if kind == "slow":
            time.sleep(2)
            return serve()
        if kind == "no answer":
            return time.sleep(TIMEOUT_SECONDS + 1)
        return lose_reply(request, serve)

    def lose(request: Request, serve: Callable[[], Reply]) -> None:
        tally["done, but no answer"] += 1
        lose_reply(request, serve)

    refusal = Reply(403, {"message": "This pull request is refused on purpose."})
    world.github.interfere("POST", ".*/pulls", lambda request, serve: refusal, when=is_doomed)
    # The writes that are hardest to repeat safely lose a reply in every run, however small.
    world.github.interfere("POST", ".*/pulls", lose, times=2)
    world.github.interfere("POST", ".*/git-receive-pack", lose, times=2)
    world.jira.interfere("POST", ".*/comment", lose, times=2)
    world.github.interfere("POST", ".*/replies", lose, times=2)
    for service in (world.jira, world.github, world.model):
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            service.interfere(method, ".*", act, when=lambda request: chance.random() < SHARE)
    return tally
