import json

from turnout.llm.calls import Call
from turnout.llm.messages import Message, ToolSpec

CHAT = "/v1/chat/completions"
QUESTION = [Message(role="system", content="Be brief."), Message(role="user", content="Which way?")]
ANSWER = "Take the left track."
SSE = {"Content-Type": "text/event-stream"}
SWITCH = ToolSpec(name="switch", description="Set the points.", parameters={"type": "object"})


class Ear:
    def __init__(self):
        self.shown, self.retries = [], []

    async def show(self, text):
        self.shown.append(text)

    async def retrying(self, reason, seconds):
        self.retries.append((reason, seconds))


async def ask(client, messages=QUESTION, max_tokens=100, bills=None, **options):
    return await client.ask(Call(messages, max_tokens, **options), [] if bills is None else bills)


def event(content, finish_reason=None, **more):
    chunk = {"choices": [{"delta": {"content": content}, "finish_reason": finish_reason}]} | more
    return f"data: {json.dumps(chunk)}\n\n".encode()
