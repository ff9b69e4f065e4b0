"""GitHub's and Gitea's Markdown, written so that untrusted text cannot mention anybody or close an issue."""

import re
from urllib.parse import quote

# GitHub finds mentions and references after rendering, so a backslash does not stop them. This does.
_BREAK = "\N{ZERO WIDTH SPACE}"

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_CLOSING_KEYWORD = re.compile(
    r"(?<![a-z])(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)"  # the last is Gitea's
    r"(?=[\s:]*+(?:[\w./-]{0,140}+[#!]\d|gh-\d|https?://\S{1,250}/(?:issues|pulls?)/\d))",
    re.IGNORECASE,
)
_AUTOLINKED = re.compile(r"@(?=\S)|[#!](?=\d)|gh-(?=\d)|www(?=\.)|:(?=//)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]~|$>]|(?<![^\W_])_|_(?![^\W_])|&(?=[#\w])|!$")
_CODE_OR_URL = re.compile(
    r"(?<!`)`(?P<code>[^`]++)`(?!`)|(?P<url>(?:(?:https?|ftp)://|www\.)[^\s`<>]*[^\s`<>.,;:!?)\]'\"])",
    re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"(?:[-*+]|\d{1,9}[.)]) +(?=\S)")
_FENCED = re.compile(r"^ {0,3}(`{3,}+)[^`\n]*+\n(.*?)(?:^ {0,3}\1`*+ *+$|\Z)", re.MULTILINE | re.DOTALL)


def text(s: str) -> str:
    """Prose that keeps its paragraphs, lists and code. URLs become code; all other markup shows as typed."""
    first, *rest = _FENCED.split(_printable(s))
    parts = [_prose(first)]
    for code, prose in zip(rest[1::3], rest[2::3], strict=True):
        # The line breaks keep the fences on lines of their own, wherever the caller puts this.
        parts += [f"\n\n{block(_without_closing(code))}\n\n", _prose(prose)]
    return "".join(parts)


def block(s: str, language: str = "") -> str:
    """Text shown exactly as it is. Start it on a line of its own."""
    s = _printable(s).removesuffix("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", s))])
    return f"{fence}{re.sub(r'[^A-Za-z0-9+#._-]', '', language)}\n{s}\n{fence}"


def link(label: str, url: str) -> str:
    """A link to an http(s) URL. With any other, only the label."""
    if not url.lower().startswith(("http://", "https://")):
        return one_line(label)
    destination = quote(url, safe="%/:?#=&@+,;!")
    return f"[{one_line(label)}]({destination})"


def heading(s: str) -> str:
    return f"## {one_line(s)}"


def defuse(s: str) -> str:
    """For titles and commit messages, which are not Markdown: nobody is notified, and no issue closed."""
    return _MENTION.sub(f"@{_BREAK}", _without_closing(_printable(s)))


def cut(body: str, limit: int) -> str:
    """At most `limit` characters. A short last line stays, since markers and signatures go there."""
    if len(body) <= limit:
        return body
    last_line = body.rstrip().rpartition("\n")[2]
    ending = "\n\n… (cut to fit)\n\n" + (last_line if len(last_line) <= 1000 else "")
    lines, newline, broken_line = body[: limit - len(ending)].rpartition("\n")
    # Half a code span is no longer code, and what it held would take effect.
    return lines + newline + broken_line.partition("`")[0] + ending


def _printable(s: str) -> str:
    return _UNPRINTABLE.sub("", re.sub(r"\r\n?", "\n", s))


def _without_closing(s: str) -> str:
    """Applied to code as well, since a squash merge can turn the description into a commit message."""
    return _CLOSING_KEYWORD.sub(lambda keyword: keyword[0][0] + _BREAK + keyword[0][1:], s)


def one_line(s: str) -> str:
    """Text for the middle of a line."""
    return _inline(_without_closing(" ".join(_printable(s).split())))


def _prose(s: str) -> str:
    return "\n".join(_line(line) for line in _without_closing(s).strip().split("\n"))


def _line(line: str) -> str:
    content, marker = line.strip(), ""
    if item := _LIST_MARKER.match(content):
        indent = "   " if line.startswith(("  ", "\t")) else ""  # enough to nest, too little to make code
        content, marker = content[item.end() :], f"{indent}{item[0].strip()} "
    # What could begin a heading, an underline, a rule, a table or another list.
    return marker + re.sub(r"^(?=[-+=:#])|^\d{1,9}(?=[.)](?:\s|$))", r"\g<0>\\", _inline(content))


def _inline(s: str) -> str:
    parts, position = [], 0
    for span in _CODE_OR_URL.finditer(s):
        before = _literal(s[position : span.start()])
        touches_backtick = before.endswith("`") or (position > 0 and not before)
        parts += [before, _BREAK if touches_backtick else "", f"`{span['code'] or span['url']}`"]
        position = span.end()
    return "".join(parts) + _literal(s[position:])


def _literal(s: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _AUTOLINKED.sub(rf"\g<0>{_BREAK}", s)).replace("<", "&lt;")
