import pytest
from pydantic import ValidationError

from tests.sandboxes import write
from turnout.core.errors import Malformed
from turnout.testbed import Project, detect_projects

PYTEST = "python3 -m pytest"
JEST = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'


@pytest.mark.parametrize(
    ("files", "install", "test"),
    [
        ({"app.py": ""}, None, "python3 -m unittest"),
        ({"test_app.py": "def test_a(): pass"}, "pip install pytest", PYTEST),
        (
            {
                "app.py": "",
                "requirements.txt": "six",
                "requirements/test.txt": "mock",
                "requirements-docs.txt": "x",
            },
            "pip install -r requirements.txt -r requirements/test.txt pytest",
            PYTEST,
        ),
        (
            {"app.py": "", "pyproject.toml": "[project.optional-dependencies]\ntest = []\ndocs = []"},
            "pip install -e '.[test]' pytest",
            PYTEST,
        ),
        ({"setup.py": "setup(extras_require={'tests': []})"}, "pip install -e '.[tests]' pytest", PYTEST),
        (
            {"app.py": "", "pyproject.toml": "[dependency-groups]\ntests = []", "uv.lock": ""},
            "uv sync --frozen --all-packages --no-default-groups --group tests && uv pip install pytest",
            PYTEST,
        ),
        (
            {"app.py": "", "pyproject.toml": "", "poetry.lock": ""},
            "poetry install && pip install pytest",
            PYTEST,
        ),
        ({"package.json": "\ufeff" + JEST, "package-lock.json": ""}, "npm ci", "jest"),
        (
            {"package.json": JEST, "pnpm-lock.yaml": "lockfileVersion: '6.0'"},
            "npm install --global pnpm@8 && pnpm install",
            "jest",
        ),
        (
            {"package.json": JEST, "yarn.lock": ""},
            "npm install --global yarn@1 && yarn install",
            "jest",
        ),
        ({"package.json": '{"scripts": {"test": "sh run.sh"}}'}, None, "npm test --ignore-scripts"),
        ({"package.json": '{"scripts": {"test": "tsc && node --test dist/"}}'}, None, "node --test"),
        ({"package.json": '{"dependencies": {"ms": "2"}}', "app.js": ""}, "npm install", "node --test"),
        ({"go.mod": "module a\nrequire b v1.0.0"}, "go mod download", "go test"),
        ({"Cargo.toml": '[dependencies]\nserde = "1"'}, "cargo fetch", "cargo test --workspace"),
        (
            {"pom.xml": "<project/>"},
            "mvn --batch-mode test -Dmaven.test.failure.ignore=true",
            "mvn --batch-mode --offline test",
        ),
    ],
)
def test_commands(tmp_path, files, install, test):
    assert [(p.install, p.test) for p in detect_projects(write(tmp_path, files))] == [(install, test)]


def test_a_monorepo_has_a_project_for_each_part_and_overrides_win(tmp_path):
    files = {
        "services/pay/go.mod": "",
        "services/ledger/package.json": "not even JSON",
        "web/package.json": '{"workspaces": ["ui"], "scripts": {"test": "vitest"}}',
        "web/ui/package.json": JEST,
        "web/node_modules/x/package.json": JEST,
        "examples/demo/go.mod": "",
        "tests/test_scripts.py": "",
    }
    projects = detect_projects(
        write(tmp_path, files), [Project(path="./services/ledger/", test="make check")]
    )
    assert [(project.path, project.test) for project in projects] == [
        (".", "python3 -m unittest"),
        ("services/ledger", "make check"),
        ("services/pay", "go test"),
        ("web", "vitest"),
    ]


def test_tests_in_two_languages_are_found_without_a_manifest(tmp_path):
    projects = detect_projects(write(tmp_path, {"test_app.py": "", "app.test.js": ""}))
    assert [project.test for project in projects] == ["python3 -m unittest", "node --test"]


def test_an_empty_repository_has_no_project(tmp_path):
    assert detect_projects(tmp_path) == []


def test_a_broken_manifest_is_named(tmp_path):
    with pytest.raises(Malformed, match=r"web/package\.json cannot be read"):
        detect_projects(write(tmp_path, {"web/package.json": "{"}))


@pytest.mark.parametrize("path", ["/srv", "a/../.."])
def test_a_project_lies_inside_the_repository(path):
    with pytest.raises(ValidationError, match="inside the repository"):
        Project(path=path, test="make")
