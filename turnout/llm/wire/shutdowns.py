"""The shutdowns that OpenAI has announced. Its package lists them only in a docstring."""

import inspect
import re
from datetime import date
from functools import cache

from openai.types.shared import chat_model


@cache
def openai_shutdowns() -> dict[str, date]:
    notices = inspect.getsource(chat_model).partition("Deprecated values:")[2].split("\n- ")
    return {
        name: date.fromisoformat(day[1])
        for notice in notices
        if (day := re.search(r"date:\s+(\d{4}-\d\d-\d\d)", notice))
        for name in re.findall(r'"([\w.-]+)"', notice)
    }
