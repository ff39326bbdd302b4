"""One workspace: its sessions, its files, and who changed them.

A change that no edit tool reported gets its author from what was going on:

    git accounts for it                       tool
    a command was running                     agent if the command names the file, else unknown
    every session was idle                    user
    a session was working, but ran nothing    it waits for the next hook: user at a prompt (the turn ended
                                              with no stop), unknown at a command or a stop. If the agent
                                              reads or edits the file first, the processor infers the author.
"""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath

from msgspec import Struct

from loopwatch.agents.hooks import HookCall, Phase, Tool
from loopwatch.analysis.failures import read_failures
from loopwatch.bridge.file_calls import FileCall
from loopwatch.bridge.files import Files, KnownFile
from loopwatch.bridge.sessions import Report, RunningTools, Session
from loopwatch.bridge.workspace import Workspace
from loopwatch.events.json_codec import Json

_MAX_SESSIONS = 100
_MAX_FAILING_FILES = 5


class CheckoutState(Struct):
    # Least recently heard first.
    sessions: dict[str, Session] = {}
    files: dict[str, KnownFile] = {}
    last_check_ns: int = 0
    last_check_commit: str = ""


class Checkout:
    def __init__(self, workspace: Workspace, state: CheckoutState) -> None:
        self.workspace = workspace
        self.state = state
        self.files = Files(workspace, state.files)
        self._running = RunningTools()

    def session(self, session_id: str) -> Session:
        sessions = self.state.sessions
        sessions[session_id] = sessions.pop(session_id, Session(session_id))
        if len(sessions) > _MAX_SESSIONS:
            del sessions[next(iter(sessions))]
        return sessions[session_id]

    def on_saves(self, now_s: float) -> list[Report]:
        """The watcher's turn: files have been saved and have come to rest."""
        if self.commands(now_s) or not self._working(now_s):
            return list(self._changes(now_s, "user"))
        return []

    def on_call(self, call: HookCall, now_s: float) -> list[Report]:
        session, tool = self.session(call.session_id), call.tool
        path = self.workspace.admit(tool.path) if tool and tool.path else None
        if call.phase is Phase.PROMPT:
            self._running.end_edits(session.id)
        reports = list(self._earlier_changes(call, session, path, now_s))
        records = [] if tool and tool.path else call.records
        if path:
            file_call = FileCall(self.files, path, session, all_are_idle=not self._working(now_s))
            earlier, records = file_call.records(call.records)
            reports += [session.report(earlier)] if earlier else []
        session.advance(call, now_s)
        self._running.advance(call, now_s)
        sources = [read for record in records for read in self.failing_files(record, call.cwd)]
        return reports + [session.report(record) for record in sources + records]

    def failing_files(self, record: Json, cwd: str) -> Iterator[Json]:
        """Advice can name a function only in a file that the processor has seen."""
        if record["tool"] != "Bash" or not record.get("output"):
            return
        root = self.workspace.root
        named = dict.fromkeys(failure.path for failure in read_failures(record["output"], str(root)))
        for name in [name for name in named if name][:_MAX_FAILING_FILES]:
            # Unlike `Path.is_file`, it takes a name that is too long.
            file = next(filter(os.path.isfile, (root / cwd / name, root / name)), None)
            if file is None or not self.files.needs_read(name):
                continue
            path = self.workspace.admit(file)
            if path and self.files.needs_read(path) and (read := self.files.whole_read(path)):
                yield read

    def _earlier_changes(
        self, call: HookCall, session: Session, path: str | None, now_s: float
    ) -> Iterator[Report]:
        tool, working = call.tool, self._working(now_s)
        has_run = tool is not None and call.phase is Phase.AFTER_TOOL
        if tool and has_run and tool.writes_anywhere:
            return self._changes(now_s, "unknown", ended=tool, reporter=session)
        # What a finished edit did is told by the edit itself.
        edited = path if tool and has_run and tool.name != "Read" else None
        if not working or self.commands(now_s):
            return self._changes(now_s, "user", but=edited)
        if call.phase is Phase.PROMPT:
            # Another session that does not announce its commands may be running one.
            is_sure = all(one is session or one.reports_starts or not one.reports_prompts for one in working)
            return self._changes(now_s, "user" if is_sure else "unknown")
        if call.phase is Phase.STOP or (tool and tool.writes_anywhere):
            return self._changes(now_s, "unknown")
        return iter(())

    def _changes(
        self,
        now_s: float,
        author: str,
        ended: Tool | None = None,
        reporter: Session | None = None,
        but: str | None = None,
    ) -> Iterator[Report]:
        """Report each saved file as changed by `author`, unless a tool or git accounts for it."""
        commands = self.commands(now_s) + ([ended] if ended else [])
        being_edited = [tool.path for tool in self._running.at(now_s) if tool.name != "Read" and tool.path]
        for path, _ in self.files.saved():
            file = self.workspace.root / path
            if path == but or any((self.workspace.root / name).resolve() == file for name in being_edited):
                continue
            writer = self.files.known[path].writer
            owner = reporter or (self.state.sessions.get(writer) or Session(writer) if writer else None)
            if owner is None:
                continue
            actor = command_author(path, [tool.command for tool in commands]) if commands else author
            if record := self.files.change(path, actor, ask_git=actor != "agent"):
                yield owner.report(record)

    def _working(self, now_s: float) -> list[Session]:
        return [session for session in self.state.sessions.values() if session.is_working(now_s)]

    def commands(self, now_s: float) -> list[Tool]:
        return [tool for tool in self._running.at(now_s) if tool.writes_anywhere]


def command_author(path: str, commands: list[str]) -> str:
    """The person may also save a file while a command runs."""
    name = re.compile(rf"(?<![\w.-]){re.escape(PurePath(path).name)}(?![\w.-])")
    return "agent" if any(map(name.search, commands)) else "unknown"
