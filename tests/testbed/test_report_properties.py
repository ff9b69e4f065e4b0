import json
from difflib import unified_diff
from pathlib import Path
from xml.sax.saxutils import quoteattr

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import HALF_AN_EMOJI, any_json, assert_storable, quick, soup
from turnout.testbed import reports, weakened_tests
from turnout.testbed.results import by_name

STATUSES = ["passed", "failed", "skipped"]
results = st.dictionaries(
    st.sampled_from(["adds", "Adds/two", "a<b>&'c\"", "naïve", "ok", "FAIL"]), st.sampled_from(STATUSES)
)


def read(reader, text):
    return by_name(reader(reports.Evidence(text, text, Path(), ".")))


def spelled(tests, *words):
    return [(name, words[STATUSES.index(status)]) for name, status in tests.items()]


def jest_report(tests):
    cases = [{"ancestorTitles": [], "title": name, "status": word} for name, word in tests]
    return json.dumps({"testResults": [{"name": "shop", "status": "passed", "assertionResults": cases}]})


@quick
@given(results)
def test_every_runners_report_gives_back_its_results(tests):
    junit = "".join(
        f'<testcase classname="shop" name={quoteattr(name)}>{word}</testcase>'
        for name, word in spelled(tests, "", "<failure/>", "<skipped/>")
    )
    go = "".join(f"--- {word}: {name} (0.00s)\n" for name, word in spelled(tests, "PASS", "FAIL", "SKIP"))
    cargo = "".join(f"test {name} ... {word}\n" for name, word in spelled(tests, "ok", "FAILED", "ignored"))
    expected = {f"shop::{name}": status for name, status in tests.items()}

    assert read(reports.pytest, f"<testsuite>{junit}</testsuite>") == expected
    assert read(reports.jest, jest_report(spelled(tests, "passed", "failed", "pending"))) == expected
    assert read(reports.go, f"{go}ok  \tshop\t0.1s\n") == expected
    assert read(reports.cargo, f"   Doc-tests shop\n{cargo}") == expected
    assert read(reports.ours, "\n".join(map(json.dumps, expected.items()))) == expected


@quick
@given(
    soup(
        "<testcase", ' name="a"', "/>", "<error/>", "&#xd83d;", "--- FAIL: a (", "FAIL\tshop", "test a ... ok"
    )
    | any_json("testResults", "assertionResults", "name", "status").map(json.dumps)
    | any_json(HALF_AN_EMOJI, "passed").map(lambda value: jest_report([(value, "failed"), ("a", value)]))
)
def test_any_report_is_storable_or_known_to_be_unreadable(text):
    for reader in (reports.pytest, reports.jest, reports.go, reports.cargo, reports.ours):
        try:
            tests = read(reader, text)
        except reports.UNREADABLE:
            continue
        assert_storable(tests)


@quick
@given(st.sets(st.integers(0, 5), min_size=1), st.sets(st.integers(0, 5), min_size=1), st.integers(0, 3))
def test_a_diff_is_flagged_exactly_when_it_drops_a_test(before, after, context):
    old, new = (
        [line for n in sorted(numbers) for line in (f"def test_{n}():\n", f"    assert price({n})\n")]
        for numbers in (before, after)
    )
    patch = "".join(unified_diff(old, new, "a/tests/test_shop.py", "b/tests/test_shop.py", n=context))
    assert bool(weakened_tests(patch)) == bool(before - after)
