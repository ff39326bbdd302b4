"""Claude Code's hook calls."""

import orjson

from loopwatch.bridge.calls import Agent, Phase, Tool, object_of, text_of
from loopwatch.events.json_codec import Json
from loopwatch.readers.claude_code import typed_records
from loopwatch.readers.claude_tools import Call, content_text, tool_records

_NAMES = {"PowerShell": "Bash", "Task": "Agent"}
_KNOWN_REACH = frozenset(
    {"Read", "Edit", "MultiEdit", "Write", "Grep", "Glob", "LS", "WebFetch", "WebSearch", "TodoWrite"}
)


def _read_tool(payload: Json) -> Tool:
    stated, arguments = text_of(payload, "tool_name"), object_of(payload, "tool_input")
    if not stated:
        raise ValueError("it has no `tool_name`")
    name, call_id = _NAMES.get(stated, stated), text_of(payload, "tool_use_id")
    moved_back = object_of(payload, "tool_response").get("backgroundTaskId")
    return Tool(
        name,
        key=call_id or name,
        call_id=call_id or None,
        path=text_of(arguments, "file_path") or text_of(arguments, "notebook_path") or None,
        command=text_of(arguments, "command"),
        writes_anywhere=name not in _KNOWN_REACH,
        in_background=bool(arguments.get("run_in_background") or moved_back),
        quotes_files=name == "Grep",
    )


def _read_result(payload: Json, tool: Tool) -> list[Json]:
    failed = payload["hook_event_name"] == "PostToolUseFailure"
    result = object_of(payload, "tool_response")
    if not failed:
        text = _response_text(payload.get("tool_response"), tool)
    else:
        text = "Interrupted by user" if payload.get("is_interrupt") else text_of(payload, "error")
    return tool_records(Call(tool.name, object_of(payload, "tool_input"), text, result, failed))


def _response_text(response: object, tool: Tool) -> str:
    if not isinstance(response, dict):
        return content_text(response)
    if tool.name == "Bash":
        return "\n".join(filter(None, (text_of(response, "stdout"), text_of(response, "stderr"))))
    if tool.path:
        return ""
    # Timings would make the same result differ from call to call.
    return orjson.dumps({key: value for key, value in response.items() if "duration" not in key}).decode()


CLAUDE_CODE = Agent(
    phases={
        "SessionStart": Phase.START,
        "UserPromptSubmit": Phase.PROMPT,
        "PreToolUse": Phase.BEFORE_TOOL,
        "PostToolUse": Phase.AFTER_TOOL,
        "PostToolUseFailure": Phase.AFTER_TOOL,
        "Stop": Phase.STOP,
        "SessionEnd": Phase.STOP,
    },
    typed_text=lambda prompt: "".join(record.get("text", "") for record in typed_records(prompt)),
    read_tool=_read_tool,
    read_result=_read_result,
    settings_file=".claude/settings.json",
    hook_timeout=10,
)
