"""`turnout sprint`: route a file of tickets to the domain agents, with no server and no model."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.core.errors import Conflict, Invalid, NotConfigured

if TYPE_CHECKING:
    from decimal import Decimal

    from turnout.sprint.models import Config, Model, Plan

DEFAULT_CONFIG = Path("sprint-config.json")
MAX_TICKETS_MEGABYTES = 100
MAX_SETTINGS_MEGABYTES = 1

app = typer.Typer(help="Route a sprint's tickets to the domain agents.", no_args_is_help=True)


@app.command()
def route(
    tickets: Annotated[
        Path, typer.Argument(metavar="TICKETS", help="A JSON list, a Jira search reply or a Jira CSV export.")
    ],
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="Each agent's words, and the approved agents.")
    ] = DEFAULT_CONFIG,
    guidelines: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Markdown that may set the threshold. Of several, the later wins."),
    ] = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="N", help="Such as 0.75 or 75%. Wins over the guidelines.")
    ] = None,
    root: Annotated[Path, typer.Option(metavar="DIR", help="Where the agents' config files are.")] = Path(),
    explain: Annotated[
        str | None, typer.Option(metavar="KEY", help="Show one ticket's signals, and what would change them.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, a row for each ticket.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print a plan by agent.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to a .json, .csv or .md file instead.")
    ] = None,
) -> None:
    """Show who gets each ticket, why, and which ones need a person."""
    from turnout.core.text_files import read_text
    from turnout.sprint import routing
    from turnout.sprint.tickets import parse_tickets

    form = _form({"json": as_json, "csv": as_csv, "md": as_markdown}, out)
    if explain is not None and form in ("csv", "md"):
        raise Invalid("--explain prints to the terminal, or JSON with --json.")
    settings = read_config(config)
    bar = read_threshold(guidelines or [], threshold)
    reading = parse_tickets(read_text(tickets, max_megabytes=MAX_TICKETS_MEGABYTES), str(tickets))
    for note in reading.notes:
        _note(note)
    plan = routing.route(reading.tickets, settings, threshold=bar, installed=routing.installed_agents(root))
    if out:
        _write(out, render(plan, form, explain), form, inputs=[tickets, config, *(guidelines or [])])
    else:
        typer.echo(render(plan, form, explain), nl=False)


@app.command()
def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")] = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a starting config, with common words for each agent and all five approved."""
    from turnout.sprint.config import starting_config

    try:
        with file.open("w" if force else "x", encoding="utf-8") as stream:
            stream.write(starting_config().model_dump_json(indent=2) + "\n")
    except FileExistsError:
        raise Conflict(f"{file} already exists. Pass --force to replace it.") from None
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from error
    option = "" if file == DEFAULT_CONFIG else f" --config {file}"
    typer.echo(f"Wrote {file}. Add your own labels and components to it, then run:")
    typer.echo(f"  turnout sprint route TICKETS{option}")


def render(plan: Plan, form: str | None, explain: str | None = None) -> str:
    """`form` is json, csv or md, or None for the terminal."""
    if form == "json" and explain is None:
        return _json(plan.result)

    from cli import sprint_tables
    from turnout.sprint import reports
    from turnout.sprint.explain import explain as explained

    if explain is not None:
        explanation = explained(plan, explain)
        return _json(explanation) if form else sprint_tables.explanation(explanation)
    return {"csv": reports.as_csv, "md": reports.as_markdown, None: sprint_tables.overview}[form](plan)


def _json(model: Model) -> str:
    # Escaped to ASCII, a ticket's text cannot act on a terminal.
    return json.dumps(model.model_dump(mode="json"), indent=2) + "\n"


def _form(flags: dict[str, bool], out: Path | None) -> str | None:
    chosen = [form for form, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise Invalid("Choose one of --json, --csv and --markdown.")
    if chosen or out is None:
        return next(iter(chosen), None)
    if (extension := out.suffix.lower()[1:]) not in flags:
        raise Invalid(f"Cannot tell the format of {out}. Add --json, --csv or --markdown.")
    return extension


def read_config(file: Path) -> Config:
    from turnout.core.text_files import read_text
    from turnout.sprint.config import config_from_json
    from turnout.sprint.files import parse_json

    if file == DEFAULT_CONFIG and not file.exists():
        raise NotConfigured(f"There is no {file} here. Run `turnout sprint init`, or pass --config FILE.")
    text = read_text(file, max_megabytes=MAX_SETTINGS_MEGABYTES)
    config = config_from_json(parse_json(text, str(file)), str(file))
    if not any(config.label_mappings.values()):
        _note(f"{file} has no words under labelMappings, so only issue types can score.")
    return config


def read_threshold(files: list[Path], typed: str | None) -> Decimal:
    from turnout.core.text_files import read_text
    from turnout.sprint.models import DEFAULT_THRESHOLD

    if not files and typed is None:
        return DEFAULT_THRESHOLD

    from turnout.sprint.guidelines import merged_threshold, parse_threshold

    merged = merged_threshold(
        (str(each), read_text(each, max_megabytes=MAX_SETTINGS_MEGABYTES)) for each in files
    )
    if typed is not None:
        return parse_threshold(typed, "--threshold")
    if merged is None:
        _note(f'The guidelines have no "## Confidence Threshold" section, so {DEFAULT_THRESHOLD} applies.')
    return DEFAULT_THRESHOLD if merged is None else merged


def _write(file: Path, text: str, form: str | None, *, inputs: list[Path]) -> None:
    try:
        if file.exists() and any(map(file.samefile, inputs)):
            raise Invalid(f"{file} is one of the input files. Choose another name for --out.")
        # Excel takes a CSV file for UTF-8 only when it has the mark.
        file.write_bytes(text.encode("utf-8-sig" if form == "csv" else "utf-8"))
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from error
    _note(f"Wrote {file}.")


def _note(message: str) -> None:
    typer.echo(message, err=True)
