"""`turnout eval`: measure Turnout on labelled messages."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.core.errors import Invalid

if TYPE_CHECKING:
    from turnout.routing.datasets import Conversations, DataSet
    from turnout.routing.evaluation import Progress
    from turnout.routing.simulation import Outcome

app = typer.Typer(help="Measure Turnout on labelled messages.", no_args_is_help=True)

EncoderName = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        envvar="TURNOUT_ENCODER",
        metavar="NAME",
        help="A hub name, a folder, or a model at --encoder-url.",
        show_default="Xenova/all-MiniLM-L6-v2",
    ),
]
EncoderUrl = Annotated[
    str | None,
    typer.Option(
        "--encoder-url",
        envvar="TURNOUT_ENCODER_URL",
        metavar="URL",
        help="An OpenAI-style embeddings endpoint. Its key is TURNOUT_ENCODER_API_KEY.",
    ),
]

_TEACHER_ACCURACY = 0.92
_CONFUSIONS_SHOWN = 10
_FIGURES = {
    "accuracy": "Best guess is right",
    "answered": "Answered without a model",
    "calls_avoided": "Model calls avoided",
    "calls_avoided_at_end": "Model calls avoided, last fifth",
    "precision": "Precision of answers without a model",
    "out_of_scope_declined": "Out-of-scope messages declined",
    "accuracy_all_tiers": "Accuracy across all tiers",
    "changes_of_subject": "Changes of subject routed right",
}


@app.callback()
def _group() -> None:
    """Typer turns a group of one command into that command, unless it has a callback."""


@app.command()
def routing(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|FILE",
            help="A folder with routes.json, train.jsonl and eval.jsonl, or one file of labelled messages "
            "(JSON lines or CSV), of which a fifth is held out.",
        ),
    ],
    examples: Annotated[
        str | None,
        typer.Option(metavar="0|N|all", help="Examples to learn from for each route.", show_default="all"),
    ] = None,
    online: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Route N messages, learning from a simulated model tier."),
    ] = None,
    conversations: Annotated[
        bool,
        typer.Option(
            "--conversations",
            help="Play conversations, from a file or a folder's conversations.jsonl, with the same tier.",
        ),
    ] = False,
    teacher_accuracy: Annotated[
        float | None,
        typer.Option(metavar="P", help="How often that tier is right.", show_default=str(_TEACHER_ACCURACY)),
    ] = None,
    routes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The routes' names and descriptions.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a line for each message.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of every random draw.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    encoder: EncoderName = None,
    encoder_url: EncoderUrl = None,
) -> None:
    """Measure the learned routing tier. Calls no model."""
    from turnout.llm.encoder import load_encoder
    from turnout.routing import datasets, evaluation

    _check_options(examples, online, conversations, teacher_accuracy)
    each = examples_each(examples)
    accuracy = _TEACHER_ACCURACY if teacher_accuracy is None else teacher_accuracy
    dataset = (
        datasets.load_conversations(data, routes=routes)
        if conversations
        else datasets.load(data, routes=routes, seed=seed)
    )
    if out:
        check_writable(out, dataset)
    loaded = load_encoder(encoder, url=encoder_url, api_key=os.environ.get("TURNOUT_ENCODER_API_KEY"))
    basis = f"descriptions and a simulated model tier that is right {accuracy * 100:g}% of the time"
    with progress_bar() as progress:
        if isinstance(dataset, datasets.Conversations):
            outcomes = evaluation.conversations(
                loaded, dataset, teacher_accuracy=accuracy, seed=seed, progress=progress
            )
            figures = evaluation.conversation_figures(outcomes, dataset)
        elif online:
            outcomes = evaluation.online(
                loaded, dataset, count=online, teacher_accuracy=accuracy, seed=seed, progress=progress
            )
            figures = evaluation.online_figures(outcomes)
        else:
            outcomes = evaluation.held_out(loaded, dataset, each=each, progress=progress)
            figures = evaluation.held_out_figures(outcomes)
            basis = f"descriptions and {len(dataset.examples(each)):,} examples"
    simulated = bool(online or conversations)
    if out:
        lines = map(_simulated_line if simulated else _held_out_line, outcomes)
        write_out(out, "w", "".join(json.dumps(line) + "\n" for line in lines))

    # The simulated tier's mistakes are noise, and declining a message out of scope is no mistake.
    judged = [one for one in outcomes if one.local or not (simulated or one.expected is None)]
    confused = evaluation.confusions(judged)[:_CONFUSIONS_SHOWN]
    if as_json:
        pairs = [
            {"expected": first.expected, "route": first.route, "count": 1 + len(rest), "text": first.text}
            for first, *rest in confused
        ]
        sizes = {"messages": len(outcomes), "routes": len(dataset.descriptions), "encoder": loaded.name}
        typer.echo(json.dumps(sizes | figures | {"most_confused": pairs}))
    else:
        title = f"{len(outcomes):,} messages, {len(dataset.descriptions):,} routes. Learned from {basis}."
        _show(title, figures, confused)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn())
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=Console(stderr=True)) as bar:
        stages: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bar.add_task(stage, total=total)
            bar.update(stages[stage], completed=done)

        yield report


def _check_options(
    examples: str | None, online: int | None, conversations: bool, teacher_accuracy: float | None
) -> None:
    if online and conversations:
        raise Invalid("--conversations plays every turn in order, so leave out --online.")
    simulation = "--online" if online else "--conversations" if conversations else None
    if simulation and examples_each(examples or "0") != 0:
        raise Invalid(f"{simulation} starts from descriptions alone, so leave out --examples.")
    if teacher_accuracy is not None and not simulation:
        raise Invalid("--teacher-accuracy needs --online N or --conversations.")
    if teacher_accuracy is not None and not 0 <= teacher_accuracy <= 1:
        raise Invalid(f"--teacher-accuracy is from 0 to 1, such as 0.92, not {teacher_accuracy:g}.")


def examples_each(examples: str | None) -> int | None:
    if examples is None or examples.strip().lower() == "all":
        return None
    if not examples.strip().isdecimal():
        raise Invalid(f"--examples takes 0, a whole number or all, not {examples!r}.")
    return int(examples)


def check_writable(out: Path, dataset: DataSet | Conversations) -> None:
    if out.exists() and any(out.samefile(file) for file in dataset.files):
        raise Invalid(f"--out would overwrite {out}, which is being read. Name another file.")
    write_out(out, "a", "")


def write_out(out: Path, mode: str, text: str) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open(mode, encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise Invalid(f"Cannot write {out}: {error.strerror}.") from error


def _simulated_line(one: Outcome) -> dict[str, object]:
    return {"text": one.text, "route": one.route, "tier": one.tier}


def _held_out_line(one: Outcome) -> dict[str, object]:
    extra = {"confidence": round(one.confidence, 3), "expected": one.expected, "text": one.text}
    return {"route": one.route, "confident": one.local, **extra}


def _show(title: str, figures: dict[str, float | None], confused: list[list[Outcome]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from cli.terminal import one_line

    console = Console(markup=False, emoji=False, highlight=False)
    summary = Table(Column(), Column(justify="right", style="bold"), box=None, show_header=False)
    for name, value in figures.items():
        if value is not None:
            summary.add_row(_FIGURES[name], f"{value:.1%}")
    console.print(title, "", summary, "", sep="\n")
    if not confused:
        console.print("No routes were confused.")
        return
    console.print("Routes most confused", style="bold")
    for first, *rest in confused:
        expected = one_line(first.expected or "(out of scope)")
        console.print(f"{1 + len(rest):>5}  {expected} taken for {one_line(first.route or '')}")
        example = f"{'':>5}  {one_line(first.text.strip()[:300])}"
        console.print(example, style="dim", no_wrap=True, overflow="ellipsis")
