"""What an edit may not do. Every refusal must leave the checkout, and the folder around it, as they were."""

import pytest

from turnout.code.edits import MAX_EDITS, apply_edits
from turnout.core.errors import Invalid


def block(path, code="x = 2"):
    return f"{path}\n```\n{code}\n```\n"


def replacement(path, old="x = 1", new="x = 2"):
    return block(path, f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE")


@pytest.fixture
def refused(root, tmp_path):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def refused(reply, reason, **options):
        before = snapshot()
        with pytest.raises(Invalid, match=reason) as caught:
            apply_edits(root, reply, **options)
        assert snapshot() == before
        return str(caught.value)

    return refused


@pytest.mark.parametrize("edit", [block, replacement])
@pytest.mark.parametrize(
    "path", ["../out.py", "a/../../out.py", r"..\out.py", "{around}/out.py", "C:/out.py"]
)
def test_outside_the_checkout(refused, tmp_path, edit, path):
    (tmp_path / "out.py").write_text("x = 1\n")
    refused(edit(path.format(around=tmp_path)), "outside the repository")


@pytest.mark.parametrize("edit", [block, replacement])
@pytest.mark.parametrize("path", ["link.py", "dangling.py", "up/out.py", "up/new/new.py", "inner.py"])
def test_through_a_symbolic_link(refused, root, write, tmp_path, edit, path):
    write({"a.py": "x = 1\n", "../out.py": "x = 1\n"})
    for name, target in {
        "link.py": "../out.py",
        "dangling.py": "../no.py",
        "up": "..",
        "inner.py": "a.py",
    }.items():
        (root / name).symlink_to(target)
    refused(edit(path), "symbolic link")


def test_a_hard_links_other_name_keeps_its_text(root, write, tmp_path):
    write({"../out.py": "x = 1\n"})
    (root / "a.py").hardlink_to(tmp_path / "out.py")
    assert apply_edits(root, replacement("a.py")) == ["a.py"]
    assert (tmp_path / "out.py").read_text() == "x = 1\n"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (".git/hooks/pre-commit", "inside .git"),
        ("./.GIT/config", "inside .git"),
        ("a/.git./config", "inside .git"),
        (".gitattributes", "git's own"),
        (".github/workflows/test.yml", "CI configuration"),
        (".GitHub/actions/a/run.sh", "CI configuration"),
        (".gitlab-ci.yml", "CI configuration"),
        ("service/Jenkinsfile", "CI configuration"),
        (".circleci/config.yml", "CI configuration"),
        ("azure-pipelines.yml", "CI configuration"),
    ],
)
def test_git_and_ci(refused, git, path, reason):
    git("init")
    refused(block(path), reason)


def test_a_block_with_no_path_cannot_reach_a_guarded_file(refused, write):
    write({".github/check.py": "def check():\n    return 1\n"})
    refused("```python\ndef check():\n    return 2\n```", "CI configuration")
    refused(replacement("", "    return 1", "    return 2"), "CI configuration")
    refused(replacement("check.py", "    return 1", "    return 2"), "CI configuration")


@pytest.mark.parametrize(
    ("glob", "covered", "free"),
    [
        ("migrations", "app/migrations/a.py", "app/migrations.py"),
        ("/billing/", "Billing/a.py", "app/billing/a.py"),
        ("/setup.py", "setup.py", "app/setup.py"),
        ("*.sql", "db/a.sql", "db/sql.py"),
        ("infra/**", "infra/a/b.py", "infrared/b.py"),
        ("src/**/keys.py", "src/keys.py", "lib/keys.py"),
        ("app\\auth", "app/auth/a.py", "app/a.py"),
    ],
)
def test_protected_paths(refused, root, glob, covered, free):
    refused(block(covered), "protected by", protected=[glob])
    assert apply_edits(root, block(free), protected=[glob]) == [free]


def test_submodules_fetched_or_not(refused, write):
    write({"one/.git": "gitdir: elsewhere", ".gitmodules": '[submodule "two"]\n\tpath = libs/two\n'})
    refused(block("one/a.py"), "in the submodule one")
    refused(block("libs/two/a.py"), "in the submodule libs/two")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"x = 1\n\0", "binary"),
        (b"x = 1\n# caf\xe9\n", "not UTF-8"),
        (b"x = 1\n" + b"#\n" * 500_000, "too large"),
    ],
    ids=["binary", "latin-1", "huge"],
)
@pytest.mark.parametrize("edit", [block, replacement])
def test_files_that_are_not_editable_text(refused, write, edit, content, reason):
    write({"a.py": content})
    refused(edit("a.py"), reason)


@pytest.mark.parametrize(
    "content",
    [
        b"a = 0\r\nx = 1\r\nb = 0\r\n",
        b"\xef\xbb\xbfx = 1\r\nb = 0",
        b"a = 0\r\nb = 0\nx = 1\r\nc = 0\r\n",
        b"a = 0\r\nx = 1",
        b"a = 0\nb = 0\nx = 1\r\nc = 0\n",
        b"\x0c\na = '\xe2\x80\xa8'  \nx = 1\n\n\n",
    ],
)
@pytest.mark.parametrize("edit", [block, replacement])
def test_only_the_edited_bytes_change(root, write, edit, content):
    write({"a.py": content})
    (root / "a.py").chmod(0o755)
    apply_edits(root, edit("a.py"))
    assert (root / "a.py").read_bytes() == content.replace(b"x = 1", b"x = 2")
    assert (root / "a.py").stat().st_mode & 0o777 == 0o755


def test_new_lines_get_the_files_endings(root, write):
    write({"a.py": b"x = 1\r\n"})
    apply_edits(root, replacement("a.py", new="x = 1\ny = 2"))
    assert (root / "a.py").read_bytes() == b"x = 1\r\ny = 2\r\n"


@pytest.mark.parametrize(
    ("path", "content", "new"),
    [
        ("a.py", "x = 1", "x = (1"),
        ("a.py", "x = 1", "return 1"),
        ("a.js", "let x = 1;", "x = (1"),
        ("a.ts", "let x = 1;", "x: = 1"),
        ("a.go", "package a\nvar x = 1", "x = (1"),
        ("A.java", "class A { int x = 1; }", "x = (1"),
        ("a.rs", "fn f() { let x = 1; }", "x = (1"),
        ("a.toml", "x = 1", "x = "),
        ("a.json", '["x = 1"]', '"'),
    ],
)
def test_a_new_syntax_error(refused, write, path, content, new):
    write({path: content + "\n"})
    refused(replacement(path, new=new), r"syntax error on line \d")


def test_an_old_syntax_error_does_not_block_an_edit(root, write):
    write({"a.py": "print 'old'\nx = 1\n"})
    assert apply_edits(root, replacement("a.py")) == ["a.py"]


def test_one_bad_edit_stops_them_all(refused, write):
    write({"a.py": "x = 1\n"})
    refused(replacement("a.py") + block("new/b.py") + block("c.py", "def ("), "syntax error")
    refused(replacement("a.py") + block("new/b.py") + block("new/b.py/c.py"), "could not be applied")


def test_secrets_and_their_marker(refused, write):
    write({"a.py": "x = 1\n"})
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    assert token not in refused(replacement("a.py", new=f'x = "{token}"'), "secret")
    refused(replacement("a.py", new='x = "[REDACTED]"'), "marker hides a value")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I cannot see the bug.", "No edit was found"),
        (replacement("a.py", new="x = 1"), "Nothing changed"),
        (replacement("a.py", old="x = 11"), "nearest lines start at line 1"),
        (replacement("a.py", old="pass"), "ambiguous: they match a.py at lines 2, 3"),
        (replacement("a.py", new="# ... rest unchanged"), "leaves code out"),
        (replacement("b.py"), "does not exist"),
        ("a.py\n```python\ndef cut(", "ends inside a code block"),
        (block("a.py", "<<<<<<< SEARCH\nx = 1"), "not well formed"),
        ("```diff\n-x = 1\n+x = 2\n```", "diff cannot be applied"),
        (block("a.py", "x = '\0'"), "not text"),
        (block("a" * 300 + ".py"), "not a usable path"),
        pytest.param(block("a.py") * (MAX_EDITS + 1), "more than 200 blocks", id="many"),
        pytest.param("x" * 1_000_001, "longer than", id="long"),
    ],
)
def test_an_unusable_reply_is_told_why(refused, write, reply, reason):
    write({"a.py": "x = 1\npass\npass\n"})
    refused(reply, reason)
