from cli.demo.script import REVISE
from tests.triage.checks import calls, configure, heard
from tests.triage.following.conftest import note, submit
from turnout.triage.following.checks import LOG_CHARS, what_failed

NOISE = "".join(f"2026-01-01T10:00:00.0000000Z \x1b[32mtests/test_{n}.py ok\x1b[0m\n" for n in range(60_000))


async def test_a_check_that_fails_on_the_base_too_is_reported_once(draft):
    draft.model_gives(calls(REVISE, submit()))
    await draft.page.set_check("audit", "failed", commit=draft.run["base_commit"])
    await draft.page.set_check("audit", "failed")
    await draft.look()
    assert (await draft.revisions(), draft.team.model.requests) == ([], [])
    await draft.revise()
    await draft.page.set_check("audit", "failed")
    await draft.look()
    assert (
        len(await draft.revisions()),
        sum("also fail on main" in each for each in await draft.said()),
    ) == (1, 1)


async def test_one_that_cannot_be_explained_is_left_alone_until_it_has_passed(draft):
    draft.model_gives(calls(("decline", {"kind": "not_reproducible", "reason": "The runner lost its disk."})))
    await draft.page.set_check("tests", "failed", log=f"{NOISE}OSError: No space left\n{NOISE}")
    await draft.look()
    assert (await draft.revision(1))["outcome"] == "answered"
    assert ("No space left" in heard(draft.team), len(heard(draft.team)) < 3 * LOG_CHARS) == (True, True)
    draft.push({"NOTES.md": "One"})
    await draft.page.set_check("tests", "failed", log="")
    await draft.look()
    assert ["lost its disk" in each for each in await draft.said()] == [True]

    await draft.page.set_check("tests", "passed", log="")
    await draft.look()
    draft.model_gives(calls(note("mended"), submit()))
    draft.push({"NOTES.md": "Two"})
    await draft.page.set_check("tests", "failed", log="")
    await draft.look()
    assert (await draft.revision(2))["outcome"] == "pushed"


async def test_a_failed_revision_for_a_check_is_tried_again_when_asked(draft):
    draft.model_gives(calls(("decline", {"kind": "unproven", "reason": "No idea works."})))
    await draft.page.set_check("tests", "failed", log="AssertionError: 9999")
    await draft.look()
    assert (await draft.revision(1))["outcome"] == "failed"
    draft.model_gives(calls(REVISE, submit()))
    again = await draft.revise("/turnout revise")
    assert (again["cause"], again["outcome"], "AssertionError: 9999" in heard(draft.team)) == (
        "checks",
        "pushed",
        True,
    )


async def test_only_a_proven_and_green_head_is_marked_ready(proven_draft):
    draft = proven_draft
    await configure(draft.team, mark_ready=True)
    await draft.look()
    assert (await draft.page.read()).draft  # no checks
    await draft.page.set_check("lint", "passed")
    await draft.page.set_check("tests", "pending")
    await draft.look()
    assert (await draft.page.read()).draft
    draft.push({"NOTES.md": "Not proven with this"})
    await draft.page.set_check("tests", "passed")
    await draft.look()
    assert (await draft.page.read()).draft
    await draft.revise()
    await draft.page.set_check("tests", "passed")
    await draft.look()
    assert not (await draft.page.read()).draft


def test_a_huge_log_is_cut_to_what_failed():
    failure = "FAILED tests/test_shares.py::test_three\nE   assert 9999 == 10000\n"
    warnings = "warning: deprecated error handler\n" * 5000
    cut = what_failed(f"{warnings}{NOISE}{failure}{NOISE}{'x' * 10**6}\nexit code 1 with ghp_{'a1B2' * 9}\n")
    assert (failure in cut, "exit code 1" in cut, len(cut) < LOG_CHARS * 1.2) == (True, True, True)
    assert not any(each in cut for each in ("\x1b", "2026-01-01", "a1B2"))
