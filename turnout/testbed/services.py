"""Databases for tests. Each starts empty with a command, in the sandbox's network, and ends with it."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from turnout.testbed.project import ServiceName

HOST = "127.0.0.1"
CLUSTER = "/deps/postgresql"


@dataclass(frozen=True)
class Service:
    package: str  # on conda-forge
    start: str  # returns once it takes connections
    variables: Callable[[Mapping[str, str]], dict[str, str]]
    set_up: Callable[[Mapping[str, str]], str] = lambda env: ""  # once, with the install


def _postgresql_variables(env: Mapping[str, str]) -> dict[str, str]:
    """A project chooses the names as it would for the official image. Any password is accepted."""
    user, password = env.get("POSTGRES_USER") or "postgres", env.get("POSTGRES_PASSWORD") or "postgres"
    database = env.get("POSTGRES_DB") or user
    parts = {"HOST": HOST, "PORT": "5432", "USER": user, "PASSWORD": password}
    login = f"{quote(user, safe='')}:{quote(password, safe='')}"
    return {
        **{prefix + name: value for prefix in ("PG", "POSTGRES_") for name, value in parts.items()},
        **dict.fromkeys(("PGDATABASE", "POSTGRES_DB"), database),
        "DATABASE_URL": f"postgresql://{login}@{HOST}:5432/{quote(database, safe='')}",
    }


def _postgresql_cluster(env: Mapping[str, str]) -> str:
    names = _postgresql_variables(env)
    statements = [
        statement.format('"' + name.replace('"', '""') + '"')
        for name, statement in (
            (names["PGUSER"], "CREATE ROLE {} SUPERUSER LOGIN"),
            (names["PGDATABASE"], "CREATE DATABASE {}"),
        )
        if name != "postgres"
    ]
    return (
        f"/programs/postgresql/bin/initdb -D {CLUSTER} -U postgres -A trust -E UTF8"
        " --no-sync --wal-segsize=1 >/dev/null\n"
        f"printf '%s\\n' {shlex.join(statements)}"
        f" | /programs/postgresql/bin/postgres --single -D {CLUSTER} -F postgres >/dev/null"
    )


SERVICES: dict[ServiceName, Service] = {
    "postgresql": Service(
        "postgresql",
        f"cp -R {CLUSTER} /tmp/postgresql && chmod 700 /tmp/postgresql"
        " && /programs/postgresql/bin/pg_ctl start -s -D /tmp/postgresql"
        " -l /tmp/postgresql.log -o '-F -k /tmp'",
        _postgresql_variables,
        _postgresql_cluster,
    ),
    "redis": Service(
        "redis-server",
        "/programs/redis-server/bin/redis-server --daemonize yes --save '' --dir /tmp"
        " --logfile /tmp/redis.log --pidfile /tmp/redis.pid && timeout 30 sh -c"
        " 'until /programs/redis-server/bin/redis-cli ping >/dev/null 2>&1; do sleep 0.01; done'",
        lambda env: {"REDIS_URL": f"redis://{HOST}:6379/0", "REDIS_HOST": HOST, "REDIS_PORT": "6379"},
    ),
}


def start(name: ServiceName) -> str:
    failure = f"echo '{name} did not start.'; cat /tmp/{name}.log; exit 127"
    return f"{{ {SERVICES[name].start}; }} || {{ {failure}; }}"
