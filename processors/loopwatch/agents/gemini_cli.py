"""Gemini CLI's hook calls."""

import re

from loopwatch.agents.hooks import Agent, Phase, Tool
from loopwatch.agents.logs import content_text, object_of, text_of, without_tag
from loopwatch.events.json_codec import Json

_NAMES = {
    "run_shell_command": "Bash",
    "replace": "Edit",
    "write_file": "Write",
    "read_file": "Read",
    "invoke_agent": "Agent",
}

_WRAPPED = re.compile(r"<untrusted_context[^>]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_UNFINISHED = re.compile(r"Command (?:was (?:\w+ )?cancell?ed|moved to background|is running in)")
# What follows a command's output, one a line. The exit code is left out when it is 0.
_TRAILER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (\S.*)")


def _read_result(payload: Json, tool: Tool) -> list[Json]:
    arguments, response = object_of(payload, "tool_input"), object_of(payload, "tool_response")
    text = content_text(response.get("llmContent"))
    text = wrapped[1] if (wrapped := _WRAPPED.match(text)) else text
    error = text_of(response, "error", "message") or text_of(response, "error")
    record: Json = {"tool": tool.name, "actor": "agent"}
    if tool.name == "Bash":
        return [record | {"command": tool.command} | _command_result(text, error)]
    if tool.path:
        record["file_path"] = tool.path
    if tool.name not in ("Edit", "Write"):
        return [record | {"input": arguments} | ({"error": error} if error else {"output": text})]
    if tool.name == "Edit":
        record |= {name: text_of(arguments, name) for name in ("old_string", "new_string")}
    if error:
        return [record | {"error": error}]
    shown = object_of(response, "returnDisplay")
    if "originalContent" in shown:
        record["content_before"] = text_of(shown, "originalContent") or None
    return [record]


def _command_result(text: str, error: str) -> Json:
    if _UNFINISHED.match(text):
        return {}
    lines, stated = text.rstrip("\n").split("\n"), {}
    while lines and (trailer := _TRAILER.fullmatch(lines[-1])) and trailer[1] not in stated:
        stated[trailer[1]] = trailer[2]
        lines.pop()
    output = "\n".join(lines).removeprefix("Output: ")
    if code := re.fullmatch(r"-?\d{1,9}", stated.get("Exit Code", "")):
        exit_code = int(code[0])
    else:
        exit_code = 1 if error or stated.get("Signal", "0") not in ("0", "(none)") else 0
    return {"output": "" if output == "(empty)" else output or error, "exit_code": exit_code}


AGENT = Agent(
    name="gemini-cli",
    phases={
        "SessionStart": Phase.START,
        "BeforeAgent": Phase.PROMPT,
        "BeforeTool": Phase.BEFORE_TOOL,
        "AfterTool": Phase.AFTER_TOOL,
        "AfterAgent": Phase.STOP,
        "SessionEnd": Phase.STOP,
    },
    # What a hook said at the session's start may stand in front of the prompt.
    typed_text=lambda prompt: without_tag(prompt, "hook_context").strip(),
    tool_names=_NAMES,
    contained_tools=frozenset(
        {"Edit", "Write", "Read", "glob", "list_directory", "web_fetch", "write_todos"}
    ),
    quoting_tools=frozenset({"grep_search", "search_file_content", "read_many_files"}),
    read_result=_read_result,
    settings_file=".gemini/settings.json",
    home_variable=("GEMINI_CLI_HOME", ".gemini/settings.json"),
    hook_timeout=10_000,
)
