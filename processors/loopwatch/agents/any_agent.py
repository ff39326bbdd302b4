"""The tools in a log that may be any agent's: the usual names, and the usual ways to state an exit code."""

import re

from loopwatch.agents import tools
from loopwatch.agents.tools import OWN_WORDS, Call, Tools, object_of, parsed, without_tag
from loopwatch.events.json_codec import Json

_NAMES = {
    "Bash": (
        "bash shell sh powershell terminal exec execute exec_command execute_bash execute_command run "
        "run_bash run_command run_shell run_shell_command run_terminal_cmd run_in_terminal shell_command "
        "bash_command local_shell"
    ),
    "Edit": "edit multiedit edit_file patch replace str_replace search_replace replace_string_in_file",
    "Write": "write write_file create create_file write_to_file",
    "Read": "read read_file view view_file",
    "Editor": "str_replace_editor str_replace_based_edit_tool text_editor file_editor",
    "Patch": "apply_patch",
    "Agent": "task agent delegate_task",
}
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "error")
# A whole line, near either end of the text.
_EXIT_LINE = re.compile(
    r"[\[<(]?(?:error: |the |command |process |shellId: \S+ )*(?:(?:completed|finished|failed|exited) with )?"
    r"(?:(?:exit|return)[ _]?(?:code|status)|exit|(?<=exited with )(?:code|status))[:=> ]+(-?\d{1,9})"
    r"(?:</\w+>)?\.?[\]>)]?",
    re.IGNORECASE,
)
# These differ from run to run, or wrap the output.
_FRAME_LINE = re.compile(
    r"(?:Chunk ID|Wall time|Original token count|Process Group PGID|Signal): |Output:$|</?output>$"
    r"|\[(?:Current working directory|Python interpreter)"
)
_END_LINES = 5
_REFUSAL = re.compile(
    r"(?:<tool_use_error>|error\b|failed to\b|could not\b|no match\b|apply_patch verif)", re.IGNORECASE
)


def _tool_records(call: Call) -> list[Json]:
    call.text = without_tag(call.text, "system-reminder").partition(f"\n\n{OWN_WORDS}")[0]
    fields = object_of(parsed(call.text))
    if call.name == "Bash":
        return tools.command_records(call, *_command_result(call, fields))
    if call.name in tools.FILE_TOOLS:
        call.failed |= bool(
            _REFUSAL.match(call.text) or fields.get("error") or fields.get("success") is False
        )
    return tools.plain_records(call)


def _command_result(call: Call, fields: Json) -> tuple[str, int | None]:
    """With no stated code, the output alone shows whether the command failed."""
    fields = object_of(fields, "metadata") | fields
    if codes := [fields[key] for key in _EXIT_KEYS if isinstance(fields.get(key), int)]:
        return "\n".join(filter(None, (tools.text_of(fields, key) for key in _OUTPUT_KEYS))), codes[0]
    lines = call.text.rstrip().split("\n")
    kept, exit_code = [], int(call.failed) or call.result.get("exit_code")
    for number, line in enumerate(lines):
        is_at_an_end = min(number, len(lines) - 1 - number) < _END_LINES
        if is_at_an_end and (stated := _EXIT_LINE.fullmatch(line[:200].strip())):
            exit_code = int(stated[1])
        elif not (is_at_an_end and _FRAME_LINE.match(line)):
            kept.append(line)
    return "\n".join(kept), exit_code


class _AnyTools(Tools):
    def call(self, name: str, arguments: object) -> Call:
        call = super().call(name.lower() if name.lower() in self.names else name, arguments)
        if call.name == "Bash" and not call.command:
            call.input = {"command": tools.first_text(call.input, ("keystrokes", "script", "input")) or ""}
        return call


TOOLS = _AnyTools({name: ours for ours, names in _NAMES.items() for name in names.split()}, _tool_records)
