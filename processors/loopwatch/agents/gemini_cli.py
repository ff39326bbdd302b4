"""Gemini CLI: its tools, its hooks and its chat records."""

import re
from collections.abc import Iterator
from dataclasses import replace

from loopwatch.agents import tools
from loopwatch.agents.hooks import (
    BEFORE_COMPACTION,
    Agent,
    Event,
    Folder,
    HookCall,
    Phase,
    Reply,
    Stop,
    claude_reply,
)
from loopwatch.agents.logs import Conversation, EntryLog, opens_with
from loopwatch.agents.tools import OWN_WORDS, Call, Tools, at, content_text, object_of, text_of, without_tag
from loopwatch.events.json_codec import Json

_WRAPPED = re.compile(r"<untrusted_context[^>]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_NEVER_RAN = re.compile(r"Tool execution (?:blocked|denied)|\[Operation Cancelled\]|Agent execution stopped")
_UNFINISHED = re.compile(r"Command (?:was (?:\w+ )?cancell?ed|moved to background|is running in)")
# What follows a command's output, one a line. The exit code is left out when it is 0.
_TRAILER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (\S.*)")
_ESCAPES = r"(As in JSON, \u003c and \u003e stand for the less-than and greater-than signs.)"
_QUOTATION_MARK = re.compile(r"^>(?= |$)", re.MULTILINE)
_WORKSPACE = re.compile(r"Workspace Directories:\**\s*+- (.+)|working in the directory: (.+)")

# An amended replacement no longer says what the agent wanted to replace, but the call before it did.
_proposals: dict[tuple[str, str], Json] = {}
_MAX_PROPOSALS = 32


def tool_records(call: Call) -> list[Json]:
    call.text = wrapped[1] if (wrapped := _WRAPPED.match(call.text)) else call.text
    call.text = call.text.partition(f"\n\n{OWN_WORDS}")[0]
    if call.failed and _NEVER_RAN.match(call.text):
        return []
    if call.name == "Bash":
        return _command(call)
    if call.failed or call.name not in ("Edit", "Write") or not call.path:
        return tools.plain_records(call)
    before, after = (tools.first_text(call.result, (key,)) for key in ("originalContent", "newContent"))
    edit = tools.changed_file(call, before, after, is_new="originalContent" in call.result and not before)
    if not call.input.get("modified_by_user"):
        return edit
    proposal = tools.first_text(call.input, ("ai_proposed_content",))
    if call.name == "Edit":
        proposal = tools.content_after(before, Call("Edit", object_of(call.input, "proposed")).proposed())
    return [one | {"actor": "unknown"} for one in edit] if proposal is None else tools.amended(edit, proposal)


def _command(call: Call) -> list[Json]:
    if _UNFINISHED.match(call.text):
        return tools.command_records(call)
    lines, stated = call.text.rstrip("\n").split("\n"), {}
    while lines and (trailer := _TRAILER.fullmatch(lines[-1])) and trailer[1] not in stated:
        stated[trailer[1]] = trailer[2]
        lines.pop()
    output = "\n".join(lines).removeprefix("Output: ")
    if code := re.fullmatch(r"-?\d{1,9}", stated.get("Exit Code", "")):
        exit_code = int(code[0])
    else:
        exit_code = int(call.failed or stated.get("Signal", "0") not in ("0", "(none)"))
    return tools.command_records(call, "" if output == "(empty)" else output, exit_code)


TOOLS = Tools(
    names={
        "run_shell_command": "Bash",
        "replace": "Edit",
        "write_file": "Write",
        "read_file": "Read",
        "invoke_agent": "Agent",
    },
    records=tool_records,
    harmless=frozenset(
        {"glob", "list_directory", "web_fetch", "google_web_search", "write_todos", "update_topic"}
    ),
    searching=frozenset({"grep_search", "search_file_content", "read_many_files"}),
    asking=frozenset({"ask_user", "exit_plan_mode"}),
)


def typed_text(prompt: str) -> str:
    """A hook's words may stand in front of the prompt, and the files that it names with `@` follow it."""
    for tag in ("hook_context", "session_context", "system_note"):
        prompt = without_tag(prompt, tag)
    return prompt.partition("--- Content from referenced files ---")[0].strip()


def _standard(payload: Json) -> Json:
    arguments = object_of(payload, "tool_input")
    key = text_of(payload, "session_id"), text_of(arguments, "file_path").rpartition("/")[2]
    if arguments.get("modified_by_user"):
        payload = payload | {"tool_input": arguments | {"proposed": _proposals.get(key)}}
    elif payload.get("tool_name") == "replace":
        _proposals[key] = arguments
        if len(_proposals) > _MAX_PROPOSALS:
            del _proposals[next(iter(_proposals))]
    return payload | {"last_assistant_message": payload.get("prompt_response")}


def outcome(payload: Json, call: Call) -> tuple[str, bool, object]:
    response = object_of(payload, "tool_response")
    text = content_text(response.get("llmContent"))
    error = text_of(response, "error", "message") or text_of(response, "error")
    return (
        (text or error) if call.name == "Bash" else (error or text),
        bool(error),
        response.get("returnDisplay"),
    )


def without_angle_brackets(reply: Reply) -> Reply:
    """It would write them as `&lt;` and `&gt;`, which quoted code may hold in its own right."""
    text = _QUOTATION_MARK.sub("|", reply.context)
    escaped = text.replace("<", r"\u003c").replace(">", r"\u003e")
    return replace(reply, context=text if escaped == text else f"{escaped}\n{_ESCAPES}")


def hook_entry(event: str, command: str) -> Json:
    # With the trigger `auto`, PreCompress fires before every request, whether or not anything is compressed.
    matcher = {"matcher": "manual"} if event == "PreCompress" else {}
    return matcher | {"hooks": [{"type": "command", "command": command, "timeout": 10_000}]}


def _reply_fields(call: HookCall, reply: Reply) -> Json:
    if call.error and reply.context:
        # Context is dropped after a tool's error, but a denial's reason takes the error's place.
        reply = replace(reply, context="", deny=f"{call.error}\n\n{reply.context}")
    fields = claude_reply(call, replace(without_angle_brackets(reply), deny="", ask="", send_back=""))
    if reason := reply.deny or reply.send_back:
        return fields | {"decision": "deny", "reason": reason}
    return fields | {"decision": "ask", "systemMessage": reply.ask} if reply.ask else fields


class _Chat:
    """A message is written again whenever it grows. Older versions wrote one object with all of them."""

    def __init__(self, name: str) -> None:
        self._talk = Conversation(TOOLS, name)
        self._seen: set[object] = set()

    def records(self, entry: Json) -> Iterator[Json]:
        if "projectHash" in entry:
            self._talk.common["session_id"] = str(entry.get("sessionId"))
            self._talk.is_sub_agent = entry.get("kind") == "subagent"
        for message in entry.get("messages") or at(entry, "$set", "messages") or [entry]:
            yield from self._message(message)

    def end(self) -> list[Json]:
        return self._talk.stops()

    def _message(self, message: Json) -> Iterator[Json]:
        talk, kind, is_new = self._talk, message.get("type"), self._is_new(message.get("id"))
        talk.at(message.get("id"), message.get("timestamp"))
        content = message.get("displayContent") or message.get("content")
        parts = content if isinstance(content, list) else [{"text": content}]
        text = "\n".join(text_of(part, "text") for part in parts if not at(part, "thought"))
        if kind == "user" and is_new:
            if workspace := _WORKSPACE.search(text):
                talk.works_in((workspace[1] or workspace[2]).strip())
            is_summary = text.lstrip().startswith("<state_snapshot>")
            yield from talk.is_compacted() if is_summary else talk.is_prompted(typed_text(text))
        elif kind == "gemini":
            if is_new:
                talk.says(text)
                used = object_of(message, "tokens")
                talk.costs(None, used.get("total", 0) - used.get("cached", 0))
            for call in message.get("toolCalls") or []:
                yield from self._call(call, message.get("timestamp"))
        elif kind == "error":
            talk.fails()
        elif kind == "info" and text.startswith("Request cancelled"):
            talk.is_interrupted()

    def _call(self, call: Json, timestamp: object) -> Iterator[Json]:
        if call.get("status") == "cancelled" and self._is_new(call.get("id")):
            self._talk.is_interrupted()
        elif call.get("status") in ("success", "error") and self._is_new(call.get("id")):
            response = object_of((call.get("result") or [{}])[0], "functionResponse", "response")
            text = without_tag(text_of(response, "error") or text_of(response, "output"), "hook_context")
            self._talk.at(call.get("id"), call.get("timestamp") or timestamp)
            yield from self._talk.calls(None, text_of(call, "name"), call.get("args"))
            yield from self._talk.gets(None, text, call["status"] == "error", call.get("resultDisplay"))

    def _is_new(self, key: object) -> bool:
        is_new = key is None or key not in self._seen
        self._seen.add(key)
        return is_new


LOG = EntryLog(opens_with('"projectHash" :', '"sessionId" :'), _Chat)
AGENT = Agent(
    name="gemini-cli",
    title="Gemini CLI",
    program="gemini",
    events={
        "SessionStart": Event(Phase.START, "context for_person"),
        "BeforeAgent": Event(Phase.PROMPT, "context for_person"),
        "BeforeTool": Event(Phase.BEFORE_TOOL, "for_person deny ask stop_run"),
        "AfterTool": Event(Phase.AFTER_TOOL, "context for_person stop_run"),
        "AfterAgent": Event(Phase.STOP, "for_person send_back", Stop.TURN),
        "PreCompress": BEFORE_COMPACTION,
        "SessionEnd": Event(Phase.STOP, stop=Stop.SESSION),
    },
    tools=TOOLS,
    outcome=outcome,
    standard=_standard,
    typed_text=typed_text,
    reply_fields=_reply_fields,
    home=Folder(".gemini", "GEMINI_CLI_HOME", ".gemini"),
    user_file="settings.json",
    project_file=".gemini/settings.json",
    hook_entry=hook_entry,
    after_install="Gemini CLI runs no hook in a folder that you have not trusted.",
    logs=("tmp/*/chats/**/*.json*",),
)
