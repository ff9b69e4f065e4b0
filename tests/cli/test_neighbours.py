"""The command, run inside a project whose own packages have the same names as ours."""

import os
from importlib.metadata import version

import pytest

from tests.commands import dev_stack, turnout
from tests.deployment import eventually
from turnout.routing.training_process import QUICKER_THAN_A_START

OURS = ("cli", "api", "worker", "workflows", "activities", "migrations")
LIBRARIES = ("redis", "numpy", "typer", "json")


def project_in(folder):
    for name in OURS + LIBRARIES:
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text(
            f"raise RuntimeError('the project\\'s {name} was imported')"
        )


@pytest.mark.parametrize("path", [".", "src", os.pathsep])
async def test_version_is_shown(tmp_path, path):
    project_in(tmp_path / path.strip(os.pathsep))

    shown = await turnout("--version", cwd=tmp_path, env={"PYTHONPATH": path})

    assert (shown.status, shown.out) == (0, f"turnout {version('turnout')}\n")


async def test_dev_serves_and_trains_in_a_child_process(tmp_path):
    project_in(tmp_path)

    async with dev_stack(tmp_path, {"PYTHONPATH": "."}) as (_, api):
        for name in ("refunds", "parcels", "invoices", "passwords"):
            examples = [f"{name} {number}" for number in range(QUICKER_THAN_A_START // 3)]
            made = await api.post(
                "/api/agents", json={"name": name, "description": name, "examples": examples}
            )
            made.raise_for_status()

        async def is_trained():
            return (await api.get("/api/routing/learning")).json()["trained_on"] > QUICKER_THAN_A_START

        await eventually(is_trained)
