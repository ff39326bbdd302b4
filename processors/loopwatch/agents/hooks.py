"""A hook call and its reply, whichever agent made it.

Most agents have copied the shape of Claude Code's hooks, so that is the shape read and written here.
An agent's module says where it differs.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import orjson

from loopwatch.agents.tools import FILE_TOOLS, OWN_WORDS, Call, Tools, text_of
from loopwatch.events.json_codec import Json


class Phase(Enum):
    START = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    STOP = auto()


class Stop(Enum):
    TURN = auto()
    # The model's service failed, or the person interrupted.
    FAILURE = auto()
    SESSION = auto()
    SUB_AGENT = auto()


@dataclass(frozen=True)
class Tool:
    # Loopwatch's name for it.
    name: str
    # The same before and after the call.
    key: str
    # Unique in the session, where the agent gives one.
    call_id: str | None = None
    # The file that it names, if that is one. A patch may name several.
    path: str | None = None
    paths: tuple[str, ...] = ()
    command: str = ""
    # Where the command runs, if the call says. It may be relative to `cwd`.
    folder: str = ""
    # False if it is known to write no file but `paths`.
    writes_anywhere: bool = True
    in_background: bool = False
    # Its output may quote any file, also one that must not leave the machine.
    quotes_files: bool = False
    # A question or a plan: the agent is idle until the call ends.
    waits_for_person: bool = False


@dataclass(frozen=True)
class HookCall:
    session_id: str
    cwd: str
    phase: Phase
    tool: Tool | None = None
    # Tool usage as the agent told it: no common fields, nothing masked.
    records: list[Json] = field(default_factory=list)
    # Before a tool: the command or the edits that it asks for, in the same form.
    proposed: list[Json] = field(default_factory=list)
    # After a tool that failed: what the model is told.
    error: str = ""
    transcript: str = ""
    stop: Stop | None = None
    # The agent is stopping again after a hook sent it back.
    was_sent_back: bool = False
    # None if the agent does not say.
    background_tasks: int | None = None
    # Set when a sub-agent made the call.
    agent_id: str = ""
    # The agent's name for the event, and the fields of `Reply` that it can carry there.
    event: str = ""
    allows: frozenset[str] = frozenset()

    @property
    def background_is_over(self) -> bool:
        return self.background_tasks == 0


@dataclass(frozen=True)
class Reply:
    context: str = ""
    for_person: str = ""
    # Each of these holds its reason.
    deny: str = ""
    ask: str = ""
    stop_run: str = ""
    send_back: str = ""


class Event(NamedTuple):
    phase: Phase
    # Fields of `Reply`, separated by spaces.
    allows: str = ""
    stop: Stop | None = None
    is_compaction: bool = False


# For an agent that announces a compaction but takes no reply there. The advice goes with its next call.
BEFORE_COMPACTION = Event(Phase.START, is_compaction=True)


class Folder(NamedTuple):
    # From the home folder.
    usual: str
    # A variable that moves it, and the path from that variable's value.
    variable: str = ""
    relative: str = ""

    @property
    def path(self) -> Path:
        moved = os.environ.get(self.variable)
        return Path(moved, self.relative).expanduser() if moved else Path.home() / self.usual


def claude_reply(call: HookCall, reply: Reply) -> Json:
    specific: Json = {"additionalContext": reply.context} if reply.context else {}
    if reason := reply.deny or reply.ask:
        specific |= {
            "permissionDecision": "deny" if reply.deny else "ask",
            "permissionDecisionReason": reason,
        }
    fields: Json = {"hookSpecificOutput": {"hookEventName": call.event} | specific} if specific else {}
    if reply.for_person:
        fields["systemMessage"] = reply.for_person
    if reply.stop_run:
        fields |= {"continue": False, "stopReason": reply.stop_run}
    if reply.send_back:
        fields |= {"decision": "block", "reason": reply.send_back}
    return fields


def claude_hook(event: str, command: str) -> Json:
    return {"hooks": [{"type": "command", "command": command, "timeout": 10}]}


@dataclass(frozen=True, kw_only=True)
class Agent:
    """What differs between agents' hooks."""

    name: str
    title: str
    program: str
    events: Mapping[str, Event]
    tools: Tools
    # A finished call's text, whether it failed, and what else the agent kept.
    outcome: Callable[[Json, Call], tuple[str, bool, object]]
    # The payload in Claude Code's shape, or None if it is of no use.
    standard: Callable[[Json], Json | None] = lambda payload: payload
    # For an agent that also runs Claude Code's hooks: whether it sent this payload to one of those.
    poses_as_claude: Callable[[Json], bool] = lambda payload: False
    # The part of a prompt that the person wrote.
    typed_text: Callable[[str], str] = str.strip
    # A list is printed one object a line.
    reply_fields: Callable[[HookCall, Reply], Json | list[Json]] = claude_reply

    home: Folder
    # The file of hooks: from the agent's folder, and from a project's.
    user_file: str
    project_file: str
    # One entry of `hooks.EVENT` in that file, and the fields that the file needs besides.
    hook_entry: Callable[[str, str], Json] = claude_hook
    file_fields: Mapping[str, object] = field(default_factory=dict)
    # For an agent with no command hooks: the source of a plugin that runs the given command.
    plugin: Callable[[str], str] | None = None
    # A hook that fails makes it refuse the call, so ours must not fail even when Loopwatch is gone.
    fails_closed: bool = False
    # What the person must still do.
    after_install: str = ""
    # Where it keeps its logs: patterns from `log_folder`, or else from `home`.
    logs: tuple[str, ...] = ()
    log_folder: Folder | None = None

    def read(self, raw: Json) -> HookCall | None:
        """Return None for a call that Loopwatch has no use for."""
        payload = self.standard(raw) or {}
        name = text_of(payload, "hook_event_name")
        if (event := self.events.get(name)) is None:
            return None
        if event.phase is Phase.PROMPT and text_of(payload, "prompt").lstrip().startswith(OWN_WORDS):
            # The agent was sent back, and takes the reason as a prompt.
            return None
        session_id, cwd = text_of(payload, "session_id"), text_of(payload, "cwd")
        if not (session_id and cwd):
            raise ValueError("it has no `session_id` or no `cwd`")
        tasks = payload.get("background_tasks")
        call = HookCall(
            session_id,
            cwd,
            event.phase,
            records=self._records(event, payload),
            transcript=text_of(payload, "transcript_path"),
            stop=event.stop,
            was_sent_back=bool(payload.get("stop_hook_active")),
            background_tasks=len(tasks) if isinstance(tasks, list) else None,
            agent_id=text_of(payload, "agent_id"),
            event=name,
            allows=frozenset(event.allows.split()),
        )
        return (
            self._with_tool(call, payload) if event.phase in (Phase.BEFORE_TOOL, Phase.AFTER_TOOL) else call
        )

    def render(self, call: HookCall, reply: Reply) -> bytes:
        """As much of the reply as the agent can carry. Where it cannot ask the person, it refuses.

        Where it cannot show the person a message at a session's start, the model is asked to pass it on.
        """
        if "ask" not in call.allows:
            reply = replace(reply, deny=reply.deny or reply.ask)
        if call.phase is Phase.START and reply.for_person and "for_person" not in call.allows:
            request = f"Tell the user this, once, and go on with your task: {reply.for_person}"
            reply = replace(reply, context=f"{reply.context}\n\n{request}".lstrip())
        carried = {name: text for name, text in asdict(reply).items() if text and name in call.allows}
        fields = self.reply_fields(call, Reply(**carried)) if carried else []
        return b"\n".join(map(orjson.dumps, fields if isinstance(fields, list) else [fields]))

    def _records(self, event: Event, payload: Json) -> list[Json]:
        if event.phase is Phase.START:
            start = {"tool": "SessionStart", "actor": "tool"}
            is_compaction = event.is_compaction or payload.get("source") == "compact"
            return [start | {"input": "compact"} if is_compaction else start]
        if event.phase is Phase.PROMPT and not payload.get("agent_id"):
            return [{"tool": "Prompt", "actor": "user", "text": self.typed_text(text_of(payload, "prompt"))}]
        if event.stop is Stop.TURN:
            return [{"tool": "Stop", "actor": "agent", "text": text_of(payload, "last_assistant_message")}]
        return []

    def _with_tool(self, hook_call: HookCall, payload: Json) -> HookCall:
        if not text_of(payload, "tool_name"):
            raise ValueError("it has no `tool_name`")
        call = self.tools.call(payload["tool_name"], payload.get("tool_input"))
        name, proposed, call_id = call.name, call.proposed(), text_of(payload, "tool_use_id")
        named = [call.path, *(record.get("file_path") for record in proposed)]
        paths = tuple(dict.fromkeys(filter(None, named)))
        is_harmless = name in FILE_TOOLS or name in self.tools.harmless or name in self.tools.asking
        runs_commands = any(record["tool"] == "Bash" for record in proposed)
        tool = Tool(
            name,
            key=call_id or f"{name} {' '.join(paths) or call.command:.200}",
            call_id=call_id or None,
            path=paths[0] if len(paths) == 1 and not runs_commands else None,
            paths=paths,
            command="\n".join(record["command"] for record in proposed if "command" in record),
            folder=call.folder,
            writes_anywhere=runs_commands or not (is_harmless or name in self.tools.searching),
            in_background=call.in_background or bool(text_of(payload, "tool_response", "backgroundTaskId")),
            quotes_files=not is_harmless and name != "Bash",
            waits_for_person=name in self.tools.asking,
        )
        if hook_call.phase is Phase.BEFORE_TOOL:
            return replace(hook_call, tool=tool, proposed=proposed)
        text, failed, kept = self.outcome(payload, call)
        records = self.tools.finish(call, text, failed, kept)
        return replace(hook_call, tool=tool, records=records, error=text if failed else "")
