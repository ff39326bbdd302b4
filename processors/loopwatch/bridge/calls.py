"""A hook call, whichever agent made it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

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

    phases: Mapping[str, Phase]
    # The part of a prompt that the person wrote.
    typed_text: Callable[[str], str]
    read_tool: Callable[[Json], Tool]
    read_result: Callable[[Json, Tool], list[Json]]
    # Relative to the home or project folder.
    settings_file: str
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
        tool = self.read_tool(payload) if phase in (Phase.BEFORE_TOOL, Phase.AFTER_TOOL) else None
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


def text_of(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def object_of(fields: Json, name: str) -> Json:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}
