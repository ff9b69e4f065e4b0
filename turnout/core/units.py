"""How a figure is written, on a page and in the terminal alike."""

NOTHING = "\N{EN DASH}"


def dollars(amount: float | None) -> str:
    return NOTHING if amount is None else f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}".replace(".0%", "%")


def milliseconds(time: float | None) -> str:
    return NOTHING if time is None else f"{time:,.0f} ms"


def timespan(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
