"""`turnout eval routing`, with the default encoder."""

import json
from functools import cache

import pytest
from typer.testing import CliRunner

from cli.evaluate import app
from tests.shared_data import DATA, needs_data
from turnout.core.errors import Invalid
from turnout.llm import encoder
from turnout.routing import datasets

TOPICS = {
    "billing": ["my invoice", "a refund", "the double charge", "my payment", "the subscription price"],
    "travel": ["my flight", "a hotel room", "the lost luggage", "a rental car", "my boarding pass"],
}
PHRASINGS = ["help me with {}", "I have a question about {}", "What about  {}? ", "please check {}"]
MESSAGES = [
    {"text": phrasing.format(topic), "route": route}
    for phrasing in PHRASINGS
    for route, topics in TOPICS.items()
    for topic in topics
]
ROUTES = [{"name": "billing", "description": "Payments."}, {"name": "travel", "description": "Trips."}]
load_once = cache(encoder.load_encoder)


@pytest.fixture(autouse=True)
def one_encoder(monkeypatch):
    monkeypatch.setattr(encoder, "load_encoder", load_once)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "routes.json").write_text(json.dumps(ROUTES))
    write(tmp_path / "train.jsonl", MESSAGES[:30])
    write(tmp_path / "eval.jsonl", [*MESSAGES[30:], {"text": "who painted the Mona Lisa", "route": None}])
    return tmp_path


def write(file, messages):
    file.write_text("".join(json.dumps(message) + "\n" for message in messages))


def read(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def run(*arguments):
    result = CliRunner().invoke(app, ["routing", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_a_line_for_each_eval_message(folder):
    result = run(folder, "--examples", "all", "--out", folder / "out", "--json")
    *in_scope, out_of_scope = read(folder / "out")
    assert [line["route"] for line in in_scope] == [message["route"] for message in MESSAGES[30:]]
    assert all(line["confident"] for line in in_scope)
    assert out_of_scope["route"] in TOPICS
    assert out_of_scope["confident"] is False
    report = json.loads(result.stdout)
    assert (report["accuracy"], report["out_of_scope_declined"], report["most_confused"]) == (1, 1, [])
    assert "Encoding" in result.stderr


@pytest.mark.parametrize(("each", "used"), [(0, 0), (3, 6), (99, 30)])
def test_examples_are_counted_by_route(folder, each, used):
    assert f"descriptions and {used} examples" in run(folder, "--examples", each).stdout


def test_confusions_are_reported_as_plain_text(folder):
    write(folder / "eval.jsonl", [{"text": "[red]refund my invoice\x1b[2J", "route": "travel"}] * 2)
    report = run(folder).stdout
    assert "2  travel taken for billing" in report
    assert "[red]refund my invoice" in report
    assert "\x1b" not in report


def test_online_draws_each_message_once_and_learns(folder):
    run(folder, "--online", 41, "--teacher-accuracy", 1, "--out", folder / "out")
    lines, labelled = read(folder / "out"), read(folder / "train.jsonl") + read(folder / "eval.jsonl")
    assert {line["text"]: line["route"] for line in lines} == {one["text"]: one["route"] for one in labelled}
    assert {line["tier"] for line in lines} == {"llm", "learned"}


def test_online_learns_from_the_teacher_and_not_from_the_labels(folder):
    write(folder / "eval.jsonl", MESSAGES[30:])
    report = json.loads(run(folder, "--online", 40, "--teacher-accuracy", 0, "--json").stdout)
    assert report["accuracy_all_tiers"] < 0.4


def test_conversations_are_played_in_order_and_staying_is_learned(folder):
    replies = ["vale, perfecto", "sí, perfecto, gracias", "vale, gracias"]
    turns = [
        [one, {"text": replies[number % 3], "route": one["route"]}, MESSAGES[(number + 5) % 10]]
        for number, one in enumerate(MESSAGES)
    ]
    write(folder / "conversations.jsonl", [{"turns": each} for each in turns])
    result = run(folder, "--conversations", "--teacher-accuracy", 1, "--out", folder / "out", "--json")
    lines, report = read(folder / "out"), json.loads(result.stdout)

    assert [(line["text"], line["route"]) for line in lines] == [
        (turn["text"], turn["route"]) for each in turns for turn in each
    ]
    assert lines[1]["tier"] == "llm"
    assert [line["tier"] for line in lines[1::3]].count("conversation") > 30
    assert (report["changes_of_subject"], report["calls_avoided"] > 0.6) == (1, True)
    misled = json.loads(run(folder, "--conversations", "--teacher-accuracy", 0, "--json").stdout)
    assert misled["accuracy_all_tiers"] < 0.5


def test_one_file_is_split_with_no_message_on_both_sides(tmp_path):
    rows = [f"{one['route']};{text}" for one in MESSAGES for text in (one["text"], one["text"].upper())]
    file = tmp_path / "mine.csv"
    file.write_text("\n".join(["Agent;Message", *rows]))
    dataset = datasets.load(file)
    assert (len(dataset.train), len(dataset.test)) == (32, 8)
    assert {one.alike for one in dataset.train}.isdisjoint(one.alike for one in dataset.test)
    assert json.loads(run(file, "--json").stdout)["accuracy"] == 1


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--examples", "-1"], "whole number"),
        (["--online", "42"], "only 41"),
        (["--online", "5", "--teacher-accuracy", "92"], "from 0 to 1"),
        (["--online", "5", "--examples", "all"], "leave out --examples"),
        (["--teacher-accuracy", "0.9"], "needs --online"),
        (["--conversations", "--online", "5"], "leave out --online"),
        (["--conversations"], "has no conversations.jsonl"),
        (["--out", "train.jsonl"], "would overwrite"),
        (["--out", "."], "Cannot write"),
        (["--routes", "absent.json"], "Cannot read"),
    ],
)
def test_bad_options(folder, options, says, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(Invalid, match=says):
        run(folder, *options)


@needs_data
def test_banking77_from_ten_examples_a_route():
    report = json.loads(run(DATA / "routing" / "banking77", "--examples", 10, "--json").stdout)
    assert report["accuracy"] >= 0.845
