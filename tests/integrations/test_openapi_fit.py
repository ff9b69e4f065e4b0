import json
from email.message import Message

import pytest

from cli.standins.server import Reply, Request
from tests.openapi_fit import assert_fits
from tests.shared_data import needs_data

pytestmark = needs_data

PULLS = "/repos/acme/shop/pulls"
REFUSAL = Reply(403, {"message": "No"})
QUESTION = {"model": "any", "messages": [{"role": "user", "content": "Hello"}]}


def request(method, path, body=None, **query):
    return Request(method, path, query, Message(), json.dumps(body).encode() if body else b"")


def test_traffic_as_described_fits():
    assert_fits(
        "github.json",
        [
            (request("POST", PULLS, {"head": "fix", "base": "main"}), REFUSAL),
            (request("GET", PULLS, state="open"), Reply(200, [])),
            (request("DELETE", "/repos/acme/shop/git/refs/heads/fix/A-1"), Reply(204)),
        ],
    )


@pytest.mark.parametrize(
    ("sent", "reply", "misfit"),
    [
        (request("PUT", PULLS), REFUSAL, "no such operation"),
        (request("GET", PULLS, colour="red"), Reply(200, []), "unknown query parameter colour"),
        (request("POST", PULLS), REFUSAL, "missing request body"),
        (request("GET", PULLS, {"a": 1}), Reply(200, []), "unexpected request body"),
        (request("POST", PULLS, {"head": "fix"}), REFUSAL, "'base' is a required property"),
        (request("POST", PULLS, {"head": None, "base": "main"}), REFUSAL, r"request \$.head: None is not"),
        (request("GET", PULLS), Reply(418), "undocumented status 418"),
        (request("GET", PULLS), Reply(200, [{"id": "one"}]), r"reply 200 \$\[0\].id: 'one' is not"),
    ],
)
def test_a_misfit_fails_unless_allowed(sent, reply, misfit):
    with pytest.raises(AssertionError, match=misfit):
        assert_fits("github.json", [(sent, reply)], allow=["something else"])
    assert_fits("github.json", [(sent, reply)], allow=[misfit, "required property"])


def test_a_nullable_value_may_be_null_and_is_still_checked():
    def check(seed):
        assert_fits(
            "openai.json", [(request("POST", "/chat/completions", QUESTION | {"seed": seed}), Reply())]
        )

    check(None)
    with pytest.raises(AssertionError, match="seed"):
        check("seven")


def test_checking_nothing_fails():
    with pytest.raises(AssertionError, match="no exchange"):
        assert_fits("github.json", [(request("GET", PULLS), Reply(200, []))], path=lambda path: None)
