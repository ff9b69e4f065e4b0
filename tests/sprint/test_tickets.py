import json

import pytest

from tests.sprint.samples import SPRINT
from turnout.core.errors import Invalid, TooLarge
from turnout.sprint import tickets
from turnout.sprint.models import Ticket
from turnout.sprint.tickets import parse_tickets

EXPORT = """\
Summary,Issue key,Issue id,Issue Type,Component/s,Component/s,Labels,Labels,Description,Custom field (Labels)
Limit refunds,P-1,101,Story,API,,backend,api,"One, ""two""
the API",x
Café builds,P-2,102,Infrastructure,,,devops,,,
Slow history,P-3,103,Bug,Orders,API,api,perf,,
Form errors,P-4,104,Bug,,,api,ui,,
"""
HEADER, _, ROWS = EXPORT.partition("\n")
FRENCH = "Résumé,Clé de ticket,ID,Type de ticket,Composants,Composants,Étiquettes,Étiquettes,Description,x"
ISSUES = [
    {
        "id": str(number),
        "key": ticket.id,
        "fields": {
            "summary": ticket.summary,
            "issuetype": {"name": ticket.type},
            "labels": ticket.labels,
            "components": [{"id": "1", "name": name} for name in ticket.components] or None,
            "description": ticket.description or None,
        },
    }
    for number, ticket in enumerate(SPRINT)
]


def read(content, source="tickets"):
    return parse_tickets(content if isinstance(content, str) else json.dumps(content), source).tickets


FORMS = {
    "native": [ticket.model_dump() for ticket in SPRINT],
    "search reply": {"total": 4, "issues": ISSUES},
    "pages": [{"issues": ISSUES[:2], "nextPageToken": "a"}, {"issues": ISSUES[2:], "isLast": True}],
    "issues": ISSUES,
    "export": EXPORT,
    "windows": EXPORT.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + EXPORT.replace(",", ";").replace("One;", "One,"),
    "tabs": EXPORT.replace(",", "\t").replace("One\t", "One,"),
    "title and empty rows": f"Sprint 12, week 1\n\n{HEADER.upper()}\n,,,\n{ROWS}\n\n",
    "numbered columns": EXPORT.replace("Labels,Labels", "Labels,Labels.1").replace(
        "/s,Component/s", "s,Components2"
    ),
    "french": f"{FRENCH}\n{ROWS}",
    "joined exports": EXPORT.rsplit("Form", 1)[0] + 'Key,Labels,Type,Summary\nP-4,"api, ui",Bug,Form errors',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tickets(form):
    content = FORMS[form]
    assert parse_tickets(content if isinstance(content, str) else json.dumps(content), "tickets") == (
        SPRINT,
        [],
    )


def test_missing_and_null_fields_are_empty():
    document = [{"id": 7}, {"ID": "P-1", "type": None, "labels": [None, " "], "components": None}]
    assert read(document) == [Ticket(id="7"), Ticket(id="P-1")]
    assert read([]) == read(HEADER) == read({"issues": [], "total": 0}) == []


def test_a_comma_is_part_of_a_components_name_only_in_jiras_own_export():
    assert read('Key,Issue id,Components\nP-1,1,"Build, CI"')[0].components == ["Build, CI"]
    assert read('Key,Components\nP-1,"Build, CI"')[0].components == ["Build", "CI"]


def test_jiras_markup_neither_adds_words_nor_hides_them():
    adf = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Hello"}]}]}
    wiki = "{panel:title=ui}The _api_ and user_db_id{panel}"
    issues = [{"key": f"P-{n}", "fields": {"description": each}} for n, each in enumerate([adf, wiki])]
    assert [ticket.description.strip() for ticket in read(issues)] == ["Hello", "The api and user_db_id"]


def test_a_description_may_be_longer_than_the_csv_modules_limit():
    assert len(read(f"Key,Description\nP-1,{'x' * 200_000}")[0].description) == 200_000


@pytest.mark.parametrize("more", [{"total": 90}, {"nextPageToken": "a", "isLast": False}])
def test_one_page_of_several_is_pointed_out(more):
    [note] = parse_tickets(json.dumps({"issues": ISSUES} | more), "a.json").notes
    assert "only part" in note


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "in is empty"),
        (EXPORT + "Again,p-2,9,Bug", "in, line 7: duplicate ticket id 'p-2', first seen at line 4"),
        (EXPORT + "Nameless,,9,Bug,,,,,,", "in, line 7: the ticket has no id"),
        (EXPORT + "Generated at noon", "line 7: 'Generated at noon' is not a ticket"),
        ("Key,Summary,Description\nP-1,A,first\nand then, more", "line 3: 'and then' is not a ticket"),
        (EXPORT + 'Open,P-5,9,Bug,,,,,"never closed\nMore,P-6', "line 7: a quoted cell"),
        ("Key,Summary\nP-1,one, two", "line 2: the row has 3 cells and the header 2"),
        ("Name,Summary\nP-1,A", "no header row with an Issue key"),
        (
            [{"id": "A"}, {"id": "B"}, {"id": "A"}],
            "in, ticket 3: duplicate ticket id 'A', first seen at ticket 1",
        ),
        ([{"id": "A"}, {"summary": "B"}], "ticket 2: the ticket has no id"),
        ([{"id": "A"}, "B"], "ticket 2: expected an object, found text"),
        ([{"id": "A", "labels": 5}], "ticket 1, labels: expected a list, found a number"),
        ([{"id": "A", "description": ["x"]}], "ticket 1, description: expected text, found a list"),
        ([{"id": "A" * 256}], "longer than the limit"),
        ('[{"id": "A",\n}]', "line 2, column 1: not valid JSON .remove the comma"),
        ('[{"id": "A", "id": "B"}]', "gives 'id' twice"),
        pytest.param("[" * 100_000, "nests too deeply", id="deep"),
        ({"issues": [{"id": "10001"}], "isLast": True}, "holds only ids"),
        ({"errorMessages": ["Bad JQL"], "errors": {}}, "an error from Jira.*Bad JQL"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(content, message):
    with pytest.raises(Invalid, match=message):
        read(content, "in")


def test_too_many_tickets_are_refused(monkeypatch):
    monkeypatch.setattr(tickets, "MAX_TICKETS", 3)
    with pytest.raises(TooLarge, match="limit of 3 tickets"):
        read(EXPORT)
