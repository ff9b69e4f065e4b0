import shlex

import yaml

from tests.manual.pages import ROOT

COMPOSE = yaml.safe_load((ROOT / "docker-compose.temporal.yml").read_text())


def test_every_service_has_a_memory_limit():
    assert [name for name, service in COMPOSE["services"].items() if "mem_limit" not in service] == []


def test_redis_writes_nothing_to_disk():
    lines = (shlex.split(line, comments=True) for line in COMPOSE["configs"]["redis"]["content"].splitlines())
    settings = dict(filter(None, lines))

    assert (settings["save"], settings["appendonly"]) == ("", "no")
    assert "volumes" not in COMPOSE["services"]["redis"]
