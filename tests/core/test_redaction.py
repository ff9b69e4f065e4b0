import copy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnout.core.redaction import MASK, find_secret, redact, redact_code, redact_data, redact_payload

NOISE = "q7Zr2LmX9vKd4TnB8sWc1YhF6gPj3NaE5uRo0iVt" * 4
JWT = f"eyJ{NOISE[:17]}.eyJ{NOISE[:40]}.{NOISE[:20]}-{NOISE[:22]}"

# Put together here, so that secret scanners do not take this file for a leak.
CREDENTIALS = [
    ("GitHub token", "ghp_" + NOISE[:36]),
    ("GitHub token", "ghs_" + NOISE[:36]),
    ("GitHub token", "ghs_123456_" + JWT),
    ("GitHub token", f"github_pat_{NOISE[:22]}_{NOISE[:59]}"),
    ("Atlassian token", f"ATATT3x{NOISE[:80]}-_{NOISE[:90]}=1A2B3C4D"),
    ("OpenAI key", "sk-" + NOISE[:48]),
    ("OpenAI key", f"sk-proj-{NOISE[:30]}_{NOISE[:90]}"),
    ("Anthropic key", "sk-ant-api03-" + NOISE[:95]),
    ("AWS access key", "AKIA" + NOISE[:16].upper()),
    ("Slack token", "xoxb-1234567890-1234567890123-" + NOISE[:24]),
    ("Stripe key", "sk_live_" + NOISE[:24]),
    ("Google key", "AIza" + NOISE[:35]),
    ("JWT", JWT),
    ("Turnout API key", f"turnout_-{NOISE[:40]}_-"),
]

# The secret is between « and ».
IN_CONTEXT = [
    "login failed user=mara password=«letmein» host=db",
    "DB_PASSWORD=«p@ss&w0rd!»",
    "export CLIENT_SECRET='«two words»'",
    "  password: «letmein»",
    "password = «hunter2»",
    "Password: «Winter2026!» does not work",
    'password: str = "«hunter2»"',
    'token = login(user, password="«hunter2»")',
    '{"user": "mara", "apiKey": "«abc»", "n": 1}',
    r'body="{\"password\":\"«hunter2»\"}"',
    "Server=db;User Id=sa;Password=«letmein»;Encrypt=true",
    "Config(user=mara, password=«hunter2»)",
    "X-Api-Key: «0a1b2c3d4e»",
    "JIRA_TOKEN=«a1b2c3d4»",
    f"aws_secret_access_key = «{NOISE[:20]}/{NOISE[:19]}»",
    "<password>«letmein»</password>",
    "mysql --password «hunter2» shop",
    "postgresql://mara:«p@ss:word»@db:5432/shop",
    "redis://:«letmein»@cache",
    "GET /reset?user=1&token=«abcdef»&next=/home",
    "https://files.example/a?X-Amz-Signature=«0a1b»#top",
    f"https://hooks.slack.com/«services/T0001/B0001/{NOISE[:24]}»",
    "curl -H 'Authorization: Bearer «abc.def»' localhost",
    '{"authorization": "Basic «bWFyYTpwdw==»"}',
    'Authorization: Digest «username="mara", response="0a1b"»',
    "Authorization: «0a1b2c3d4e5f»",
    "Cookie: «theme=dark; sid=abc»",
    '{"Set-Cookie": "«sid=abc; HttpOnly»"}',
]

ORDINARY = [
    'password = request.form["password"]',
    "token = next(tokens)",
    "self.password = password",
    "password = password1",
    "connect(user=user, password=pw)",
    "connect(\n    password=entered\n)",
    "client = Client(api_key=settings.api_key, token=token)",
    "def login(password: str, token: Token | None = None, secret: bytes = b''):",
    "    password: SecretStr",
    "private_key: Ed25519PrivateKey",
    "Client(api_key=api_key or default, password=lambda: ask())",
    "OPTION_ACCESS_TOKEN = 1256",
    "  password: string;",
    "const token = await getToken();",
    "const options = { password: user?.password, apiKey: process.env.API_KEY };",
    'type={hidden ? "password" : "text"}',
    "let secret: Option<String> = None;",
    "token := lexer.Next()",
    "token = *cursor++;",
    'if token == "identifier" or password == "":',
    'token = "identifier"',
    'PASSWORD = "password"',
    'API_KEY = "X-Api-Key"',
    '{"password": "Enter your password"}',
    'password = getpass("Password: ")',
    'url = "https://host/?password=" + password + "&user=" + user',
    'url = f"postgresql://{user}:{password}@{host}/?token={token}"',
    'log.info("password=%s", password)',
    'headers = {"Authorization": f"Bearer {token}", "Cookie": f"sid={sid}"}',
    'headers["Authorization"] = "Bearer " + token',
    "cookie = request.cookies.get(name)",
    "password: ${DB_PASSWORD}",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "max_tokens=4096 password_length=12 PWD=/srv/app1",
    "TokenExpired: age 3660s exceeds 3600s",
    "Reset password: nothing happens",
    "https://jira.example/browse?key=PILOT-101 git@github.com:shop/cart.git http://host:80?to=a@b.example",
    "task-management-system-overview-page",
    "turnout_webhook_deliveries_waiting_in_the_inbox_now",
    'if pem.startswith("-----BEGIN PRIVATE KEY-----"):\n    end = pem.index("-----END PRIVATE KEY-----")',
]


@pytest.mark.parametrize(("kind", "credential"), CREDENTIALS)
@pytest.mark.parametrize("sentence", ["{}", "It failed with {}.", r'"first\n{}"', "https://{}@host/"])
def test_a_credential_is_known_by_its_shape(kind, credential, sentence):
    assert redact(sentence.format(credential)) == sentence.format(MASK)
    assert redact_code(sentence.format(credential)) == sentence.format(MASK)
    assert redact_data([sentence.format(credential)]) == [sentence.format(MASK)]
    assert find_secret(sentence.format(credential)) == kind


@pytest.mark.parametrize("marked", IN_CONTEXT)
def test_a_secret_is_known_by_what_stands_before_it(marked):
    expected = re.sub("«.*»", MASK, marked)
    assert redact(re.sub("[«»]", "", marked)) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_and_prose_are_left_alone(text):
    assert redact(text) == text
    assert redact_payload({"body": text}) == {"body": text}
    assert find_secret(text) is None


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", "\n+    "])
@pytest.mark.parametrize("footer", ["-----END RSA PRIVATE KEY-----", "(cut short)"])
def test_a_private_key_goes_and_its_lines_stay(newline, footer):
    text = newline.join(
        ["before", "-----BEGIN RSA " + "PRIVATE KEY-----", NOISE[:64], NOISE[7:71], footer, "after"]
    )
    redacted = redact(text)
    assert NOISE[10:20] not in redacted
    assert redacted.startswith("before") and redacted.endswith(f"{footer}{newline}after")
    assert len(redacted.splitlines()) == len(text.splitlines())
    assert find_secret(text) == "private key"


def test_a_made_up_password_does_not_stop_a_patch_but_a_generated_one_does():
    assert find_secret('login(password="hunter2", url="postgresql://test:test@localhost")') is None
    assert find_secret(f'SECRET_KEY = "{NOISE[:40]}"') == "password or key"


@pytest.mark.parametrize(
    "name",
    ["password", "access_token", "refreshToken", "X-API-KEY", "Client Secret", "Set-Cookie", "credentials"],
)
@pytest.mark.parametrize("value", ["plain", 1234, ["a"], {"inner": "b"}])
def test_a_secret_field_is_masked_at_any_depth(name, value):
    payload = {"data": [{"state": {name: value}}]}
    original = copy.deepcopy(payload)
    assert redact_payload(payload) == {"data": [{"state": {name: MASK}}]}
    assert payload == original


def test_header_pairs_and_strings_are_masked():
    headers = [{"Name": "Authorization", "Value": "x"}, ["cookie", "y"], {"name": "Accept", "value": "*/*"}]
    assert redact_payload({"headers": headers, JWT: "password=hunter2"}) == {
        "headers": [{"Name": "Authorization", "Value": MASK}, ["cookie", MASK], headers[2]],
        MASK: f"password={MASK}",
    }


def test_fields_that_only_sound_secret_stay():
    payload = {
        "key": "PILOT-1",
        "issue_key": "PILOT-1",
        "projectKey": "PILOT",
        "author": {"name": "mara", "key": "JIRAUSER1"},
        "auth_config_id": "ac_1",
        "labels": ["password", "login"],
        "prompt_tokens": 12,
        "has_password": True,
        "bypass": "cache",
        "token": None,
    }
    assert redact_payload(payload) == payload


@pytest.mark.parametrize(
    "code",
    [
        'client.login(username="mara", password="testpass123")',
        'assert parse("https://user:pass@example.com").password == "pass"',
        'headers = {"Authorization": "Bearer test-token", "Cookie": "sid=abc"}',
    ],
)
def test_code_keeps_its_made_up_secrets(code):
    assert (redact_code(code), redact_data({"text": code})) == (code, {"text": code})


def test_a_secret_that_turnout_holds_needs_no_shape():
    held = ["plain-words-only", "none"]
    assert redact_code("none is plain-words-only", held) == f"none is {MASK}"
    assert find_secret("x = 'plain-words-only'", held) == "credential that Turnout holds"


@pytest.mark.parametrize(
    "data",
    [
        [["auth", 5], ["password", "reset"], ["token", "expired"]],
        {"auth": 5, "pass": 12, "cookies": "chocolate", "signature": "def total(cart)", "password": 3},
        {"auth": {"incidents": 5}},
        [{"name": "auth", "value": "degraded"}],
    ],
)
def test_data_beside_a_suspicious_word_stays(data):
    assert redact_data(data) == data


def test_a_real_secret_in_data_goes():
    data = {"access_token": "opaque", "token": NOISE[:12], "log": f"DB_PASSWORD={NOISE[:20]}"}
    assert redact_data(data) == {"access_token": MASK, "token": MASK, "log": f"DB_PASSWORD={MASK}"}


def test_nesting_is_not_limited_by_the_stack():
    payload = {"password": "x"}
    for _ in range(5000):
        payload = [payload]
    redacted = redact_payload(payload)
    for _ in range(5000):
        (redacted,) = redacted
    assert redacted == {"password": MASK}


FRAGMENTS = [
    "password",
    "Cookie: a=",
    "=",
    ": ",
    '"',
    "\\",
    "\n",
    "\r",
    "\u2028",
    " ",
    "://a:",
    "@",
    JWT,
    "abc123",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_lines_are_never_gained_or_lost(text):
    assert len(redact(text).splitlines()) == len(text.splitlines())


@pytest.mark.parametrize("unit", ["eyJ-", "%20eyJ", "secret>", "password=a.", "://a:", "ghs_1_."])
def test_hostile_text_ends(unit):
    """A pattern that backtracked would run into the suite's timeout."""
    assert redact(unit * (500_000 // len(unit)) + f"\n{JWT}").endswith(f"\n{MASK}")
