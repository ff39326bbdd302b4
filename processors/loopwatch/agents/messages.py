"""A list of messages as OpenAI's or Anthropic's API takes it, which many agents keep as their log."""

from collections.abc import Callable, Iterator

from loopwatch.agents.logs import Conversation
from loopwatch.agents.tools import content_text, object_of, text_of
from loopwatch.events.json_codec import Json


def message_records(talk: Conversation, message: Json, typed_text: Callable[[str], str]) -> Iterator[Json]:
    role, content = message.get("role"), message.get("content")
    blocks = [object_of(block) for block in content] if isinstance(content, list) else []
    texts = [text_of(block, "text") for block in blocks]
    text = content if isinstance(content, str) else "\n".join(filter(None, texts))
    if role == "assistant":
        talk.says(text)
        for call in message.get("tool_calls") or []:
            function = object_of(call, "function")
            yield from talk.calls(call.get("id"), text_of(function, "name"), function.get("arguments"))
    elif role == "tool":
        yield from talk.gets(message.get("tool_call_id"), content_text(content))
    for block in blocks:
        if block.get("type") == "tool_use":
            yield from talk.calls(block.get("id"), text_of(block, "name"), block.get("input"))
        elif block.get("type") == "tool_result":
            result = content_text(block.get("content"))
            yield from talk.gets(block.get("tool_use_id"), result, bool(block.get("is_error")))
    if role == "user":
        yield from talk.is_prompted(typed_text(text))
