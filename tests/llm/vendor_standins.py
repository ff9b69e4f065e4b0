"""Each vendor's own wire format. Asked a question, each calls `switch`; given its result, each answers."""

import base64
import json
import struct
from zlib import crc32

from cli.standins.server import Reply, StandIn
from tests.llm.asking import ANSWER, SSE

KEY = "the-vendors-key"
SIGNATURE = base64.b64encode(b"signed thinking").decode()
ARGUMENTS = {"to": "left"}


def refusal(message, status=400):
    return Reply(status, {"type": "error", "error": {"type": "invalid_request_error", "message": message}})


def events(items):
    lines = (
        f"event: {each.get('type')}\n" * ("type" in each) + f"data: {json.dumps(each)}\n\n" for each in items
    )
    return Reply(headers=SSE, chunks=[line.encode() for line in lines])


class Vendor(StandIn):
    path, key_header, key_prefix = "", "Authorization", "Bearer "

    def __init__(self):
        super().__init__()
        self.route("POST", self.path, self._checked)

    def _checked(self, request):
        if request.headers[self.key_header] != self.key_prefix + KEY:
            return refusal("Invalid key", 401)
        return self.answer(request.json)

    @property
    def bodies(self):
        return [request.json for request, _ in self.exchanges]


class OpenAI(Vendor):
    path = "(?:/openai)?/v1/responses"

    def __init__(self):
        super().__init__()
        said = "Function tools with reasoning are not supported in /v1/chat/completions. Use /v1/responses."
        self.route("POST", "/v1/chat/completions", lambda request: refusal(said))

    def answer(self, body):
        if unsupported := {"temperature", "max_tokens"} & body.keys():
            return refusal(f"Unsupported parameter: {unsupported}")
        given = {each.get("type"): each for each in body["input"]}
        if "function_call_output" not in given:
            call = {"id": "fc_1", "call_id": "call_1", "name": "switch", "arguments": json.dumps(ARGUMENTS)}
            thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
            output, deltas = [thought, {"type": "function_call"} | call], []
        elif given.get("reasoning", {}).get("encrypted_content") != SIGNATURE:
            return refusal("Item 'fc_1' was provided without its required item 'rs_1'.")
        else:
            output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": []}]
            deltas = [{"type": "response.output_text.delta", "item_id": "msg_1", "delta": ANSWER}]
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        usage = {
            "input_tokens": 1000,
            "input_tokens_details": {"cached_tokens": 800},
            "output_tokens": 50,
            "output_tokens_details": {"reasoning_tokens": 30},
            "total_tokens": 1050,
        }
        items = [
            each
            for at, item in enumerate(output)
            for each in (
                {"type": "response.output_item.added", "output_index": at, "item": item},
                *(delta | {"output_index": at, "content_index": 0} for delta in deltas),
                {"type": "response.output_item.done", "output_index": at, "item": item},
            )
        ]
        done = head | {"status": "completed", "output": output, "usage": usage}
        first = {"type": "response.created", "response": head | {"status": "in_progress"}}
        return events([first, *items, {"type": "response.completed", "response": done}])


class Anthropic(Vendor):
    path, key_header, key_prefix = "/v1/messages", "x-api-key", ""
    stream = staticmethod(events)

    def answer(self, body):
        if json.dumps(body).count("cache_control") > 4:
            return refusal("A maximum of 4 blocks with cache_control may be provided.")
        given = {part["type"]: part for message in body["messages"] for part in message["content"]}
        if "tool_result" not in given:
            call = {"type": "tool_use", "id": "toolu_1", "name": "switch", "input": {}}
            blocks = [
                ({"type": "thinking", "thinking": "", "signature": ""}, "signature", SIGNATURE),
                (call, "input_json", json.dumps(ARGUMENTS)),
            ]
        elif given.get("thinking", {}).get("signature") != SIGNATURE:
            return refusal("An assistant message must start with its block of thought.")
        else:
            blocks = [({"type": "text", "text": ""}, "text", ANSWER)]
        usage = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 1}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": []}
        items = [{"type": "message_start", "message": head | {"usage": usage}}]
        for at, (block, kind, text) in enumerate(blocks):
            delta = {"type": f"{kind}_delta", kind.replace("input_", "partial_"): text}
            items += [
                {"type": "content_block_start", "index": at, "content_block": block},
                {"type": "content_block_delta", "index": at, "delta": delta},
                {"type": "content_block_stop", "index": at},
            ]
        ending = {"stop_reason": "end_turn" if "tool_result" in given else "tool_use"}
        items.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 50}})
        return self.stream([*items, {"type": "message_stop"}])


class Bedrock(Anthropic):
    """Anthropic's own messages, in AWS's binary event stream."""

    path, key_header, key_prefix = "/model/[^/]+/invoke-with-response-stream", "Authorization", "Bearer "

    def stream(self, items):
        fields = {b":event-type": b"chunk", b":message-type": b"event"}
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
            for name, value in fields.items()
        )
        frames = []
        for item in items:
            payload = json.dumps({"bytes": base64.b64encode(json.dumps(item).encode()).decode()}).encode()
            prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
            frame = prelude + struct.pack(">I", crc32(prelude)) + headers + payload
            frames.append(frame + struct.pack(">I", crc32(frame)))
        return Reply(headers={"Content-Type": "application/vnd.amazon.eventstream"}, chunks=frames)


class Gemini(Vendor):
    path, key_header, key_prefix = "/v1beta/models/[^/]+:streamGenerateContent", "x-goog-api-key", ""

    def answer(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        if not any("functionResponse" in part for part in parts):
            part = {"functionCall": {"name": "switch", "args": ARGUMENTS}, "thoughtSignature": SIGNATURE}
        elif not any(part.get("thoughtSignature") == SIGNATURE for part in parts):
            return refusal("Function call is missing a part of its thought.")
        else:
            part = {"text": ANSWER}
        usage = {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 800,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 30,
            "totalTokenCount": 1050,
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return events([{"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini"}])


class OpenRouter(Vendor):
    path = "/v1/chat/completions"

    def answer(self, body):
        details = [{"type": "reasoning.encrypted", "data": SIGNATURE, "format": "unknown", "index": 0}]
        if body["messages"][-1]["role"] != "tool":
            call = {"id": "1", "index": 0, "function": {"name": "switch", "arguments": json.dumps(ARGUMENTS)}}
            delta = {"reasoning_details": details, "tool_calls": [call]}
        elif SIGNATURE not in json.dumps(body["messages"][-2].get("reasoning_details")):
            return refusal("Provider returned error")
        else:
            delta = {"content": ANSWER}
        usage = {
            "prompt_tokens": 1000,
            "prompt_tokens_details": {"cached_tokens": 800},
            "completion_tokens": 50,
        }
        choice = {"delta": delta, "finish_reason": "stop"}
        return events([{"model": body["model"], "provider": "X", "choices": [choice], "usage": usage}])
