"""What an agent is doing, as far as the hooks that are set up show it.

A prompt or a tool call makes a session work, and a stop makes it idle. Any of these hooks may be missing,
and none fires after an interruption or a crash, so whatever is thought to be running also times out.
"""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from loopwatch.agents.hooks import HookCall, Phase, Tool
from loopwatch.bridge.git import modified_ns
from loopwatch.events.json_codec import Json

_SILENT_TURN_S = 600
_LONGEST_CALL_S = 1800
# No hook says when a background command ends, and a server never does.
_BACKGROUND_S = 120
# A transcript is still being written just after the stop.
_TRANSCRIPT_LAG_S = 2


class Report(NamedTuple):
    session_id: str
    turn: int
    record: Json


class Session(Struct):
    id: str
    turn: int = 0
    is_stopped: bool = False
    last_call_s: float = 0
    # Which hooks have been seen, and so are set up.
    reports_prompts: bool = False
    reports_starts: bool = False
    transcript: str = ""

    def report(self, record: Json) -> Report:
        return Report(self.id, self.turn, record)

    def is_working(self, now_s: float) -> bool:
        if not self.is_stopped:
            return now_s - self.last_call_s < _SILENT_TURN_S
        if self.reports_prompts or self.reports_starts or not self.transcript:
            return False
        # No hook would say that it has resumed.
        written_s = modified_ns(Path(self.transcript)) / 1e9
        return written_s > self.last_call_s + _TRANSCRIPT_LAG_S and now_s - written_s < _SILENT_TURN_S

    def advance(self, call: HookCall, now_s: float) -> None:
        if call.phase is Phase.START:
            return
        resumes_unannounced = call.tool is not None and self.is_stopped and not self.reports_prompts
        self.turn += call.phase is Phase.PROMPT or resumes_unannounced
        self.is_stopped = call.phase is Phase.STOP
        self.reports_prompts |= call.phase is Phase.PROMPT
        self.reports_starts |= call.phase is Phase.BEFORE_TOOL
        self.last_call_s, self.transcript = now_s, call.transcript


class RunningTools:
    """The tool calls of one workspace that have begun and not ended."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str], tuple[Tool, float]] = {}

    def at(self, now_s: float) -> list[Tool]:
        self._calls = {key: call for key, call in self._calls.items() if call[1] > now_s}
        return [tool for tool, _ in self._calls.values()]

    def end_edits(self, session_id: str) -> None:
        """An edit that the person refused has changed nothing."""
        self._calls = {
            key: call for key, call in self._calls.items() if key[0] != session_id or call[0].writes_anywhere
        }

    def advance(self, call: HookCall, now_s: float) -> None:
        if tool := call.tool:
            key = call.session_id, tool.key
            if call.phase is Phase.BEFORE_TOOL or tool.in_background:
                self._calls[key] = tool, now_s + (_BACKGROUND_S if tool.in_background else _LONGEST_CALL_S)
            else:
                self._calls.pop(key, None)
        elif call.phase is not Phase.START:
            # A call that was refused or interrupted has no hook for its end.
            self._calls = {
                key: running
                for key, running in self._calls.items()
                if key[0] != call.session_id or (running[0].in_background and not call.background_is_over)
            }
