"""Ranges of versions, as pip, Poetry and npm write them."""

import re

from packaging.specifiers import SpecifierSet

BOUND = re.compile(
    r"(===?|~=|!=|[<>]=?|[=^~])?\s*v?(\d+(?:\.\d+){0,2}|[*xX])((?:\.[*xX])*)(?:[-+.]?[a-z][\w.+-]*)?"
)


def parse_range(text: str) -> list[SpecifierSet]:
    """The alternatives, of which a version must be in one. Raises ValueError."""
    alternatives = []
    for part in re.split(r"\|\|?", text):
        bounds = re.sub(r"^\s*(\S+) - (\S+)\s*$", r">=\1 <=\2", part)
        if not bounds.strip() or BOUND.sub("", bounds).strip(", "):
            raise ValueError("must be a version or a range of versions, such as 22 or >=3.12")
        alternatives.append(SpecifierSet(",".join(_specifier(*bound) for bound in BOUND.findall(bounds))))
    return alternatives


def is_range(text: str) -> bool:
    try:
        return bool(parse_range(text))
    except ValueError:
        return False


def allows(versions: str, version: str) -> bool:
    return any(each.contains(version) for each in parse_range(versions))


def _specifier(operator: str, version: str, wildcard: str) -> str:
    if not version[0].isdigit():
        return ">=0"
    numbers = [int(number) for number in version.split(".")]
    is_partial = len(numbers) < 3

    def below_next(place: int) -> str:
        return "<" + ".".join(map(str, [*numbers[:place], numbers[place] + 1]))

    match operator:
        case "^":
            return (
                f">={version},{below_next(next((i for i, n in enumerate(numbers) if n), len(numbers) - 1))}"
            )
        case "~":
            return f">={version},{below_next(min(len(numbers) - 1, 1))}"
        case "~=":
            return f">={version},{below_next(max(len(numbers) - 2, 0))}"
        case "" | "=" | "==" | "===":
            return f"=={version}.*" if is_partial else f"=={version}"
        case "<=" if is_partial:
            return below_next(len(numbers) - 1)
        case "!=" if wildcard:
            return f"!={version}.*"
    return operator + version
