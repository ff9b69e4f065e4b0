"""What an earlier release stored must open, whole, in this one."""

import pytest
from sqlalchemy import select

from tests.deployment import deployed, eventually
from tests.sql_scripts import run_script
from tests.tour import PRIVATE
from tests.upgrades.formats import FORMATS, read
from turnout.core.db.base import Table
from turnout.workspaces.tables import Connection

# These depend on the moment or on the deployment, not on what is stored.
NOT_STORED = {"last_used_at", "webhook_url", "temporal_url"}


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in NOT_STORED:
                yield from leaves(each, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
async def test_a_saved_database_opens_and_shows_all_that_it_showed(folder, database_url, tmp_path):
    saved = read(folder / f"{database_url.partition(':')[0]}.json.gz")
    await run_script(database_url, saved["sql"])

    # With no workers, nothing calls the addresses that were saved.
    async with deployed(tmp_path, database_url, workers=False) as now, now.client(saved["key"]) as api:
        for path, before in saved["answers"].items():
            lost = set(leaves(before)) - set(leaves((await api.get(path)).json()))
            assert lost == set(), path

        async with now.services.db.read() as session:
            for name, count in saved["rows"].items():  # reading a row parses its stored documents
                assert len((await session.execute(select(Table.metadata.tables[name]))).all()) == count, name
            unsealed = [
                now.services.connections.unseal(each) for each in await session.scalars(select(Connection))
            ]
        assert [each.api_token.get_secret_value() for each in unsealed if each.kind == "jira"] == [
            saved["jira_token"]
        ]

        async def learned():
            decision = (await api.post("/api/routing/preview", json={"content": "A hotel or a train"})).json()
            return decision["tier"] == "learned"

        await eventually(learned, 30)
        assert PRIVATE in (await api.post("/api/documents/search", json={"query": "leave"})).text
        assert PRIVATE in (await api.get(f"/api/documents/{saved['ids']['documents']}/download")).text
        newer = await api.post("/api/documents/text", json={"name": "leave.md", "content": "Leave is short."})
        assert newer.json()["version"] == 2
        assert PRIVATE not in (await api.post("/api/documents/search", json={"query": "leave"})).text
        added = await api.post(
            "/api/agents", json={"name": "Newer", "description": "Added after the upgrade"}
        )
        assert added.json()["id"] > saved["ids"]["agents"]
