"""Shared field types and base models for user input."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from turnout.core.errors import Invalid
from turnout.core.pasted import project_name

MAX_ID = 2**31 - 1
MAX_FIELDS = 100
MAX_ADDRESS = 2000

Shape = TypeVar("Shape", bound=BaseModel)

_URL = TypeAdapter(HttpUrl)
_PROJECT_KEY = re.compile(r"[A-Za-z]\w{0,99}|\w[\w.-]*(/\.*[\w-][\w.-]*)+", re.ASCII)
_ITEM = re.compile(r' *"([^"]*)" *(?=,|$)|(?:\{[^{}]*\}|[^,])+')

_NO_ADDRESS = "must be a web address that starts with https:// or http://"
# In place of Pydantic's messages, which speak of inputs, strings and validation.
_WORDING = {
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "int_from_float": "must be a whole number",
    "string_pattern_mismatch": "has a character that is not allowed there, or is not in the right form",
    "string_too_long": "can have at most {max_length} characters",
    "string_too_short": "is too short: it needs {min_length} or more characters",
    "too_long": "can have at most {max_length} items",
    "too_short": "needs at least {min_length}",
    "url_parsing": _NO_ADDRESS,
    "url_scheme": _NO_ADDRESS,
}


def explained(rule: str) -> WrapValidator:
    """Goes after a pattern, and replaces its error message with `rule`."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError as error:
            if error.errors()[0]["type"] == "string_pattern_mismatch":
                raise ValueError(rule) from None
            raise

    return WrapValidator(validate)


def _base_url(text: str) -> str:
    url = _URL.validate_python(text)
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("give the address alone, with no user, password, query or fragment")
    return str(url).rstrip("/")


def _one_word(secret: SecretStr) -> SecretStr:
    word = secret.get_secret_value().strip()
    if not (word and word.isascii() and word.isprintable()):
        raise ValueError("must be one line of plain characters")
    return SecretStr(word)


def project_key(text: str) -> str:
    """Trackers ignore letter case, so one spelling is kept: PILOT, and acme/shop."""
    return text.lower() if "/" in text else text.upper()


def _project_key(text: str) -> str:
    if len(text) > 200 or not _PROJECT_KEY.fullmatch(text):
        raise ValueError("give a project's key, such as PILOT, or a repository as owner/name")
    return project_key(text)


def comma_separated(text: str) -> list[str]:
    """As the pages split it: not inside "quotes", or the braces of a glob."""
    items = ((found[0] if found[1] is None else found[1]).strip() for found in _ITEM.finditer(text))
    return list(filter(None, items))


def split_at_commas(given: object) -> object:
    """Has a list take text too. A list's own items stay whole, since a label may hold a comma."""
    return comma_separated(given) if isinstance(given, str) else given


def pasted(understand: Callable[[str], str]) -> BeforeValidator:
    """Lets a text field accept a pasted URL too."""
    return BeforeValidator(
        lambda given: understand(given) if isinstance(given, str) and len(given) <= MAX_ADDRESS else given
    )


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Id = Annotated[int, Field(ge=1, le=MAX_ID), BeforeValidator(_not_a_flag)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"),
    explained("must be one line, with no tabs or control characters"),
]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=32_000)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Token = Annotated[SecretStr, Field(max_length=4000), AfterValidator(_one_word)]
ProjectKey = Annotated[str, AfterValidator(_project_key), pasted(project_name)]


class Input(BaseModel):
    """Unknown fields are refused, so that a misspelt one is not silently ignored."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: object) -> object:
        """Each unknown field would get an error of its own, of over a kilobyte."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            raise ValueError(f"An object may have {MAX_FIELDS} fields at most")
        return given


class View(BaseModel):
    """The public form of a database row."""

    model_config = ConfigDict(from_attributes=True)


def checked(shape: type[Shape], /, **fields: object) -> Shape:
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise Invalid(describe_errors(error.errors())) from None


def describe_errors(errors: Iterable[Mapping[str, Any]], *, rename: Callable[[str], str] = str) -> str:
    """Pydantic's errors in one line, without the values, which may be secrets."""
    described = []
    for error in errors:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        message = _message(error)
        described.append(
            f"{rename(place)}: {message}"
            if place
            else message.replace("Field required", "The body is missing")
        )
    return "; ".join(described[:10])


def _message(error: Mapping[str, Any]) -> str:
    kind, limits = error["type"], error.get("ctx", {})
    if kind.endswith("too_short") and limits["min_length"] == 1:
        return "cannot be empty"
    if kind.startswith("too_") and limits["field_type"] == "Value":  # a secret's length
        kind = f"string_{kind}"
    limits = {name: f"{limit:.15g}" if isinstance(limit, float) else limit for name, limit in limits.items()}
    return _WORDING[kind].format(**limits) if kind in _WORDING else error["msg"].removeprefix("Value error, ")


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
