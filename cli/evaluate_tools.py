"""`turnout eval tools`: measure tool discovery on labelled queries."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from cli.evaluate import EncoderName, EncoderUrl, app, check_writable, examples_each, progress_bar, write_out
from cli.terminal import AsJson, Screen, print_json


@app.command()
def tools(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|FILE",
            help="A folder with routes.json (the tools), train.jsonl and eval.jsonl, or one file of "
            "labelled queries (JSON lines or CSV), of which a fifth is held out.",
        ),
    ],
    examples: Annotated[
        str, typer.Option(metavar="0|N|all", help="Example queries to give each tool.")
    ] = "all",
    routes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The tools' names and descriptions.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a line for each query.")] = None,
    as_json: AsJson = False,
    encoder: EncoderName = None,
    encoder_url: EncoderUrl = None,
) -> None:
    """Measure tool discovery, beside BM25. Calls no model."""
    from turnout.actions import evaluation
    from turnout.llm.encoder import load_encoder
    from turnout.routing import datasets

    each = examples_each(examples)
    dataset = datasets.load(data, routes=routes)
    if out:
        check_writable(out, dataset)
    loaded = load_encoder(encoder, url=encoder_url, api_key=os.environ.get("TURNOUT_ENCODER_API_KEY"))
    cards = evaluation.cards_of(dataset, each)
    with progress_bar() as progress:
        results = evaluation.rank_all(loaded, cards, dataset.test, progress)
    if out:
        lines = (
            {"ranked": one.names, "expected": one.query.route, "text": one.query.text} for one in results
        )
        write_out(out, "w", "".join(json.dumps(line) + "\n" for line in lines))

    figures, p95 = evaluation.figures(results), evaluation.p95_ms([one.seconds for one in results])
    if as_json:
        sizes = {"queries": len(results), "tools": len(cards), "encoder": loaded.name}
        print_json(sizes | figures | {"p95_ms": round(p95, 2)})
        return
    screen, given = Screen(), sum(len(card.examples) for card in cards)
    screen.say(f"{len(results):,} queries, {len(cards):,} tools, from descriptions and {given:,} examples.\n")
    screen.table(
        ["Right tool in the", *(f"top {depth}" for depth in evaluation.DEPTHS)],
        (
            [name, *(f"{share:.1%}" for share in figures[method].values())]
            for method, name in (("turnout", "Turnout"), ("bm25", "BM25 alone"))
        ),
    )
    screen.say(f"\n95% of the queries were ranked within {p95:.1f} ms.")
