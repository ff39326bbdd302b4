"""Claude Code: its tools, its transcripts and its hooks.

A transcript is JSON Lines of messages, where a tool's result follows its call as a user message.
Most "user" messages are not the person's words. They are tool results, the output of slash commands,
notices from the editor, summaries, or a parent agent's orders to a sub-agent.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from loopwatch.agents.hooks import Agent, Phase, Tool
from loopwatch.agents.logs import EntryLog, content_text, object_of, text_of, without_tag
from loopwatch.events.json_codec import Json

_NAMES = {"PowerShell": "Bash", "Task": "Agent"}
# Both contents must fit in one record. Larger edits are given as their strings alone.
_MAX_CONTENT_BYTES = 1_500_000
# Claude Code may cut longer lines when it reads a file.
_MAX_READ_LINE_CHARS = 2000

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b\n?")
_ADDED_TAGS = re.compile(r"</?tool_use_error>")
_INTERRUPTED = re.compile(r"\[Request interrupted|Command was aborted|Interrupted by user")
_NEVER_RAN = re.compile(
    r"The user doesn't want to|User rejected|Claude requested permissions|Permission (?:to use|for this)"
    r"|This (?:Bash )?command (?:requires approval|contains multiple operations)|Sibling tool call errored"
    r"|Cancelled: parallel tool call|.{1,500} was blocked\. For security"
)
_REASON = re.compile(r"(?:the user said|the following reason for the rejection):\s*(.+)", re.DOTALL)

_ENTRY_START = re.compile(
    r'\{\s*"(?:parentUuid|isSidechain)"\s*:'
    r'|\{\s*"type"\s*:\s*"(?:summary|file-history-snapshot|queue-operation|permission-mode|last-prompt|'
    r'custom-title|ai-title|agent-name)"'
)
_SPANS_LINES = re.compile(r'\[\s*\{|\{\s*\n\s*"')
_ENTRY_KEYS = ('"sessionId"', '"uuid"', '"type"', '"message"', '"role"')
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


class Call(NamedTuple):
    name: str
    input: Json
    # What the model was told.
    text: str
    # What Claude Code kept besides. Empty after a failure, and in most sub-agents' transcripts.
    result: Json
    failed: bool


def _tool_records(call: Call) -> list[Json]:
    call = call._replace(text=_ADDED_TAGS.sub("", without_tag(call.text, "system-reminder")).strip("\n"))
    if call.failed and _NEVER_RAN.match(call.text):
        # A refused permission is no failed attempt, but its reason is the person speaking.
        reason = _REASON.search(call.text)
        return [{"tool": "Prompt", "actor": "user", "text": reason[1].strip()}] if reason else []
    if call.name == "Bash":
        return [_bash(call)]
    if call.failed and _INTERRUPTED.match(call.text) and call.name != "Agent":
        return []
    if call.name in ("Edit", "MultiEdit", "Write") and isinstance(call.input.get("file_path"), str):
        return _edits(call)
    record = {"tool": call.name, "actor": "agent", "input": call.input}
    record["error" if call.failed else "output"] = call.text
    return [record | _read(call) if call.name == "Read" else record]


def _bash(call: Call) -> Json:
    record = {"tool": "Bash", "actor": "agent", "command": str(call.input.get("command", ""))}
    in_background = call.result.get("backgroundTaskId") or call.input.get("run_in_background")
    interrupted = call.result.get("interrupted") or (call.failed and _INTERRUPTED.match(call.text))
    if interrupted or (in_background and not call.failed):
        # It may have changed files, but it has neither passed nor failed.
        return record
    if not call.failed:
        return record | {"output": call.text, "exit_code": 0}
    stated = _EXIT_CODE.match(call.text)
    output = call.text[stated.end() :] if stated else call.text
    return record | {"output": output, "exit_code": int(stated[1]) if stated else 1}


def _read(call: Call) -> Json:
    path = call.input.get("file_path")
    record: Json = {"file_path": path} if isinstance(path, str) else {}
    file = call.result.get("file")
    if isinstance(file, dict) and isinstance(content := file.get("content"), str):
        lines = content.split("\n")
        is_whole = file.get("startLine", 1) <= 1 and len(lines) == file.get("totalLines")
        if is_whole and _fits(content) and max(map(len, lines)) < _MAX_READ_LINE_CHARS:
            return record | {"content_after": content, "output": None}
    return record


def _edits(call: Call) -> list[Json]:
    tool = "Write" if call.name == "Write" else "Edit"
    record = {"tool": tool, "actor": "agent", "file_path": call.input["file_path"]}
    proposed = _replacements(call.input)
    if call.failed:
        return [record | (proposed[0] if proposed else {}) | {"error": call.text or "refused"}]
    original = call.result.get("originalFile", call.result.get("originalFileContents"))
    original = original if _fits(original) else None
    if call.name == "Write":
        is_new = call.result.get("type") == "create" or call.text.startswith("File created")
        before = {"content_before": None} if is_new else {"content_before": original} if original else {}
        first, final = call.input.get("content"), call.result.get("content", call.input.get("content"))
    else:
        applied = _replacements(call.result) or proposed
        before = {"content_before": original}
        first, final = _applied(original, proposed), _applied(original, applied)
        if not _fits(final):
            return [record | replacement for replacement in applied]
    if call.result.get("userModified") and _fits(first) and _fits(final) and first != final:
        # The person changed the proposal before accepting it.
        by_person = {"actor": "user", "content_before": first, "content_after": final}
        return [record | before | {"content_after": first}, record | by_person]
    return [record | before | {"content_after": final if _fits(final) else None}]


def _replacements(fields: Json) -> list[Json]:
    edits: Any = fields.get("edits", [fields])
    replacements = [
        {
            "old_string": edit.get("old_string", edit.get("oldString")),
            "new_string": edit.get("new_string", edit.get("newString")),
            "replace_all": edit.get("replace_all", edit.get("replaceAll")) in (True, "true"),
        }
        for edit in (edits if isinstance(edits, list) else [])
        if isinstance(edit, dict)
    ]
    return [r for r in replacements if isinstance(r["old_string"], str) and isinstance(r["new_string"], str)]


def _applied(content: str | None, replacements: list[Json]) -> str | None:
    for replacement in replacements:
        old, new = replacement["old_string"], replacement["new_string"]
        if content is None or old not in content or (content and not old):
            return None
        if not new and not old.endswith("\n") and old + "\n" in content:
            # Claude Code deletes the line's end along with its text.
            old += "\n"
        content = content.replace(old, new, -1 if replacement["replace_all"] else 1)
    return content if replacements else None


def _fits(content: object) -> bool:
    return isinstance(content, str) and len(content.encode(errors="replace")) <= _MAX_CONTENT_BYTES


def _recognises(head: str) -> bool:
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
        name, text = str(call.get("name")), content_text(result.get("content"))
        failed = bool(result.get("is_error"))
        return _tool_records(
            Call(_NAMES.get(name, name), object_of(call, "input"), text, object_of(kept), failed)
        )


def _listed(content: object) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _is_from_person(entry: Json) -> bool:
    return not any(entry.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary"))


def _typed(blocks: list[Json]) -> Iterator[Json]:
    return _typed_records("\n".join(content_text(block) for block in blocks if block.get("type") == "text"))


def _typed_records(text: str) -> Iterator[Json]:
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


def _read_result(payload: Json, tool: Tool) -> list[Json]:
    failed = payload["hook_event_name"] == "PostToolUseFailure"
    result = object_of(payload, "tool_response")
    if not failed:
        text = _response_text(payload.get("tool_response"), tool)
    else:
        text = "Interrupted by user" if payload.get("is_interrupt") else text_of(payload, "error")
    return _tool_records(Call(tool.name, object_of(payload, "tool_input"), text, result, failed))


def _response_text(response: object, tool: Tool) -> str:
    if not isinstance(response, dict):
        return content_text(response)
    if tool.name == "Bash":
        return "\n".join(filter(None, (text_of(response, "stdout"), text_of(response, "stderr"))))
    if tool.path:
        return ""
    # Timings would make the same result differ from call to call.
    return orjson.dumps({key: value for key, value in response.items() if "duration" not in key}).decode()


LOG = EntryLog(_recognises, lambda name: _Transcript(name).records)
AGENT = Agent(
    name="claude-code",
    phases={
        "SessionStart": Phase.START,
        "UserPromptSubmit": Phase.PROMPT,
        "PreToolUse": Phase.BEFORE_TOOL,
        "PostToolUse": Phase.AFTER_TOOL,
        "PostToolUseFailure": Phase.AFTER_TOOL,
        "Stop": Phase.STOP,
        "SessionEnd": Phase.STOP,
    },
    typed_text=lambda prompt: "".join(record.get("text", "") for record in _typed_records(prompt)),
    tool_names=_NAMES,
    contained_tools=frozenset(
        {"Read", "Edit", "MultiEdit", "Write", "Glob", "LS", "WebFetch", "WebSearch", "TodoWrite"}
    ),
    quoting_tools=frozenset({"Grep"}),
    read_result=_read_result,
    settings_file=".claude/settings.json",
    home_variable=("CLAUDE_CONFIG_DIR", "settings.json"),
    hook_timeout=10,
)
