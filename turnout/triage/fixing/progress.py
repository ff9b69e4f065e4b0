"""What the loop stores after each model call and each result, so that another worker can carry on."""

from typing import Any, Literal

from pydantic import BaseModel

Phase = Literal["test", "fix"]


class Action(BaseModel):
    name: str
    arguments: dict[str, str] = {}
    call_id: str | None = None  # of a native tool call
    extra_content: Any = None  # what the server wants back with that call


class Turn(BaseModel):
    text: str
    actions: list[Action]
    truncated: bool = False
    results: list[str] | None = None  # one for each action; None until they have been carried out
    guidance: str = ""  # what the model was told to do next


class Progress(BaseModel):
    phase: Phase
    turns: list[Turn] = []
    patch: str = ""
    changed: list[str] = []
    failed_tries: int = 0  # in this phase
    tests_that_passed: int = 0
    no_test_because: str | None = None
    seconds: float = 0

    def journal(self) -> list[str]:
        lines = []
        for turn in self.turns:
            for number, action in enumerate(turn.actions):
                if action.name == "edit":
                    line = turn.results[number] if turn.results else "Editing"
                else:
                    line = (
                        f"{action.name.replace('_', ' ').capitalize()}: {' '.join(action.arguments.values())}"
                    )
                lines.append(line)
            lines.append(turn.guidance.rpartition("\n\n")[0])  # its last paragraph is the next task
        return [line.partition("\n")[0].removesuffix(":")[:300] for line in lines if line]
