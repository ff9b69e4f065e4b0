"""What a model may do to a repository."""

import pytest

from cli.demo import project
from cli.demo.script import FIX, PLAN, SUBMIT, TEST
from tests.triage.fixer.replies import changed, edit, read, run

GUIDE = "# Use\n\n```python\nsplit_evenly(1, 2)\n```\n\nThat is all.\n"
LOGIN = 'password = "testpass123"\nurl = "postgres://user:pass@localhost/db"\n'


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("docs/use.md", GUIDE),
        ("app/(shop)/[id]/page.js", "export default 1;\n"),
        ("tests/test_login.py", LOGIN),
    ],
)
async def test_a_file_is_written_as_it_was_sent(reading, path, text):
    await reading.fix([edit(path, "", text), read(path), SUBMIT])

    assert reading.outputs[1] == text
    assert (reading.patched() / path).read_text() == text


async def test_an_edit_keeps_a_files_encoding_and_line_ends(reading):
    latin = "# café\r\n" + project.FILES["billing/shares.py"].replace("\n", "\r\n")
    reading.add({"billing/shares.py": latin.encode("latin-1")})
    await reading.fix([FIX, SUBMIT])

    content = (reading.patched() / "billing/shares.py").read_bytes()
    assert content.startswith(b"# caf\xe9\r\n")
    assert (content.count(b"\n"), content.count(b"\r\n"), b"divmod" in content) == (7, 7, True)


async def test_an_empty_old_text_does_not_wipe_a_file(reading):
    progress = await reading.fix([edit("billing/tax.py", "", "x = 1\n"), FIX, SUBMIT])

    assert ("exists already" in reading.outputs[0], changed(progress)) == (True, ["billing/shares.py"])


async def test_a_syntax_error_is_pointed_out_and_objected_to(reading):
    broken = edit("billing/shares.py", "people):", "people)")
    mended = edit("billing/shares.py", 'people)\n    "', 'people):\n    "')
    progress = await reading.fix([FIX, broken, SUBMIT], [mended, SUBMIT])

    assert "syntax error on line 1" in reading.outputs[1]
    assert reading.outputs[2].startswith("Not accepted. billing/shares.py has a syntax error")
    assert progress.proof.reason == "There is no sandbox."


async def test_reading_and_finding_stand_in_for_the_shell(reading):
    await reading.plan(
        [read("billing"), ("find", {"text": "split_evenly"}), read("billing/tax.py", line=3), PLAN]
    )

    listing, hits, text = reading.outputs
    assert "billing/tax.py" in listing.split("\n")
    assert hits.startswith("billing/shares.py:1: defines split_evenly")
    assert text.startswith("    return (net_cents")


async def test_the_shell_reads_history_renames_and_deletes_and_its_litter_stays_out(running):
    running.add({"billing/money.py": "CENTS = 100\n"}, message="Count in cents")
    litter = "echo 1 > repro.py; mkdir build .scratch; echo 1 | tee build/out .scratch/a; python3 -m unittest"
    progress = await running.fix(
        [TEST, run("git log --format=%s; git diff --stat"), run(litter)],
        [FIX, run("mv billing/tax.py billing/vat.py; rm billing/money.py"), SUBMIT],
    )

    assert running.offered[-1] == ["run", "edit", "submit", "decline"]
    assert running.outputs[1].startswith("Count in cents\nChange\n tests/test_shares.py")
    assert running.outputs[2].endswith("[Exit code 1]")
    assert progress.proof.status == "proven"
    assert sorted(each.name for each in (running.patched() / "billing").iterdir()) == [
        *("__init__.py", "shares.py", "vat.py")
    ]
    assert changed(progress) == ["billing/money.py", "billing/shares.py", "billing/vat.py", TEST[1]["path"]]


async def test_an_objection_goes_back_and_the_last_description_counts(running):
    careless = edit("billing/shares.py", 'raise ValueError("a bill needs at least one payer")', "return []")
    undone = edit("billing/shares.py", careless[1]["new"], careless[1]["old"])
    final = ("submit", {"title": "Keep every cent", "summary": "The second try."})
    progress = await running.fix([TEST, FIX, careless, SUBMIT], [undone, final])

    assert running.outputs[3].startswith("Not accepted.")
    assert "test_nobody_to_pay" in running.outputs[3]
    assert (progress.proof.status, progress.submission.title) == ("proven", "Keep every cent")


async def test_a_new_file_that_the_change_uses_is_no_scratch_and_the_rest_are_named(reading):
    new = ["templates/output.html", "cli.py", "billing/debug.py", "probe.py"]
    scripts = edit("pyproject.toml", "", '[project.scripts]\nbill = "cli:main"\n')
    progress = await reading.fix(
        [*(edit(path, "", "# probe\n" * (path == "probe.py") + "1\n") for path in new), scripts, SUBMIT]
    )

    assert changed(progress) == ["billing/debug.py", "cli.py", "pyproject.toml", "templates/output.html"]
    assert progress.submission.left_out == ["probe.py"]


async def test_a_test_may_hold_made_up_tokens_and_the_masks_own_text(reading):
    values = ["eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk", "AKIAIOSFODNN7EXAMPLE", "[REDACTED]"]
    progress = await reading.fix([edit("tests/test_tokens.py", "", f"VALUES = {values}\n"), SUBMIT])

    assert all(value in progress.patch for value in values)
