"""Works out the command that runs a Python or JavaScript project's tests."""

import json
import re

from turnout.testbed.folder import Folder
from turnout.testbed.project import RunnerName
from turnout.testbed.related import is_test_file
from turnout.testbed.scripts import TestCommand, dependencies_of, runner_behind, without_linters

SCRIPT_RUNNERS: tuple[RunnerName, ...] = ("vitest", "jest", "mocha", "ava", "borp", "tap", "tape")
PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", "Pipfile")
TEST_SETTINGS = re.compile(r"(\w+/)?(tests?/(test_)?settings|test_settings)\.py")


def python_tests(folder: Folder, *, has_pytest: bool) -> str:
    names = [
        file
        for file in folder.files
        if file in PYTHON_SETTINGS or re.match(r".*requirements.*\.(txt|in)$", file)
    ]
    declared = "\n".join(map(folder.text, sorted(names)))
    with_pytest = re.search(r"pytest[-_]django", declared, re.IGNORECASE) or "conftest.py" in folder.files
    if not with_pytest and (command := _django(folder, declared)):
        return command
    return "python3 -m pytest" if has_pytest else "python3 -m unittest"


def javascript_tests(folder: Folder) -> TestCommand | None:
    package = folder.parse("package.json", json.loads)
    if command := runner_behind(package, folder.files):
        return command
    if runner := next((each for each in SCRIPT_RUNNERS if each in dependencies_of(package)), None):
        return runner_behind({**package, "scripts": {"test": runner}}, folder.files)
    tests = [file for file in folder.files if is_test_file(file) and file.endswith(("js", ".ts"))]
    scripts = package.get("scripts")
    script = str(scripts.get("test", "")) if isinstance(scripts, dict) else ""
    if (
        script
        and "no test specified" not in script
        and not any("node:test" in folder.text(file) for file in tests)
    ):
        # Without `pretest` and `posttest` either.
        return TestCommand(without_linters(package) or "npm test --ignore-scripts")
    return TestCommand("node --test") if tests else None


def _django(folder: Folder, declared: str) -> str | None:
    if "manage.py" in folder.files:
        return "python3 manage.py test"
    # An app for others to install has no manage.py, only settings for its tests.
    settings = [
        file
        for file in sorted(folder.files)
        if TEST_SETTINGS.fullmatch(file) and "INSTALLED_APPS" in folder.text(file)
    ]
    if settings and not re.search(r"\bpytest\b", declared):
        return f"python3 -m django test --settings={settings[0].removesuffix('.py').replace('/', '.')}"
    return None
