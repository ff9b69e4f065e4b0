"""What a call costs: the list prices of genai-prices, under those of the operator's own file."""

import re
import tomllib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from turnout.core.errors import Invalid, Malformed, NotConfigured
from turnout.core.text_files import decoded
from turnout.llm.vendors import Endpoint, Vendor

_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8})$")
_FORMAT = 'Write each as "gpt-4.1" = { input = 2.00, output = 8.00 }, in US dollars per million tokens.'
_LISTED_AS: dict[Vendor, str] = {"gemini": "google", "bedrock": "aws"}

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


@dataclass(frozen=True)
class Tokens:
    """The input includes what was read from a cache or written to it, and the output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class _Price(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None

    def of(self, tokens: Tokens) -> float:
        cached = [(tokens.cache_read_tokens, self.cache_read), (tokens.cache_write_tokens, self.cache_write)]
        adjustment = sum(count * (price - self.input) for count, price in cached if price is not None)
        return (tokens.input_tokens * self.input + adjustment + tokens.output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Prices:
    _own: dict[str, _Price]

    @classmethod
    def load(cls, file: Path | None = None) -> Self:
        return cls(_read(file.expanduser()) if file else {})

    def cost(self, model: Endpoint, tokens: Tokens) -> float | None:
        """In US dollars, or None if the model has no price. The most specific entry wins."""
        full = _normalise(model.name)
        for name in (_normalise(f"{model.vendor}:{full}"), full, full.rpartition("/")[2]):
            if price := self._own.get(name) or self._own.get(_SNAPSHOT.sub("", name)):
                return price.of(tokens)
        return None if model.vendor == "ollama" else _list_price(model, tokens)


def _list_price(model: Endpoint, tokens: Tokens) -> float | None:
    """That of the seller if it is known, else that of the model's maker, which gateways pass on."""
    from genai_prices import Usage, calc_price

    usage = Usage(**asdict(tokens))
    with suppress(LookupError):
        if model.vendor == "compatible":
            return float(calc_price(usage, model.name, provider_api_url=model.base_url).total_price)
        seller = _LISTED_AS.get(model.vendor, model.vendor)
        return float(calc_price(usage, model.name, provider_id=seller).total_price)
    with suppress(LookupError):
        return float(calc_price(usage, model.name.rpartition("/")[2]).total_price)
    return None


def _normalise(model: str) -> str:
    # Anthropic's claude-haiku-4-5 is OpenRouter's claude-haiku-4.5.
    return model.strip().lower().replace(".", "-")


def _read(file: Path) -> dict[str, _Price]:
    try:
        entries = tomllib.loads(decoded(file.read_bytes(), f"The price file {file}"))
    except OSError as error:
        raise NotConfigured(f"The price file {file} cannot be read: {error.strerror}.") from None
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
