"""Qwen Code: its tools, its hooks and its chat records. It has Gemini CLI's tools and Claude Code's hooks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from loopwatch.agents import gemini_cli, tools
from loopwatch.agents.hooks import Agent, Event, Folder, Phase, Stop, claude_reply
from loopwatch.agents.logs import Conversation, EntryLog, opens_with
from loopwatch.agents.tools import OWN_WORDS, Call, at, list_of, object_of, text_of
from loopwatch.events.json_codec import Json

_EXIT_CODE = re.compile(r"-?\d{1,9}")
_TIMED_OUT = re.compile(r"Command timed out")
_NEVER_RAN = re.compile(rf"\[Operation Cancelled\]|User cancelled|{OWN_WORDS}")


def _tool_records(call: Call) -> list[Json]:
    call.text = call.text.partition(f"\n\n{OWN_WORDS}")[0]
    if call.failed and _NEVER_RAN.match(call.text):
        return []
    if call.name != "Bash":
        return gemini_cli.tool_records(call)
    report, _, ending = call.text.rpartition("\nExit Code: ")
    if call.text.startswith("Command: ") and report:
        output, _, error = report.partition("\nOutput: ")[2].rpartition("\nError: ")
        output = "\n".join(text for text in (output, error) if text not in ("(empty)", "(none)"))
        # A command that a signal ended has no code.
        return tools.command_records(call, output, int(code[0]) if (code := _EXIT_CODE.match(ending)) else 1)
    if _TIMED_OUT.match(call.text):
        return tools.command_records(call, call.text, tools.TIMEOUT_EXIT_CODE)
    has_failed = call.failed and not call.text.startswith("Command was cancelled")
    return tools.plain_records(call) if has_failed else tools.command_records(call)


TOOLS = replace(
    gemini_cli.TOOLS,
    names={**gemini_cli.TOOLS.names, "edit": "Edit", "agent": "Agent", "task": "Agent"},
    records=_tool_records,
    harmless=gemini_cli.TOOLS.harmless | {"todo_write", "web_search", "tool_search"},
    asking=frozenset({"ask_user_question", "exit_plan_mode"}),
)


def _standard(payload: Json) -> Json | None:
    if payload.get("hook_event_name") != "UserPromptSubmit":
        return payload
    # It also fires, with no text, before each request that follows a tool.
    prompt = payload.get("submitted_prompt") or payload.get("prompt")
    return payload | {"prompt": prompt} if prompt else None


def _outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    if payload["hook_event_name"] != "PostToolUseFailure":
        return gemini_cli.outcome(payload, call)
    return "[Operation Cancelled]" if payload.get("is_interrupt") else text_of(payload, "error"), True, None


class _Chat:
    def __init__(self, name: str) -> None:
        self._name = name
        self._talks: dict[object, Conversation] = {}

    def records(self, entry: Json) -> Iterator[Json]:
        session, kind = str(entry.get("sessionId") or self._name), entry.get("type")
        talk = self._talks.setdefault(session, Conversation(TOOLS, session, text_of(entry, "cwd")))
        talk.at(entry.get("uuid"), entry.get("timestamp"))
        parts = list_of(entry, "message", "parts")
        texts = [text_of(part, "text") for part in parts if not at(part, "thought")]
        if kind == "user" and not entry.get("subtype"):
            # Later parts hold the files that it names, and what hooks added.
            yield from talk.is_prompted(gemini_cli.typed_text(next(iter(texts), "")))
        elif kind == "assistant":
            talk.says("\n".join(texts))
            used = object_of(entry, "usageMetadata")
            talk.costs(None, used.get("totalTokenCount", 0) - used.get("cachedContentTokenCount", 0))
        elif entry.get("subtype") == "chat_compression":
            yield from talk.is_compacted()
        for part in parts:
            if call := object_of(part, "functionCall"):
                yield from talk.calls(call.get("id"), text_of(call, "name"), call.get("args"))
            elif result := object_of(part, "functionResponse"):
                error, output = (text_of(result, "response", key) for key in ("error", "output"))
                kept = at(entry, "toolCallResult", "resultDisplay")
                yield from talk.gets(result.get("id"), error or output, bool(error), kept)

    def end(self) -> list[Json]:
        return [stop for talk in self._talks.values() for stop in talk.stops()]


LOG = EntryLog(opens_with('"uuid" :', '"sessionId" :', r'"parts" : \[|"systemPayload" :'), _Chat)
AGENT = Agent(
    name="qwen-code",
    title="Qwen Code",
    program="qwen",
    events={
        "SessionStart": Event(Phase.START, "context"),
        "UserPromptSubmit": Event(Phase.PROMPT, "context"),
        "PreToolUse": Event(Phase.BEFORE_TOOL, "deny ask"),
        "PostToolUse": Event(Phase.AFTER_TOOL, "context"),
        "PostToolUseFailure": Event(Phase.AFTER_TOOL, "context"),
        # Only here does it show a message to the person.
        "Stop": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "StopFailure": Event(Phase.STOP, stop=Stop.FAILURE),
        "SubagentStop": Event(Phase.STOP, stop=Stop.SUB_AGENT),
        "SessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=_outcome,
    standard=_standard,
    typed_text=gemini_cli.typed_text,
    reply_fields=lambda call, reply: claude_reply(call, gemini_cli.without_angle_brackets(reply)),
    home=Folder(".qwen", "QWEN_HOME"),
    user_file="settings.json",
    project_file=".qwen/settings.json",
    # Old versions count in milliseconds, and new ones do so from 1,000 up.
    hook_entry=gemini_cli.hook_entry,
    logs=("projects/*/chats/*.jsonl",),
)
