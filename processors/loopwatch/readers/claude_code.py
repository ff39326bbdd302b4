"""Claude Code transcripts: JSON Lines of messages, where a tool's result follows its call as a user message.

Most "user" messages are not the person's words. They are tool results, the output of slash commands,
notices from the editor, summaries, or a parent agent's orders to a sub-agent.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import Json
from loopwatch.events.rebanker import holds_packet
from loopwatch.readers.claude_tools import Call, content_text, tool_records, without_tag
from loopwatch.readers.json_records import Numbered, read_values

_ENTRY_START = re.compile(
    r'\{\s*"(?:parentUuid|isSidechain)"\s*:'
    r'|\{\s*"type"\s*:\s*"(?:summary|file-history-snapshot|queue-operation|permission-mode|last-prompt|'
    r'custom-title|ai-title|agent-name)"'
)
_SPANS_LINES = re.compile(r'\[\s*\{|\{\s*\n\s*"')
_ENTRY_KEYS = ('"sessionId"', '"uuid"', '"type"', '"message"', '"role"')
_EVENT_KEYS = frozenset(("tool", "envelope", "patch_data"))
_OWN_FIELD = re.compile(r'(?<!\\)"(?:session_id|envelope|tool|rebanker_raw|patch_data)"\s*:')
_NOTICE_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_NOT_TYPED = re.compile(
    r"<(?:command-(?:name|message|args)|local-command-\w+|task-notification|teammate-message|[\w-]+-hook)\b"
    r"|\[Request interrupted by user|Caveat: The messages below|This session is being continued from"
    r"|\w+ hook feedback:"
)
_SHELL_TAGS = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_MEMORY_TAGS = re.compile(r"</?user-memory-input>")
# Older versions report a hook only in words: "PostToolUse:Edit [ruff format] completed successfully".
_HOOK_NOTICE = re.compile(r"\S+ \[(.{1,1000}?)\] (?:completed|failed)")


def recognises(head: str) -> bool:
    if _SPANS_LINES.match(head):
        # As `jq` leaves a transcript: put its first entries on one line.
        head = " ".join(head.lstrip("[").split())
    # The first line may be damaged, as in a transcript's tail.
    for line in head.split("\n"):
        if _OWN_FIELD.search(line[:200]):
            return False
        if _ENTRY_START.match(line) or (line.startswith("{") and all(key in line for key in _ENTRY_KEYS)):
            return True
        if not head.startswith("{") and line.startswith(("#", ">")):
            # Markdown, which may quote a transcript.
            return False
    return False


def read(lines: Iterable[str], name: str) -> Iterator[Numbered]:
    transcript = _Transcript(name)
    for number, entry in _entries(iter(lines)):
        if isinstance(entry, BadInputError) or _is_event(entry):
            yield number, entry
            continue
        try:
            yield from [(number, record) for record in transcript.records(entry)]
        except (AttributeError, TypeError) as error:
            yield number, BadInputError(Cause.WRONG_TYPE, f"not a transcript entry: {error}")


def _is_event(entry: Json) -> bool:
    """A file of events is taken for a transcript if it starts like one, and must lose nothing by that."""
    if entry.get("type") == "chat_message" or holds_packet(entry) or not _EVENT_KEYS.isdisjoint(entry):
        return True
    if "sessionId" in entry or "uuid" in entry:
        return False
    return "type" not in entry or "content" in entry or "metadata" in entry


def _entries(lines: Iterator[str]) -> Iterator[Numbered]:
    start = []
    for line in lines:
        start.append(line)
        if line.strip():
            break
    first, whole = "".join(start).strip(), chain(start, lines)
    if first in ("[", "{") or _SPANS_LINES.match(first):
        return read_values(line.encode() for line in whole)
    return ((number, _entry(line)) for number, line in enumerate(whole, 1) if line.strip())


def _entry(line: str) -> Json | BadInputError:
    """Of any size, since one with an image may be far larger than the record that it gives."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError) as error:
        return BadInputError(Cause.NOT_JSON, str(getattr(error, "msg", error)))
    return entry if isinstance(entry, dict) else BadInputError(Cause.NOT_AN_OBJECT, "expected a JSON object")


class _Transcript:
    def __init__(self, name: str) -> None:
        self._name = name
        self._root: str | None = None
        self._open_calls: dict[str, Json] = {}
        # Sub-agents once wrote into their parent's file, told apart only by their chains of messages.
        self._chain_starts: dict[str, str] = {}

    def records(self, entry: Json) -> Iterator[Json]:
        # `cwd` follows the shell's `cd`; the first one is the project's folder.
        self._root = self._root or entry.get("cwd")
        common = {
            "session_id": self._session(entry),
            "project": self._root,
            "root": self._root,
            "timestamp": entry.get("timestamp"),
        }
        for index, record in enumerate(self._translate(entry)):
            uuid = entry.get("uuid")
            yield common | {"event_id": f"{uuid}.{index}" if uuid and index else uuid} | record

    def _session(self, entry: Json) -> str:
        """A sub-agent has a conversation of its own: three that each fail once are no loop."""
        session = str(entry.get("sessionId") or self._name)
        if not entry.get("isSidechain"):
            return session
        agent = entry.get("agentId")
        if not agent:
            uuid = str(entry.get("uuid"))
            agent = self._chain_starts[uuid] = self._chain_starts.get(str(entry.get("parentUuid")), uuid)
        return f"{session}/agent-{agent}"

    def _translate(self, entry: Json) -> Iterator[Json]:
        content = (
            (entry.get("message") or {}).get("content") if entry.get("type") in ("user", "assistant") else []
        )
        blocks = [
            {"type": "text", "text": block} if isinstance(block, str) else block for block in _listed(content)
        ]
        results = [block for block in blocks if block.get("type") == "tool_result"]
        calls = [block for block in blocks if block.get("type") == "tool_use"]
        self._open_calls |= {call.get("id", ""): call for call in calls}
        for result in results:
            yield from self._finish_call(result, entry.get("toolUseResult") if len(results) == 1 else None)
        if entry.get("type") == "user" and not results and _is_from_person(entry):
            yield from _typed(blocks)
        attachment = entry.get("attachment") or {}
        is_queued_prompt = (
            attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt"
        )
        if is_queued_prompt and _is_from_person(entry):
            yield from _typed([{"type": "text", "text": content_text(attachment.get("prompt"))}])
        if command := _hook_command(entry):
            # Hooks often run a formatter, so a change that follows one is not known to be the person's.
            yield {"tool": "Bash", "actor": "tool", "command": command}

    def _finish_call(self, result: Json, kept: object) -> list[Json]:
        call = self._open_calls.pop(result.get("tool_use_id", ""), None)
        if call is None:
            return []
        arguments = call.get("input")
        return tool_records(
            Call(
                name=str(call.get("name")),
                input=arguments if isinstance(arguments, dict) else {},
                text=content_text(result.get("content")),
                result=kept if isinstance(kept, dict) else {},
                failed=bool(result.get("is_error")),
            )
        )


def _listed(content: object) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _is_from_person(entry: Json) -> bool:
    return not any(entry.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary"))


def _typed(blocks: list[Json]) -> Iterator[Json]:
    return typed_records("\n".join(content_text(block) for block in blocks if block.get("type") == "text"))


def typed_records(text: str) -> Iterator[Json]:
    """What the person wrote, without what Claude Code itself puts in a prompt."""
    for tag in _NOTICE_TAGS:
        text = without_tag(text, tag)
    text = text.strip()
    if text.startswith("<bash-input>"):
        # The person's own command may change files, but its failures are not the agent's attempts.
        yield {"tool": "Bash", "actor": "user", "command": _SHELL_TAGS.sub("", text).strip()}
    elif text and not (_NOT_TYPED.match(text) or _SHELL_TAGS.match(text)):
        yield {"tool": "Prompt", "actor": "user", "text": _MEMORY_TAGS.sub("", text)}


def _hook_command(entry: Json) -> str | None:
    if entry.get("type") == "system":
        notice = _HOOK_NOTICE.match(content_text(entry.get("content")))
        commands = [str(hook.get("command")) for hook in entry.get("hookInfos") or []]
        return notice[1] if notice else "; ".join(commands)
    report = entry.get("attachment") or entry.get("data")
    if isinstance(report, dict) and str(report.get("type")).startswith("hook_"):
        return str(report.get("command") or report.get("hookName") or "hook")
    return None
