"""Amounts are whole cents."""

from decimal import ROUND_HALF_UP, Decimal


def parse_amount(text):
    return int(Decimal(text.strip().lstrip("$").replace(",", "")) * 100)


def format_amount(cents):
    dollars, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}${dollars:,}.{rest:02d}"


def percent_of(cents, percent):
    exact = Decimal(cents) * Decimal(str(percent)) / 100
    return int(exact.quantize(Decimal(1), ROUND_HALF_UP))


def split(cents, parts):
    share, extra = divmod(cents, parts)
    return [share + 1] * extra + [share] * (parts - extra)
