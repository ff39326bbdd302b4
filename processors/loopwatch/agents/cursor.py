"""Cursor: its tools and its hooks. Its transcripts hold no results, so they are not read."""

import re
import shlex

from loopwatch.agents import tools
from loopwatch.agents.hooks import BEFORE_COMPACTION, Agent, Event, Folder, HookCall, Phase, Reply, Stop
from loopwatch.agents.tools import Call, Tools, list_of, object_of, parsed, text_of
from loopwatch.events.json_codec import Json

_SILENT_FAILURE = re.compile(r"Command failed with exit code (-?\d{1,9})")


def _tool_records(call: Call) -> list[Json]:
    failure = call.result.get("failure_type")
    if failure == "permission_denied":
        return []
    if call.name != "Bash":
        return [] if call.result.get("is_interrupt") else tools.plain_records(call)
    if call.result.get("is_interrupt") or "shell_id" in call.result:
        return tools.command_records(call)
    if failure == "timeout":
        return tools.command_records(call, call.text, tools.TIMEOUT_EXIT_CODE)
    if silent := call.failed and _SILENT_FAILURE.fullmatch(call.text):
        return tools.command_records(call, "", int(silent[1]))
    return tools.command_records(call, call.text, call.result.get("exitCode", int(call.failed)))


TOOLS = Tools(
    names={"Shell": "Bash", "StrReplace": "Edit", "ApplyPatch": "Patch", "Task": "Agent"},
    records=_tool_records,
    harmless=frozenset({"List", "Glob", "Fetch", "WebFetch", "WebSearch", "TodoWrite"}),
    searching=frozenset({"Grep", "ReadLints", "SemanticSearch"}),
    asking=frozenset({"AskQuestion"}),
)


def _standard(payload: Json) -> Json:
    roots = list_of(payload, "workspace_roots")
    common = {
        "session_id": payload.get("conversation_id") or payload.get("session_id"),
        "cwd": payload.get("cwd") or next(iter(roots), None),
        "stop_hook_active": bool(payload.get("loop_count")),
    }
    if payload.get("tool_name") == "Delete":
        command = shlex.join(["rm", "--", text_of(payload, "tool_input", "file_path")])
        common |= {"tool_name": "Shell", "tool_input": {"command": command}}
    if payload.get("hook_event_name") == "stop" and payload.get("status") in ("aborted", "error"):
        # The agent did not choose to stop, and is as idle as at the session's end.
        common["hook_event_name"] = "sessionEnd"
    return payload | common


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    if payload["hook_event_name"] == "postToolUseFailure":
        return text_of(payload, "error_message"), True, payload
    result = object_of(parsed(payload.get("tool_output")))
    is_command = call.name == "Bash" and result
    return text_of(result, "output") if is_command else text_of(payload, "tool_output"), False, result


def _reply_fields(call: HookCall, reply: Reply) -> Json:
    fields = {"additional_context": reply.context, "followup_message": reply.send_back}
    if reply.deny:
        # Its documentation gives the model the first of these, and its program the second.
        fields |= {"permission": "deny", "agent_message": reply.deny, "user_message": reply.deny}
    return {name: text for name, text in fields.items() if text}


AGENT = Agent(
    name="cursor",
    title="Cursor",
    program="cursor-agent",
    events={
        "sessionStart": Event(Phase.START, "context"),
        "beforeSubmitPrompt": Event(Phase.PROMPT, "context"),
        "preToolUse": Event(Phase.BEFORE_TOOL, "context deny"),
        "postToolUse": Event(Phase.AFTER_TOOL, "context"),
        "postToolUseFailure": Event(Phase.AFTER_TOOL, "context"),
        "preCompact": BEFORE_COMPACTION,
        "stop": Event(Phase.STOP, "send_back", Stop.TURN),
        "sessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=_outcome,
    standard=_standard,
    poses_as_claude=lambda payload: "cursor_version" in payload or "workspace_roots" in payload,
    reply_fields=_reply_fields,
    home=Folder(".cursor"),
    user_file="hooks.json",
    project_file=".cursor/hooks.json",
    hook_entry=lambda event, command: {"command": command, "timeout": 10},
    file_fields={"version": 1},
)
