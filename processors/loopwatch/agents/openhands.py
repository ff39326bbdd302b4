"""OpenHands' completion logs: one request to the model, with all the messages so far, and its response."""

import re
from collections.abc import Iterator
from typing import Any

from loopwatch.agents import tools
from loopwatch.agents.logs import Conversation, DocumentLog
from loopwatch.agents.messages import message_records
from loopwatch.agents.tools import Call, Tools, at, content_text, object_of, text_of
from loopwatch.events.json_codec import Json

_OPENING = re.compile(r'(?:\{\s*"(?:args|cost|messages|fncall_\w+)"\s*:|\[\s*\{\s*"(?:role|content)")')
_SIGNS = ("You are OpenHands", '"fncall_messages"', '"execute_bash"', "<function=execute_bash>")
_WORKSPACE = re.compile(r"<uploaded_files>\s*+(\S{1,1000})\s*+</uploaded_files>")
# What OpenHands itself sends in the person's name.
_NOT_TYPED = re.compile(r"Please continue working on the task|EXECUTION RESULT of ")
_MISUSE = "[Error occurred in processing last action]"
# The lines that follow a command's output.
_TRAILER = re.compile(
    r"\[(?:The command (?:completed|has no new output|timed out)|Command finished|Current working directory"
    r"|Python [Ii]nterpreter|Jupyter (?:current|Python)|Your command )"
)
_EXIT_CODE = re.compile(r"with exit code (-?\d{1,9})")
_STILL_RUNNING = re.compile(r"\[The command (?:has no new output|timed out)")
_LISTING = "Here's the result of running `cat -n` on "


def _tool_records(call: Call) -> list[Json]:
    call.text = call.text.replace("\r\n", "\n").removeprefix("OBSERVATION:\n")
    if call.name == "Bash":
        return _command(call)
    if call.name == "finish":
        return []
    if call.text.startswith("ERROR:"):
        call.text, call.failed = call.text.removeprefix("ERROR:").strip(), True
    records = tools.plain_records(call)
    if call.failed or not call.path:
        return records
    if call.name == "Write":
        # The editor refuses to create a file that exists.
        return [records[0] | {"content_before": None}]
    if call.name == "Edit":
        return [records[0] | {"output": call.text}]
    content = _whole_view(call)
    return records if content is None else [records[0] | {"content_after": content, "output": None}]


def _command(call: Call) -> list[Json]:
    lines, trailer = call.text.rstrip().split("\n"), ""
    while lines and _TRAILER.match(lines[-1]):
        trailer += lines.pop()
    if "is NOT executed" in call.text:
        return [
            {"tool": "execute_bash", "actor": "agent", "input": call.input, "error": trailer or call.text}
        ]
    output = "\n".join(lines).removeprefix("[Below is the output of the previous command.]\n")
    if not call.command or call.input.get("is_input") in (True, "true"):
        # Keys for a command that is still running, or a wait for it.
        return [{"tool": "execute_bash", "actor": "agent", "input": call.input, "output": output}]
    stated = _EXIT_CODE.search(trailer)
    exit_code = int(stated[1]) if stated else None
    has_hung = exit_code == -1 or _STILL_RUNNING.search(trailer)
    return tools.command_records(call, output, tools.TIMEOUT_EXIT_CODE if has_hung else exit_code)


def _whole_view(call: Call) -> str | None:
    if (
        call.input.get("view_range")
        or not call.text.startswith(_LISTING)
        or "<response clipped>" in call.text
    ):
        return None
    lines = [line.partition("\t") for line in call.text.rstrip("\n").split("\n")[1:]]
    is_whole = all(number.strip() == str(index) for index, (number, _, _) in enumerate(lines, 1))
    return tools.fitting("\n".join(text for _, _, text in lines)) if is_whole else None


TOOLS = Tools({"execute_bash": "Bash", "str_replace_editor": "Editor"}, _tool_records)


def _recognises(head: str) -> bool:
    return bool(_OPENING.match(head)) and any(sign in head for sign in _SIGNS)


def _records(document: Any, name: str) -> Iterator[Json]:
    # For a model without tool calls, `messages` has them as text and `fncall_messages` as calls.
    prefix = "fncall_" if at(document, "fncall_messages") else ""
    messages = document if isinstance(document, list) else document[f"{prefix}messages"]
    choices = at(document, f"{prefix}response", "choices") or []
    talk = Conversation(TOOLS, name)
    for message in [*messages, *(choice["message"] for choice in choices[:1])]:
        text = content_text(message.get("content")) if message.get("role") == "user" else ""
        if "root" not in talk.common and (workspace := _WORKSPACE.search(text)):
            # It is a folder of the run's own container, so it names no project.
            talk.common["root"] = workspace[1]
        if text.rstrip().endswith(_MISUSE):
            talk.fails()
            error = text.rstrip().removesuffix(_MISUSE).strip()
            yield from talk.tells([{"tool": "invalid_call", "actor": "agent", "error": error}])
            continue
        yield from message_records(talk, message, lambda text: "" if _NOT_TYPED.match(text) else text)
        for function in (object_of(call, "function") for call in message.get("tool_calls") or []):
            if function.get("name") == "finish":
                last = text_of(TOOLS.call("finish", function.get("arguments")).input, "message")
                talk.says(last or content_text(message.get("content")) or "Finished.")
    yield from talk.stops()


LOG = DocumentLog(_recognises, _records)
