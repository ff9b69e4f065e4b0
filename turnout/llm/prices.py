"""The price table: built-in list prices, under those of the operator's own file."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from turnout.core.errors import Invalid, Malformed, NotConfigured

_BUILT_IN = Path(__file__).with_name("prices.toml")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8})$")
_FORMAT = 'Write each as "gpt-4.1" = { input = 2.00, output = 8.00 }, in US dollars per million tokens.'

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class _Price(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: _Dollars
    output: _Dollars


@dataclass(frozen=True)
class Prices:
    _by_model: dict[str, _Price]

    @classmethod
    def load(cls, extra: Path | None = None) -> Self:
        return cls(_read(_BUILT_IN) | (_read(extra.expanduser()) if extra else {}))

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        """In US dollars, or None if the model has no price. The most specific entry wins."""
        full = _normalise(model)
        bare = full.rpartition("/")[2]
        for name in (full, _SNAPSHOT.sub("", full), bare, _SNAPSHOT.sub("", bare)):
            if price := self._by_model.get(name):
                return (input_tokens * price.input + output_tokens * price.output) / 1_000_000
        return None


def _normalise(model: str) -> str:
    # Anthropic's claude-haiku-4-5 is OpenRouter's claude-haiku-4.5.
    return model.strip().lower().replace(".", "-")


def _read(file: Path) -> dict[str, _Price]:
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise NotConfigured(f"The price file {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Malformed(f"The price file {file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Malformed(f"The price file {file} is not valid TOML: {error}. {_FORMAT}") from None

    prices = {}
    for model, entry in entries.items():
        where = f"In the price file {file}, the entry {model!r}"
        if _normalise(model) in prices:
            raise Invalid(f"{where} repeats an earlier one in another spelling.")
        try:
            prices[_normalise(model)] = _Price.model_validate(entry)
        except ValidationError as error:
            raise Invalid(f"{where} is wrong: {_fault(entry, error)}. {_FORMAT}") from None
    return prices


def _fault(entry: object, error: ValidationError) -> str:
    if not isinstance(entry, dict):
        return "it needs an input and an output price"
    if any(isinstance(value, dict) for value in entry.values()):
        return "it holds further entries, as happens when a name with a dot is not in quotes"
    return "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
