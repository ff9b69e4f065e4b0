"""What a secret looks like in text: by its own shape, or by what stands before it.

A secret-like name alone proves nothing: the value must be a literal, not a variable, call or placeholder.

Time is linear: each pattern either gives up within a bounded distance or consumes what it has scanned.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

MASK = "[REDACTED]"

_STRETCH = 12_000  # longer than any token
_KEY_STRETCH = 50_000
_SPACE = re.compile(r"\s")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def bare_name(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", name).lower()


# What a value looks like

_PLACEHOLDER = re.compile(
    r"^(?:\$[A-Za-z_({]|%[s(]|%\w+%$|<.*>$|\[.*\]$|[\W_]*$)|\{[^{}]{0,80}\}|\{\{|" + re.escape(MASK)
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{16,}")
_DIGIT = re.compile(r"[0-9]")
_REFERENCE = re.compile(r"[@*&!:+-]{0,2}[A-Za-z_]\w*(?:(?:[?!]?\.|->|::|\|\|?)\w+)*(?:[?!:]|\+\+)?")
_VARIABLE = re.compile(r"(?i).*(?:[_.>:|].*|(?:pass(?:word)?|pwd?|token|secret|key|arg|val(?:ue)?)\d?)")
_CLASS_NAME = re.compile(r"(?:[A-Z][a-z]+\d*)+[A-Z][a-z]+")
_TYPE_OR_KEYWORD = re.compile(
    r"(?i)none|null|nil|true|false|undefined|str(?:ing)?|text|bytes|bool(?:ean)?|number|object|unknown|any"
    r"|u?int\d*(?:array)?|[iu]\d+|(?:base|sha|md|utf|uuid)\d+|await|new|lambda:?"
    r"|required|optional|missing|invalid|expired"
)
_ENDS_AN_ARGUMENT = re.compile(r"\s{0,80}[,)}]| (?:or|and|if) ")
_ENDS_THE_LINE = re.compile(r"[ \t]{0,80}(?:[\r\n#]|\Z)")
_LABEL = re.compile(r"X-[A-Za-z-]+|[A-Z]+(?:_[A-Z]+)+")  # the name of a header or a variable


def mixes_letters_and_digits(value: str) -> bool:
    return bool(_DIGIT.search(value)) and value.lower() != value.upper()


def looks_generated(value: str) -> bool:
    return any(mixes_letters_and_digits(run) for run in _LONG_RUN.findall(value))


def _is_literal(match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.search(match["secret"])


def _is_assigned_literal(match: re.Match[str]) -> bool:
    value = match["secret"]
    if not _is_literal(match) or _TYPE_OR_KEYWORD.fullmatch(value):
        return False
    # Lexers and parsers have tokens too, so under such a name the value itself must look like a secret.
    if match["vague"] and not (len(value) >= 6 and mixes_letters_and_digits(value) and " " not in value):
        return False
    if match["quote"]:
        name, words = bare_name(match["name"]), bare_name(value)
        return not (name == words or (" " in value and name in words) or _LABEL.fullmatch(value))
    return not _reads_as_code(match)


def _reads_as_code(match: re.Match[str]) -> bool:
    """Whether an unquoted value is more likely an expression than the secret itself."""
    value, operator = match["secret"], match["operator"]
    if not _REFERENCE.fullmatch(value):
        return len(value) < (6 if value.isdigit() and operator != "=" else 4) or value[0] in "([{<|"
    if operator != "=" and _CLASS_NAME.fullmatch(value):
        return True
    if looks_generated(value):
        return False
    is_argument = _ENDS_AN_ARGUMENT.match(match.string, match.end())
    if operator == "=" and not is_argument:  # a log line, an environment file or a connection string
        return "." in value and not _DIGIT.search(value)
    if len(value) < 6 or _VARIABLE.fullmatch(value):
        return True
    is_yaml = operator == ": " and not is_argument and _ENDS_THE_LINE.match(match.string, match.end())
    return not (_DIGIT.search(value) or (is_yaml and value.islower()))


def _is_key_material(match: re.Match[str]) -> bool:
    """Code that parses keys has the same markers, with code between them."""
    body = match["secret"].replace("\\n", "\n").replace("\\r", "")
    return bool(re.search(r"[A-Za-z0-9+/]{40}|\A\s*[A-Za-z0-9+/]{4}[\sA-Za-z0-9+/=.]*\Z", body))


# The rules

_LINE_CONTENT = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


@dataclass(frozen=True)
class Rule:
    kind: str
    clues: tuple[str, ...]  # in lower case; looking for these is far quicker than running the pattern
    pattern: re.Pattern[str]
    accepts: Callable[[re.Match[str]], bool]
    sure: bool

    def apply(self, text: str) -> str:
        """A search holds the interpreter's lock throughout, so a long text is searched in stretches."""
        stretch = _KEY_STRETCH if self.kind == "private key" else _STRETCH
        if len(text) <= 2 * stretch:
            return self.pattern.sub(self.mask, text)
        parts, done, position = [], 0, 0
        while position < len(text):
            end = position + 2 * stretch
            match = self.pattern.search(text, position, end)
            if not match or match.start() > position + stretch:
                position += stretch
                continue
            parts += [text[done : match.start()], masked := self.mask(match)]
            done = position = match.end()
            if position == end and masked != match[0]:  # the rest of a secret that outruns the stretch
                done = position = space.start() if (space := _SPACE.search(text, end)) else len(text)
        return "".join([*parts, text[done:]])

    def mask(self, match: re.Match[str]) -> str:
        if not self.accepts(match):
            return match[0]
        start, end = match.span("secret")
        before, after = match.string[match.start() : start], match.string[end : match.end()]
        return before + _LINE_CONTENT.sub(MASK, match["secret"]) + after


def _by_shape(kind: str, clues: str, pattern: str) -> Rule:
    compiled = re.compile(f"(?P<secret>{pattern})", re.ASCII)
    return Rule(kind, tuple(clues.split()), compiled, lambda _: True, sure=True)


def _by_context(
    kind: str,
    clues: str,
    pattern: str,
    accepts: Callable[[re.Match[str]], bool] = _is_literal,
    *,
    sure: bool = False,
) -> Rule:
    return Rule(kind, tuple(clues.split()), re.compile(pattern, re.I | re.X), accepts, sure)


_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"  # of a word, also just after an escape
_PEM_HEADER = r"-----BEGIN[ A-Z0-9]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----"
_AFTER_HEADER_NAME = r"""(?:\\?["'])?\]?[ \t]{0,8}(?:=>|[:=,])[ \t]{0,8}\[?(?:\\?["'])?"""
_SECRET_NAME = r"""
    pass(?:word|wd|phrase) | pwd(?!=/) | _pass | secret(?:[_-]?key(?:_base)?)?
    | (?:api|access|private|signing|encryption|account)[_-]?key
    | (?:access|api|auth|refresh|session|private|bearer|bot)[_-]?token"""
_ASSIGNMENT = rf"""
    (?P<name>{_SECRET_NAME} | (?P<vague>token|authorization|credentials?|_auth|session_?id))
    (?:\\?["']\]?)?
    (?::[ ]?[\w&]{{1,20}}(?=[ ]=[ ]))?                      # a type annotation
    (?P<operator>[ \t]{{0,40}}(?:=>|:=|=(?![=~])|:(?!:))[ \t]{{0,40}}+)
    (?:
        b?(?P<quote>\\?["'`])(?![\s"'`+,.;)\]}}])           # not the end of a string, as in "Password: "
      | (?![\w.$:>?!*&@-]{{0,80}}+(?:[(\[<{{]|(?<=\b[fru])["']))  # not a call, an index or an f-string
    )
    (?P<secret>(?(quote)
        (?:(?!(?P=quote))(?:\\.|[^\r\n]))+
      | (?:[^\s"'`\\,;&)\]}}] | [,;&)\]}}](?=[\w!@\#$%^*])(?![\w.-]{{1,40}}[=:]))+
    ))"""

_RULES = (
    _by_context(
        "private key",
        "-----begin",
        rf"{_PEM_HEADER} (?P<secret>(?:(?!-----)[\s\S])+) (?=-----END)",
        _is_key_material,
        sure=True,
    ),
    _by_context(  # one that was cut short
        "private key",
        "-----begin",
        rf"{_PEM_HEADER} (?P<secret>(?:(?:[\s+>]|\\[nr]){{1,40}}+[a-z0-9+/=]{{20,}})+)",
        sure=True,
    ),
    _by_shape("GitHub token", "ghs_", r"ghs_[0-9]{1,20}_[\w.-]{30,}(?<!\.)"),
    _by_shape(
        "GitHub token",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
        r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9]{20}\w*",
    ),
    _by_shape("Atlassian token", "atatt atctt atbb", r"AT[AC]TT3[\w=-]{20,}|\bATBB[A-Za-z0-9]{28,}"),
    _by_shape("Anthropic key", "sk-ant-", rf"{_START}sk-ant-[\w-]{{20,}}"),
    _by_shape(
        "OpenAI key",
        "sk-",
        rf"{_START}sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{{20,}}|[A-Za-z0-9]{{20}}[\w-]*)",
    ),
    _by_shape("AWS access key", "akia asia", rf"{_START}A[KS]IA[A-Z0-9]{{16}}\b(?<!EXAMPLE)"),
    _by_shape("Slack token", "xox xapp-", r"(?:xox[abcdeprs]|xapp)-[0-9][\w-]{10,}"),
    _by_shape("Slack webhook", "hooks.slack.com", r"(?<=hooks\.slack\.com/)[a-z]{1,12}/[\w/]{20,}"),
    _by_shape("Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9+/=]{16,}"),
    _by_shape(
        "Google key", "aiza gocspx- ya29.", rf"{_START}(?:AIza[\w-]{{35,}}|(?:GOCSPX-|ya29\.)[\w-]{{20,}})"
    ),
    _by_shape("Turnout API key", "turnout_", r"turnout_(?=[\w-]{43}(?![\w-]))(?![a-z]+_[a-z_]+\b)[\w-]{43}"),
    _by_shape("JWT", "eyj", rf"{_START}eyJ[\w-]{{8,}}+\.[\w-]{{2,}}+(?:\.[\w-]+)+"),
    _by_context(
        "password in a URL",
        "@",
        r"""://[^\s:/@"']{0,256}:(?!\d{1,5}[?\#])(?P<secret>[^\s/"'<>]{1,512})@""",
    ),
    _by_context(
        "secret in a URL",
        "=",
        rf"""[?&;](?:[\w.-]{{0,40}}(?:{_SECRET_NAME}|token|signature)|sig|jwt|(?:key|code)(?==[\w%-]{{20}}))
        (?<!;token)=(?P<secret>[^\s&\#;,"'`\\<>()\[\]|]+)""",
    ),
    _by_context(
        "Authorization header",
        "authorization",
        rf"""authorization{_AFTER_HEADER_NAME}(?:bearer|basic|token|bot|api-?key|negotiate|ntlm)[ ]{{1,8}}
        (?!(?:token|auth|authentication|header)(?![\w.~+/=-]))(?P<secret>\w[\w.~+/=:-]*)""",
    ),
    _by_context(
        "Authorization header",
        "authorization",
        rf"""authorization{_AFTER_HEADER_NAME}(?:digest|oauth|aws4-hmac-sha256)[ ]
        (?P<secret>\w{{1,40}}=[^\r\n]+)""",
    ),
    _by_context("bearer token", "bearer", r"bearer[ ](?=[\w.~+/-]{0,40}\d)(?P<secret>[\w.~+/=-]{16,})"),
    _by_context(
        "cookie",
        "cookie",
        rf"""cookie(?![ \t]{{0,8}}[=,][ \t]{{0,8}}\w){_AFTER_HEADER_NAME}
        (?P<secret>[\w.-]{{1,80}}=(?!None\b|=)(?:[^\r\n"'\\]|(?<==)"[\w./+=-]{{1,4096}}")+)""",
    ),
    _by_context("password", "</", rf"(?:{_SECRET_NAME})>(?P<secret>[^\s<>]+)(?=</)"),
    _by_context(
        "password",
        "--",
        rf"""(?<![\w-])--[a-z-]{{0,20}}(?:{_SECRET_NAME}|token)[ ]
        (?=\S{{0,40}}\d)(?P<secret>\w[^\s"'`]{{5,}})""",
    ),
    _by_context(
        "password or key",
        "pass pwd secret key token auth credential session",
        _ASSIGNMENT,
        _is_assigned_literal,
    ),
)
_CLUES = {clue for rule in _RULES for clue in rule.clues}


def rules_for(text: str) -> list[Rule]:
    found = set(filter(text.lower().__contains__, _CLUES))
    return [rule for rule in _RULES if not found.isdisjoint(rule.clues)] if found else []
