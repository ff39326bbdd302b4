"""A list of messages as OpenAI's or Anthropic's API takes it, which many agents keep as their log.

A file holds one array, one message a line, or objects with `messages`, each of which is a session.
"""

import re
from collections.abc import Callable, Iterator

from loopwatch.agents.any_agent import TOOLS
from loopwatch.agents.logs import Conversation, EntryLog
from loopwatch.agents.tools import content_text, list_of, object_of, text_of, without_tag
from loopwatch.events.json_codec import Json

_ROLE = re.compile(r'(?<!\\)"role"\s*:\s*"(?:system|developer|user|assistant)"')
_OWN_FIELD = re.compile(
    r'(?<!\\)"(?:tool|envelope|patch_data|rebanker_raw)"\s*:|"chat_message"|patch_envelope'
)
# Other agents' entries wrap their message.
_WRAPPED = re.compile(r'(?<!\\)"message"\s*:\s*\{')


def message_records(talk: Conversation, message: Json, typed_text: Callable[[str], str]) -> Iterator[Json]:
    role, content = message.get("role"), message.get("content")
    blocks = [object_of(block) for block in content] if isinstance(content, list) else []
    texts = [text_of(block, "text") for block in blocks]
    text = content if isinstance(content, str) else "\n".join(filter(None, texts))
    if role == "assistant":
        talk.says(text)
        for call in list_of(message, "tool_calls"):
            function = object_of(call, "function")
            yield from talk.calls(call.get("id"), text_of(function, "name"), function.get("arguments"))
    elif role == "tool":
        yield from talk.gets(message.get("tool_call_id"), content_text(content))
    # OpenAI's Responses API lists calls and their results beside the messages.
    elif message.get("type") == "function_call":
        yield from talk.calls(message.get("call_id"), text_of(message, "name"), message.get("arguments"))
    elif message.get("type") == "function_call_output":
        yield from talk.gets(message.get("call_id"), content_text(message.get("output")))
    for block in blocks:
        if block.get("type") == "tool_use":
            yield from talk.calls(block.get("id"), text_of(block, "name"), block.get("input"))
        elif block.get("type") == "tool_result":
            result = content_text(block.get("content"))
            yield from talk.gets(block.get("tool_use_id"), result, bool(block.get("is_error")))
    if role == "user" and not message.get("injected"):
        yield from talk.is_prompted(typed_text(text))


def _recognises(head: str) -> bool:
    role = _ROLE.search(head) if head.startswith(("{", "[")) else None
    return bool(role and not _WRAPPED.search(head, 0, role.start()) and not _OWN_FIELD.search(head))


class _Messages:
    def __init__(self, name: str) -> None:
        self._name, self._lists = name, 0
        self._talk = Conversation(TOOLS, name)

    def records(self, entry: Json) -> Iterator[Json]:
        if "messages" not in entry:
            yield from self._message(entry)
            return
        yield from self.end()
        self._lists += 1
        self._talk = Conversation(TOOLS, self._name if self._lists == 1 else f"{self._name} #{self._lists}")
        for message in list_of(entry, "messages"):
            yield from self._message(message)

    def end(self) -> list[Json]:
        return self._talk.stops()

    def _message(self, message: Json) -> Iterator[Json]:
        self._talk.at(None, message.get("timestamp"))
        return message_records(self._talk, message, lambda text: without_tag(text, "system-reminder"))


LOG = EntryLog(_recognises, _Messages)
