"""What a strict server refuses, learned from its refusals. There are no common codes, so text is matched."""

import re
from enum import Enum, auto

from turnout.llm.calls import Call
from turnout.llm.vendors import Endpoint


class Quirk(Enum):
    TOOLS_WITHOUT_REASONING = auto()
    RESPONSES_ONLY = auto()
    OLD_CAP_FIELD = auto()
    NO_STREAM_OPTIONS = auto()
    NO_STREAM = auto()
    NO_EFFORT = auto()
    WANTS_REASONING_BACK = auto()
    NO_REASONING_BACK = auto()
    NO_SYSTEM_ROLE = auto()
    NO_EMPTY_CONTENT = auto()
    SHORT_CALL_IDS = auto()
    NO_TOOLS = auto()
    TOOLS_AS_TEXT = auto()  # for one call: the fault may lie in one tool's schema
    NO_JSON_SCHEMA = auto()
    NO_JSON_MODE = auto()


FOR_ONE_CALL = {Quirk.TOOLS_AS_TEXT}
AS_TEXT = {Quirk.NO_TOOLS, Quirk.TOOLS_AS_TEXT}
SMALLEST_CAP = 512  # a smaller number in a refusal is likelier its status

NO_TOOLS = (
    r"not support (tool|function)|(tools|tool use|calling)\W* (is |are )?not supported"
    r"|support tool use|tool[ -]choice|--jinja"
)
_OF_CHAT_COMPLETIONS = {
    Quirk.OLD_CAP_FIELD: r"^(?!.*use \W?max_completion_tokens|.*(too large|at most)).*max_completion_tokens",
    Quirk.NO_STREAM_OPTIONS: r"stream_options|include_usage",
    Quirk.WANTS_REASONING_BACK: r"reasoning_content.*(passed back|missing)|missing.*reasoning_content",
    Quirk.NO_SYSTEM_ROLE: (
        r"system (role|message|prompt)s?\W* .{0,12}not|developer instruction|must alternate"
    ),
    Quirk.NO_EMPTY_CONTENT: r"(content|text).{0,40}(empty|blank|at least 1)|empty.{0,20}(content|text)",
    Quirk.SHORT_CALL_IDS: r"tool.call.id.*(length of 9|9 char|a-z)",
}
_CAP_TOO_LARGE = re.compile(r"max_\w*tokens.*(too large|at most|less than|<=|>|maximum|range)", re.IGNORECASE)
_OF_ANY_API = {
    Quirk.NO_STREAM: r"\bstream(ing)?\b",
    Quirk.NO_REASONING_BACK: r"reasoning_content|reasoning_details|signature|encrypted|\Wreasoning\W+ ",
}


def named_in(refusal: str, endpoint: Endpoint, call: Call) -> list[Quirk]:
    """Those that the refusal speaks of, the likeliest first."""
    patterns: dict[Quirk, str] = {}
    if endpoint.may_be_local and call.tools:
        patterns[Quirk.TOOLS_WITHOUT_REASONING] = (
            r"(tool|function).*(reasoning.effort|with reasoning)|reasoning.effort.*tool"
        )
        patterns[Quirk.RESPONSES_ONLY] = r"/responses|responses api"
    if call.effort:
        patterns[Quirk.NO_EFFORT] = r"effort|thinking|reasoning"
    patterns |= (_OF_CHAT_COMPLETIONS if endpoint.may_be_local else {}) | _OF_ANY_API
    if call.tools:
        patterns[Quirk.NO_TOOLS] = NO_TOOLS
    return [quirk for quirk, pattern in patterns.items() if re.search(pattern, refusal, re.IGNORECASE)]


def reply_cap_in(refusal: str, asked: int) -> int | None:
    """The server's own limit on a reply's tokens, if the refusal gives one below what was asked for."""
    if not _CAP_TOO_LARGE.search(refusal):
        return None
    numbers = (int(each.replace(",", "")) for each in re.findall(r"\b\d[\d,]{2,8}\b", refusal))
    return max((each for each in numbers if SMALLEST_CAP <= each < asked), default=None)


def last_resorts(endpoint: Endpoint, call: Call) -> list[Quirk]:
    """The quirks to try when an error's text matches none."""
    if call.schema:
        return [Quirk.NO_JSON_SCHEMA, Quirk.NO_JSON_MODE]
    return [Quirk.TOOLS_AS_TEXT] if call.tools and endpoint.may_be_local else []
