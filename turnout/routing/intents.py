"""A rough label for what a message is about, from its words. It routes only where a rule names it."""

import re
from collections import Counter
from typing import Literal

Intent = Literal[
    "EMAIL", "CALENDAR", "CODE", "COMMUNICATION", "KNOWLEDGE", "DATABASE", "STORAGE",
    "PROJECT_MANAGEMENT", "ANALYTICS", "AI", "MEMORY", "GENERAL",
]  # fmt: skip

_READ_CHARS = 2000
_WORDS: dict[Intent, str] = {
    "EMAIL": "email e-mail mail gmail outlook inbox mailbox newsletter unread cc bcc",
    "CALENDAR": "calendar meeting appointment schedule reschedule agenda invite availability standup",
    "CODE": "code codebase bug github gitlab repo repository commit branch pull pr merge function refactor "
    "exception traceback compile python javascript",
    "COMMUNICATION": "slack whatsapp discord telegram sms dm channel notify announce message ping",
    "KNOWLEDGE": "handbook wiki documentation doc policy policies manual faq knowledge guideline confluence",
    "DATABASE": "database sql query queries table postgres postgresql mysql sqlite schema row column",
    "STORAGE": "file folder drive dropbox upload download s3 bucket storage backup",
    "PROJECT_MANAGEMENT": "jira ticket sprint backlog epic task kanban trello asana milestone roadmap issue",
    "ANALYTICS": "analytics metric dashboard report chart trend kpi statistic stat usage revenue conversion",
    "AI": "ai llm gpt prompt embedding model agent summarize summarise translate generate",
    "MEMORY": "remember recall memory memories forget memorize memorise",
}
_INTENT_OF = {
    form: intent for intent, words in _WORDS.items() for word in words.split() for form in (word, f"{word}s")
}


def intent_of(text: str) -> Intent:
    """The category with the most words in the text; of equals, the one that is mentioned first."""
    words = re.findall(r"e-mails?|\w+", text[:_READ_CHARS].lower())
    found = Counter(_INTENT_OF[word] for word in words if word in _INTENT_OF)
    return found.most_common(1)[0][0] if found else "GENERAL"
