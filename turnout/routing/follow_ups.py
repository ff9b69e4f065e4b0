"""What a turn knows of the one before it, and the English follow-ups that need no learning."""

import re

from turnout.core.envelope import RequestEnvelope
from turnout.routing.excerpts import ending

_MAX_WORDS = 8
_SMALL_TALK = frozenset(
    re.findall(
        r"\S+",
        """yes yeah yep no nope ok okay sure fine right great good perfect please thanks thank you do don't go
        on ahead continue again more why how so really not now sounds stop wait try one both all the first
        second third last other else what's what is a bit make shorter longer explain tell me correct
        and but or also about same for""",
    )
)
_POINTS_BACK = frozenset(["it", "that", "this", "those", "these", "them", "that's"])
_CARRIES_ON = re.compile(r"(and|but|or|also|what about|how about|same|yes|yeah|no|ok|okay)\b")
_MAX_OTHER_WORDS = 1


def after_reply(
    envelope: RequestEnvelope, agent_id: int | None, reply: str, *, doubted: bool = False
) -> RequestEnvelope:
    """The envelope of a message that follows this agent's reply."""
    context = {
        "previous_agent_id": agent_id,
        "previous_doubted": doubted,
        "last_reply": ending(reply),
        "is_follow_up": is_follow_up(envelope.content, reply),
    }
    return envelope.model_copy(update=context)


def is_follow_up(message: str, last_reply: str) -> bool:
    """False when in doubt: the rest is learned from the model tier, which sees the last exchange too."""
    words = re.findall(r"[\w']+", message[:200].lower().replace("\u2019", "'"))
    other = [word for word in words if word not in _SMALL_TALK and word not in _POINTS_BACK]
    # In a script with no spaces, one "word" is a sentence.
    if len(words) > _MAX_WORDS or len(other) > _MAX_OTHER_WORDS or any(word[0] >= "\u0e00" for word in other):
        return False
    answers_a_question = last_reply.rstrip().endswith("?")
    leans_on_it = bool(_CARRIES_ON.match(" ".join(words))) or not _POINTS_BACK.isdisjoint(words)
    return not other or answers_a_question or leans_on_it
