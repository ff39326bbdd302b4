"""What an agent is doing, as far as the hooks that are set up show it.

A prompt or a tool call makes a session work, and a stop makes it idle. Any of these hooks may be missing,
and none fires after an interruption or a crash, so whatever is thought to be running also times out.
"""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from msgspec import Struct

from loopwatch.agents.hooks import HookCall, Phase, Stop, Tool
from loopwatch.analysis import shell
from loopwatch.analysis.commands import read_command
from loopwatch.bridge.git import modified_ns
from loopwatch.events.json_codec import Json

_SILENT_TURN_S = 600
_LONGEST_CALL_S = 1800
# No hook says when a background command ends, and a server never does.
_BACKGROUND_S = 120
# A transcript is still being written just after the stop.
_TRANSCRIPT_LAG_S = 2
_MAX_COMMAND_CHARS = 100_000
_MAX_READING_STEPS = 20
_READS = re.compile(
    r"(?:cat|head|tail|nl|wc|cut|diff|jq|ls|tree|stat|pwd|cd|echo|find|[ef]?grep|rg|sed -n"
    r"|git (?:status|log|diff|show|blame|grep|ls-files)) "
)
# Options that write, and commands inside a quoted word.
_MAY_WRITE = re.compile(r"^-(?:exec|ok|delete|fprint|-output)|\$\(|`")


class Report(NamedTuple):
    session_id: str
    turn: int
    record: Json
    # The sub-agent that did it, if any.
    agent_id: str = ""


class Session(Struct):
    id: str
    turn: int = 0
    is_stopped: bool = False
    last_call_s: float = 0
    # Which hooks have been seen, and so are set up.
    reports_prompts: bool = False
    reports_starts: bool = False
    transcript: str = ""
    # Its last hook was the end of a call that writes, so other programs' hooks may be formatting the result.
    has_just_written: bool = False
    # A sub-agent or command has outlasted the turn.
    has_background_work: bool = False

    def report(self, record: Json, agent_id: str = "") -> Report:
        return Report(self.id, self.turn, record, "" if record["actor"] == "user" else agent_id)

    def is_working(self, now_s: float) -> bool:
        if not self.is_stopped or self.has_background_work:
            return now_s - self.last_call_s < _SILENT_TURN_S
        if self.reports_prompts or self.reports_starts or not self.transcript:
            return False
        # No hook would say that it has resumed.
        written_s = modified_ns(Path(self.transcript)) / 1e9
        return written_s > self.last_call_s + _TRANSCRIPT_LAG_S and now_s - written_s < _SILENT_TURN_S

    def advance(self, call: HookCall, now_s: float) -> None:
        if is_compaction(call):
            return
        self.last_call_s = now_s
        self.reports_prompts |= call.phase is Phase.PROMPT
        self.reports_starts |= call.phase is Phase.BEFORE_TOOL
        self.has_just_written = call.phase is Phase.AFTER_TOOL and bool(call.tool and writes(call.tool))
        if call.phase in (Phase.START, Phase.STOP):
            self.has_background_work = bool(call.background_tasks)
        elif call.agent_id:
            self.has_background_work = self.is_stopped
        if not call.agent_id:
            resumes_unannounced = call.tool is not None and self.is_stopped and not self.reports_prompts
            self.turn += call.phase is Phase.PROMPT or resumes_unannounced
            self.is_stopped = call.phase in (Phase.START, Phase.STOP)
            self.transcript = call.transcript


def conversation(session_id: str, agent_id: str) -> str:
    """A sub-agent has its own, as in a transcript: three that each fail once are no loop."""
    return f"{session_id}/agent-{agent_id}" if agent_id else session_id


def is_compaction(call: HookCall) -> bool:
    """Such a start comes in the middle of a turn."""
    return call.phase is Phase.START and any(record.get("input") == "compact" for record in call.records)


def writes(tool: Tool) -> bool:
    if tool.writes_anywhere:
        return not _only_reads(shell.steps(tool.command[:_MAX_COMMAND_CHARS]))
    return bool(tool.paths) and tool.name != "Read"


def _only_reads(steps: list[shell.Step]) -> bool:
    return 0 < len(steps) <= _MAX_READING_STEPS and all(
        _READS.match(" ".join([step.program, *step.arguments[:1], ""]))
        and not (step.edits_in_place or set(step.redirects) - {"/dev/null"})
        and not any(map(_MAY_WRITE.search, step.arguments))
        for step in steps
    )


class Command:
    """A shell command, or any other call that may write any file, and what its text shows."""

    def __init__(
        self, text: str, session_id: str, agent_id: str = "", started_s: float | None = None
    ) -> None:
        self.text, self.session_id, self.agent_id = text[:_MAX_COMMAND_CHARS], session_id, agent_id
        # None if no hook announced it.
        self.started_s = started_s
        self._reading = read_command(self.text)

    @property
    def edits(self) -> bool:
        reading = self._reading
        return reading.repairs or reading.only_deletes or (reading.probes and not reading.reverts)

    @property
    def only_reads(self) -> bool:
        return _only_reads(self.steps)

    @property
    def formats(self) -> bool:
        return self._reading.formats

    @property
    def restoring_steps(self) -> list[str]:
        return self.git_steps("checkout", "restore", "reset")

    @cached_property
    def steps(self) -> list[shell.Step]:
        return shell.steps(self.text)

    def git_steps(self, *verbs: str) -> list[str]:
        """Its runs of git with one of these verbs, which may follow options such as `-C folder`."""
        runs = [step.arguments for step in self.steps if step.program == "git"]
        return [" ".join(arguments) for arguments in runs if set(arguments[:5]) & set(verbs)]


def names_file(text: str, path: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(PurePath(path).name)}(?![\w.-])", text) is not None


class RunningCall(NamedTuple):
    session_id: str
    agent_id: str
    # Set if it may write any file, else these are the files that it writes.
    command: Command | None
    files: frozenset[Path]
    in_background: bool
    expires_s: float
    runs_sub_agent: bool


class RunningCalls:
    """The tool calls on this machine that have begun and not ended."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str, str], RunningCall] = {}

    def at(self, now_s: float, but: HookCall | None = None) -> Collection[RunningCall]:
        self._calls = {key: call for key, call in self._calls.items() if call.expires_s > now_s}
        left_out = _key(but, but.tool) if but and but.tool else None
        return [call for key, call in self._calls.items() if key != left_out]

    def command_of(self, call: HookCall) -> Command | None:
        if not (call.tool and call.tool.writes_anywhere):
            return None
        announced = self._calls.get(_key(call, call.tool)) if call.phase is Phase.AFTER_TOOL else None
        return announced.command if announced else Command(call.tool.command, call.session_id, call.agent_id)

    def was_cut_short(self, session_id: str) -> bool:
        """Whether the session's last call is open. One that was turned down or interrupted has no end."""
        own = [call for call in self._calls.values() if call.session_id == session_id and not call.agent_id]
        return bool(own) and not own[-1].in_background

    def end(self, call: HookCall) -> None:
        if call.tool:
            self._calls.pop(_key(call, call.tool), None)

    def end_edits(self, session_id: str) -> None:
        """An edit that the person turned down has changed nothing."""
        self._calls = {
            key: call
            for key, call in self._calls.items()
            if call.session_id != session_id or call.agent_id or call.command
        }

    def advance(self, call: HookCall, now_s: float) -> None:
        if call.tool:
            self._advance_tool(call, call.tool, now_s)
        elif not is_compaction(call):
            ends_all = call.background_is_over or call.stop is Stop.SESSION or call.phase is Phase.START
            self._calls = {
                key: running
                for key, running in self._calls.items()
                if running.session_id != call.session_id
                or (call.agent_id and running.agent_id != call.agent_id)
                or (not ends_all and (running.in_background or running.agent_id != call.agent_id))
            }

    def _advance_tool(self, call: HookCall, tool: Tool, now_s: float) -> None:
        command = self.command_of(call)
        self.end(call)
        for key, running in self._calls.items() if call.agent_id else ():
            if running.runs_sub_agent and running.session_id == call.session_id:
                # The sub-agent announces its own calls, so the one that started it hides no writing.
                self._calls[key] = running._replace(command=None)
        in_background = tool.in_background or bool(command and any(s.ending == "&" for s in command.steps))
        if call.phase is Phase.BEFORE_TOOL and command:
            command.started_s = now_s
        elif call.phase is Phase.AFTER_TOOL and not in_background:
            return
        may_be_server = in_background and not (command and command.edits)
        files = frozenset(Path(call.cwd, path).resolve() for path in tool.paths if writes(tool))
        expires_s = now_s + (_BACKGROUND_S if may_be_server else _LONGEST_CALL_S)
        self._calls[_key(call, tool)] = RunningCall(
            call.session_id, call.agent_id, command, files, in_background, expires_s, tool.name == "Agent"
        )


def _key(call: HookCall, tool: Tool) -> tuple[str, str, str]:
    return call.session_id, call.agent_id, tool.key
