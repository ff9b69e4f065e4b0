"""Which databases a project's tests expect, and under what names."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import yaml

from turnout.testbed.folder import Folder, table
from turnout.testbed.needs.setup import Setup
from turnout.testbed.project import ServiceName
from turnout.testbed.services import SERVICES

COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
IMAGES: dict[ServiceName, str] = {"postgresql": r"\bpostgres(ql)?\b", "redis": r"\b(redis|valkey)\b"}
# Without a client, an address in the environment could only lead the tests astray.
CLIENTS: dict[ServiceName, str] = {
    "postgresql": r"psycopg.*|asyncpg|pg8000|pg|pg-promise|postgres|prisma|@prisma/client|slonik",
    "redis": r".*redis.*|valkey|rq|bull(mq)?",
}
NAMES = {"USER": "POSTGRES_USER", "NAME": "POSTGRES_DB"}


def services_in(folder: Folder, dependencies: Collection[str]) -> Setup:
    """Those that its CI, its compose file or its Django settings name, and that it has a client for."""
    usable = [name for name in SERVICES if any(re.fullmatch(CLIENTS[name], each) for each in dependencies)]
    found: dict[ServiceName, dict[str, str]] = {}
    for name, env in (*_in_ci(folder), *_in_django(folder), *_in_compose(folder)) if usable else ():
        if name in usable:
            found.setdefault(name, env)
    env = {variable: value for each in found.values() for variable, value in each.items()}
    ours = {variable for name in found for variable in SERVICES[name].variables({})} - set(NAMES.values())
    return Setup(services=sorted(found), env={name: value for name, value in env.items() if name not in ours})


def _in_ci(folder: Folder) -> Iterator[tuple[ServiceName, dict[str, str]]]:
    """With the job's variables, through which its tests find them."""
    for document in map(_load, folder.ci_files):
        jobs = table(document, "jobs").values() or (document, *document.values())  # GitHub's, or GitLab's
        for job in (job for job in jobs if isinstance(job, dict)):
            steps = job["steps"] if isinstance(job.get("steps"), list) else []
            tests = [
                step
                for step in steps
                if isinstance(step, dict) and isinstance(run := step.get("run"), str) and "test" in run
            ]
            env = {
                name: value for each in (document, job, *tests) for name, value in _variables(each).items()
            }
            yield from ((name, own | env) for name, own in _containers(job))


def _in_compose(folder: Folder) -> Iterator[tuple[ServiceName, dict[str, str]]]:
    for each in folder.and_above():
        for file in COMPOSE_FILES:
            yield from _containers(_load(each.text(file)))


def _in_django(folder: Folder) -> Iterator[tuple[ServiceName, dict[str, str]]]:
    for file in sorted(file for file in folder.files if re.search(r"settings.*\.py$", file)):
        text = folder.text(file) if "manage.py" in folder.files else ""
        if engine := re.search(
            r"""^[^#\n]*(db\.backends\.postgresql|["']postgres(ql)?://)""", text, re.MULTILINE
        ):
            near = text[max(text.rfind("{", 0, engine.end()), 0) :].partition("}")[0]
            # The last string of the line is the value, or its default.
            given = re.findall(r"""["'](USER|NAME)["']:.*["']([a-z][\w-]*)["']""", near)
            yield "postgresql", {NAMES[key]: value for key, value in given}
        if re.search(r"^[^#\n]*\bRedisCache\b", text, re.MULTILINE):
            yield "redis", {}


def _containers(job: dict[str, Any]) -> Iterator[tuple[ServiceName, dict[str, str]]]:
    listed = job.get("services")
    for each in listed.values() if isinstance(listed, dict) else listed if isinstance(listed, list) else ():
        container = each if isinstance(each, dict) else {"image": each}
        image = container.get("image") or container.get("name")
        for name, pattern in IMAGES.items():
            if isinstance(image, str) and re.search(pattern, image):
                yield (
                    name,
                    {key: value for key, value in _variables(container).items() if key in NAMES.values()},
                )


def _variables(holder: dict[str, Any]) -> dict[str, str]:
    """Only plain values: others stand for a secret or for something that CI computes."""
    given = holder.get("env") or holder.get("environment") or holder.get("variables")
    if isinstance(given, list):
        given = dict(each.partition("=")[::2] for each in given if isinstance(each, str))
    return {
        name: value
        for name, value in (given.items() if isinstance(given, dict) else ())
        if re.fullmatch(r"\w+", name) and isinstance(value, str) and not re.search(r"[$\n\0]", value)
    }


def _load(text: str) -> dict[str, Any]:
    with suppress(yaml.YAMLError, RecursionError):
        document = yaml.load(text, yaml.BaseLoader)  # it makes only strings, lists and mappings
        return document if isinstance(document, dict) else {}
    return {}
