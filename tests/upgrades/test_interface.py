"""A program written against an earlier release must keep working."""

import pytest

from api.app import create_app
from tests.upgrades.formats import FORMATS, read
from tests.upgrades.interface import breaks, commands, places


def saved(folder):
    return read(folder / "openapi.json.gz"), read(folder / "commands.json.gz")


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_no_route_command_option_or_setting_has_broken(folder, on_sqlite):
    now = places(create_app(on_sqlite.services).openapi(), commands())

    assert list(breaks(places(*saved(folder)), now)) == []


def test_breaking_changes_are_caught_and_additions_are_not():
    openapi, cli = saved(FORMATS[0])
    before, schemas = places(openapi, cli), openapi["components"]["schemas"]
    schemas["NewKey"]["properties"]["note"] = schemas["KeyView"]["properties"]["note"] = {"type": "string"}
    cli["turnout dev"]["properties"]["--quiet"] = {"type": "boolean"}
    assert list(breaks(before, places(openapi, cli))) == []

    del openapi["paths"]["/api/runs/outcomes"], cli["turnout dev"]["properties"]["--port"]
    del cli["settings"]["properties"]["TURNOUT_MODEL"], schemas["CreatedKey"]["properties"]["key"]
    schemas["NewKey"]["required"].append("note")
    schemas["NewKey"]["properties"]["name"]["maxLength"] = 3
    schemas["CreatedKey"]["properties"]["id"] = {"type": "string"}

    assert set(breaks(before, places(openapi, cli))) == {
        "GET /api/runs/outcomes is gone",
        "turnout dev --port is gone",
        "settings TURNOUT_MODEL is gone",
        "POST /api/keys 201 application/json key is gone",
        "POST /api/keys application/json note is new and required",
        "POST /api/keys application/json name accepts less",
        "POST /api/keys 201 application/json id promises less",
    }
