"""What a model can ask for, as a native tool call or as a line of text."""

import json
import re
from typing import Any

from turnout.core import markdown
from turnout.core.redaction import redact
from turnout.core.storable import storable
from turnout.llm.messages import Completion, ToolCall, ToolSpec
from turnout.triage.fixing.progress import Action, Turn

MAX_ACTIONS = 8

COMMANDS = """\
Instead of an edit, you may reply with one of these lines:
FIND: a name or text
READ: path, or path:line
TEST: path of a test file
NO TEST: why no test can show this bug
DONE: why the fix should go to review although tests fail
CANNOT REPRODUCE: what you found
NOT CODE: why no code change helps
ASK: a question for the reporter"""


def _tool(name: str, description: str, *required: str, **optional: str) -> ToolSpec:
    properties = {each: {"type": "string"} for each in required}
    properties |= {each: {"type": "string", "description": text} for each, text in optional.items()}
    shape = {"type": "object", "properties": properties, "required": list(required)}
    return ToolSpec(name=name, description=description, parameters=shape)


TOOLS = [
    _tool("find", "Find where a name is defined and used, or any text.", "text"),
    _tool("read", "Read a file. Give path:line to start further down.", "path"),
    _tool(
        "edit",
        "Write a new file, or whole functions of an existing one. The tests then run.",
        "path",
        "code",
        old="Exact lines that the code replaces, for any other change.",
    ),
    _tool("test", "Run a test file.", "path"),
    _tool("no_test", "Go on without a test, since none can show this bug.", "reason"),
    _tool("done", "Send the fix to review as unproven, although tests fail.", "reason"),
    _tool("cannot_reproduce", "End: the code does not have this bug.", "reason"),
    _tool("not_code", "End: no code change helps.", "reason"),
    _tool("ask", "End with questions for the reporter, one on each line.", "questions"),
]
REQUIRED: dict[str, list[str]] = {tool.name: tool.parameters["required"] for tool in TOOLS}

_COMMAND = re.compile(
    r"^[ \t*`>-]*(FIND|READ|TEST|NO TEST|DONE|CANNOT REPRODUCE|NOT CODE|ASK)\b[*`]*(?::|$)(.*)", re.MULTILINE
)
_BLOCK = re.compile(r"^\s{0,8}(```|~~~|<{3,} ?SEARCH)", re.MULTILINE)
_ONLY_FENCES = re.compile(r"^```\w*$", re.MULTILINE)


def turn_of(reply: Completion) -> Turn:
    text = redact(reply.text)
    actions = [_called(call) for call in reply.tool_calls] or _written(text)
    return Turn(text=text, actions=actions[:MAX_ACTIONS], truncated=reply.truncated)


def edit_text(action: Action) -> str:
    """A tool call's edit, spelled as one in a reply."""
    path, code, old = (action.arguments.get(name, "") for name in ("path", "code", "old"))
    if old:
        new = [code.removesuffix("\n")] if code else []
        lines = ["<<<<<<< SEARCH", old.rstrip("\n"), "=======", *new, ">>>>>>> REPLACE"]
        code = "\n".join(lines)
    return f"{path}\n{markdown.block(code)}"


def _called(call: ToolCall) -> Action:
    try:
        given: Any = json.loads(call.arguments).items()
    except (ValueError, AttributeError, RecursionError):
        given = ()
    arguments = {storable(name): redact(storable(str(value))) for name, value in given if value is not None}
    return Action(name=call.name, arguments=arguments, call_id=call.id, extra_content=call.extra_content)


def _written(text: str) -> list[Action]:
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    # A small model may recite the instructions, which must not end its run.
    text = "\n".join(line for line in text.split("\n") if line.strip() not in COMMANDS.split("\n"))
    only_commands = not _ONLY_FENCES.sub("", _COMMAND.sub("", text)).strip()
    if _BLOCK.search(text) and not only_commands:
        return [Action(name="edit")]  # the reply's text is the edit
    commands = [
        (word.lower().replace(" ", "_"), rest.strip(" \t\r*`")) for word, rest in _COMMAND.findall(text)
    ]
    if questions := [rest for name, rest in commands if name == "ask"]:
        commands = [each for each in commands if each[0] != "ask"] + [("ask", "\n".join(questions))]
    return [Action(name=name, arguments={REQUIRED[name][0]: rest}) for name, rest in commands]
