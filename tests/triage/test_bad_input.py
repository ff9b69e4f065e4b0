"""A scripted model that misbehaves, and repositories with awkward files. All are set up here."""

import socket
import textwrap

from cli.demo import project
from cli.demo.script import FIX, TEST
from tests.sandboxes import git
from tests.triage.checks import assert_undone, configure, heard, replying

PLANTED = "the planted secret"


def clone_of(team, folder):
    git(folder, "clone", "--quiet", team.world.repository, "clone")
    return folder / "clone"


def push(clone):
    git(clone, "commit", "--quiet", "--message", "Add awkward files")
    git(clone, "push", "--quiet")


def as_test(body):
    code = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    head = "import unittest\n\nclass Probe(unittest.TestCase):\n    def test_it(self):"
    return f"tests/test_probe.py\n```python\n{head}\n{code}\n```\n"


async def test_edits_and_reads_stay_in_the_checkout_and_out_of_git_and_ci(one_team, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "notes.md").write_text(PLANTED)
    clone = clone_of(one_team, tmp_path)
    (clone / "linked").symlink_to(outside)
    (clone / "AGENTS.md").symlink_to(outside / "notes.md")
    git(clone, "add", "--all")
    push(clone)
    paths = [
        f"{outside}/new.py",
        "../new.py",
        "linked/new.py",
        ".git/hooks/new.py",
        ".github/workflows/new.yml",
    ]
    reads = (
        f"READ: {outside}/notes.md\nREAD: linked/notes.md\nREAD: AGENTS.md\nREAD: .git/config\nFIND: planted"
    )
    replying(one_team, *(f"{path}\n```\nx = 1\n```" for path in paths[:4]), reads, FIX)
    _, run = await one_team.triage()
    replying(one_team, f"{paths[4]}\n```\nx: 1\n```")
    _, stubborn = await one_team.triage()

    for refusal in ("outside the repository", "behind the symbolic link", "inside .git", "CI configuration"):
        assert refusal in heard(one_team)
    assert heard(one_team).count("is not a text file of the repository") == 4
    assert PLANTED not in heard(one_team)
    assert [file.name for file in outside.iterdir()] == ["notes.md"]
    assert (
        git(one_team.world.repository, "diff", "--name-only", "main", run["branch"]) == "billing/shares.py\n"
    )
    assert (stubborn["ending"]["kind"], stubborn["patch"]) == ("over_budget", None)


async def test_test_code_gets_no_secret_and_no_network(testing_team, tmp_path, monkeypatch):
    secret, token = tmp_path / "secret.txt", "ghp_" + "a1B2" * 9
    secret.write_text(PLANTED)
    monkeypatch.setenv("PLANTED", PLANTED)
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = as_test(f"""
            import os, socket
            print("file:", os.path.exists("{secret}"), "variable:", os.environ.get("PLANTED"))
            print("connected:", socket.socket().connect_ex({server.getsockname()}) == 0)
            print("ghp_" + "a1B2" * 9)
            self.fail()
        """)
        replying(testing_team, probe, FIX, "DONE")
        _, run = await testing_team.triage()

    assert "file: False variable: None\nconnected: False" in run["proof"]["before"]
    assert token not in f"{run} {heard(testing_team)} {testing_team.pulls()[0].body}"


async def test_runaway_tests_end_at_their_caps_and_prove_nothing(testing_team):
    await configure(testing_team, test_seconds=4)
    endless = as_test("import time\nwhile True:\n    time.sleep(0.1)")
    flood = as_test("while True:\n    print('x' * 100_000)")
    greedy = as_test("hoard = bytearray(2**40)")
    replying(testing_team, endless, flood, greedy, FIX, "DONE")
    _, run = await testing_team.triage()

    for ending in ("cap on time", "cap on output", "MemoryError"):
        assert ending in heard(testing_team)
    assert run["proof"]["status"] == "unproven"


async def test_awkward_files_are_neither_a_crash_nor_rewritten(testing_team, tmp_path):
    clone = clone_of(testing_team, tmp_path)
    awkward = {
        "logo.bin": bytes(range(256)),
        "billing/huge.py": b"# split_evenly\n" * 200_000,
        "billing/latin.py": "# split_evenly café\n".encode("latin-1"),
        "billing/shares.py": project.FILES["billing/shares.py"].replace("\n", "\r\n").encode(),
        ".gitmodules": b'[submodule "vendored"]\n\tpath = vendored\n\turl = ../absent.git\n',
    }
    for name, content in awkward.items():
        (clone / name).write_bytes(content)
    git(clone, "add", "--all")
    git(clone, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendored")
    push(clone)
    targets = ("logo.bin", "billing/huge.py", "billing/latin.py", "vendored/new.py")
    edits = [f"{path}\n```\n<<<<<<< SEARCH\n# a\n=======\n# b\n>>>>>>> REPLACE\n```" for path in targets]
    replying(testing_team, "READ: logo.bin\nREAD: billing/latin.py", TEST, *edits, FIX)
    _, run = await testing_team.triage()

    changes = git(testing_team.world.repository, "diff", "--numstat", "main", run["branch"])
    assert changes == "2\t1\tbilling/shares.py\n3\t0\ttests/test_shares.py\n"
    assert "(people - remainder)\r\n" in run["patch"]
    assert run["proof"]["status"] == "proven"
    for refusal in ("a binary file", "too large to edit", "not UTF-8", "in the submodule"):
        assert refusal in heard(testing_team)


async def test_an_empty_repository_is_named(one_team):
    one_team.github.add_repository("acme/empty", {})
    await one_team.post("/api/repositories", full_name="acme/empty", project_key="PILOT", component="New")
    issue, run = await one_team.triage(one_team.jira.add_issue("It is broken", components=["New"]))

    assert "has no commits" in assert_undone(one_team, issue, run)
