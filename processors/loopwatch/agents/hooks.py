"""A hook call, whichever agent made it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from loopwatch.agents.logs import object_of, text_of
from loopwatch.events.json_codec import Json


class Phase(Enum):
    START = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    STOP = auto()

    @property
    def takes_advice(self) -> bool:
        """Context given at a stop would make the agent go on."""
        return self in (Phase.START, Phase.PROMPT, Phase.AFTER_TOOL)


@dataclass(frozen=True)
class Tool:
    # Loopwatch's name for it.
    name: str
    # The same before and after the call.
    key: str
    # Unique in the session, where the agent gives one.
    call_id: str | None = None
    path: str | None = None
    command: str = ""
    # False if it is known to write no file but `path`.
    writes_anywhere: bool = True
    in_background: bool = False
    # Its output may quote any file, also one that must not leave the machine.
    quotes_files: bool = False


@dataclass(frozen=True)
class HookCall:
    session_id: str
    cwd: str
    phase: Phase
    tool: Tool | None = None
    # Tool usage as the agent told it: no common fields, nothing masked.
    records: list[Json] = field(default_factory=list)
    transcript: str = ""
    background_is_over: bool = False
    # Set when a sub-agent made the call.
    agent_id: str = ""


@dataclass(frozen=True)
class Agent:
    """What differs between agents' hooks."""

    name: str
    phases: Mapping[str, Phase]
    # Loopwatch's names for the agent's tools.
    tool_names: Mapping[str, str]
    # By Loopwatch's names: tools that write no file but the one they name, and tools that quote any file.
    contained_tools: frozenset[str]
    quoting_tools: frozenset[str]
    # The part of a prompt that the person wrote.
    typed_text: Callable[[str], str]
    read_result: Callable[[Json, Tool], list[Json]]
    # Relative to the home or project folder.
    settings_file: str
    # Moves the user's settings file, and what the file's path is from there.
    home_variable: tuple[str, str]
    # In the agent's own unit.
    hook_timeout: int

    def read(self, payload: Json) -> HookCall | None:
        """Return None for an event that Loopwatch has no use for."""
        phase = self.phases.get(text_of(payload, "hook_event_name"))
        if phase is None:
            return None
        session_id, cwd = text_of(payload, "session_id"), text_of(payload, "cwd")
        if not (session_id and cwd):
            raise ValueError("it has no `session_id` or no `cwd`")
        tool = self._tool(payload) if phase in (Phase.BEFORE_TOOL, Phase.AFTER_TOOL) else None
        records: list[Json] = []
        if phase is Phase.START:
            records = [{"tool": "SessionStart", "actor": "tool"}]
        elif phase is Phase.PROMPT:
            records = [
                {"tool": "Prompt", "actor": "user", "text": self.typed_text(text_of(payload, "prompt"))}
            ]
        elif tool and phase is Phase.AFTER_TOOL:
            records = self.read_result(payload, tool)
        return HookCall(
            session_id,
            cwd,
            phase,
            tool,
            records,
            transcript=text_of(payload, "transcript_path"),
            background_is_over=payload.get("background_tasks") == [],
            agent_id=text_of(payload, "agent_id") if tool else "",
        )

    def _tool(self, payload: Json) -> Tool:
        stated, arguments = text_of(payload, "tool_name"), object_of(payload, "tool_input")
        if not stated:
            raise ValueError("it has no `tool_name`")
        name, call_id = self.tool_names.get(stated, stated), text_of(payload, "tool_use_id")
        paths = (text_of(arguments, key) for key in ("file_path", "notebook_path", "absolute_path"))
        path, command = next(filter(None, paths), None), text_of(arguments, "command")
        moved_back = text_of(payload, "tool_response", "backgroundTaskId")
        return Tool(
            name,
            key=call_id or f"{name} {path or command:.200}",
            call_id=call_id or None,
            path=path,
            command=command,
            writes_anywhere=name not in self.contained_tools | self.quoting_tools,
            in_background=any((moved_back, *map(arguments.get, ("run_in_background", "is_background")))),
            quotes_files=name in self.quoting_tools,
        )
