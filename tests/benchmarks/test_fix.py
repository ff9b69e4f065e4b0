"""The benchmark's runner, with a scripted model that knows the answers or only pretends to."""

import json

import pytest

from benchmarks import fix
from benchmarks.bugs import load_cases
from cli.standins.model import ModelStandIn
from tests.sandboxes import needs, sandbox  # noqa: F401
from turnout.triage.fixing.conversation import WRITE_FIX, WRITE_TEST

CASES = {case.name: case for case in load_cases()}


def knowing(case, test, repair):
    def script(messages):
        if WRITE_TEST in messages[-1]["content"]:
            return f"Here it is:\n```\n{test}```"
        if WRITE_FIX in messages[-1]["content"]:
            (edit,) = case.plant
            return (
                f"{edit.path}\n```\n<<<<<<< SEARCH\n{line_of(case)}\n=======\n{repair}\n>>>>>>> REPLACE\n```"
            )
        return json.dumps({"cause": "A slip.", "change": "Mend it.", "files": [case.plant[0].path]})

    return script


def line_of(case, text=None):
    (edit,) = case.plant
    line = next(each for each in (case.clean_tree / edit.path).read_text().split("\n") if edit.clean in each)
    return line.replace(edit.clean, text or edit.buggy)


@pytest.fixture
def model(monkeypatch):
    with ModelStandIn(None) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", server.api_key)
        yield server


async def test_a_fix_is_told_from_one_that_only_passes_its_own_test(sandbox, model):  # noqa: F811
    needs(sandbox, "node")
    right, wrong = CASES["courier-zero-retries"], CASES["billing-blank-tax"]
    model.script = knowing(right, right.hidden_tests, line_of(right, right.plant[0].clean))
    fixed = await fix.attempt(right, sandbox, 120, None)
    mistaken = wrong.hidden_tests.replace("tax_percent, 0)", "tax_percent, 1)")
    model.script = knowing(wrong, mistaken, line_of(wrong, 'row["tax_percent"] or 1'))
    faked = await fix.attempt(wrong, sandbox, 120, None)

    assert (fixed.outcome, faked.outcome) == ("fixed", "wrong fix")
    figures = fix.summary([fixed, faked])
    assert figures["Fixed"] == "1 of 2 bugs, 1 with proof"
    assert figures["Wrongly claimed as proven"] == "1 of 2 called proven"
