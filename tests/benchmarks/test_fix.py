"""The benchmark's runner, with a scripted model that knows the answers or only pretends to."""

import pytest

from benchmarks import fix
from benchmarks.bugs import load_cases
from cli.standins.model import Calls, ModelStandIn
from tests.sandboxes import needs, sandbox, slow  # noqa: F401

CASES = {case.name: case for case in load_cases()}


def knowing(case, test, repair):
    path = case.plant[0].path
    test_path = "test/new.test.js" if path.endswith(".js") else "tests/test_new.py"
    replies = [
        Calls([("plan", {"cause": "A slip.", "change": "Mend it.", "files": [path]})]),
        Calls(
            [
                ("edit", {"path": test_path, "old": "", "new": test}),
                ("edit", {"path": path, "old": line_of(case), "new": repair}),
                ("submit", {"title": "Mend the slip", "summary": "It was a slip."}),
            ]
        ),
    ]
    return lambda messages: replies[len(messages) > 2]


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


@slow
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
