"""Exceptions by which a step ends a run without a failure."""

from collections.abc import Sequence

from turnout.core.redaction import redact_code
from turnout.triage.records import EndingKind

MAX_REASON_CHARS = 2000
MAX_QUESTIONS = 10


class NotWanted(Exception):
    """The ticket turns out not to be for triage. The run ends without a comment."""


class Declined(Exception):
    """The run ends with no pull request, and says why on the ticket."""

    def __init__(self, kind: EndingKind, reason: str, questions: Sequence[str] = ()) -> None:
        super().__init__(redact_code(reason)[:MAX_REASON_CHARS] or "The model gave no reason.")
        self.kind = kind
        asked = [redact_code(each).strip()[:MAX_REASON_CHARS] for each in questions if each.strip()]
        self.questions = asked[:MAX_QUESTIONS]
