"""What the fixer stores with a run."""

from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from turnout.core.storable import storable
from turnout.testbed.proof import Proof
from turnout.triage.fixer.transcript import MAX_LINE_CHARS, Transcript
from turnout.triage.records import Plan, Submission

MAX_REVERTED = 20

DeclineKind = Literal["needs_information", "not_reproducible", "not_a_code_change", "unproven"]


class Decline(BaseModel):
    kind: DeclineKind
    reason: str
    questions: list[str]


class Progress(Transcript):
    patch: str = ""  # the working copy's diff
    reverted: dict[str, str] = Field({})  # each path that a guard put back, with the reason
    plan: Plan | None = None
    submission: Submission | None = None
    replies: dict[int, str] = Field({})  # in a revision, by the remark's number
    decline: Decline | None = None
    proof: Proof | None = None  # of the last patch that was submitted
    judged: str = ""  # that patch's hash
    handover: str = ""  # what the first message says of work that was done outside this conversation
    earlier_work: list[str] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """Its conversation had other tools, so only its patch and a line for each action carry over."""
        if not (isinstance(stored, dict) and "phase" in stored):
            return stored
        lines = [line for turn in stored.get("turns", []) for line in _lines_of_format_1(turn)]
        work = [line.partition("\n")[0].removesuffix(":")[:MAX_LINE_CHARS] for line in lines if line]
        return {"patch": stored.get("patch", ""), "earlier_work": work}

    def note_reverted(self, reasons: dict[str, str]) -> None:
        named = {storable(path): reason for path, reason in reasons.items()}
        self.reverted = dict(list((self.reverted | named).items())[-MAX_REVERTED:])

    def journal(self) -> list[str]:
        return [*self.earlier_work, *(use.line for use in self.tool_uses())]


def _lines_of_format_1(turn: dict[str, Any]) -> list[str]:
    actions = [
        (turn["results"][number] if turn["results"] else "Editing")
        if action["name"] == "edit"
        else f"{action['name'].replace('_', ' ').capitalize()}: {' '.join(action['arguments'].values())}"
        for number, action in enumerate(turn["actions"])
    ]
    return [*actions, turn["guidance"].rpartition("\n\n")[0]]
