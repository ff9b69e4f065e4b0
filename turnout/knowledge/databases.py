"""A question becomes SQL, which is checked and then run read-only."""

import asyncio
import json
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from turnout.code.terms import count_terms
from turnout.core.caller import Caller
from turnout.core.db.base import now
from turnout.core.errors import Invalid, NotConfigured, NotFound, Refused
from turnout.core.fields import Input, Name
from turnout.core.redaction import redact, redact_data
from turnout.core.settings import Settings
from turnout.knowledge.ranking import Query
from turnout.knowledge.sql.connect import database_source
from turnout.knowledge.sql.source import Catalogue, Cell, Source, TooSlow
from turnout.llm.ledger import Account
from turnout.llm.messages import Message
from turnout.llm.models import Models
from turnout.workspaces.connections import Connections
from turnout.workspaces.credentials import DatabaseCredentials

MAX_ROWS = 1000
MAX_ANSWER_CHARS = 200_000
MAX_TRIES = 3

_INSTRUCTIONS = """\
Write one {dialect} SELECT statement that answers the user's question. Today is {today}.
Use only the tables below, and only built-in functions. Give computed columns readable names.
Reply as JSON: {{"sql": "...", "reason": null}}. If these tables cannot answer it, or it asks for a change \
to the data, reply {{"sql": null, "reason": "one sentence that says why"}}.

{description}

{tables}"""


class DatabaseQuestion(Input):
    question: Query = Field(description="In plain words.")
    database: Name | None = Field(None, description="Its name. Leave out if only one is connected.")
    max_rows: int = Field(100, ge=1, le=MAX_ROWS)


class DatabaseAnswer(BaseModel):
    database: str
    sql: str = Field(description="What was run.")
    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool = Field(description="There were more rows than these.")


class DatabaseView(BaseModel):
    connection_id: int
    name: str
    description: str | None


class DatabaseList(BaseModel):
    items: list[DatabaseView]


class WrittenSql(BaseModel):
    sql: str | None
    reason: str | None = None


class Databases:
    def __init__(self, settings: Settings, connections: Connections, models: Models) -> None:
        self._settings = settings
        self._connections = connections
        self._models = models

    async def all(self, caller: Caller) -> DatabaseList:
        return DatabaseList(
            items=[
                DatabaseView(connection_id=id, name=each.name, description=each.description)
                for id, each in (await self._open_to(caller)).items()
            ]
        )

    async def ask(
        self, caller: Caller, asked: DatabaseQuestion, account: Account | None = None
    ) -> DatabaseAnswer:
        """The model calls are booked to `account`. Without one, the question has caps of its own."""
        account = account or Account(caller.workspace_id, "chat", request_id=uuid4())
        database = await self._choose(caller, asked.database)
        source = database_source(self._settings, database)
        catalogue = await source.catalogue()
        if not catalogue.tables:
            raise Refused(f"The database {database.name} has no table that its connection may read.")
        instructions = _INSTRUCTIONS.format(
            dialect=source.dialect,
            today=now().date(),
            description=database.description or "",
            tables=_described(catalogue, asked.question, self._settings.max_prompt_chars // 2),
        )
        messages = [
            Message(role="system", content=redact(instructions)),
            Message(role="user", content=redact(asked.question)),
        ]
        for _ in range(MAX_TRIES):
            reply = await self._models.complete(account, messages, schema=WrittenSql)
            written = _written(reply.text)
            if not written.sql:
                raise Invalid(
                    f"The database {database.name} cannot answer that: {written.reason or 'no reason given'}"
                )
            try:
                return await _answer(database.name, source, catalogue, written.sql, asked.max_rows)
            except TooSlow as error:
                raise Invalid(f"{error} It was: {written.sql[:500]}") from None
            except Invalid as error:
                problem = redact(str(error))
                messages += [
                    Message(role="assistant", content=reply.text[:4000]),
                    Message(role="user", content=f"That failed. {problem}"),
                ]
        raise Refused(f"The model wrote no working SQL in {MAX_TRIES} tries. {problem}")

    async def _open_to(self, caller: Caller) -> dict[int, DatabaseCredentials]:
        connected = await self._connections.of_kind(caller.workspace_id, DatabaseCredentials)
        return {id: each for id, each in connected.items() if caller.is_admin or not each.admins_only}

    async def _choose(self, caller: Caller, name: str | None) -> DatabaseCredentials:
        databases = list((await self._open_to(caller)).values())
        if not databases:
            raise NotConfigured("No database is connected for you. An admin can add one at /api/connections.")
        named = [each for each in databases if not name or each.name.casefold() == name.casefold()]
        names = ", ".join(each.name for each in databases)
        if not named:
            raise NotFound(f"No database is named {name}. There are: {names}.")
        if len(named) > 1:
            raise Invalid(f"Several databases are connected. Name one of: {names}.")
        return named[0]


def _described(catalogue: Catalogue, question: str, room: int) -> str:
    """Every table if they fit; else first those that share most words with the question."""
    wanted = count_terms(question.encode()).keys()

    def shared(text: str) -> int:
        return len(wanted & count_terms(text.encode()).keys())

    lines = []
    for table in sorted(catalogue.tables, key=lambda each: -3 * shared(each.name) - shared(str(each))):
        if len(line := str(table)) < room:
            lines.append(line)
            room -= len(line) + 1
    return "\n".join(lines)


def _written(reply: str) -> WrittenSql:
    """A model with no JSON mode may fence its answer, or give the SQL bare."""
    text = reply.partition("```")[2].partition("\n")[2].partition("```")[0] or reply
    try:
        return WrittenSql.model_validate_json(text)
    except ValidationError:
        return WrittenSql(sql=text.strip())


def _without_secret(column: str, cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    (masked,) = redact_data({column: cell}).values()
    return str(masked)


async def _answer(name: str, source: Source, catalogue: Catalogue, sql: str, max_rows: int) -> DatabaseAnswer:
    from turnout.knowledge.sql.guard import read_only_sql  # sqlglot is slow to import

    sql = await asyncio.to_thread(read_only_sql, sql, source.dialect, catalogue)
    columns, rows = await source.run(sql, max_rows + 1)
    shown, room = [], MAX_ANSWER_CHARS
    for row in rows[:max_rows]:
        if (room := room - len(json.dumps(row, ensure_ascii=False))) < 0:
            break
        shown.append(list(map(_without_secret, columns, row)))
    return DatabaseAnswer(
        database=name, sql=sql, columns=columns, rows=shown, truncated=len(shown) < len(rows)
    )
