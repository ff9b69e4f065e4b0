import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from cli.sprint import app
from tests.sprint.samples import CONFIG, DB, SPRINT, plan_of
from turnout.core.errors import Conflict, Invalid, NotConfigured, TurnoutError

HOSTILE = "=cmd|x;+1 \x1b[2J\x9b1m\u202e[red]<img src=x> [a](http://example.com) @team\n# Owned\n```"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("sprint-config.json").write_text(CONFIG.model_dump_json())
    Path("tickets.json").write_text(json.dumps([ticket.model_dump() for ticket in SPRINT]))
    Path(".backend-agent.json").touch()


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def routed(*options):
    return run("route", "tickets.json", *options).stdout


def test_json_is_the_result_and_nothing_else():
    Path("notes.md").write_text("Be kind.")
    result = run("route", "tickets.json", "--json", "--guidelines", "notes.md")
    assert json.loads(result.stdout) == plan_of().result.model_dump(mode="json")
    assert "0.6 applies" in result.stderr


def test_guidelines_threshold_and_root_take_effect():
    Path("a.md").write_text("## Confidence Threshold\n30%")
    Path("b.md").write_text("## Confidence Threshold\n0,9", encoding="utf-16")
    assert "0 assigned" in routed("--guidelines", "a.md", "--guidelines", "b.md")
    assert "3 assigned" in routed("--guidelines", "b.md", "--guidelines", "a.md")
    assert "1 assigned" in routed("--guidelines", "a.md", "--threshold", "80%")
    Path("elsewhere").mkdir()
    Path("elsewhere/.devops-agent.json").touch()
    [_, missing] = json.loads(routed("--root", "elsewhere", "--json"))["warnings"]
    assert ".backend-agent.json" in missing


def test_init_writes_a_config_that_works_and_keeps_an_existing_one():
    with pytest.raises(Conflict, match="--force"):
        run("init")
    assert Path("sprint-config.json").read_text() == CONFIG.model_dump_json()
    run("init", "--force")
    assert "2 assigned, 2 flagged" in routed()
    Path("sprint-config.json").unlink()
    with pytest.raises(NotConfigured, match="turnout sprint init"):
        routed()


def test_the_table_gives_agent_score_and_reason():
    shown = routed()
    assert max(map(len, shown.splitlines())) <= 100
    flowing = " ".join(shown.split())
    assert "NOT APPROVED: review these (1) P-2 0.60 Café builds label devops; type Infrastructure" in flowing
    assert "need a person (2) P-3 0.35 Slow history low confidence: backend (label api, 1 of 2;" in flowing
    assert "no agent claims: perf (1), orders (1)." in flowing


def test_explain_prints_text_or_json():
    assert "backend-coding-agent 0.20 0.15 0.00 0.00 0.35" in " ".join(routed("--explain", "p-3").split())
    assert json.loads(routed("--explain", "P-2", "--json"))["assignedAgent"] == "devops-coding-agent"


def test_the_plan_sets_flagged_and_unapproved_tickets_apart():
    routed("--out", "plan.md")
    sections = dict(each.split("\n", 1) for each in Path("plan.md").read_text("utf-8").split("\n## ")[1:])
    assert {title: [each.id for each in SPRINT if each.id in body] for title, body in sections.items()} == {
        "Flagged for review (2)": ["P-3", "P-4"],
        "Governance warnings": ["P-2"],
        "backend-coding-agent (1)": ["P-1"],
        "Installation notes": [],
    }
    assert ".devops-agent.json" in sections["Installation notes"]


def test_csv_has_a_row_for_each_ticket():
    routed("--out", "plan.csv")
    rows = list(csv.DictReader(Path("plan.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["Ticket"], row["Confidence"], row["Reason"], row["Warnings"]) for row in rows] == [
        ("P-1", "0.80", "", ""),
        ("P-2", "0.60", "", "not approved, not installed"),
        ("P-3", "0.35", "low-confidence", ""),
        ("P-4", "0.20", "tie", ""),
    ]


def test_ticket_text_stays_text():
    ticket = {"id": HOSTILE, "summary": HOSTILE, "labels": [HOSTILE, "other " + HOSTILE], "type": HOSTILE}
    Path("tickets.json").write_text(json.dumps([ticket]))
    Path("sprint-config.json").write_text(json.dumps({"labelMappings": {DB: [HOSTILE]}}))

    for options in [[], ["--explain", HOSTILE], ["--json"], ["--csv"], ["--markdown"]]:
        shown = CliRunner().invoke(app, ["route", "tickets.json", *options], color=True).stdout
        assert "[2J" in shown
        assert not any(control in shown for control in ["\x1b[2J", "\x9b", "\u202e"])
    for separator in ",;":
        cells = [
            cell for row in csv.reader(routed("--csv").splitlines(), delimiter=separator) for cell in row
        ]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    page = MarkdownIt().render(routed("--markdown"))
    assert page.count("<h1>") == 1
    assert not any(live in page for live in ["<img", "<a ", "<pre", "@team"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config", "absent.json"], "Cannot read absent.json"),
        (["--root", "absent"], "Cannot look for installed agents in absent"),
        (["--threshold", "high"], "--threshold: cannot read 'high'"),
        (["--explain", "P-9"], "no ticket 'P-9'"),
        (["--explain", "P-1", "--csv"], "--explain prints"),
        (["--json", "--csv"], "Choose one"),
        (["--out", "plan.pdf"], "Cannot tell the format"),
        (["--out", "absent/plan.md"], "Cannot write"),
        (["--out", "tickets.json"], "one of the input files"),
    ],
)
def test_a_bad_option_names_the_cause(options, message):
    with pytest.raises(TurnoutError, match=message):
        routed(*options)


def test_a_file_that_is_not_text_or_too_large_is_refused():
    Path("old.csv").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500))  # an Excel 97 workbook
    with pytest.raises(Invalid, match=r"old\.csv is not text"):
        run("route", "old.csv")
    Path("long.md").write_text("x" * 1_000_001)
    with pytest.raises(Invalid, match="limit of 1 MB"):
        routed("--guidelines", "long.md")


def test_the_command_imports_none_of_the_servers_libraries():
    program = "import sys, cli.sprint; cli.sprint.app(standalone_mode=False); print(*sys.modules)"
    shown = subprocess.check_output(
        [sys.executable, "-c", program, "route", "tickets.json"], encoding="utf-8"
    )
    loaded = set(shown.splitlines()[-1].split())
    assert "turnout.sprint.routing" in loaded
    assert not loaded & {
        "sqlalchemy",
        "temporalio",
        "fastapi",
        "openai",
        "jira",
        "requests",
        "httpx2",
        "numpy",
    }
