import json

import pytest

from tests.sandboxes import write
from turnout.testbed import detect_projects

FILES = dict.fromkeys(["test/a.js", "test/setup.js", "jest.config.js"], "")


@pytest.mark.parametrize(
    ("scripts", "test", "all_tests"),
    [
        ({"pretest": "eslint .", "test": "mocha", "posttest": "npm audit"}, "mocha", ""),
        (
            {"test": "npm run lint && npm run u && tsd", "lint": "eslint", "u": "c8 --100 node --test"},
            "node --test",
            "",
        ),
        ({"test": "nyc --lines 100 --check-coverage tape 'test/*.js' | tap-spec"}, "tape", "'test/*.js'"),
        (
            {"test": "borp --timeout=2400 -C --check-coverage 'test/*.js'"},
            "borp --timeout=2400",
            "'test/*.js'",
        ),
        ({"test": "mocha -R spec --bail -t 500 --check-leaks test/"}, "mocha -t 500 --check-leaks", "test/"),
        ({"test": "mocha -r a -r b test/setup.js test"}, "mocha -r a -r b test/setup.js", "test"),
        (
            {"test": "nyc -i tsx mocha"},
            "nyc --silent --instrument=false --check-coverage=false -i tsx mocha",
            "",
        ),
        (
            {"test": "cross-env TZ=UTC yarn u --coverage -i", "u": "jest -c jest.config.js"},
            "TZ=UTC jest -c jest.config.js -i",
            "",
        ),
        (
            {"test": "node --experimental-vm-modules node_modules/jest/bin/jest.js --watch"},
            "node --experimental-vm-modules node_modules/jest/bin/jest.js",
            "",
        ),
        ({"test": "run-s test:*", "test:lint": "xo", "test:all": "npx ava --serial"}, "ava --serial", ""),
        ({"test": "pnpm lint && vitest watch --coverage.enabled", "lint": "biome"}, "vitest run", ""),
        (
            {"test": "node --import tsx --test --test-reporter spec 'a/*.ts'"},
            "node --import tsx --test",
            "'a/*.ts'",
        ),
        ({"test": "standard | snazzy && tap -J --100 test/*.js"}, "tap --no-coverage", "test/*.js"),
        (
            {"test": "node ci.js", "test:unit": "dotenv -e .env.test -- jest"},
            "dotenv -e .env.test -- jest",
            "",
        ),
        ({"test": "eslint test/ava && npm test"}, "tap --no-coverage", ""),
    ],
)
def test_the_runner_behind_a_script(tmp_path, scripts, test, all_tests):
    package = json.dumps({"scripts": scripts, "devDependencies": {"tap": "^16.3"}})
    (project,) = detect_projects(write(tmp_path, FILES | {"package.json": package}))
    assert (project.test, project.all_tests) == (test, all_tests)


def test_a_workspace_that_fans_out_has_a_project_for_each_member(tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "pnpm -r test"}}',
        "pnpm-workspace.yaml": "packages: [packages/*]",
        "packages/a/package.json": '{"scripts": {"test": "vitest run"}}',
        "packages/b/package.json": '{"scripts": {"test": "mocha"}}',
    }
    root, *members = detect_projects(write(tmp_path, files))
    assert "pnpm install" in root.install
    assert [(each.path, each.install, each.test) for each in members] == [
        ("packages/a", None, "vitest run"),
        ("packages/b", None, "mocha"),
    ]


@pytest.mark.parametrize(
    ("files", "test"),
    [
        ({"manage.py": "", "requirements.txt": "django"}, "python3 manage.py test"),
        ({"manage.py": "", "requirements.txt": "pytest-django"}, "python3 -m pytest"),
        (
            {"setup.py": "install_requires", "tests/settings.py": "INSTALLED_APPS = []"},
            "python3 -m django test --settings=tests.settings",
        ),
    ],
)
def test_django(tmp_path, files, test):
    assert [project.test for project in detect_projects(write(tmp_path, files))] == [test]
