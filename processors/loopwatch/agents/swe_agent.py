"""SWE-agent's `.traj`: steps of an action and its observation. It records no exit codes."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from loopwatch.agents.logs import DocumentLog
from loopwatch.agents.tools import TIMEOUT_EXIT_CODE, object_of
from loopwatch.events.json_codec import Json

_OPENING = re.compile(r'\{\s*(?:"environment"\s*:\s*"[^"]*"\s*,\s*)?"(?:trajectory|history)"\s*:\s*\[')
_OTHER_OPENING = re.compile(r'\{\s*"(?:info|replay_config)"')
_VIEWERS = ("open", "goto", "scroll_up", "scroll_down", "set_cursors", "filemap")
_SEARCHES = ("find_file", "search_dir", "search_file", "submit", "exit_cost", "exit_error", "exit_context")
_RANGE = re.compile(r"edit (\d{1,9}):\d+")
_REFUSAL = re.compile(
    r"\s*(?:Your proposed edit has introduced|Your edit was not applied|No replacement was performed|Usage: "
    r"|No file open|Error: |Invalid `|The path \S+ (?:does not exist|is not an absolute)|File already exists"
    r"|Parameter `\w+` is required|Your search and replace strings are the same"
    r"|The path \S+ is a directory|The parent directory \S+ does not exist|No edit history found)"
)
_LINT_ERRORS = re.compile(r"^- (.+)", re.MULTILINE)
_TIMED_OUT = re.compile(r"EXECUTION TIMED OUT|was cancelled because it took more than")


def _recognises(head: str) -> bool:
    return bool(_OPENING.match(head) or (_OTHER_OPENING.match(head) and '"trajectory":' in head))


def _records(document: Json, name: str) -> Iterator[Json]:
    root = None
    for step in document.get("trajectory") or _steps_of_history(document.get("history") or []):
        state = _state(step.get("state"))
        root = root or state.get("working_dir")
        open_file = state.get("open_file")
        observation = str(step.get("observation") or "").replace("\r\n", "\n")
        if action := str(step.get("action") or "").strip():
            record = _record(action, observation, None if open_file == "n/a" else open_file)
            yield {"session_id": name, "root": root, "actor": "agent"} | record


def _steps_of_history(history: list[Json]) -> Iterator[Json]:
    """Demonstrations may hold only the messages."""
    for message, answer in pairwise(history):
        if message.get("action"):
            yield {"action": message["action"], "observation": answer.get("content")}


def _state(state: Any) -> Json:
    if isinstance(state, str):
        with suppress(ValueError):
            state = json.loads(state)
    return object_of(state)


def _record(action: str, observation: str, open_file: str | None) -> Json:
    name = action.split(maxsplit=1)[0]
    if name in ("edit", "insert", "create", "str_replace_editor"):
        edit = (
            _editor_call(_words(action)) if name == "str_replace_editor" else _edit(name, action, open_file)
        )
        if edit and _REFUSAL.match(observation):
            return edit | {"error": _reason(action, observation)}
        if edit:
            return edit
    if name in (*_VIEWERS, "str_replace_editor"):
        return {"tool": "Read", "input": action, "output": observation}
    if name in _SEARCHES:
        return {"tool": name, "input": action, "output": observation}
    exit_code = TIMEOUT_EXIT_CODE if _TIMED_OUT.search(observation) else None
    return {"tool": "Bash", "command": action, "output": observation, "exit_code": exit_code}


def _edit(name: str, action: str, open_file: str | None) -> Json:
    edit = {"tool": "Edit", "file_path": open_file}
    if name == "create":
        return {"tool": "Write", "file_path": next(iter(_words(action)[1:]), None)}
    if _RANGE.match(action) or action.startswith("edit\n"):
        return edit | {"new_string": action.partition("\n")[2].rpartition("end_of_edit")[0]}
    keys = ("new_string",) if name == "insert" else ("old_string", "new_string")
    return edit | dict(zip(keys, _words(action)[1:], strict=False))


def _editor_call(words: list[str]) -> Json | None:
    if len(words) < 3 or words[1] == "view":
        return None
    options = dict(zip(words[3::2], words[4::2], strict=False))
    if words[1] == "create":
        return {"tool": "Write", "file_path": words[2], "content_after": options.get("--file_text")}
    old = options.get("--old_str")
    new = options.get("--new_str", None if old is None else "")
    return {"tool": "Edit", "file_path": words[2], "old_string": old, "new_string": new}


def _words(action: str) -> list[str]:
    try:
        return shlex.split(action)
    except ValueError:
        return action.split()


def _reason(action: str, observation: str) -> str:
    """The observation names no line, but `edit N:M` does."""
    first = observation.strip().partition("\n")[0].partition(" Please ")[0]
    reason = " ".join([first, *_LINT_ERRORS.findall(observation.partition("\nThis is how")[0])])
    lines = _RANGE.match(action)
    return (f"At line {lines[1]}: " if lines else "") + reason


LOG = DocumentLog(_recognises, _records)
