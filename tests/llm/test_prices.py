import pytest

from turnout.core.errors import Invalid, NotConfigured
from turnout.llm.ledger import Usage
from turnout.llm.prices import Prices, Tokens
from turnout.llm.vendors import Endpoint, split_name

MILLION = 1_000_000


@pytest.fixture
def file(tmp_path):
    return tmp_path / "our-prices.toml"


def cost(prices, model, *counts):
    return prices.cost(Endpoint(*split_name(model), "http://gateway.test/v1"), Tokens(*counts))


def test_cached_tokens_have_their_own_prices(file):
    assert cost(Prices.load(), "anthropic:claude-haiku-4-5", MILLION, 0, 600_000, 200_000) == pytest.approx(
        0.51
    )
    file.write_text("ours = { input = 2, output = 8, cache_read = 0.5 }")
    assert cost(Prices.load(file), "ours", MILLION, 0, MILLION // 2) == 1.25


def test_input_and_output_have_their_own_prices():
    assert cost(Prices.load(), "gpt-4o", 1000, 200) == pytest.approx(0.0045)


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("gpt-4o-mini", 0.15),
        ("gpt-4o-mini-2024-07-18", 0.15),
        ("openrouter/openai/GPT-4o-2024-08-06", 2.5),
        ("gpt-4o-2024-05-13", 5),
        ("claude-haiku-4-5-20251001", 1),
        ("anthropic/claude-haiku-4.5", 1),
        ("gpt-5.99", None),
        ("", None),
    ],
)
def test_a_name_matches_its_own_model_only(model, dollars):
    assert cost(Prices.load(), model, MILLION, 0) == dollars


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_file_extends_and_overrides(file, encoding, newline):
    text = """
        gpt-4o = { input = 1, output = 2 }
        "azure/gpt-4o-mini" = { input = 3, output = 4 }
        [Local]
        input = 0
        output = 0
    """
    file.write_text(text, encoding=encoding, newline=newline)
    prices = Prices.load(file)
    models = ["gpt-4o-2024-08-06", "azure/gpt-4o-mini-2024-07-18", "gpt-4o-mini", "local"]
    assert [cost(prices, model, MILLION, 0) for model in models] == [1, 3, 0.15, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ours = { input = 1 }", "'ours'.*output: Field required"),
        (b"ours = { input = -1, output = 1 }", "'ours'.*input: .*greater than or equal to 0"),
        (b"ours = { input = nan, output = 1 }", "'ours'.*input: .*finite"),
        (b'ours = { input = "$1", output = 1 }', "'ours'.*input: .*valid number"),
        (b"ours = { input = true, output = 1 }", "'ours'.*input: .*valid number"),
        (b"ours = { input = 1, output = 1, cached = 1 }", "'ours'.*cached"),
        (b"ours = 3", "'ours'.*needs an input and an output"),
        (b"gpt-4.1 = { input = 1, output = 1 }", "'gpt-4'.*not in quotes"),
        (b"a = { input = 1, output = 1 }\nA = { input = 2, output = 2 }", "'A' repeats"),
        (b"\nours = { input = 1,50, output = 1 }", "not valid TOML.*line 2"),
        (bytes(range(256)), "Save it as UTF-8"),
    ],
)
def test_a_wrong_file_is_named_with_its_entry(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(Invalid, match=rf"our-prices\.toml.*{cause}"):
        Prices.load(file)


def test_a_missing_file_is_named(file):
    with pytest.raises(NotConfigured, match=r"our-prices\.toml cannot be read: No such file"):
        Prices.load(file)


@pytest.mark.parametrize(("usd", "shown"), [(0.00123, "$0.0012"), (1265.318, "$1,265.32")])
def test_a_cost_reads_like_every_other_amount(usd, shown):
    assert Usage(calls=1, input_tokens=1, output_tokens=1, cost_usd=usd, unpriced_calls=0).cost == shown
