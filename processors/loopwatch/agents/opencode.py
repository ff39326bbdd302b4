"""OpenCode: its tools, its plugin and its sessions.

It has no command hooks, so `opencode_plugin.js` makes the calls. A session is a list of parts. They are read
from its database, from `opencode export`, or from rows that carry their message's `_role`, `_cwd` and `_ts`.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from importlib.resources import files

from loopwatch.agents import tools
from loopwatch.agents.hooks import Agent, Event, Folder, Phase, Stop
from loopwatch.agents.logs import Conversation, Database, EntryLog, opens_with
from loopwatch.agents.tools import (
    OWN_WORDS,
    Call,
    Tools,
    at,
    list_of,
    object_of,
    parsed,
    text_of,
    without_tag,
)
from loopwatch.events.json_codec import Json

_NEVER_RAN = re.compile(
    rf"(?:Error: )?(?:The user (?:rejected|dismissed|has specified a rule)"
    rf"|Tool execution aborted|{OWN_WORDS})"
)
_FEEDBACK = re.compile(r"with the following feedback:(.*)", re.DOTALL)
_MISUSED = re.compile(r"The \w+ tool was called with invalid arguments")
_TIMED_OUT = re.compile(r"terminated command after exceeding timeout")

_SESSIONS = "SELECT id, parent_id, directory FROM session ORDER BY time_created, id"
_PARTS = """
SELECT part.id, part.time_created, part.data, json_extract(message.data, '$.role'),
    json_extract(message.data, '$.error.name')
FROM part JOIN message ON message.id = part.message_id
WHERE part.session_id = ? AND json_valid(message.data) ORDER BY message.time_created, message.id, part.id
"""


def _tool_records(call: Call) -> list[Json]:
    call.text = without_tag(call.text, "system-reminder").rstrip("\n")
    if call.failed and _NEVER_RAN.match(call.text):
        return tools.rejection(feedback[1] if (feedback := _FEEDBACK.search(call.text)) else "")
    if call.failed and _MISUSED.match(call.text):
        return [{"tool": "invalid_call", "actor": "agent", "input": call.input, "error": call.text}]
    if call.failed:
        return tools.plain_records(call)
    if call.name == "Bash":
        return _command(call)
    if call.name in ("Edit", "Write") and call.path:
        before, after = (at(call.result, "filediff", key) for key in ("before", "after"))
        return tools.changed_file(call, before, after, is_new=call.result.get("exists") is False)
    return tools.plain_records(call)


def _command(call: Call) -> list[Json]:
    exit_code = call.result.get("exit")
    if exit_code is None:
        if "User aborted the command" in call.text[-300:]:
            return tools.command_records(call)
        exit_code = tools.TIMEOUT_EXIT_CODE if _TIMED_OUT.search(call.text[-500:]) else None
    return tools.command_records(call, "" if call.text == "(no output)" else call.text, exit_code)


TOOLS = Tools(
    names={
        **dict.fromkeys(["bash", "shell"], "Bash"),
        **dict.fromkeys(["edit", "multiedit"], "Edit"),
        **dict.fromkeys(["apply_patch", "patch"], "Patch"),
        "write": "Write",
        "read": "Read",
        "task": "Agent",
    },
    records=_tool_records,
    harmless=frozenset({"glob", "list", "webfetch", "websearch", "todowrite", "todoread", "skill"}),
    searching=frozenset({"grep", "lsp", "codesearch"}),
    asking=frozenset({"question", "plan_exit"}),
)


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    if payload["hook_event_name"] == "PostToolUseFailure":
        return text_of(payload, "error"), True, None
    return text_of(payload, "tool_response", "output"), False, at(payload, "tool_response", "metadata")


def _typed_text(text: str) -> str:
    """`opencode run` puts its argument in quotes."""
    return unquoted if isinstance(unquoted := parsed(text.strip()), str) else text


def _plugin(command: str) -> str:
    source = files("loopwatch.agents").joinpath("opencode_plugin.js").read_text()
    return source.replace('const COMMAND = "";', f"const COMMAND = {json.dumps(command)};")


def _part_records(talk: Conversation, part: Json, role: object, error: object) -> Iterator[Json]:
    """`error` names what ended the part's message."""
    kind, state = part.get("type"), object_of(part, "state")
    if kind == "text" and not part.get("synthetic"):
        if role == "user":
            yield from talk.is_prompted(_typed_text(text_of(part, "text")))
        else:
            talk.says(text_of(part, "text"))
    elif kind == "tool" and state.get("status") in ("completed", "error"):
        yield from talk.calls(None, text_of(part, "tool"), state.get("input"))
        text = text_of(state, "error") or text_of(state, "output")
        yield from talk.gets(None, text, state["status"] == "error", state.get("metadata"))
    elif kind == "step-finish":
        used = object_of(part, "tokens")
        talk.costs(None, used.get("input"), used.get("output"), at(used, "cache", "write"))
    elif kind == "compaction":
        yield from talk.is_compacted()
    if error == "MessageAbortedError":
        talk.is_interrupted()
    elif error:
        talk.fails()


def _conversation(session_id: object, parent_id: object, folder: object) -> Conversation:
    talk = Conversation(TOOLS, str(parent_id or session_id))
    talk.works_in(folder)
    return talk.sub_agent(session_id) if parent_id else talk


def _database_records(database: sqlite3.Connection) -> Iterator[Json]:
    for session_id, parent_id, folder in database.execute(_SESSIONS).fetchall():
        talk = _conversation(session_id, parent_id, folder)
        for part_id, time_ms, part, role, error in database.execute(_PARTS, [session_id]):
            talk.at(part_id, time_ms)
            yield from _part_records(talk, object_of(parsed(part)), role, error)
        yield from talk.stops()


class _Exported:
    def __init__(self, name: str) -> None:
        self._name = name
        self._talks: dict[object, Conversation] = {}

    def records(self, entry: Json) -> Iterator[Json]:
        if "info" in entry:
            yield from self._session(entry)
            return
        session = entry.get("sessionID") or entry.get("_session_id") or self._name
        talk = self._talks.setdefault(session, Conversation(TOOLS, str(session)))
        talk.works_in(entry.get("_cwd"))
        talk.at(entry.get("id"), entry.get("_ts"))
        yield from _part_records(talk, entry, entry.get("_role"), at(entry, "_error", "name"))

    def end(self) -> list[Json]:
        return [stop for talk in self._talks.values() for stop in talk.stops()]

    def _session(self, export: Json) -> Iterator[Json]:
        talk = _conversation(*(at(export, "info", key) for key in ("id", "parentID", "directory")))
        for message in list_of(export, "messages"):
            about = object_of(message, "info")
            for part in list_of(message, "parts"):
                talk.at(part.get("id"), at(part, "state", "time", "end") or at(about, "time", "created"))
                yield from _part_records(talk, part, about.get("role"), at(about, "error", "name"))
        yield from talk.stops()


_ARE_ROWS = opens_with('"_role" : "(?:user|assistant)"')
_IS_EXPORT = opens_with(r'"info" : \{', '"directory" :', r'"time" : \{', '"messages" :')
LOG = EntryLog(lambda head: _ARE_ROWS(head) or _IS_EXPORT(head), _Exported)
DATABASE = Database(frozenset({"session", "message", "part"}), _database_records)
AGENT = Agent(
    name="opencode",
    title="OpenCode",
    program="opencode",
    events={
        "SessionStart": Event(Phase.START, "context for_person"),
        "UserPromptSubmit": Event(Phase.PROMPT, "context for_person"),
        "PreToolUse": Event(Phase.BEFORE_TOOL, "context for_person deny stop_run"),
        "PostToolUse": Event(Phase.AFTER_TOOL, "context for_person stop_run"),
        "PostToolUseFailure": Event(Phase.AFTER_TOOL, "context for_person stop_run"),
        "Stop": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "StopFailure": Event(Phase.STOP, stop=Stop.FAILURE),
        "SubagentStop": Event(Phase.STOP, stop=Stop.SUB_AGENT),
    },
    tools=TOOLS,
    outcome=_outcome,
    typed_text=_typed_text,
    home=Folder(".config/opencode", "XDG_CONFIG_HOME", "opencode"),
    user_file="plugins/loopwatch.js",
    project_file=".opencode/plugins/loopwatch.js",
    plugin=_plugin,
    logs=("opencode*.db",),
    log_folder=Folder(".local/share/opencode", "XDG_DATA_HOME", "opencode"),
)
