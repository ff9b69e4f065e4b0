"""How the templates write values."""

import json
import re
from collections.abc import Callable
from datetime import datetime

from starlette.datastructures import URL

from api.web.markdown import markdown
from turnout.core.db.base import now
from turnout.core.envelope import SOURCE_NAMES
from turnout.core.units import dollars, milliseconds, percent, timespan
from turnout.intake.requests import RequestView
from turnout.sandbox.process import shorten

_EXCERPT_CHARS = 20_000  # of an attachment, on a page that reloads every second
_WORDS = {"id": "ID", "url": "URL", "api": "API", "ci": "CI", "jql": "JQL", "usd": "USD", "jira": "Jira"}
_NAMES = {
    "AI": "AI",
    "xhigh": "Extra high",
    "github": "GitHub",
    "llm": "Model",
    "override": "Chosen by sender",
    **{source.value: name for source, name in SOURCE_NAMES.items()},
}


def label(name: object) -> str:
    """An identifier in words."""
    words = " ".join(_WORDS.get(word, word) for word in str(name).lower().replace("-", "_").split("_"))
    return _NAMES.get(str(name), words[:1].upper() + words[1:])


def ago(moment: datetime) -> str:
    minutes = int((now() - moment).total_seconds() / 60)
    if minutes < 60:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} h ago" if minutes < 24 * 60 else f"{moment.day} {moment:%b %Y}"


def duration(start: datetime, end: datetime | None) -> str:
    return timespan(((end or now()) - start).total_seconds())


def waited(since: datetime) -> str:
    """The wait in words, or nothing if it is short."""
    seconds = int((now() - since).total_seconds())
    return "" if seconds < 10 else f"{seconds} s so far" if seconds < 120 else f"{seconds // 60} min so far"


def awaited(turn: RequestView) -> str:
    """What an unfinished reply is waiting for."""
    if not turn.decision:
        return "the router to choose an agent"
    if turn.run_id:
        return "the triage"
    if tools := [call.name for call in turn.tool_calls if call.status in ("queued", "running")]:
        return f"the tool {tools[0]}"
    if steps := [str(step.number) for step in turn.steps if step.status == "running"]:
        return f"the model, in step {' and '.join(steps)}"
    return "the model"


def with_commas(names: list[str]) -> str:
    """As static/fields.js reads them back."""
    return ", ".join(f'"{name}"' if re.search("[,，、]", name) else name for name in names)  # noqa: RUF001


def web_address(url: str | None) -> str | None:
    """An outside service's link, if it is one that a browser should follow."""
    return url if url and url.startswith(("https://", "http://")) else None


def page_at(url: URL, cursor: str | None) -> str:
    moved = url.include_query_params(cursor=cursor) if cursor else url.remove_query_params("cursor")
    return f"{moved.path}?{moved.query}".removesuffix("?")


def diff_lines(patch: str) -> list[tuple[str, str]]:
    """Each line with its kind. Only a hunk has added and removed lines, whatever a header starts with."""
    lines, in_hunk = [], False
    for line in patch.rstrip("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        if in_hunk:
            lines.append(({"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same"), line))
        elif line.startswith("diff --git "):
            lines.append(("file", line.rpartition(" b/")[2]))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            lines.append(("hunk", line))
    return lines


FILTERS: dict[str, Callable[..., object]] = {
    "ago": ago,
    "awaited": awaited,
    "diff_lines": diff_lines,
    "dollars": dollars,
    "duration": duration,
    "excerpt": lambda text: shorten(text, _EXCERPT_CHARS),
    "label": label,
    "markdown": markdown,
    "milliseconds": milliseconds,
    "number": "{:,}".format,
    "page_at": page_at,
    "percent": percent,
    "pretty": lambda data: data if isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False),
    "waited": waited,
    "web_address": web_address,
    "with_commas": with_commas,
}
