"""Pi's session files: a header, then entries that each wrap a message."""

from collections.abc import Iterator

from loopwatch.agents.any_agent import TOOLS
from loopwatch.agents.logs import Conversation, EntryLog, opens_with
from loopwatch.agents.tools import content_text, list_of, object_of, text_of
from loopwatch.events.json_codec import Json


class _Session:
    def __init__(self, name: str) -> None:
        self._talk = Conversation(TOOLS, name)

    def records(self, entry: Json) -> Iterator[Json]:
        if entry.get("type") == "session":
            yield from self.end()
            self._talk = Conversation(TOOLS, str(entry.get("id")), text_of(entry, "cwd"))
        talk, message = self._talk, object_of(entry, "message")
        role, text = message.get("role"), content_text(message.get("content"))
        talk.at(entry.get("id"), entry.get("timestamp"))
        if entry.get("type") == "compaction":
            yield from talk.is_compacted()
        elif role == "user":
            yield from talk.is_prompted(text)
        elif role == "assistant":
            yield from self._from_agent(message)
        elif role == "toolResult":
            failed = bool(message.get("isError"))
            yield from talk.gets(message.get("toolCallId"), text, failed, {"exit_code": int(failed)})
        elif role == "bashExecution":
            yield from talk.person_runs(text_of(message, "command"))

    def end(self) -> list[Json]:
        return self._talk.stops()

    def _from_agent(self, message: Json) -> Iterator[Json]:
        talk, blocks = self._talk, list_of(message, "content")
        talk.says("\n".join(filter(None, (text_of(block, "text") for block in blocks))))
        talk.costs(None, *map(object_of(message, "usage").get, ("input", "cacheWrite", "output")))
        for block in blocks:
            if block.get("type") == "toolCall":
                yield from talk.calls(block.get("id"), text_of(block, "name"), block.get("arguments"))
        if message.get("stopReason") == "aborted":
            talk.is_interrupted()
        elif message.get("stopReason") == "error":
            talk.fails()


LOG = EntryLog(opens_with('"type" : "session"', '"cwd" :'), _Session)
