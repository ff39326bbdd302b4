"""A model that makes the tool calls of a script. It speaks the agents' streaming APIs."""

import json
import threading
import uuid
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn
from typing import Any, NamedTuple, Self

Json = dict[str, Any]
LAST_MESSAGE = "That is all."


class ToolCall(NamedTuple):
    name: str
    # Text for a tool that takes no JSON.
    arguments: Json | str


class ScriptedModel(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, script: Sequence[ToolCall], main_tool: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Request N follows the result of the script's call N - 1.
        self.requests: list[str] = []
        self._script, self._main_tool = iter(script), main_tool

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def next_call(self, request: Json) -> ToolCall | None:
        # Agents also ask for titles and summaries, and offer no tools then.
        text = json.dumps(request)
        if f'"name": "{self._main_tool}"' not in text:
            return None
        self.requests.append(text)
        return next(self._script, None)


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if route not in _APIS:
            self.send_error(404)
            return
        events = _APIS[route](self.server.next_call(request), uuid.uuid4().hex)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if route == "completions":
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        return


def _chat(call: ToolCall | None, unique: str) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": LAST_MESSAGE}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        calls = [{"index": 0, "id": f"call_{unique}", "type": "function", "function": function}]
        delta = {"role": "assistant", "tool_calls": calls}
    chunk = {"id": unique, "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    yield chunk | {"choices": [ending], "usage": usage}


def _responses(call: ToolCall | None, unique: str) -> Iterator[Json]:
    item: Json
    if call is None:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_MESSAGE}],
        }
    elif isinstance(call.arguments, str):
        item = {"type": "custom_tool_call", "call_id": unique, "name": call.name, "input": call.arguments}
    else:
        arguments = json.dumps(call.arguments)
        item = {"type": "function_call", "call_id": unique, "name": call.name, "arguments": arguments}
    yield {"type": "response.created", "response": {"id": unique}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": unique}}


def _messages(call: ToolCall | None, unique: str) -> Iterator[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": "scripted"}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": LAST_MESSAGE}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def _gemini(call: ToolCall | None, unique: str) -> Iterator[Json]:
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": LAST_MESSAGE}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


_APIS = {
    "completions": _chat,
    "responses": _responses,
    "messages": _messages,
    "streamGenerateContent": _gemini,
}
