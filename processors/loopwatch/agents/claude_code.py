"""Claude Code: its tools, its transcripts and its hooks.

A transcript is JSON Lines of messages, where a tool's result follows its call as a user message.
Most "user" messages are not the person's words. They are tool results, the output of slash commands,
notices from the editor, summaries, or a parent agent's orders to a sub-agent.
"""

import re
from dataclasses import replace

import orjson

from loopwatch.agents import qwen_code, tools
from loopwatch.agents.hooks import Agent, Event, Folder, Phase, Stop
from loopwatch.agents.logs import Conversation, EntryLog
from loopwatch.agents.tools import Call, Tools, content_text, object_of, text_of, without_tag
from loopwatch.events.json_codec import Json

# Claude Code may cut longer lines when it reads a file.
_MAX_READ_LINE_CHARS = 2000

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b\n?")
_INTERRUPTED = re.compile(r"\[Request interrupted|Command was aborted|Interrupted by user")
_NEVER_RAN = re.compile(
    r"The user doesn't want to|User rejected|Claude requested permissions|Permission (?:to use|for this)"
    r"|This (?:Bash )?command (?:requires approval|contains multiple operations)|Sibling tool call errored"
    r"|Cancelled: parallel tool call|.{1,500} was blocked\. For security"
    r"|(?:Error: )?(?:PreToolUse:\S+ hook|Hook PreToolUse|Loopwatch: )"
)
_REASON = re.compile(
    r"(?:the user said|the following reason for the rejection):\s*+(?!The user wants to clarify)(.+)",
    re.DOTALL,
)

_ENTRY_START = re.compile(
    r'\{(?:\s*"\w+"\s*:\s*"[\w-]*",){0,3}\s*"(?:parentUuid|isSidechain)"\s*:'
    r'|\{\s*"type"\s*:\s*"(?:summary|file-history-snapshot|queue-operation|permission-mode|last-prompt|'
    r'custom-title|ai-title|agent-name)"'
)
_SPANS_LINES = re.compile(r'\[\s*\{|\{[^\S\n]*+\n\s*+"')
_ENTRY_KEYS = ('"sessionId"', '"uuid"', '"type"', '"message"', '"role"')
_OWN_FIELD = re.compile(r'(?<!\\)"(?:session_id|envelope|tool|rebanker_raw|patch_data)"\s*:')
_NOTICE_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_NOT_TYPED = re.compile(
    r"<(?:command-(?:name|message|args)|local-command-\w+|task-notification|teammate-message|[\w-]+-hook)\b"
    r"|\[Request interrupted by user|Caveat: The messages below|This session is being continued from"
    r"|\w+ hook feedback:|</?bash-(?:input|stdout|stderr)>"
)
_SHELL_TAGS = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_MEMORY_TAGS = re.compile(r"</?user-memory-input>")
# Older versions report a hook only in words: "PostToolUse:Edit [ruff format] completed successfully".
_HOOK_NOTICE = re.compile(r"\S+ \[(.{1,1000}?)\] (?:completed|failed)")
# Our own hooks, and Claude Code's internal ones, change no file.
_HARMLESS_HOOK = re.compile(r"""\bloopwatch['"]? hook |^callback$""")


def _tool_records(call: Call) -> list[Json]:
    text = without_tag(call.text, "system-reminder")
    call.text = text.replace("<tool_use_error>", "").replace("</tool_use_error>", "").strip("\n")
    if call.failed and _NEVER_RAN.match(call.text):
        reason = _REASON.search(call.text)
        return tools.rejection(reason[1].partition("\n\nNote: The user's next message")[0] if reason else "")
    if call.name == "Bash":
        return _command(call)
    if call.failed and _INTERRUPTED.match(call.text) and call.name != "Agent":
        return []
    if call.name in ("Edit", "Write") and call.path and not call.failed:
        return _edit(call)
    records = tools.plain_records(call)
    content = _whole_read(call) if call.name == "Read" else None
    return records if content is None else [records[0] | {"content_after": content, "output": None}]


def _command(call: Call) -> list[Json]:
    in_background = call.result.get("backgroundTaskId") or call.in_background
    interrupted = call.result.get("interrupted") or (call.failed and _INTERRUPTED.match(call.text))
    if interrupted or (in_background and not call.failed):
        return tools.command_records(call)
    if call.failed and (stated := _EXIT_CODE.match(call.text)):
        return tools.command_records(call, call.text[stated.end() :], int(stated[1]))
    return tools.plain_records(call)


def _whole_read(call: Call) -> str | None:
    file = object_of(call.result, "file")
    content = tools.fitting(file.get("content"))
    if content is None or file.get("startLine", 1) > 1 or content.count("\n") + 1 != file.get("totalLines"):
        return None
    return content if max(map(len, content.split("\n"))) < _MAX_READ_LINE_CHARS else None


def _edit(call: Call) -> list[Json]:
    """The result is empty in most sub-agents' transcripts. Otherwise it has the edit as it was applied."""
    original = tools.first_text(call.result, ("originalFile", "originalFileContents"))
    kept = {key: call.result[key] for key in ("content", "edits") if key in call.result}
    applied = replace(call, input=call.input | (tools.replacements(call.result) or [{}])[0] | kept)
    is_new = call.result.get("type") == "create" or call.text.startswith("File created")
    edit = tools.changed_file(applied, original, _content_after(original, applied), is_new)
    return tools.amended(edit, _content_after(original, call)) if call.result.get("userModified") else edit


def _content_after(original: str | None, call: Call) -> str | None:
    edits = call.proposed()
    for edit in edits:
        old = edit.get("old_string")
        if old and not edit["new_string"] and not old.endswith("\n") and f"{old}\n" in (original or ""):
            # Claude Code deletes the line's end along with its text.
            edit["old_string"] += "\n"
    return tools.content_after(original, edits)


TOOLS = Tools(
    names={"PowerShell": "Bash", "MultiEdit": "Edit", "Task": "Agent"},
    records=_tool_records,
    harmless=frozenset(
        [
            "Glob",
            "LS",
            "WebFetch",
            "WebSearch",
            "TodoWrite",
            "TaskCreate",
            "TaskUpdate",
            "TaskGet",
            "TaskList",
            "ToolSearch",
            "EnterPlanMode",
        ]
    ),
    searching=frozenset({"Grep", "LSP"}),
    asking=frozenset({"AskUserQuestion", "ExitPlanMode"}),
)


def _recognises(head: str) -> bool:
    # Its entries have the same outer keys.
    if qwen_code.LOG.recognises(head):
        return False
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
        self._root: object = None
        self._conversations: dict[tuple[str, object], Conversation] = {}
        # Sub-agents once wrote into their parent's file, told apart only by their chains of messages.
        self._chain_starts: dict[str, str] = {}

    def records(self, entry: Json) -> list[Json]:
        self._root = self._root or entry.get("cwd")
        if entry.get("type") == "progress" and text_of(entry, "data", "type") == "agent_progress":
            # A sub-agent's message, copied into its parent's transcript.
            agent = entry["data"].get("agentId") or entry.get("parentToolUseID")
            outer = {key: entry.get(key) for key in ("sessionId", "uuid", "timestamp")}
            entry = outer | object_of(entry, "data", "message") | {"isSidechain": True, "agentId": agent}
        talk = self._conversation(entry)
        talk.at(entry.get("uuid"), entry.get("timestamp"))
        if entry.get("type") == "assistant":
            return _from_agent(talk, entry)
        return _from_user(talk, entry) if entry.get("type") == "user" else _from_program(talk, entry)

    def end(self) -> list[Json]:
        return [stop for talk in self._conversations.values() for stop in talk.stops()]

    def _conversation(self, entry: Json) -> Conversation:
        session, agent = str(entry.get("sessionId") or self._name), None
        if entry.get("isSidechain") and not (agent := entry.get("agentId")):
            uuid = str(entry.get("uuid"))
            agent = self._chain_starts[uuid] = self._chain_starts.get(str(entry.get("parentUuid")), uuid)
        if (talk := self._conversations.get((session, agent))) is None:
            main = Conversation(TOOLS, session)
            talk = self._conversations[session, agent] = main.sub_agent(agent) if agent else main
        talk.works_in(self._root)
        return talk


def _blocks(entry: Json) -> list[Json]:
    content = (entry.get("message") or {}).get("content") or []
    listed = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in listed]


def _text(blocks: list[Json]) -> str:
    return "\n".join(content_text(block) for block in blocks if block.get("type") == "text")


def _from_agent(talk: Conversation, entry: Json) -> list[Json]:
    blocks, message = _blocks(entry), object_of(entry, "message")
    if entry.get("isApiErrorMessage"):
        talk.fails()
    elif message.get("model") != "<synthetic>":
        talk.says(_text(blocks))
    counts = ("input_tokens", "cache_creation_input_tokens", "output_tokens")
    talk.costs(message.get("id"), *map(object_of(message, "usage").get, counts))
    calls = (block for block in blocks if block.get("type") == "tool_use")
    return [record for c in calls for record in talk.calls(c.get("id"), str(c.get("name")), c.get("input"))]


def _from_user(talk: Conversation, entry: Json) -> list[Json]:
    blocks = _blocks(entry)
    results = [block for block in blocks if block.get("type") == "tool_result"]
    if not results:
        # Whatever starts the next turn shows that the last one has ended.
        is_typed = not (entry.get("isMeta") or entry.get("isCompactSummary"))
        return _typed(talk, _text(blocks)) + talk.stops() if is_typed else []
    kept = entry.get("toolUseResult") if len(results) == 1 else None
    records = []
    for result in results:
        text, failed = content_text(result.get("content")), bool(result.get("is_error"))
        records += talk.gets(result.get("tool_use_id"), text, failed, kept)
        if failed and _INTERRUPTED.match(text):
            talk.is_interrupted()
    return records


def _from_program(talk: Conversation, entry: Json) -> list[Json]:
    attachment, subtype = entry.get("attachment") or {}, entry.get("subtype")
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        return [] if entry.get("isMeta") else _typed(talk, content_text(attachment.get("prompt")))
    if subtype == "compact_boundary":
        return talk.is_compacted()
    report = attachment or object_of(entry, "data")
    has_stopped = subtype in ("stop_hook_summary", "turn_duration") or report.get("hookEvent") == "Stop"
    stop = talk.stops() if has_stopped else []
    # Hooks often run a formatter, so a change that follows one is not known to be the person's.
    command = "; ".join(one for one in _hook_commands(entry, report) if not _HARMLESS_HOOK.search(one))
    return stop + talk.tells([{"tool": "Bash", "actor": "tool", "command": command}]) if command else stop


def _hook_commands(entry: Json, report: Json) -> list[str]:
    if entry.get("type") == "system":
        notice = _HOOK_NOTICE.match(content_text(entry.get("content")))
        return [notice[1]] if notice else [str(hook.get("command")) for hook in entry.get("hookInfos") or []]
    if not str(report.get("type")).startswith("hook_"):
        return []
    # What a hook said is logged apart from its command.
    is_ours = "command" not in report and "Loopwatch" in str(report)
    return [] if is_ours else [str(report.get("command") or report.get("hookName") or "hook")]


def _typed(talk: Conversation, text: str) -> list[Json]:
    if text.startswith("[Request interrupted by user"):
        talk.is_interrupted()
        text = text.partition("]")[2]
    if text.lstrip().startswith("<bash-input>") and not talk.is_sub_agent:
        return talk.person_runs(_SHELL_TAGS.sub("", text))
    return talk.is_prompted(_typed_text(text))


def _typed_text(text: str) -> str:
    """What the person wrote, without what Claude Code itself puts in a prompt."""
    for tag in _NOTICE_TAGS:
        text = without_tag(text, tag)
    text = text.strip()
    return "" if _NOT_TYPED.match(text) else _MEMORY_TAGS.sub("", text)


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    response = payload.get("tool_response")
    if payload["hook_event_name"] == "PostToolUseFailure":
        return "Interrupted by user" if payload.get("is_interrupt") else text_of(payload, "error"), True, None
    if not isinstance(response, dict):
        text = content_text(response)
    elif call.name == "Bash":
        text = "\n".join(filter(None, (text_of(response, "stdout"), text_of(response, "stderr"))))
    elif call.path:
        text = ""
    else:
        # Timings would make the same result differ from call to call.
        text = orjson.dumps({key: value for key, value in response.items() if "duration" not in key}).decode()
    return text, False, response


LOG = EntryLog(_recognises, _Transcript)
AGENT = Agent(
    name="claude-code",
    title="Claude Code",
    program="claude",
    events={
        "SessionStart": Event(Phase.START, "context for_person"),
        "UserPromptSubmit": Event(Phase.PROMPT, "context for_person"),
        "PreToolUse": Event(Phase.BEFORE_TOOL, "context for_person deny ask stop_run"),
        "PostToolUse": Event(Phase.AFTER_TOOL, "context for_person stop_run"),
        "PostToolUseFailure": Event(Phase.AFTER_TOOL, "context for_person stop_run"),
        "Stop": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "StopFailure": Event(Phase.STOP, stop=Stop.FAILURE),
        "SubagentStop": Event(Phase.STOP, stop=Stop.SUB_AGENT),
        "SessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=_outcome,
    typed_text=_typed_text,
    home=Folder(".claude", "CLAUDE_CONFIG_DIR"),
    user_file="settings.json",
    project_file=".claude/settings.json",
    logs=("projects/**/*.jsonl",),
)
