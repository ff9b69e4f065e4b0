import pytest
from pydantic import ValidationError

from turnout.core.errors import Forbidden, Invalid
from turnout.knowledge.sql.guard import read_only_sql
from turnout.knowledge.sql.source import Catalogue, TableShape
from turnout.workspaces.credentials import DatabaseCredentials

CATALOGUE = Catalogue([TableShape("orders", {"pg_rating": "text"})], {"lo_import"})


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "update orders set total = 0",
        "DROP TABLE orders",
        "SELECT 1; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM (SELECT * FROM orders FOR UPDATE) AS o",
        "SELECT * FROM orders FOR KEY SHARE",
        "LOCK TABLE orders",
        "SELECT pg_advisory_lock(1)",
        "SELECT nextval('orders_id_seq')",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT pg_catalog.\"pg_read_file\"('notes.txt')",
        "SELECT * FROM pg_ls_dir('.')",
        "SELECT ('notes.txt'::text).lo_import",
        "SELECT f.lo_import FROM unnest(ARRAY['notes.txt']) AS f",
        "SELECT * FROM pg_hba_file_rules",
        "SELECT query_to_xml('DELETE FROM orders', true, true, '')",
        "SELECT a_function_of_their_own()",
        "SELECT 1 OPERATOR('+) pg_sleep(1) OPERATOR(+') 2",
        "SELECT ('app.secret'::text).current_setting",
        "SELECT * FROM information_schema.user_mapping_options",
        "COPY orders TO 'out.csv'",
        "EXPLAIN ANALYZE DELETE FROM orders",
    ],
)
def test_postgres_sql_that_does_more_than_read_is_refused(sql):
    with pytest.raises(Forbidden, match="refused"):
        read_only_sql(sql, "postgres", CATALOGUE)


@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH 'other.db' AS other",
        "PRAGMA writable_schema = 1",
        "VACUUM INTO 'copy.db'",
        "REPLACE INTO orders VALUES (1)",
        "SELECT load_extension('x')",
        "SELECT readfile('notes.txt')",
        "SELECT * FROM pragma_database_list",
    ],
)
def test_sqlite_sql_that_does_more_than_read_is_refused(sql):
    with pytest.raises(Forbidden, match="refused"):
        read_only_sql(sql, "sqlite", CATALOGUE)


def test_words_in_strings_and_comments_are_only_words():
    sql = "select pg_rating from orders where note = 'drop table; pg_sleep(1)'; -- delete"
    assert read_only_sql(sql, "postgres", CATALOGUE) == (
        "SELECT pg_rating FROM orders WHERE note = 'drop table; pg_sleep(1)'"
    )


@pytest.mark.parametrize("sql", [";", "SELECT 'open", "SELECT " + "(" * 5000 + "1" + ")" * 5000], ids=len)
def test_broken_sql_is_invalid(sql):
    with pytest.raises(Invalid):
        read_only_sql(sql, "postgres", CATALOGUE)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2@db.invalid/shop",
        "postgresql://u:hunter2@/shop",
        "postgresql://u:hunter2@db.invalid/shop?host=other.invalid",
        "postgresql://u:hunter2@db.invalid,other.invalid/shop",
        "postgresql://u:hunter2@db.invalid:port/shop",
        "sqlite:///relative.db",
        "hunter2",
    ],
)
def test_a_url_names_one_host_or_one_file(url):
    with pytest.raises(ValidationError) as refusal:
        DatabaseCredentials(url=url)
    assert "hunter2" not in refusal.value.errors()[0]["msg"]


def test_the_text_that_would_run_is_checked_too(monkeypatch):
    monkeypatch.setattr("sqlglot.exp.Select.sql", lambda *_, **__: "SELECT pg_sleep(1)")
    with pytest.raises(Forbidden, match="pg_sleep"):
        read_only_sql("SELECT 1", "postgres", CATALOGUE)


def test_what_the_dialect_lacks_is_an_error_and_not_dropped():
    with pytest.raises(Invalid, match="not supported"):
        read_only_sql("SELECT to_char(day, 'YYYY-MM') FROM orders", "sqlite", CATALOGUE)
