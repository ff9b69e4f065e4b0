"""Keeps credentials out of stored payloads, prompts, comments and patches.

In what people and services send in, anything that may be a secret is masked. Code and data must stay usable,
so in them only what is surely a secret is masked.
"""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from turnout.core.secret_patterns import MASK, bare_name, looks_generated, mixes_letters_and_digits, rules_for

__all__ = ["MASK", "SHORTEST_HELD", "find_secret", "redact", "redact_code", "redact_data", "redact_payload"]

SHORTEST_HELD = 8  # a shorter one, such as a local server's "none", is also an ordinary word

_SECRET_FIELD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|pwd|secret|token|credential|authorization|cookie|signature(?:256)?|jwt"
    r"|(?:api|access|secret|private|signing|encryption|license|account|subscription|admin|auth|master)key"
    r"|^(?:db|smtp|user)?pass|^(?:basic)?auth|^bearer|sessionid|connectionstring)(?:s|value|hash|base)?$"
)
_EVERYDAY_WORD = re.compile(r"(?:auth|authorization|pass|bearer|token|cookie|signature|secret|credential)s?")
_SHORT_TEXT = 200
_LONGEST_WORD = 40  # only the end of a name can match


def redact(text: str) -> str:
    """Masks whatever may be a secret, and keeps every line break."""
    return text if len(text) <= _SHORT_TEXT and _has_no_clue(text) else _redact(text)


@lru_cache(maxsize=4096)
def _has_no_clue(text: str) -> bool:
    """Every delivery repeats the same names and addresses."""
    return not rules_for(text)


def _redact(text: str) -> str:
    for rule in rules_for(text):
        text = rule.apply(text)
    return text


def redact_code(text: str, held: Collection[str] = ()) -> str:
    """Masks only the secrets that Turnout holds, and those in an unmistakable format."""
    for secret in _among(held, text):
        text = text.replace(secret, MASK)
    for rule in rules_for(text):
        if rule.sure:
            text = rule.apply(text)
    return text


def find_secret(text: str, held: Collection[str] = (), *, in_test: bool = False) -> str | None:
    """The kind of the first credential, such as "GitHub token". A test's made-up password or JWT is none."""
    if _among(held, text):
        return "credential that Turnout holds"
    for rule in rules_for(text):
        if in_test and (rule.kind == "JWT" or not rule.sure):
            continue
        for match in rule.pattern.finditer(text):
            if rule.accepts(match) and (rule.sure or looks_generated(match["secret"])):
                return rule.kind
    return None


def redact_payload(value: Any) -> Any:
    """A copy of a delivery or log entry, with the secrets in its fields, header pairs and strings masked."""
    return _copy(value, redact, _mask_fields, _mask_pair)


def redact_data(value: Any) -> Any:
    """A copy of a tool's arguments or result, in which `["auth", 5]` is a row and no header."""
    return _copy(value, _redact_datum, _mask_data_fields, lambda entry: entry)


def _among(held: Collection[str], text: str) -> list[str]:
    return [secret for secret in held if len(secret) >= SHORTEST_HELD and secret in text]


def _copy(
    value: Any,
    mask_text: Callable[[str], str],
    mask_fields: Callable[[dict[str, Any]], dict[str, Any]],
    mask_entry: Callable[[Any], Any],
) -> Any:
    root = [value]
    pending: list[tuple[Any, Any]] = [(root, 0)]
    while pending:
        parent, place = pending.pop()
        item = parent[place]
        if isinstance(item, str):
            parent[place] = mask_text(item)
        elif isinstance(item, dict):
            parent[place] = fields = {mask_text(name): each for name, each in mask_fields(item).items()}
            pending.extend((fields, name) for name in fields)
        elif isinstance(item, list | tuple):
            parent[place] = entries = [mask_entry(entry) for entry in item]
            pending.extend((entries, index) for index in range(len(entries)))
    return root[0]


def _redact_datum(text: str) -> str:
    return redact(text) if find_secret(text) else text


def _mask_data_fields(fields: dict[str, Any]) -> dict[str, Any]:
    def is_secret(name: str, value: str) -> bool:
        word = bare_name(name)[-_LONGEST_WORD:]
        if _EVERYDAY_WORD.fullmatch(word):
            return len(value) >= SHORTEST_HELD and mixes_letters_and_digits(value)
        return bool(value and _secret_word(word))

    return {
        name: MASK if isinstance(value, str) and is_secret(name, value) else value
        for name, value in fields.items()
    }


def _mask_fields(fields: dict[str, Any]) -> dict[str, Any]:
    labels = [label for name, label in fields.items() if name.lower() in ("name", "key", "header")]
    return {
        name: _masked(value, *(labels if name.lower() in ("value", "values") else [name]))
        for name, value in fields.items()
    }


def _mask_pair(entry: Any) -> Any:
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    return [entry[0], _masked(entry[1], entry[0])] if is_pair else entry


def _masked(value: Any, *names: Any) -> Any:
    if value is None or value == "" or isinstance(value, bool):
        return value
    for name in names:
        if isinstance(name, str) and (word := _secret_name(name[-_SHORT_TEXT:])):
            is_count = word == "tokens" and isinstance(value, int)
            return value if is_count else MASK
    return value


@lru_cache(maxsize=4096)
def _secret_name(name: str) -> str | None:
    """Every delivery repeats the same few names."""
    return _secret_word(bare_name(name)[-_LONGEST_WORD:])


def _secret_word(name: str) -> str | None:
    match = _SECRET_FIELD.search(name)
    return match[0] if match else None
