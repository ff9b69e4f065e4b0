import json

import pytest
from typer.testing import CliRunner

from cli.main import application
from tests.sandboxes import commit, git, write

TEST = "import shop\ndef test_price(): assert shop.PRICE == 2\n"
OUTSIDE = "diff --git a/../x b/../x\nnew file mode 100644\n--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n"
LINK = OUTSIDE.replace("../x", "x").replace("100644", "120000").replace("+x\n", "+../secret\n")
STALE = "--- a/shop.py\n+++ b/shop.py\n@@ -1 +1 @@\n-PRICE = 7\n+PRICE = 8\n"


def prove(*arguments):
    return CliRunner().invoke(application(["prove"]), ["prove", *map(str, arguments)])


@pytest.fixture
def repo(tmp_path):
    return commit(tmp_path / "repo", {"shop.py": "PRICE = 1\n"})


def test_a_patch_as_powershell_saves_it_and_then_a_branch(sandbox, repo, tmp_path, monkeypatch):
    write(repo, {"shop.py": "PRICE = 2\n", "test_shop.py": TEST, ".env": "TURNOUT_SANDBOX=none\n"})
    git(repo, "add", "--all")
    patch, summary = tmp_path / "fix.patch", tmp_path / "summary.md"
    patch.write_text(git(repo, "diff", "--cached"), encoding="utf-16", newline="\r\n")
    monkeypatch.chdir(repo)
    status = git(repo, "status", "--porcelain", "--ignored")
    first = prove("--patch", patch, "--json", "--markdown", summary)

    assert (first.exit_code, json.loads(first.stdout)["fixed"]) == (0, ["test_shop.py::test_price"])
    assert summary.read_text().startswith("Proven")
    assert git(repo, "status", "--porcelain", "--ignored") == status
    commit(repo, {"shop.py": "PRICE = 3\n"})
    second = prove("--base", "HEAD~1")
    assert (second.exit_code, "still fails" in second.stdout) == (1, True)


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("", "changes no file"),
        ("\0 words", "changes no file"),
        (OUTSIDE, "leaves the checkout"),
        (LINK, "leaves the checkout"),
        (STALE, "does not apply"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(repo, tmp_path, patch, cause):
    (tmp_path / "patch").write_text(patch)
    result = prove("--repo", repo, "--patch", tmp_path / "patch", "--json")
    proof = json.loads(result.stdout)
    assert (result.exit_code, proof["status"], cause in proof["reason"]) == (1, "not_tested", True)


def test_what_is_no_repository_or_no_commit_is_named(repo, tmp_path):
    assert "not in a git repository" in prove("--repo", tmp_path, "--base", "main").stdout
    assert "nope is not a commit" in prove("--repo", repo, "--base", "nope").stdout
    assert "Nothing has been committed" in prove("--repo", repo, "--base", "HEAD").stdout
