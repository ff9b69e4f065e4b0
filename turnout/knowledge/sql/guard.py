"""Lets through one query that only reads tables."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from turnout.core.errors import Forbidden, Invalid
from turnout.knowledge.sql.source import Catalogue

MAX_SQL_CHARS = 20_000

_WRITES = (exp.DML, exp.DDL, exp.Into, exp.Command, exp.NextValueFor)
_SYSTEM_PREFIXES = ("pg_", "sqlite_", "pragma_", "_pg_")
_HOLD_SECRETS = ("current_setting", "user_mapping_options")

# sqlglot knows the standard functions by type. Of the rest, only these pure ones may be called.
_PURE_FUNCTIONS = frozenset(
    [
        "age",
        "array_dims",
        "array_lower",
        "array_ndims",
        "array_positions",
        "array_replace",
        "array_upper",
        "btrim",
        "cardinality",
        "clock_timestamp",
        "date",
        "date_part",
        "datetime",
        "every",
        "gcd",
        "isfinite",
        "json",
        "json_agg",
        "json_array",
        "json_array_elements",
        "json_array_elements_text",
        "json_array_length",
        "json_build_array",
        "json_build_object",
        "json_each",
        "json_each_text",
        "json_group_array",
        "json_group_object",
        "json_object_keys",
        "json_quote",
        "json_tree",
        "json_typeof",
        "json_valid",
        "jsonb_agg",
        "jsonb_array_elements",
        "jsonb_array_elements_text",
        "jsonb_array_length",
        "jsonb_build_array",
        "jsonb_build_object",
        "jsonb_each",
        "jsonb_each_text",
        "jsonb_extract_path",
        "jsonb_extract_path_text",
        "jsonb_object_keys",
        "jsonb_path_exists",
        "jsonb_path_query",
        "jsonb_path_query_array",
        "jsonb_path_query_first",
        "jsonb_pretty",
        "jsonb_typeof",
        "julianday",
        "lcm",
        "make_date",
        "make_time",
        "make_timestamp",
        "make_timestamptz",
        "num_nonnulls",
        "num_nulls",
        "octet_length",
        "phraseto_tsquery",
        "plainto_tsquery",
        "printf",
        "quote",
        "regexp_count",
        "regexp_match",
        "regexp_matches",
        "regexp_split_to_array",
        "regexp_split_to_table",
        "row",
        "row_to_json",
        "scale",
        "statement_timestamp",
        "strftime",
        "time",
        "timediff",
        "timezone",
        "to_json",
        "to_jsonb",
        "to_tsquery",
        "to_tsvector",
        "total",
        "transaction_timestamp",
        "trim_scale",
        "trunc",
        "ts_headline",
        "ts_rank",
        "typeof",
        "unaccent",
        "unixepoch",
        "websearch_to_tsquery",
        "daterange",
        "tsrange",
        "tstzrange",
        "int4range",
        "numrange",
        "all",
        "any",
    ]
)


def read_only_sql(sql: str, dialect: str, catalogue: Catalogue) -> str:
    """The query, written anew from its tree, so that the database runs what was checked and no more."""
    if len(sql) > MAX_SQL_CHARS:
        raise Invalid(f"The SQL is over the limit of {MAX_SQL_CHARS:,} characters.")
    try:
        written = _checked(sql, dialect, catalogue).sql(
            dialect, comments=False, unsupported_level=ErrorLevel.RAISE
        )
        _checked(written, dialect, catalogue)  # sqlglot writes some strings out without their quotes
        return written
    except Forbidden as error:
        raise Forbidden(f"The SQL was refused: {error}. It was: {sql[:500]}") from None
    except SqlglotError as error:
        raise Invalid(f"The SQL cannot be parsed: {str(error).splitlines()[0][:300]}") from None
    except RecursionError:
        raise Invalid("The SQL is nested too deeply.") from None


def _checked(sql: str, dialect: str, catalogue: Catalogue) -> exp.Query:
    parsed = sqlglot.parse(sql, dialect)
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if not statements:
        raise Invalid("There is no SQL.")
    if len(statements) > 1:
        raise Forbidden("it holds more than one statement")
    query = statements[0]
    if not isinstance(query, exp.Query):
        raise Forbidden("it is not a SELECT, and only reading is allowed")
    own = {name.strip('"').lower() for table in catalogue.tables for name in (table.name, *table.columns)}
    for node in query.walk():
        if reason := _objection(node, own, catalogue):
            raise Forbidden(reason)
    return query


def _objection(node: object, own: set[str], catalogue: Catalogue) -> str | None:
    if isinstance(node, _WRITES):
        return "it writes"
    if isinstance(node, exp.Lock):
        return "it locks rows"
    if isinstance(node, exp.Operator):
        return "it uses OPERATOR(), whose content cannot be checked"
    if isinstance(node, exp.ReadCSV | exp.ReadParquet):
        return "it reads a file"
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc) and node.name.lower() not in _PURE_FUNCTIONS:
        return f"it calls {node.name}(), which is not known to be free of writes, locks and file access"
    if isinstance(node, exp.Identifier) and (name := node.name.lower()) not in own:
        if name.startswith(_SYSTEM_PREFIXES) or name in _HOLD_SECRETS:
            return f"it uses {name}, which belongs to the database system"
        # PostgreSQL reads `value.f` as `f(value)`.
        parent = node.parent
        is_field = isinstance(parent, exp.Dot) or (isinstance(parent, exp.Column) and parent.table)
        if is_field and name in catalogue.volatile_functions:
            return f"it calls {name}(), which may write, lock or read files"
    return None
