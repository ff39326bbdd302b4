"""GitHub Copilot CLI: its tools, its hooks and its session events. VS Code's agent runs the same hooks.

A command that fails counts as a success here, and only the last line of its text has the exit code.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from loopwatch.agents import tools
from loopwatch.agents.hooks import (
    BEFORE_COMPACTION,
    Agent,
    Event,
    Folder,
    HookCall,
    Phase,
    Reply,
    Stop,
    claude_reply,
)
from loopwatch.agents.logs import Conversation, EntryLog, opens_with
from loopwatch.agents.tools import Call, Tools, at, content_text, object_of, text_of
from loopwatch.events.json_codec import Json

_ENDING = re.compile(r"<[^<>]{0,100}exit code (-?\d{1,9})>|Command exited with code (-?\d{1,9})")
_STILL_RUNNING = re.compile(r"<[^<>]{0,200}(?:still running|started in|moved to)[^<>]*>", re.IGNORECASE)
_ADVICE = re.compile(r'\n\n(?:Tool "[^"]{1,100}" \w+\. )?Additional guidance from postToolUse')
_NEVER_RAN = re.compile(
    r"Denied by preToolUse hook|The user rejected|Permission denied and could not request"
)
_FEEDBACK = re.compile(r"User feedback:(.*)", re.DOTALL)


def _tool_records(call: Call) -> list[Json]:
    call.text = _ADVICE.split(call.text, 1)[0]
    if call.failed and _NEVER_RAN.match(call.text):
        return tools.rejection(feedback[1] if (feedback := _FEEDBACK.search(call.text)) else "")
    if call.name != "Bash" or call.failed:
        return tools.plain_records(call)
    output, _, last = call.text.rstrip().rpartition("\n")
    if ending := _ENDING.fullmatch(last):
        return tools.command_records(call, output, int(ending[1] or ending[2]))
    is_running = call.in_background or _STILL_RUNNING.fullmatch(last)
    return tools.command_records(call, None if is_running else call.text)


TOOLS = Tools(
    # Hooks mostly get Claude Code's names, and the log has these.
    names={
        **dict.fromkeys(["bash", "powershell", "PowerShell", "run_in_terminal"], "Bash"),
        **dict.fromkeys(["edit", "str_replace", "replace_string_in_file"], "Edit"),
        **dict.fromkeys(["create", "create_file"], "Write"),
        **dict.fromkeys(["view", "read_file"], "Read"),
        **dict.fromkeys(["task", "Task"], "Agent"),
        "str_replace_editor": "Editor",
        "apply_patch": "Patch",
    },
    records=_tool_records,
    harmless=frozenset(
        {"Glob", "glob", "WebFetch", "web_fetch", "WebSearch", "TodoWrite", "report_intent", "task_complete"}
    ),
    searching=frozenset({"Grep", "grep", "rg", "grep_search", "semantic_search"}),
    asking=frozenset({"AskUserQuestion", "ask_user", "exit_plan_mode"}),
)


def _is_own_payload(payload: Json) -> bool:
    """Claude Code states no time, and keeps its transcript in a folder of `projects`."""
    is_timed = "timestamp" in payload and "/projects/" not in text_of(payload, "transcript_path")
    return is_timed or "tool_result" in payload


def _standard(payload: Json) -> Json | None:
    if not payload.get("agent_id"):
        return payload
    if payload.get("hook_event_name") == "Stop":
        # SubagentStop follows.
        return None
    return payload | {"session_id": payload.get("parent_agent_id") or payload.get("session_id")}


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    if payload["hook_event_name"] == "PostToolUseFailure":
        return text_of(payload, "error"), True, None
    text = text_of(payload, "tool_result", "text_result_for_llm") or content_text(
        payload.get("tool_response")
    )
    return text, at(payload, "tool_result", "result_type") == "failure", None


def _reply_fields(call: HookCall, reply: Reply) -> Json | list[Json]:
    """Depending on the event, it reads the fields at the top or those in Claude Code's place."""
    is_editor = bool(call.transcript) and not call.transcript.endswith("events.jsonl")
    fields = claude_reply(call, reply if is_editor else replace(reply, for_person=""))
    fields |= {
        key: value for key, value in fields.get("hookSpecificOutput", {}).items() if key != "hookEventName"
    }
    # A line of progress is the one thing that the CLI shows to the person, besides a refusal's reason.
    if is_editor or reply.deny or not reply.for_person:
        return fields
    return [{"type": "progress", "message": reply.for_person}, *([fields] if fields else [])]


class _Events:
    def __init__(self, name: str) -> None:
        self._main = Conversation(TOOLS, name)
        self._sub_agents: dict[object, Conversation] = {}

    def records(self, entry: Json) -> Iterator[Json]:
        kind, data = entry.get("type"), object_of(entry, "data")
        if kind == "session.start":
            yield from self.end()
            self._main, self._sub_agents = Conversation(TOOLS, str(data.get("sessionId"))), {}
        if kind in ("session.start", "session.resume"):
            host, name = (text_of(data, "context", key) for key in ("repositoryHost", "repository"))
            self._main.works_in(at(data, "context", "cwd"), f"https://{host}/{name}" if host and name else "")
        talk = self._main
        if agent := entry.get("agentId") or data.get("parentToolCallId"):
            talk = self._sub_agents.setdefault(agent, self._main.sub_agent(agent))
        talk.at(entry.get("id"), entry.get("timestamp"))
        if kind == "user.message" and data.get("source") in (None, "user"):
            yield from talk.is_prompted(text_of(data, "content"))
        elif kind == "assistant.message":
            talk.says(text_of(data, "content"))
            talk.costs(None, data.get("outputTokens"))
        elif kind == "tool.execution_start":
            yield from talk.calls(data.get("toolCallId"), text_of(data, "toolName"), data.get("arguments"))
        elif kind == "tool.execution_complete":
            text = text_of(data, "error", "message") or content_text(at(data, "result", "content"))
            yield from talk.gets(data.get("toolCallId"), text, data.get("success") is False)
        elif kind == "tool.user_requested":
            yield from talk.person_runs(text_of(data, "arguments", "command"))
        elif kind == "session.compaction_complete":
            yield from talk.is_compacted()
        elif kind == "session.error":
            talk.fails()
        elif kind == "abort":
            talk.is_interrupted()

    def end(self) -> list[Json]:
        return self._main.stops()


LOG = EntryLog(opens_with(r'"type" : "(?:session|user|assistant|tool)\.\w+"', '"data" :'), _Events)
AGENT = Agent(
    name="copilot-cli",
    title="Copilot CLI",
    program="copilot",
    events={
        "SessionStart": Event(Phase.START, "context for_person"),
        # Only some versions pass on context from here, and then only the last hook's.
        "UserPromptSubmit": Event(Phase.PROMPT, "for_person"),
        "PreToolUse": Event(Phase.BEFORE_TOOL, "context for_person deny ask"),
        "PostToolUse": Event(Phase.AFTER_TOOL, "context for_person"),
        "PostToolUseFailure": Event(Phase.AFTER_TOOL, "context for_person"),
        "PreCompact": BEFORE_COMPACTION,
        "Stop": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "SubagentStop": Event(Phase.STOP, stop=Stop.SUB_AGENT),
        "SessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=_outcome,
    standard=_standard,
    poses_as_claude=_is_own_payload,
    reply_fields=_reply_fields,
    home=Folder(".copilot", "COPILOT_HOME"),
    user_file="hooks/loopwatch.json",
    project_file=".github/hooks/loopwatch.json",
    hook_entry=lambda event, command: {"type": "command", "command": command, "timeoutSec": 10},
    file_fields={"version": 1},
    fails_closed=True,
    logs=("session-state/*/events.jsonl", "session-state/*.jsonl"),
)
