"""Tool discovery: how often the right platform action is in the top three, and how long a ranking takes.

    python benchmarks/discovery.py [DIR]

DIR is a data set for `turnout eval tools`. With it, its tools pad the workspace to 200 and to 2,000.
"""

import asyncio
import sys
import tempfile
import time
import tomllib
from contextlib import aclosing
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from migrations.schema import upgrade
from turnout.actions.evaluation import Ranked, figures, p95_ms, rank_all
from turnout.actions.platform import ACTIONS
from turnout.agents.tools.ranking import Card, Index, best_first, embed
from turnout.agents.tools.tables import OutsideToolRow, ToolServer
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.settings import Settings
from turnout.llm.encoder import Encoder
from turnout.operation.workspaces import NewWorkspace
from turnout.routing import datasets
from turnout.routing.intents import intent_of
from turnout.routing.labelled import Labelled
from turnout.services import Services
from worker.temporal import Temporal

FOR_TUNING, HELD_OUT = "action_requests.toml", "action_requests_held_out.toml"
TIMED_QUERIES = 400
CORE = ("search_knowledge", "semantic_search", "search_codebase", "query_database")
SUGGESTED = {
    "EMAIL": ["composio_execute"],
    "CALENDAR": ["composio_execute"],
    "COMMUNICATION": ["composio_execute"],
    "CODE": ["search_codebase"],
    "KNOWLEDGE": ["search_knowledge", "semantic_search"],
    "DATABASE": ["query_database"],
    "STORAGE": ["list_documents", "upload_document"],
    "ANALYTICS": ["get_llm_usage_stats", "get_cost_breakdown", "get_agent_ranking"],
    "MEMORY": ["recall_memory", "store_memory"],
}


def labelled_requests(name: str) -> list[Labelled]:
    by_action = tomllib.loads(Path(__file__).with_name(name).read_text())
    requests = [Labelled(text, name) for name, texts in by_action.items() for text in texts]
    examples = {Labelled(text, each.name).alike for each in ACTIONS for text in each.examples}
    if leaked := [each.text for each in requests if each.alike in examples]:
        sys.exit(f"These requests are among the actions' examples: {leaked}")
    return requests


def accuracy(encoder: Encoder, name: str) -> None:
    requests = labelled_requests(name)
    results = rank_all(encoder, ACTIONS, requests, lambda *_: None)
    rows = figures(results)
    index, names = Index(ACTIONS, embed(encoder, ACTIONS)), [each.name for each in ACTIONS]
    for title, core, suggested in (("core +0.05", 0.05, 0), ("intent +0.15", 0, 0.15)):
        boosted = []
        for each in requests:
            boosts = core * np.isin(names, CORE) + suggested * np.isin(
                names, SUGGESTED.get(intent_of(each.text), [])
            )
            boosted.append(
                Ranked(each, [names[row] for row in best_first(index.scores(each.text) + boosts)], [], 0)
            )
        rows[title] = figures(boosted)["turnout"]
    print(f"{name}: {len(requests)} requests, {len(ACTIONS)} actions")
    for method, shares in rows.items():
        print(f"  {method:<14}", *(f"{depth} {share:6.1%} " for depth, share in shares.items()))
    for each in results:
        if name != HELD_OUT and each.query.route not in each.names[:3]:
            print(f"  missed {each.query.route}: {each.query.text!r}, for {each.names[0]}")


async def latency(services: Services, encoder: Encoder, dataset: datasets.DataSet, size: int) -> None:
    """Through the service, with its database read, beside encoding the same query and nothing else."""
    workspace = (await services.workspaces.create(NewWorkspace(name=str(size)))).id
    cards = [Card(name=name, description=text) for name, text in dataset.descriptions.items()]
    padding = islice(cycle(zip(cards, embed(encoder, cards).centroids, strict=True)), size - len(ACTIONS))
    async with services.db.write() as session:
        server = ToolServer(
            workspace_id=workspace, name="padding", config={}, sealed_settings="", listed_at=now()
        )
        session.add(server)
        await session.flush()
        session.add_all(
            OutsideToolRow(
                workspace_id=workspace,
                server_id=server.id,
                name=f"{card.name}_{number}",
                remote_name=card.name,
                description=card.description,
                parameters={},
                permission="read",
                encoder=encoder.identity,
                vector=vector.tobytes(),
            )
            for number, (card, vector) in enumerate(padding)
        )
    ranking, encoding = [], []
    for query in dataset.test[: TIMED_QUERIES + 1]:
        start = time.perf_counter()
        await services.discovery.rank(Caller.operator(workspace), query.text, assigned=["*"])
        between = time.perf_counter()
        encoder.encode([query.text])
        ranking.append(between - start)
        encoding.append(time.perf_counter() - between)
    first, p95, alone = ranking[0] * 1000, p95_ms(ranking[1:]), p95_ms(encoding[1:])
    print(
        f"{size:>5} tools: first {first:.0f} ms, median {np.median(ranking) * 1000:.1f} ms, "
        f"p95 {p95:.1f} ms, {p95 / alone:.2f} times that of encoding alone"
    )


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(database_url=f"sqlite:///{folder}/turnout.db", encryption_keys="benchmark" * 4)
        async with aclosing(Services(settings, Temporal(settings))) as services:
            await upgrade(services.db)
            encoder = await services.embeddings.require()
            accuracy(encoder, FOR_TUNING)
            accuracy(encoder, HELD_OUT)
            for data in sys.argv[1:]:
                await services.discovery.prepare()
                for size in (200, 2000):
                    await latency(services, encoder, datasets.load(Path(data)), size)


if __name__ == "__main__":
    asyncio.run(main())
