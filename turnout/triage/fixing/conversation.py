"""The loop's prompt. It only grows at its end until it is full, so that a server's prompt cache hits."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turnout.code.edits import EDIT_FORMAT
from turnout.core import markdown
from turnout.core.redaction import redact
from turnout.llm.messages import Message, ToolCall
from turnout.testbed import Project, related_tests
from turnout.testbed.files import read_text, source_files
from turnout.testbed.related import TEST_NAME
from turnout.triage.fixing.actions import COMMANDS
from turnout.triage.fixing.progress import Turn
from turnout.triage.prompts import without_middle
from turnout.triage.records import Plan

WRITE_TEST = "Write one short new test that fails now because of this bug. Do not fix the bug yet."
WRITE_FIX = "Now fix the bug, with the smallest change, all in one reply."

_NAME_PARTS = re.compile(r"(.*?)([._-](?:test|spec)\.\w+|(?:Tests?|IT)\.\w+|\.\w+)")
_FIRST_TEST = {
    ".py": "tests/test_{}.py",
    ".go": "{}_test.go",
    ".rs": "tests/{}.rs",
    ".java": "src/test/java/{}Test.java",
    ".ts": "test/{}.test.ts",
}


@dataclass(frozen=True)
class Pattern:
    """Where a new test could go, and how this repository writes them."""

    path: str
    description: str


def pattern_for(
    root: Path, projects: Sequence[Project], files: Sequence[str], key: str, room: int
) -> Pattern:
    likeliest = PurePosixPath(files[0])
    slug = re.sub(r"\W", "_", key.lower())[:30]
    alike = (
        str(f) for f in source_files(root) if f.suffix == likeliest.suffix and TEST_NAME.fullmatch(f.name)
    )
    example = next(iter(related_tests(root, files[:1], 1) or related_tests(root, files, 1) or alike), None)
    if example and not example.endswith(".rs") and (parts := _NAME_PARTS.fullmatch(example)):
        start = redact(read_text(root / example))
        start = start if len(start) <= room else start[:room].rpartition("\n\n")[0] or start[:room]
        shown = f"Tests here look like this start of {example}:\n{markdown.block(start)}"
        return Pattern(f"{parts[1]}_{slug}{parts[2]}", shown)
    around = [each for each in projects if likeliest.is_relative_to(each.path)] or projects[:1]
    folder = likeliest.parent if likeliest.suffix == ".go" else PurePosixPath(around[-1].path)
    name = _FIRST_TEST.get(likeliest.suffix, "test/{}.test.js").format(slug)
    return Pattern(str(folder / name), f"Tests run with `{around[-1].test}`.")


def opening_task(plan: Plan, pattern: Pattern | None) -> str:
    first = f"{pattern.description}\n\n{ask_for_test(pattern)}" if pattern else ask_for_fix(plan)
    return f"Cause: {plan.cause}\nChange: {plan.change}\n\n{COMMANDS}\n\n{EDIT_FORMAT}\n\n{first}"


def ask_for_test(pattern: Pattern) -> str:
    return (
        f"{WRITE_TEST} It asserts what the ticket expects. "
        f"Reply with its path, such as {pattern.path}, then the test with its imports in a code block."
    )


def ask_for_fix(plan: Plan) -> str:
    path = f", such as {plan.files[0]}" if plan.files else ""
    return f"{WRITE_FIX} Reply with the file's path{path}, then the whole corrected function in a code block."


def conversation(opening: list[Message], turns: Sequence[Turn], limit: int) -> list[Message]:
    """When it is full, the older turns go at once, and not one for each call."""
    room = limit - _size(opening)
    kept: list[list[Message]] = []
    for turn in turns:
        kept.append(_messages(turn, room))
        if sum(map(_size, kept)) > room:
            while len(kept) > 1 and sum(map(_size, kept)) > room // 2:
                kept.pop(0)
    return opening + [message for messages in kept for message in messages]


def _messages(turn: Turn, room: int) -> list[Message]:
    results = turn.results or []
    calls = [
        ToolCall(
            id=action.call_id,
            name=action.name,
            arguments=json.dumps(action.arguments),
            extra_content=action.extra_content,
        )
        for action in turn.actions
        if action.call_id is not None
    ]
    if calls:
        native = [
            Message(role="assistant", content=turn.text, tool_calls=calls),
            *(
                Message(role="tool", tool_call_id=call.id, content=result)
                for call, result in zip(calls, results, strict=True)
            ),
            Message(role="user", content=turn.guidance),
        ]
        if _size(native) <= room:
            return native
    said = "\n".join(filter(None, [turn.text, *(f"{call.name} {call.arguments}" for call in calls)]))
    answer = without_middle("\n\n".join([*results, turn.guidance]), room - min(len(said), room // 3))
    return [
        Message(role="assistant", content=without_middle(said, room - len(answer)) or "."),
        Message(role="user", content=answer),
    ]


def _size(messages: Sequence[Message]) -> int:
    return sum(len(each.content) + sum(len(call.arguments) for call in each.tool_calls) for each in messages)
