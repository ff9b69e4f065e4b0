import csv
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import any_json, assert_storable, quick, soup
from turnout.core.errors import Invalid
from turnout.routing.labelled import parse_labelled

texts = soup(",", ";", "|", "#", "{", "```", max_size=4).map(lambda text: f"a{text}".replace("\0", ""))
rows = st.lists(st.tuples(texts, st.sampled_from(["Billing", "IT, desk", None])), min_size=1, max_size=3)


def saved(rows, form):
    records = [{"text": text, "route": route} for text, route in rows]
    if form == "list":
        return json.dumps(records, indent=1)
    if form == "lines":
        return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    file = io.StringIO()
    csv.writer(file, delimiter=form).writerows([("Text", "Route"), *rows])
    return file.getvalue()


@quick
@given(rows, st.sampled_from(["list", "lines", *",;\t|"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_messages_are_read_back_however_they_were_saved(rows, form, encoding):
    messages = parse_labelled(saved(rows, form).encode(encoding), "file")
    assert [(each.text, each.route) for each in messages] == rows


@quick
@given(
    soup("text,route\n", "a,b\n", ",", "[", "{", "#", '{"text": "a", "route": "b"}')
    | any_json("text", "route").map(lambda value: json.dumps({"text": value, "route": "a"}))
    | any_json("text", "route").map(lambda value: json.dumps({"text": "a", "route": value}))
)
def test_any_file_gives_storable_messages_or_an_error_that_names_it(text):
    try:
        messages = parse_labelled(text.encode(), "labels.txt")
    except Invalid as error:
        assert str(error).startswith("labels.txt")
    else:
        assert messages and all(each.text.strip() and "\0" not in each.text for each in messages)
        assert_storable([[each.text, each.route] for each in messages])
