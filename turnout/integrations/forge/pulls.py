from turnout.core import markdown
from turnout.core.roles.code_host import NewPull
from turnout.integrations.forge.models import MAX_BODY

MAX_TITLE = 256


def pull_title(title: str) -> str:
    return title if len(title) <= MAX_TITLE else f"{title[: MAX_TITLE - 1]}…"


def pull_body(new: NewPull) -> str:
    """The one closing keyword is ours: those in the text were defused when it was written."""
    return markdown.cut(f"Fixes {new.closes}\n\n{new.body}" if new.closes else new.body, MAX_BODY)
