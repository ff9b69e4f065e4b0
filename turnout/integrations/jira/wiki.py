"""Jira wiki markup in which other people's text stays text: no mention, image, link label or macro."""

import re
from urllib.parse import quote

from turnout.core.roles.comment import Block, Comment, Heading, Link, Numbered, Paragraph

_CUT_NOTICE = "\n\n(Cut here: the rest was too long for Jira.)\n\n"
_LONGEST_KEPT_LINE = 500

_GAP = "\N{ZERO WIDTH SPACE}"  # breaks up the markup that a backslash does not disarm

_MARKUP = re.compile(
    r"""
      (?P<url> (?:(?:https?|ftp|irc|file)://|mailto:) [^\s\[\]{}*!|\\]* ) (?P<touching> (?=\S) )?
    | (?P<unescapable>
          \\ (?![^\W_])                                 # would escape what follows, or break the line
        | [:;] (?=-?(?:[()]|[PpD](?![A-Za-z0-9])))       # smiley
      )
    | [\[\]{}*!|]
    | (?<![^\W_]) [-_+^~] (?=\S)                        # opens an effect, except inside a word
    | (?<=-) - | \? (?=\?) | (?<=\?) \?                 # dash, citation
    | \( (?=(?:[ynix/+?-]|on|off|flag|flagoff)\))       # icon, as in f(x)
    """,
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"^([^\S\n]*)([#-])", re.MULTILINE)
_PARAGRAPH_STYLE = re.compile(r"^([^\S\n]*)(h[1-6]\.|bq\.)", re.MULTILINE)


def render(comment: Comment) -> str:
    return "\n\n".join([*map(_rendered, comment.blocks), f"_{_one_line(comment.signature)}_"])


def _rendered(part: Block) -> str:
    match part:
        case Heading(words):
            return heading(words)
        case Paragraph(words, label):
            return (label and f"*{_one_line(label)}:* ") + text(words)
        case Link(lead, label, url):
            return f"{_one_line(lead)} {link(label, url)}"
        case Numbered(items):
            return "\n".join(f"# {_one_line(each)}" for each in items)


def text(s: str) -> str:
    escaped = _MARKUP.sub(_disarm, "\n".join(s.splitlines()))
    return _PARAGRAPH_STYLE.sub(rf"\1{_GAP}\2", _LIST_ITEM.sub(r"\1\\\2", escaped))


def heading(s: str) -> str:
    return f"h3. {_one_line(s)}"


def link(label: str, url: str) -> str:
    """Anything but a web address is shown as text, since a link's target can also be a mention."""
    if not url.lower().startswith(("http://", "https://")):
        return _one_line(f"{label} ({url})")
    # In a label, a backslash does not disarm these.
    label = label.translate(str.maketrans("[]|!", "()/\N{FULLWIDTH EXCLAMATION MARK}"))
    return f"[{_one_line(label)}|{quote(url, safe=':/?#@&=+%,;~')}]"


def shorten(markup: str, limit: int) -> str:
    """Cut to `limit` as Jira counts it, keeping a short last line: that is where a signature goes."""
    if len(_utf16(markup)) <= 2 * limit:
        return markup
    last_line = markup.rstrip().rpartition("\n")[2]
    keep = len(last_line) <= _LONGEST_KEPT_LINE
    ending = _CUT_NOTICE + (last_line if keep else "")
    room = 2 * limit - len(_utf16(ending))
    start = _utf16(markup)[:room].decode("utf-16-le", "ignore").rstrip("\\")
    return start + ending


def _disarm(found: re.Match[str]) -> str:
    if found["url"]:
        # Jira links a bare URL, and would take the next backslash into it.
        return found[0] if found["touching"] is None else f"{found[0]} "
    return found[0] + _GAP if found["unescapable"] else f"\\{found[0]}"


def _one_line(s: str) -> str:
    return text(" ".join(s.split()))


def _utf16(s: str) -> bytes:
    return s.encode("utf-16-le", "replace")
