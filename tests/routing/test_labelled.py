import pytest

from turnout.core.errors import Invalid, TooLarge
from turnout.routing import rows
from turnout.routing.labelled import parse_labelled, read_conversations

EXPECTED = [('Où est "ma" carte, svp?', "lost_card"), ("hi", None)]
CSV = 'text,route\n"Où est ""ma"" carte, svp?",lost_card\nhi,\n'
JSON_LINES = '{"text": "Où est \\"ma\\" carte, svp?", "route": "lost_card"}\n{"text": "hi", "route": null}\n'


def parse(content, **options):
    content = content if isinstance(content, bytes) else content.encode()
    return [(message.text, message.route) for message in parse_labelled(content, "file", **options)]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\r\n\r\n,\r\n"),
        "Support messages, March\n\n" + CSV + "text,route\n",
        'sep=;\n;Agent ;MESSAGE;Notes\n1;Lost Card;"Où est ""ma"" carte, svp?";x\n2;N/A;hi\n',
        'text\tlabel\nOù est "ma" carte, svp?\t lost-card \nhi\tout_of_scope',
        f"```csv\n{CSV}```\n".replace("lost_card", "lost_card."),
        f"```json\n# March\n{JSON_LINES}```\n",
        JSON_LINES,
        JSON_LINES.encode("utf-16"),
        JSON_LINES.replace("\n", "\r\n\r\n").replace('"text"', '"Text"'),
        "[\n" + JSON_LINES.replace("\n", ",\n", 1) + "]",
    ],
)
def test_files_as_people_save_them(content):
    assert parse(content, routes=["lost_card"]) == EXPECTED


def test_a_file_in_a_code_page_is_read_and_the_guess_is_named(caplog):
    message = "Ma carte a été volée à la gare"

    assert parse(f"text;route\n{message};lost_card".encode("cp1252")) == [(message, "lost_card")]
    assert "file was read as Windows-12" in caplog.text


def test_labels_spelled_in_several_ways_are_one_route():
    messages = parse("text,route\na,Lost card\nb,lost_card\nc,7\n")
    assert [route for _, route in messages] == ["Lost card", "Lost card", "7"]


def test_a_route_that_exists_beats_a_word_for_out_of_scope():
    assert parse("text,route\na,none\nb,\n", routes=["None"]) == [("a", "None"), ("b", None)]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "has no rows"),
        ("text,route\n", "has no rows"),
        ("hi,lost_card\n", "no header row"),
        ("text,route\nhi, there,lost_card\n", "line 2: the row has 3 cells"),
        ("text,route\nhi, there,\n", "line 2: there is no route 'there'"),
        ("text,route\nhi\n", "line 2: there are fewer cells"),
        ('text,route\n"hi,lost_card\nho,lost_card\n', "line 2: a quoted cell"),
        ("text,route\n ,lost_card\n", "line 2: the message is empty"),
        ("text,route,Route\na,b,c\n", '"route" is there twice'),
        ("text,route\n\nhi,lost_cart\n", "line 3: .* Did you mean 'lost_card'"),
        (b"\x89PNG\r\n\x1a\n", "is not text"),
        (JSON_LINES + '{"text": "cut', "line 3: this is not JSON"),
        (JSON_LINES + '{"text": "hi"}', 'line 3: there is no "route"'),
        (JSON_LINES + '"hi"', "line 3: this is not a JSON object"),
        ('{"text": "hi", "route": ["a"]}', '"route" must be text'),
        pytest.param('{"a":' * 100_000, "nests too deeply", id="deep"),
    ],
)
def test_bad_files_name_the_line_and_the_cause(content, says):
    with pytest.raises(Invalid, match=says):
        parse(content, routes=["lost_card"])


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_limits(limit, monkeypatch):
    monkeypatch.setattr(rows, limit, 1)
    with pytest.raises(TooLarge):
        parse(CSV)


TURNS = [[("hi", "lost_card", "Which card?"), ("the red one", "lost_card", "")], [("a joke", None, "No.")]]
NESTED = (
    '{"turns": [{"text": "hi", "route": "lost_card", "reply": "Which card?"},'
    ' {"text": "the red one", "route": "lost_card"}]}\n'
    '{"turns": [{"text": "a joke", "route": null, "reply": "No."}]}\n'
)


def conversations_in(folder, content):
    (file := folder / "file").write_text(content)
    found = read_conversations(file, routes=["lost_card"])
    return [[(turn.text, turn.route, turn.reply) for turn in turns] for turns in found]


@pytest.mark.parametrize(
    "content",
    [
        NESTED,
        "[" + NESTED.replace("\n", ",", 1).replace("turns", "Turns") + "]",
        "Thread;Message;Agent;Answer\n7;hi;Lost card;Which card?\n8;a joke;;No.\n7;the red one;lost_card;\n",
    ],
)
def test_conversations_as_people_export_them(tmp_path, content):
    assert conversations_in(tmp_path, content) == TURNS


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (JSON_LINES, 'line 1: there is no "conversation".*"turns"'),
        ('{"turns": "hi"}', '"turns" must be a list'),
        ('{"turns": []}', "has no rows"),
        (NESTED.replace('"text": "the', '"txt": "the'), 'line 1, item 2 of its turns: there is no "text"'),
        ("conversation,text,route\n,hi,lost_card\n", "line 2: the conversation is not named"),
    ],
)
def test_bad_conversations_name_the_line_and_the_cause(tmp_path, content, says):
    with pytest.raises(Invalid, match=says):
        conversations_in(tmp_path, content)
