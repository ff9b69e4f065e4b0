"""Schemathesis against our own API. TURNOUT_TEST_FUZZ_EXAMPLES=100 makes a longer run."""

import asyncio
import os
import re
from collections import Counter

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

EXAMPLES = int(os.environ.get("TURNOUT_TEST_FUZZ_EXAMPLES", "3"))

# These store an address or a command. They go to a workspace that nothing else uses, so that none is called.
STORES_AN_ADDRESS = re.compile(
    r"(POST|PATCH|PUT) /api/(connections|repositories)(/\{id\}(/options|/registry)?)?"
)


def fuzz(operation, tour, spare, trouble, statuses):
    is_apart = STORES_AN_ADDRESS.fullmatch(operation.label)
    key, ids = (spare.key, spare.ids) if is_apart else (tour.team.key, tour.ids)
    word = re.search(r"([\w-]+)/\{id\}", operation.path)

    def send(case, is_real):
        if word and is_real:
            case.path_parameters = {"id": ids[word[1]]}
        if (
            operation.label == "POST /api/tool-servers"
            and isinstance(case.body, dict)
            and case.body.get("url")
        ):
            case.body["url"] = tour.notes.url  # it is called at once
        case.headers.pop("Authorization", None)
        reply = case.call(headers={"X-API-Key": key}, timeout=60)
        statuses[reply.status_code // 100] += 1
        # A value that the database refuses would pass for an outage.
        if reply.status_code == 500 or b"database is unavailable" in reply.content:
            trouble.append(f"{operation.label}: {case.path_parameters} {case.query} {case.body!r:.500}")

    for mode in GenerationMode:
        quick = settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        mostly = st.sampled_from([True, True, True, False])
        try:
            quick(given(operation.as_strategy(generation_mode=mode), mostly)(send))()
        except Unsatisfiable:  # an operation that takes nothing cannot be called wrongly
            assert mode is GenerationMode.NEGATIVE, operation.label


async def test_no_call_that_schemathesis_makes_up_gets_a_500(tour, tmp_path):
    team, trouble, statuses = tour.team, [], Counter()
    await team.post(f"/api/tool-calls/{tour.ids['tool-calls']}/confirmation", approve=False)
    schema = schemathesis.openapi.from_dict(await team.get("/openapi.json"))
    schema.config.update(base_url=team.deployment.url)
    operations = sorted(
        (each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete"
    )
    async with team.deployment.team(tmp_path) as spare:
        (repository,) = await spare.items("/api/repositories")
        spare.ids = {"connections": spare.connection["id"], "repositories": repository["id"]}
        for operation in operations:
            await asyncio.to_thread(fuzz, operation, tour, spare, trouble, statuses)

    assert trouble == []
    assert min(statuses[2], statuses[4]) > len(operations)
