"""Codex CLI: its tools, its hooks and its rollouts.

Its hooks give a command's output but no exit code. By then the rollout has the code, so it is read there.
"""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from loopwatch.agents import tools
from loopwatch.agents.hooks import Agent, Event, Folder, Phase, Stop
from loopwatch.agents.logs import Conversation, EntryLog, opens_with
from loopwatch.agents.tools import Call, Tools, at, content_text, list_of, object_of, parsed, text_of
from loopwatch.events.json_codec import Json

_SEARCHED_BYTES = 4 * 2**20
# The lines in front of a command's output.
_HEADER = re.compile(
    r"(?:Command: .{0,20000}?\n(?=Chunk ID))?+"
    r"((?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token|Total output)"
    r"[^\n]*+\n)++)Output:\n?",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,9})")
_RUNNING = re.compile(r"Process running with session ID (\d+)")
_NEVER_RAN = re.compile(
    r"[^\n]{0,200}?(?:(?:rejected|aborted) by user|blocked by PreToolUse hook|approval policy is)|aborted$"
)
_PATCH_REFUSED = ("apply_patch verification failed", "Invalid patch", "patch rejected")
_PATCH_IN_SCRIPT = re.compile(r'(?<!\\)"\*\*\* Begin Patch(?:[^"\\]|\\.)*+"')
_PATCH_IN_SHELL = re.compile(r"apply_?patch\s[^*]{0,30}\*\*\* Begin Patch")
_NOT_TYPED = re.compile(r"<[a-z]+(?:_[a-z]+)+[ >]|</?(?:image|skill)\b|# AGENTS\.md instructions|Warning: ")
_PERSONS_COMMAND = re.compile(r"<user_shell_command>\s*<command>(.*?)</command>", re.DOTALL)
_FOLDER = re.compile(r"<cwd>([^<]+)</cwd>")
# The oldest rollouts have no wrapper round their entries.
_SIGN = (
    r'"type" : "(?:session_meta|response_item|event_msg|turn_context)"'
    r'|"record_type" : "state"|^\{ "id" :[^{]{1,200}"instructions" :'
)


def _result(text: str) -> tuple[str, int | None]:
    """A result's output and exit code, in any of the forms that Codex has had."""
    if isinstance(fields := parsed(text), dict) and isinstance(at(fields, "metadata", "exit_code"), int):
        return text_of(fields, "output"), fields["metadata"]["exit_code"]
    header = _HEADER.match(text)
    stated = _EXIT_CODE.search(header[1]) if header else None
    return text[header.end() if header else 0 :], int(stated[1]) if stated else None


def _tool_records(call: Call) -> list[Json]:
    if "exit_code" in call.result:
        output, exit_code = call.text, call.result["exit_code"]
    else:
        output, exit_code = _result(call.text)
    if exit_code is None and _NEVER_RAN.match(output):
        return []
    if call.name == "Bash" and _PATCH_IN_SHELL.match(call.command):
        # Older models give a patch to the shell.
        call = Call("Patch", {"patch": call.command}, failed=call.failed)
    if call.name == "Bash":
        return tools.command_records(call, output, exit_code)
    has_failed = call.failed or bool(exit_code) or output.startswith(_PATCH_REFUSED)
    return tools.plain_records(replace(call, text=output, failed=has_failed))


TOOLS = Tools(
    names={
        **dict.fromkeys(["exec_command", "shell", "shell_command", "local_shell", "container.exec"], "Bash"),
        "apply_patch": "Patch",
        "spawn_agent": "Agent",
    },
    records=_tool_records,
    harmless=frozenset({"update_plan", "view_image", "web_search", "list_dir", "tool_search"}),
    searching=frozenset({"grep_files", "read_file"}),
    asking=frozenset({"request_user_input"}),
)


def _ended_command(payload: Json) -> Json:
    """The event that records a command's end, with `call_id` set; empty for any other."""
    if payload.get("type") == "exec_command_end":
        return payload
    item = object_of(payload, "item") if payload.get("type") == "item_completed" else {}
    return item | {"call_id": item.get("id")} if item.get("type") == "CommandExecution" else {}


def _logged_end(rollout: str, call_id: str) -> Json:
    """Empty if the session keeps no rollout. Then the output alone shows whether the command failed."""
    if not (call_id and os.path.isfile(rollout)):  # noqa: PTH113 (never raises)
        return {}
    with (
        suppress(OSError, ValueError),
        open(rollout, "rb") as file,  # noqa: PTH123
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        if (found := text.rfind(f'"{call_id}"'.encode(), max(0, len(text) - _SEARCHED_BYTES))) >= 0:
            line = text[text.rfind(b"\n", 0, found) + 1 : text.find(b"\n", found) + 1 or None]
            logged = object_of(parsed(line.decode()), "payload")
            exit_code = _result(content_text(logged.get("output")))[1]
            return _ended_command(logged) if exit_code is None else {"exit_code": exit_code}
    return {}


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    rollout, call_id = text_of(payload, "transcript_path"), text_of(payload, "tool_use_id")
    ended = _logged_end(rollout, call_id) if call.name == "Bash" else {}
    return content_text(payload.get("tool_response")), False, ended


def _typed_text(text: str) -> str:
    """An editor puts the open files in front of the person's words."""
    return "" if _NOT_TYPED.match(text.lstrip()) else text.rpartition("## My request for Codex:")[2].strip()


class _Rollout:
    """A command may show as a call and its output, as an event at its end, or as both. The first end counts.

    A script, which present models use to call tools, leaves only the events.
    """

    def __init__(self, name: str) -> None:
        self._talk = Conversation(TOOLS, name)
        self._forked_from: object = None
        # Calls whose output is still to come, and the call that started each process that still runs.
        self._open: dict[object, Call] = {}
        self._processes: dict[str, tuple[object, Call]] = {}
        self._ended: set[object] = set()

    def records(self, entry: Json) -> Iterator[Json]:
        kind, payload = entry.get("type"), object_of(entry, "payload") or entry
        self._talk.at(None, entry.get("timestamp") or self._talk.common.get("timestamp"))
        if kind == "session_meta" or (kind is None and "instructions" in entry):
            yield from self._session(payload)
        elif kind == "turn_context":
            self._talk.works_in(payload.get("cwd"))
        elif kind == "compacted":
            yield from self._talk.is_compacted()
        elif kind == "event_msg":
            yield from self._event(payload)
        else:
            yield from self._item(payload)

    def end(self) -> list[Json]:
        return self._talk.stops()

    def _session(self, meta: Json) -> Iterator[Json]:
        # A fork repeats the header of the session that it came from.
        if meta.get("id") == self._forked_from:
            return
        yield from self._talk.stops()
        parent = at(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
        talk = Conversation(TOOLS, str(parent or meta.get("id")))
        talk.works_in(meta.get("cwd"), text_of(meta, "git", "repository_url"))
        self._talk = talk.sub_agent(meta.get("id")) if parent else talk
        self._forked_from = meta.get("forked_from_id")
        self._talk.at(None, meta.get("timestamp"))

    def _event(self, event: Json) -> Iterator[Json]:
        talk, kind = self._talk, event.get("type")
        if ended := _ended_command(event):
            if ended.get("source") != "user_shell" and ended.get("status") != "declined":
                folder = unquote(text_of(ended, "cwd").removeprefix("file://"))
                call = Call("Bash", {"command": ended.get("command"), "workdir": folder})
                yield from self._ends(ended["call_id"], call, text_of(ended, "aggregated_output"), ended)
        elif kind == "patch_apply_end":
            yield from self._patched(event.get("call_id"), event)
        elif kind == "item_completed" and at(event, "item", "type") == "FileChange":
            yield from self._patched(event["item"].get("id"), event["item"])
        elif kind == "token_count" and (used := object_of(event, "info", "total_token_usage")):
            talk.costs("so far", used.get("total_tokens", 0) - used.get("cached_input_tokens", 0))
        elif kind == "turn_aborted":
            talk.is_interrupted()
        elif kind == "error":
            talk.fails()
        elif kind == "task_complete":
            yield from talk.stops()

    def _item(self, item: Json) -> Iterator[Json]:
        kind, call_id = item.get("type"), item.get("call_id")
        if kind == "message":
            yield from self._message(item)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            name = text_of(item, "name") or "local_shell"
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            self._open[call_id] = TOOLS.call(name, arguments)
            yield from self._talk.calls(call_id, name, arguments)
        elif kind in ("function_call_output", "custom_tool_call_output") and call_id in self._open:
            yield from self._output(call_id, self._open.pop(call_id), content_text(item.get("output")))

    def _message(self, message: Json) -> Iterator[Json]:
        texts = [text_of(part, "text") for part in list_of(message, "content")]
        if message.get("role") == "assistant":
            self._talk.says("\n".join(texts))
        elif message.get("role") == "user":
            for text in texts:
                if folder := text.startswith("<environment_context>") and _FOLDER.search(text):
                    self._talk.works_in(folder[1])
                elif command := _PERSONS_COMMAND.match(text):
                    yield from self._talk.person_runs(command[1])
            yield from self._talk.is_prompted("\n".join(map(_typed_text, texts)))

    def _output(self, call_id: object, call: Call, text: str) -> Iterator[Json]:
        if call.name == "exec":
            # A patch that does not apply leaves no event.
            error, patch = (
                text.partition("Script error:\n")[2],
                _PATCH_IN_SCRIPT.search(text_of(call.input, "input")),
            )
            if patch and error.startswith(_PATCH_REFUSED):
                yield from self._ends(call_id, Call("Patch", {"patch": parsed(patch[0])}), error)
            return
        if call.name == "write_stdin":
            # It waits for a process, and its text continues that of the call that started it.
            call_id, call = self._processes.pop(str(call.input.get("session_id")), (None, call))
            if call_id is None:
                return
        output, exit_code = _result(text)
        if running := (header := _HEADER.match(text)) and _RUNNING.search(header[1]):
            self._processes[running[1]] = call_id, replace(call, text=call.text + output)
        else:
            yield from self._ends(call_id, call, call.text + output, {"exit_code": exit_code})

    def _ends(self, call_id: object, call: Call, text: str, result: Json | None = None) -> list[Json]:
        if call_id in self._ended:
            return []
        self._ended.add(call_id)
        return self._talk.tells(TOOLS.finish(call, text, result=result))

    def _patched(self, call_id: object, event: Json) -> list[Json]:
        """The event names each file by its full path, which the patch itself may not."""
        if (
            call_id in self._ended
            or event.get("success") is False
            or event.get("status") in ("failed", "declined")
        ):
            return []
        sections = []
        for path, change in object_of(event, "changes").items():
            if change.get("type") == "add":
                lines = text_of(change, "content").removesuffix("\n").split("\n")
                sections += [f"*** Add File: {path}", *(f"+{line}" for line in lines)]
            elif change.get("type") == "delete":
                sections.append(f"*** Delete File: {path}")
            else:
                move = [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
                sections += [
                    f"*** Update File: {path}",
                    *move,
                    text_of(change, "unified_diff").removesuffix("\n"),
                ]
        return self._ends(call_id, Call("Patch", {"patch": "\n".join(sections)}), "")


LOG = EntryLog(opens_with(_SIGN), _Rollout)
AGENT = Agent(
    name="codex",
    title="Codex CLI",
    program="codex",
    events={
        "SessionStart": Event(Phase.START, "context for_person"),
        "UserPromptSubmit": Event(Phase.PROMPT, "context for_person"),
        "PreToolUse": Event(Phase.BEFORE_TOOL, "context for_person deny"),
        "PostToolUse": Event(Phase.AFTER_TOOL, "context for_person"),
        "Stop": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "Interrupt": Event(Phase.STOP, stop=Stop.FAILURE),
        "SubagentStop": Event(Phase.STOP, stop=Stop.SUB_AGENT),
        "SessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=_outcome,
    typed_text=_typed_text,
    home=Folder(".codex", "CODEX_HOME"),
    user_file="hooks.json",
    project_file=".codex/hooks.json",
    after_install="Codex runs new hooks only once you have reviewed them: type /hooks in it.",
    logs=("sessions/**/rollout-*.jsonl*", "archived_sessions/**/rollout-*.jsonl*"),
)
