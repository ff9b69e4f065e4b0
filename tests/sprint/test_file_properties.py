import csv
import io
import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import any_json, assert_storable, quick, soup, words
from turnout.core.errors import Invalid
from turnout.sprint.config import config_from_json
from turnout.sprint.guidelines import merged_threshold
from turnout.sprint.tickets import parse_tickets

summaries = soup(",", ";", "|", "Key", max_size=4).map(lambda text: f"a{text}z".replace("\0", ""))
SECTIONS = [
    "## Confidence Threshold\n\n@\n\n## Other\n3",
    "# 2. Confidence threshold: @",
    "**Confidence Threshold**\n\nWe use `@`, not ~~0.11~~.",
    "##Confidence Threshold\n<!-- 0.11 -->\n\n- @",
]


@quick
@given(
    st.lists(st.tuples(summaries, st.lists(words, max_size=2)), min_size=1, max_size=3),
    st.sampled_from(",;\t|"),
)
def test_tickets_are_read_back_from_csv_and_from_json(rows, separator):
    wanted = [(f"SHOP-{number}", summary, labels) for number, (summary, labels) in enumerate(rows)]
    file = io.StringIO()
    cells = [(summary, key, *labels) for key, summary, labels in wanted]
    csv.writer(file, delimiter=separator).writerows([("Summary", "Issue key", "Labels", "Labels"), *cells])
    tickets = parse_tickets(file.getvalue(), "sprint.csv").tickets

    assert [(each.id, each.summary, each.labels) for each in tickets] == wanted
    assert (
        parse_tickets(json.dumps([each.model_dump() for each in tickets]), "sprint.json").tickets == tickets
    )


@quick
@given(
    soup("Key,Summary\n", "Key;Labels\n", "A-1", "a-1", ",", ";", "\n")
    | any_json("issues", "id", "key", "fields", "labels", "name", "description", "total").map(json.dumps)
)
def test_any_file_gives_storable_tickets_or_an_error_that_names_it(text):
    try:
        tickets = parse_tickets(text, "sprint.txt").tickets
    except Invalid as error:
        assert str(error).startswith("sprint.txt")
    else:
        assert len({each.id.casefold() for each in tickets}) == len(tickets)
        assert_storable([each.model_dump() for each in tickets])


@quick
@given(
    st.sampled_from(["labelMappings", "governance"]), any_json("approvedDomainAgents", "backend-agent", "db")
)
def test_any_config_is_read_the_same_once_saved_or_is_invalid(setting, value):
    try:
        config = config_from_json({setting: value}, "config.json")
    except Invalid as error:
        assert str(error).startswith("config.json")
    else:
        assert config_from_json(json.loads(config.model_dump_json()), "config.json") == config


@quick
@given(st.integers(0, 100), st.sampled_from(SECTIONS), st.integers(0, 3))
def test_a_threshold_is_read_back_however_it_is_written(percent, section, spelling):
    value = Decimal(percent) / 100
    written = [f"{value:.2f}", f"{value:.2f}".replace(".", ","), f"{percent}%", f"{percent} per cent"][
        spelling
    ]
    earlier = ("company.md", "## Confidence Threshold\n0.5")
    assert merged_threshold([earlier, ("team.md", section.replace("@", written))]) == value


@quick
@given(
    soup("## ", "Confidence Threshold\n", "0.5", "7", "%", "-", ".", ",", "/", "e", "```\n", "~~", max_size=6)
)
def test_any_section_gives_a_share_or_an_error_with_its_line(text):
    try:
        assert 0 <= merged_threshold([("team.md", f"# Confidence Threshold\n{text}")]) <= 1
    except Invalid as error:
        assert str(error).startswith("team.md, line ")
