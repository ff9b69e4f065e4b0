import json
from dataclasses import replace

import pytest

from cli.demo.script import FIX, PLAN, SUBMIT, TEST
from tests.triage.fixer.replies import changed, edit, read
from turnout.core.errors import OverBudget, Unavailable
from turnout.llm.errors import ImagesRefused, PromptTooLong
from turnout.llm.messages import Completion, Image, ToolCall
from turnout.triage.endings import Declined
from turnout.triage.records import Plan

LONG = {"billing/long.py": "".join(f"def function_{n}():\n    return {n}\n" for n in range(4000))}


def size_of(request):
    return sum(len(message.content) for message in request)


async def test_each_step_offers_its_own_ending_and_what_came_before_the_plan_is_thrown_away(reading):
    await reading.plan(edit("billing/probe.py", "", "x = 1\n"), SUBMIT, [PLAN, FIX])
    progress = await reading.fix([PLAN, FIX, SUBMIT])

    assert reading.offered[0] == ["read", "find", "edit", "plan", "decline"]
    assert reading.offered[-1] == ["read", "find", "edit", "submit", "decline"]
    assert "There is no tool submit now" in reading.outputs[1]
    assert "the call before it ended the step" in reading.outputs[2]
    assert (changed(progress), progress.proof.status) == (["billing/shares.py"], "not_tested")


async def test_another_worker_carries_on_and_repeats_only_the_call_in_flight(reading):
    with pytest.raises(Unavailable):
        await reading.fix(TEST, Unavailable("The worker was lost."))
    in_flight = reading.requests[-1]
    progress = await reading.fix([FIX, SUBMIT])

    assert (len(reading.requests), reading.requests[-1]) == (4, in_flight)
    assert changed(progress) == ["billing/shares.py", "tests/test_shares.py"]


async def test_a_stored_reply_whose_calls_were_not_carried_out_is_not_asked_for_again(reading):
    progress = await reading.fix([FIX, SUBMIT])
    progress.turns[-1].results.pop()
    progress.submission = None
    reading.stored = progress.model_dump_json()

    assert (await reading.fix(Unavailable("Not to be asked."))).submission.title == SUBMIT[1]["title"]


async def test_a_fix_that_the_first_release_began_is_finished(reading):
    with pytest.raises(Unavailable):
        await reading.fix(TEST, Unavailable("Stopped."))
    turn = {
        "text": "",
        "actions": [{"name": "edit", "arguments": {}}],
        "results": ["Changed it."],
        "guidance": "",
    }
    reading.stored = json.dumps({"phase": "fix", "turns": [turn], "patch": reading.progress.patch})
    progress = await reading.fix([FIX, SUBMIT], plan=Plan(cause="An old cause.", change="Mend it.", files=[]))

    opening = reading.requests[-1][1].content
    assert ("An old cause." in opening, "test_no_cent_is_lost" in opening) == (True, True)
    assert changed(progress) == ["billing/shares.py", "tests/test_shares.py"]
    assert progress.journal()[:2] == ["Changed it.", "Edit: billing/shares.py"]


async def test_malformed_calls_go_back_to_the_model(reading):
    cut_off = ToolCall(id="cut", name="edit", arguments='{"path": "a.py", "old": "", "new": "x ="}')
    await reading.fix(
        "I think that it is the division.",
        [("shell", {}), ("find", "{not json"), ("find", r'{"text": "half \ud83d"}'), ("edit", {"path": "a"})],
        Completion(text="", tool_calls=[cut_off], input_tokens=1, output_tokens=1, truncated=True),
        [FIX, SUBMIT],
    )

    assert "Go on by calling a tool" in reading.heard
    causes = ["There is no tool shell", "are wrong", "are wrong", "new: ", "cut off"]
    assert [cause in output for cause, output in zip(causes, reading.outputs, strict=False)] == [True] * 5


@pytest.mark.parametrize("reply", ["No.", read("billing/tax.py"), read("../elsewhere")])
async def test_a_model_that_gets_nowhere_is_stopped_early(reading, reply):
    with pytest.raises(OverBudget, match="got no further"):
        await reading.plan(reply)
    assert len(reading.requests) <= 6


async def test_old_turns_go_only_when_the_window_is_full_and_the_model_is_told(reading):
    reading.add(LONG)
    reading.abilities = reading.abilities.model_copy(update={"context_tokens": 32_000})
    reading.max_steps = 20
    with pytest.raises(OverBudget, match="TURNOUT_MAX_FIX_STEPS"):
        await reading.fix(FIX, *(read("billing/long.py", line=n * 400) for n in range(1, 20)))

    sizes = [size_of(request) for request in reading.requests]
    assert 48_000 < max(sizes) <= 72_000
    reminder = reading.requests[-1][1].content
    for kept in (
        "were removed to make room",
        "Read: billing/long.py",
        PLAN[1]["cause"],
        "+    share, remainder",
    ):
        assert kept in reminder
    assert "You have 5 replies left." in reading.heard


async def test_a_guide_is_given_whole_or_cut_at_its_end(reading):
    guide = "".join(f"Rule {n}.\n" for n in range(2000))
    reading.bug = replace(reading.bug, conventions=guide)
    await reading.plan(PromptTooLong("Too long."), PLAN)

    whole, smaller = (request[1].content for request in reading.requests)
    assert guide in whole
    assert (guide[:1000] in smaller, "Rule 1999" in smaller, "Read the rest" in smaller) == (
        True,
        False,
        True,
    )


async def test_a_server_that_refuses_images_is_asked_again_without_them(reading):
    ticket = reading.bug.ticket.model_copy(update={"screenshots": ["shot.png"]})
    reading.bug = replace(
        reading.bug, ticket=ticket, screenshots=[Image(media_type="image/png", data="AA==")]
    )
    await reading.plan(ImagesRefused("No images."), PLAN)

    assert [len(request[1].images) for request in reading.requests] == [1, 0]
    assert "shot.png (the model cannot see images)" in reading.requests[1][1].content


async def test_one_question_that_is_no_list_is_taken(reading):
    with pytest.raises(Declined) as declined:
        await reading.plan(("decline", {"kind": "needs_information", "reason": "?", "questions": "Which?"}))
    assert (declined.value.kind, declined.value.questions) == ("needs_information", ["Which?"])
