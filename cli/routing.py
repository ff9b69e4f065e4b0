from pathlib import Path
from typing import Annotated

import typer

from cli.runtime.access import DataDir, WorkspaceName, ask
from cli.terminal import AsJson, Screen, print_json
from turnout.core.units import dollars, milliseconds, percent
from turnout.routing.figures import Week
from turnout.routing.rows import read_file

app = typer.Typer(no_args_is_help=True, help="Teach the router, and see how it does.")


@app.command("import")
def import_examples(
    file: Annotated[
        Path, typer.Argument(help="JSON lines or CSV, with a text and an agent's name in each row.")
    ],
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
) -> None:
    """Give the learned tier labelled messages: the same file that `turnout eval routing` takes."""
    content = read_file(file)
    done = ask(
        lambda it: it.services.lessons.import_examples(it.caller, content, str(file)), workspace, data_dir
    )
    Screen().say(
        f"Imported {done.examples:,} examples, {done.new:,} of them new. A running Turnout learns them now."
    )


@app.command()
def stats(
    weeks: Annotated[int, typer.Option(min=1, max=104)] = 8,
    workspace: WorkspaceName = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show, by week, how much was decided without a model and what that saved."""
    page = ask(lambda it: it.services.routing_reports.weeks(it.caller, weeks), workspace, data_dir)
    if as_json:
        print_json(page)
    else:
        headers = (
            "Week of",
            "Decisions",
            "No model",
            "Latency",
            "Cost",
            "Avoided",
            "Corrected",
            "Audit agrees",
        )
        Screen().table(headers, map(_row, page.items))


def _row(week: Week) -> list[object]:
    return [
        week.starts,
        f"{week.decisions:,}",
        percent(week.share_without_model),
        milliseconds(week.mean_latency_ms),
        week.usage.cost,
        dollars(week.cost_avoided_usd),
        percent(week.correction_rate),
        percent(week.audit_agreement),
    ]
