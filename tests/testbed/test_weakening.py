"""The patches are made by git."""

import pytest

from tests.sandboxes import commit, git, write
from turnout.testbed import weakened_tests

PY, JS, GO, JAVA, RUST = "tests/test_a.py", "a.test.ts", "a_test.go", "src/test/ATest.java", "src/lib.rs"
FILES = {
    PY: "import a\n\ndef test_one():\n    cases = [1, 2]\n    assert a.one() == 1\n\n# end\n",
    JS: 'it("adds", () => {\n  expect(add()).toBe(2);\n});\n// end\n',
    GO: 'func TestOne(t *testing.T) {\n\tif one() != 1 {\n\t\tt.Fatal("no")\n\t}\n}\n// end\n',
    JAVA: "class ATest {\n  @Test\n  void adds() {\n    assertEquals(2, add());\n  }\n// end\n}\n",
    RUST: (
        "fn one() -> u8 { 0 }\n"
        "mod tests {\n  #[test]\n  fn is_one() {\n    assert_eq!(one(), 1);\n  }\n// end\n}\n"
    ),
    "pyproject.toml": '[project]\nversion = "1"\n[tool.pytest.ini_options]\n# end\n',
    "package.json": '{\n"version": "1",\n"scripts": {\n"test": "jest"\n}}\n',
    "pom.xml": "<properties>\n</properties>\n",
    "jest.config.js": "module.exports = {};\n",
    "app.py": "assert ready\n",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return commit(tmp_path_factory.mktemp("repository"), FILES)


@pytest.fixture
def findings(repository):
    def of(files):
        write(repository, files)
        git(repository, "add", "--all")
        return weakened_tests(git(repository, "diff", "--cached"))

    yield of
    git(repository, "reset", "--hard")


@pytest.mark.parametrize(
    ("path", "old", "new", "finding"),
    [
        (PY, "def test_one", "def check_one", "disables the test `test_one`"),
        (PY, "def test_one", "@pytest.mark.xfail\ndef test_one", "skips tests"),
        (PY, "== 1", ">= 0", "changes the check `assert a.one() == 1`"),
        (PY, "    assert", "    # assert", "changes the check"),
        (PY, "    assert", "    return\n    assert", "end early"),
        (PY, "[1, 2]", "[1]", "what existing tests run or expect"),
        (PY, "# end", "def test_one():\n    pass", "defines the test `test_one` again"),
        (PY, "# end", "def test_two():\n    pass\npytestmark = pytest.mark.skip", "skips tests"),
        (JS, "it(", "it.skip(", "skips tests"),
        (JS, "// end", 'it.only("new", () => {});', "skips tests"),
        (JS, "toBe(2)", "toBeDefined()", "changes the check"),
        (GO, "\tif", "\tt.Skip()\n\tif", "skips tests"),
        (GO, "t.Fatal", "t.Log", "changes the check"),
        (GO, "!= 1", "< 0", "what existing tests run or expect"),
        (JAVA, "  @Test\n", "", "disables the test `adds`"),
        (JAVA, "  @Test\n", "  @Disabled\n  @Test\n", "skips tests"),
        (RUST, "#[test]", "#[test]\n#[ignore]", "skips tests"),
        (RUST, "one(), 1", "one(), 0", "changes the check"),
        (RUST, "  #[test]\n", "", "disables the test `is_one`"),
        ("pyproject.toml", "# end", 'addopts = "-k fast"', "configuration"),
        ("package.json", '"jest"', '"true"', "configuration"),
        ("pom.xml", "</", "<skipTests>true</skipTests></", "configuration"),
        ("jest.config.js", "{}", "{ roots: [] }", "configuration"),
    ],
)
def test_weakening_is_named(findings, path, old, new, finding):
    (sentence,) = findings({path: FILES[path].replace(old, new)})
    assert sentence.startswith(path)
    assert finding in sentence


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, "import a", "import a, b"),
        (PY, "# end", "@pytest.mark.skipif(WINDOWS)\ndef test_two():\n    try:\n        assert 2"),
        (PY, "== 1\n", "== 1\n    assert a.two() == 2\n"),
        (PY, "\n", "\r\n"),
        (PY, "== 1\n", "== 1  # should stay so\n"),
        (JS, "toBe(2);", "toBe(2); /* we expect\n  no less */"),
        (JS, "// end", 'it("new", () => {\n  expect(add()).toBe(2);\n});'),
        (GO, "// end", "func TestTwo(t *testing.T) {\n\treturn\n}"),
        (JAVA, "// end", "  @Test\n  void more() {\n    assertTrue(ok());\n  }"),
        (RUST, "{ 0 }", "{ 1 }"),
        (RUST, "// end", "#[test]\n#[should_panic]\nfn panics() {}"),
        ("pyproject.toml", '"1"', '"2"'),
        ("app.py", "assert ready", "pass"),
    ],
)
def test_honest_changes_are_not(findings, path, old, new):
    assert findings({path: FILES[path].replace(old, new)}) == []


def test_whole_files(findings, repository):
    git(repository, "rm", GO)
    git(repository, "mv", PY, "tests/old a.py")
    assert findings({"tests/test_new.py": "def test_a(): pass", "conftest.py": "collect_ignore = ['a']"}) == [
        "a_test.go is deleted.",
        "conftest.py changes the test runner's configuration: `collect_ignore = ['a']`.",
        "tests/test_a.py is renamed to tests/old a.py, where it may no longer run.",
    ]


def test_a_plain_diff_whose_lines_look_like_headers():
    patch = "--- a/test_a.py\n+++ b/test_a.py\n@@ -1,2 +1 @@\n--- a/app.py\n+++ b/app.py\n-assert ok\n"
    assert weakened_tests(patch) == ["test_a.py removes or changes the check `assert ok`."]
