import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from tests.properties import any_json, quick, soup
from turnout.core.redaction import MASK, find_secret, redact, redact_payload

TOKEN = "ghp_" + "a1B2c3" * 6
around = soup("password", "token", "=", ": ", "Bearer ", "://a:", "@", "'", "abc123XYZ", MASK, max_size=6)


@quick
@given(around, around)
def test_a_token_is_masked_whatever_is_around_it(before, after):
    text = f"{before} {TOKEN} {after}"
    assert find_secret(text)
    assert TOKEN not in redact(text)
    assert find_secret(redact(text)) is None


@quick
@given(any_json("name", "value", "password", "summary", TOKEN), st.booleans())
def test_a_payload_loses_its_tokens_at_any_depth_and_the_original_is_untouched(value, as_pair):
    payload = [["Authorization", "hunter2"], value] if as_pair else {"password": "hunter2", "rest": value}
    original = copy.deepcopy(payload)
    masked = json.dumps(redact_payload(payload))
    assert (TOKEN in masked, "hunter2" in masked, payload) == (False, False, original)
