import json

import pytest
import typer
from typer.testing import CliRunner

from cli.locate import locate
from turnout.core.errors import Invalid

TICKETS = '{"title": "Refund is wrong", "body": ""}\n{"title": "It fails", "body": "in ship_parcel()"}\n'


@pytest.fixture
def run(root, write, tmp_path):
    write({f"other{number}.py": f"x = {number}\n" for number in range(12)})
    write({"money.py": "x = 0\ndef refund(): pass\n", "post.py": "def ship_parcel(): pass\n"})
    app = typer.Typer()
    app.command()(locate)

    def run(tickets, *options, repo=root):
        (tmp_path / "tickets").write_bytes(tickets.encode() if isinstance(tickets, str) else tickets)
        arguments = ["--repo", str(repo), "--tickets", str(tmp_path / "tickets"), *options]
        variables = {"TURNOUT_CACHE_DIR": str(tmp_path / "cache")}
        return CliRunner().invoke(app, arguments, env=variables, catch_exceptions=False)

    return run


def test_a_line_of_ten_files_for_each_ticket(run, tmp_path):
    lines = [json.loads(line)["files"] for line in run(TICKETS, "--json").stdout.splitlines()]
    assert [(files[0]["path"], len(files)) for files in lines] == [("money.py", 10), ("post.py", 10)]
    assert list((tmp_path / "cache/index").glob("*/outlines.sqlite"))


@pytest.mark.parametrize(
    "saved",
    [
        TICKETS.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TICKETS.encode("utf-16"),
        TICKETS.replace("title", "Title").replace('""', "null").rstrip(),
        TICKETS.replace("title", "summary").replace("body", "description"),
    ],
)
def test_tickets_as_people_save_them(run, saved):
    assert run(saved, "--json").stdout == run(TICKETS, "--json").stdout


@pytest.mark.parametrize(
    ("tickets", "reason"),
    [
        ("", "holds no tickets"),
        (TICKETS + "{oops}", "line 3, column 2: not JSON"),
        ("1", "not a JSON object"),
        ('[{"title": "a"}]', "is a JSON list"),
        ('{"title": 1}', "must be text"),
        ('{"text": "a"}', "neither a title nor a body"),
        (b"\x89PNG\r\n\x1a\n", "is not text"),
        pytest.param('{"a":' * 100_000, "nests too deeply", id="deep"),
    ],
)
def test_bad_tickets_are_refused_with_their_place(run, tickets, reason):
    with pytest.raises(Invalid, match=reason):
        run(tickets, "--json")


def test_a_folder_with_no_text_keeps_stdout_json(run, tmp_path):
    (tmp_path / "empty").mkdir()
    result = run(TICKETS, "--json", repo=tmp_path / "empty")
    assert result.stdout == '{"files": []}\n' * 2
    assert "no text files" in result.stderr


def test_people_see_the_matches_and_the_title_as_plain_text(run):
    shown = run(json.dumps({"title": "[red]Refund\x1b[2J :smile:"}) + '\n{"title": "Zebra"}').stdout
    assert "[red]Refund [2J :smile:" in shown
    assert "money.py:2" in shown
    assert "other" not in shown
    assert "Nothing in the code matches" in shown
