"""Tickets from native JSON, a Jira search reply or a CSV export."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from turnout.core.adf import rich_text
from turnout.core.errors import Invalid, TooLarge
from turnout.sprint import export
from turnout.sprint.files import kind, members, name_of, names_of, parse_json
from turnout.sprint.models import MAX_NAME_LENGTH, MAX_TICKETS, Ticket, fold

JIRA_FIELDS = ("summary", "issuetype", "labels", "components", "description")

_WIKI_MACRO = re.compile(r"\{(?:code|noformat|panel|color|quote|anchor)(?::[^{}]*)?\}")
_WIKI_ITALICS = re.compile(r"(?<!\w)_([^\s_][^_\n]*)_(?!\w)")


class Reading(NamedTuple):
    tickets: list[Ticket]
    notes: list[str]  # what the reader should know, though nothing is wrong with the input


def parse_tickets(text: str, source: str) -> Reading:
    """`source` is the file's name. Where that does not tell JSON from CSV, the first character does."""
    if not text.strip():
        raise Invalid(f"{source} is empty.")
    extension = source.rpartition(".")[2].lower()
    if extension == "json" or (extension not in ("csv", "tsv") and re.match(r"\s*[\[{]", text)):
        return tickets_from_json(parse_json(text, source), source)
    return Reading(_collect(export.records(text, source), source, is_wiki=True), [])


def tickets_from_json(document: Any, source: str) -> Reading:
    """A list of native tickets or Jira issues, one search reply, or a list of its pages."""
    items = document if isinstance(document, list) else [document]
    records: list[Any] = []
    last_page: dict[str, Any] = {}
    for item in items:
        page = members(item, f"{source}, ticket {len(records) + 1}" if item is not document else source)
        if errors := page.get("errormessages"):
            raise Invalid(f"{source} holds an error from Jira instead of tickets: {str(errors)[:200]!r}.")
        listed = page.get("issues", page.get("tickets"))
        if isinstance(listed, list):
            records += listed
            last_page = page
        else:
            records.append(item)
    tickets = _collect(_numbered(records), source, is_wiki=False)
    if "issues" in last_page and tickets and not any("fields" in members(each, source) for each in records):
        _require_content(tickets, source)
    total = last_page.get("total")
    is_partial = last_page.get("nextpagetoken") or (isinstance(total, int) and total > len(tickets))
    note = f"{source} is only part of a Jira search: the tickets on its other pages are not routed."
    return Reading(tickets, [note] if is_partial and not last_page.get("islast") else [])


def _numbered(records: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"ticket {number}", record) for number, record in enumerate(records, 1))


def _require_content(tickets: list[Ticket], source: str) -> None:
    if all(ticket == Ticket(id=ticket.id) for ticket in tickets):
        raise Invalid(f"{source} holds only ids. Search again with fields={','.join(JIRA_FIELDS)}.")


def _collect(records: Iterable[tuple[str, Any]], source: str, *, is_wiki: bool) -> list[Ticket]:
    tickets: list[Ticket] = []
    first_seen: dict[str, str] = {}
    for place, record in records:
        if len(tickets) == MAX_TICKETS:
            raise TooLarge(f"{source} holds more than the limit of {MAX_TICKETS:,} tickets. Split it.")
        ticket = _ticket(record, f"{source}, {place}", is_wiki=is_wiki)
        if (first := first_seen.setdefault(fold(ticket.id), place)) != place:
            raise Invalid(f"{source}, {place}: duplicate ticket id {ticket.id!r}, first seen at {first}.")
        tickets.append(ticket)
    return tickets


def _ticket(record: Any, place: str, *, is_wiki: bool) -> Ticket:
    fields = members(record, place)
    if "fields" in fields:
        fields = members(fields["fields"], f"{place}, fields") | {"id": fields.get("key", fields.get("id"))}
        is_wiki = True

    def given(field: str) -> tuple[Any, str]:
        names = [name for name in export.FIELD_NAMES[field] if name in fields]
        return (fields[field if field in names else names[0]] if names else None), f"{place}, {field}"

    ticket_id = name_of(*given("id"))
    if not ticket_id:
        raise Invalid(f"{place}: the ticket has no id.")
    if len(ticket_id) > MAX_NAME_LENGTH:
        raise TooLarge(f"{place}: the id is longer than the limit of {MAX_NAME_LENGTH} characters.")
    return Ticket(
        id=ticket_id,
        summary=name_of(*given("summary")),
        type=name_of(*given("type")),
        labels=names_of(*given("labels")),
        components=names_of(*given("components")),
        description=_plain_text(*given("description"), is_wiki=is_wiki),
    )


def _plain_text(description: Any, place: str, *, is_wiki: bool) -> str:
    if type(description) not in (str, int, dict, type(None)):
        raise Invalid(f"{place}: expected text, found {kind(description)}.")
    text = rich_text(description)
    if not is_wiki or isinstance(description, dict):
        return text
    # Only the markup that would add a word or hide one.
    return _WIKI_ITALICS.sub(r"\1", _WIKI_MACRO.sub(" ", text))
