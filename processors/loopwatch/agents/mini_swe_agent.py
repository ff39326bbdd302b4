"""mini-swe-agent's `.traj.json`: the model gives a shell command, and the next message holds its result."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from loopwatch.agents.logs import DocumentLog
from loopwatch.agents.tools import TIMEOUT_EXIT_CODE, at, content_text
from loopwatch.events.json_codec import Json

_OPENING = re.compile(
    r'\{\s*"info"\s*:\s*\{\s*"(?:exit_status|model_stats|config|mini_version|submission)"'
    r'|\{\s*"trajectory_format"\s*:\s*"mini'
    r'|\{\s*"instance_id"\s*:\s*"[^"]*"\s*,\s*"(?:info|messages|trajectory_format)"'
)
_MESSAGES = re.compile(r'(?:\{\s*"messages"\s*:\s*)?\[\s*\{\s*"(?:role|content)"')
_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
_TIMED_OUT = re.compile(r"</command> timed out and has been killed|<exception>[^<]*timed out")
_CUT_TAGS = re.compile(r"</?output_(?:head|tail)>\n?|<elided_chars>[^<]*</elided_chars>")


def _recognises(head: str) -> bool:
    is_chat = bool(_MESSAGES.match(head)) and ("<returncode>" in head or "mini-swe-agent" in head)
    return is_chat or (bool(_OPENING.match(head)) and '"trajectory":' not in head)


def _records(document: Any, name: str) -> Iterator[Json]:
    # The first releases wrote the bare list.
    messages = document if isinstance(document, list) else document["messages"]
    common = {"session_id": name, "root": at(document, "info", "config", "environment", "cwd") or None}
    commands: list[str] = []
    has_task = False
    for message in messages:
        role, text = message.get("role"), content_text(message.get("content"))
        time = message.get("timestamp") or at(message, "extra", "timestamp")
        if time := time or at(message, "extra", "response", "created"):
            common["timestamp"] = time
        if role == "assistant":
            commands = _commands(message, text)
        elif commands and (result := _result(text)):
            yield common | {"tool": "Bash", "actor": "agent", "command": commands.pop(0)} | result
        elif role == "user" and not has_task:
            has_task = True
            yield common | {"tool": "Prompt", "actor": "user", "text": text}


def _commands(message: Json, text: str) -> list[str]:
    if actions := at(message, "extra", "actions"):
        return [str(at(action, "command") or action) for action in actions]
    commands = []
    for call in message.get("tool_calls") or []:
        with suppress(ValueError, TypeError):
            commands.append(str(at(json.loads(at(call, "function", "arguments")), "command") or ""))
    return commands or [fenced.strip() for fenced in _FENCE.findall(text)[:1]]


def _result(text: str) -> Json | None:
    """None for a message that is no command's result, such as a complaint about the reply's format."""
    if text.startswith("{"):
        with suppress(ValueError, KeyError):
            fields = json.loads(text)
            parts = (fields.get(key) for key in ("output", "output_head", "output_tail", "exception_info"))
            return {"output": "\n".join(filter(None, parts)), "exit_code": fields["returncode"]}
    before, is_whole, output = text.partition("<output>")
    if not is_whole or "<output_head>" in before:
        before, _, output = text.partition("<output_head>")
        output = _CUT_TAGS.sub("", output)
    else:
        output = output.rpartition("</output>")[0]
    stated = _RETURN_CODE.search(before)
    exit_code = TIMEOUT_EXIT_CODE if _TIMED_OUT.search(before) else int(stated[1]) if stated else None
    return None if exit_code is None else {"output": output.removeprefix("\n"), "exit_code": exit_code}


LOG = DocumentLog(_recognises, _records)
