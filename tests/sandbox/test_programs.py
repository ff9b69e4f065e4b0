from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import rattler

from turnout.core.errors import NotConfigured
from turnout.sandbox import programs


async def test_a_mac_asks_for_the_linux_build_of_a_program_for_its_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform="darwin", stderr=programs.sys.stderr))
    monkeypatch.setattr(programs, "platform", SimpleNamespace(machine=lambda: "arm64"))
    monkeypatch.setattr(rattler, "solve", solve := AsyncMock(side_effect=OSError("No network")))
    with pytest.raises(NotConfigured, match="No network"):
        await programs.mount_package("redis-server", None, cache=tmp_path, download=True)

    asked = solve.call_args.kwargs
    assert str(asked["platforms"][0]) == "linux-aarch64"
    assert {each.name.normalized for each in asked["virtual_packages"]} == {"__unix", "__linux", "__glibc"}
