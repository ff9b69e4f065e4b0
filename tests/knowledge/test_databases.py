import json
from uuid import uuid4

import pytest

from tests.sql_scripts import run_script
from turnout.core.errors import Forbidden, Invalid
from turnout.knowledge.databases import DatabaseQuestion
from turnout.knowledge.sql import postgres, sqlite
from turnout.knowledge.sql.connect import database_source
from turnout.llm.ledger import Account, usage_of
from turnout.workspaces.credentials import DatabaseCredentials

SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, name text, password text);
CREATE TABLE orders (id integer PRIMARY KEY,
    customer_id integer REFERENCES customers(id), total numeric, day date);
INSERT INTO customers VALUES (1, 'Ada', 'hunter2'), (2, 'Bo', NULL);
INSERT INTO orders VALUES (1, 1, 10.5, '2026-01-02'), (2, 1, 20, '2026-02-03'), (3, 2, 5, '2026-02-04');
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
async def shop(database_url):
    await run_script(database_url, SHOP)
    return database_url


async def ask(team, *sql, **options):
    replies = iter(sql)
    team.model.script = lambda _: json.dumps({"sql": next(replies), "reason": "There is no such table."})
    return await team.api.post("/api/databases/query", json={"question": "Who spent most?", **options})


async def test_a_question_is_answered_with_its_sql(one_team, shop):
    created = await one_team.post("/api/connections", kind="database", name="shop", url=shop)
    assert "url" not in created["config"]
    assert "can read: 2" in (await one_team.post(f"/api/connections/{created['id']}/test"))["detail"]

    sql = (
        "SELECT name, SUM(total) AS spent, MAX(day) AS latest FROM orders "
        "JOIN customers AS c ON c.id = customer_id GROUP BY name ORDER BY spent DESC"
    )
    assert (await ask(one_team, "SELECT spent FROM orders", sql)).json() == {
        "database": "shop",
        "sql": sql,
        "columns": ["name", "spent", "latest"],
        "rows": [["Ada", 30.5, "2026-02-03"], ["Bo", 5, "2026-02-04"]],
        "truncated": False,
    }
    prompt = one_team.model.requests[-1]["messages"]
    assert "REFERENCES customers(id)" in prompt[0]["content"]
    assert "spent" in prompt[-1]["content"]
    assert "hunter2" not in (await ask(one_team, "SELECT * FROM customers")).text
    assert "no such table" in (await ask(one_team, None)).json()["detail"]
    assert "3 tries" in (await ask(one_team, *["SELECT nothing_there"] * 3)).json()["detail"]
    assert (await ask(one_team, "DELETE FROM orders")).status_code == 403

    account = Account(one_team.caller.workspace_id, "chat", request_id=uuid4())
    one_team.model.script = lambda _: "```sql\nSELECT count(*) FROM orders;\n```"
    answer = await one_team.services.databases.ask(
        one_team.caller, DatabaseQuestion(question="How many?"), account
    )
    assert answer.rows == [[3]]
    async with one_team.services.db.read() as session:
        assert (await usage_of(session, account.calls)).calls == 1


async def test_rows_and_time_are_limited(one_team, shop, monkeypatch):
    await one_team.post("/api/connections", kind="database", url=shop)
    answer = (await ask(one_team, ENDLESS.format("i"), max_rows=3)).json()
    assert (answer["rows"], answer["truncated"]) == ([[1], [2], [3]], True)
    assert len((await ask(one_team, f"SELECT '{'ab ' * 2000}'")).json()["rows"][0][0]) == 2001
    for module in (postgres, sqlite):
        monkeypatch.setattr(module, "QUERY_SECONDS", 0.5)
    assert "was stopped" in (await ask(one_team, ENDLESS.format("count(*)"))).json()["detail"]


async def test_the_database_itself_refuses_what_the_check_might_miss(one_team, shop):
    source = database_source(one_team.services.settings, DatabaseCredentials(url=shop))
    sql = "SELECT * FROM orders FOR UPDATE" if source.dialect == "postgres" else "DELETE FROM orders"
    with pytest.raises(Invalid, match=r"read-only|not authorized"):
        await source.run(sql, 10)


async def test_the_operator_decides_on_private_addresses_and_paths(one_team, shop):
    strict = one_team.services.settings.model_copy(
        update={"allow_private_addresses": False, "allow_local_paths": False}
    )
    with pytest.raises(Forbidden, match="TURNOUT_ALLOW_"):
        await database_source(strict, DatabaseCredentials(url=shop)).catalogue()


async def test_turnouts_own_database_is_refused(team):
    await team.post(
        "/api/connections", kind="database", url=team.services.settings.database_url.get_secret_value()
    )
    response = await ask(team, "SELECT * FROM api_keys")
    assert (response.status_code, "own database" in response.text) == (403, True)


async def test_a_database_is_chosen_by_name_among_those_open_to_the_caller(one_team, tmp_path):
    assert (await ask(one_team)).status_code == 409
    missing = {"kind": "database", "url": f"sqlite:///{tmp_path}/missing.db"}
    await one_team.post("/api/connections", name="shop", **missing)
    await one_team.post("/api/connections", name="payroll", admins_only=True, **missing)
    assert (await one_team.api.post("/api/connections", json={"name": "Shop", **missing})).status_code == 409
    assert "Name one of: shop, payroll" in (await ask(one_team)).text
    assert "does not exist" in (await ask(one_team, database="SHOP")).text
    async with one_team.deployment.client(await one_team.member()) as member:
        assert [each["name"] for each in (await member.get("/api/databases")).json()["items"]] == ["shop"]
        asked = await member.post("/api/databases/query", json={"question": "Pay?", "database": "payroll"})
        assert asked.status_code == 404
