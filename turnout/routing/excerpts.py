"""How much of a conversation routing reads. Lengths are in bytes, to treat all scripts alike."""

_REPLY_BYTES = 160
_BRIEF_BYTES = 20


def ending(reply: str) -> str:
    """A reply's question comes last, and encoding all of it would take several times as long."""
    tail = reply.strip().encode(errors="replace")[-_REPLY_BYTES:].decode(errors="ignore")
    return tail.strip() or "…"  # embeddings endpoints refuse an empty text


def is_brief(message: str) -> bool:
    """Such as "yes, please": if it stayed in a conversation, it tells nothing about any agent."""
    return len(message.strip().encode(errors="replace")) <= _BRIEF_BYTES
