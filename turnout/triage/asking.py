from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import BaseModel

from turnout.core.errors import Invalid, Refused
from turnout.llm.messages import Message
from turnout.triage.attempt import Attempt

MAX_TRIES = 4
MAX_ECHOED_CHARS = 4000

Answer = TypeVar("Answer")


async def ask_until_usable(
    attempt: Attempt,
    wanted: str,
    prompt: list[Message],
    use: Callable[[str], Awaitable[Answer]],
    *,
    schema: type[BaseModel] | None = None,
) -> Answer:
    """When `use` finds a reply `Invalid`, the model hears why and tries again."""
    feedback: list[Message] = []
    for _ in range(MAX_TRIES):
        reply = await attempt.models.complete(attempt.account, prompt + feedback, schema=schema)
        try:
            if reply.truncated:
                raise Invalid("The reply was cut off at its length limit. Make it shorter.")
            return await use(reply.text)
        except Invalid as error:
            problem = str(error)
            feedback = [
                Message(role="assistant", content=reply.text[:MAX_ECHOED_CHARS]),
                Message(role="user", content=f"That could not be used, and nothing was kept. {problem}"),
            ]
    raise Refused(
        f"The model gave no usable {wanted} in {MAX_TRIES} tries. The last: {problem.splitlines()[0]}"
    )
