"""One workspace: turns each hook call into records, after whatever had happened to the files before it."""

import os
from collections.abc import Callable, Collection, Iterator
from itertools import groupby, islice
from pathlib import Path

from msgspec import Struct

from loopwatch.agents.hooks import HookCall, Phase
from loopwatch.analysis.failures import read_failures
from loopwatch.bridge.authorship import Change, Moment
from loopwatch.bridge.changes import Changes
from loopwatch.bridge.file_calls import failed_call, is_edit, proposed_edit, whole_edits
from loopwatch.bridge.files import CLOCK_SLACK_S, MAX_FILE_BYTES, Files, KnownFile, as_text, stamp_of
from loopwatch.bridge.git import Position
from loopwatch.bridge.privacy import PATH_WORD, folders_of, named_files
from loopwatch.bridge.sessions import Command, Report, RunningCalls, Session
from loopwatch.bridge.workspace import Workspace
from loopwatch.events.json_codec import Json

_MAX_SESSIONS = 100
_MAX_FAILING_FILES = 5
_MAX_SHELL_FILES = 50
_UNANNOUNCED_COMMAND_S = 10


class CheckoutState(Struct):
    # Least recently heard first.
    sessions: dict[str, Session] = {}
    positions: dict[str, Position] = {}
    last_check_ns: int = 0
    last_check_commit: str = ""


class Checkout:
    def __init__(
        self, workspace: Workspace, state: CheckoutState, known: dict[str, KnownFile], running: RunningCalls
    ) -> None:
        self.workspace, self.state, self._running = workspace, state, running
        self.files = Files(workspace.root, known)
        self.changes = Changes(workspace, self.files, state.positions)

    def session(self, session_id: str) -> Session:
        sessions = self.state.sessions
        sessions[session_id] = sessions.pop(session_id, Session(session_id))
        if len(sessions) > _MAX_SESSIONS:
            del sessions[next(iter(sessions))]
        return sessions[session_id]

    def moment(self, now_s: float, call: HookCall | None = None, check: Command | None = None) -> Moment:
        sessions, root = self.state.sessions, self.workspace.root
        running = self._running.at(now_s, but=call)
        ended = self._running.command_of(call) if call and call.phase is Phase.AFTER_TOOL else None
        commands = [
            command
            for command in (*(one.command for one in running), ended)
            if command
            and not command.only_reads
            and (command.session_id in sessions or str(root) in command.text)
        ]
        files = [file for one in running for file in one.files if file.is_relative_to(root)]
        being_edited = {file.relative_to(root).as_posix() for file in files}
        return Moment(sessions.values(), commands, being_edited, now_s, call, check)

    def look(self, moment: Moment, wanted: Collection[str] = ()) -> list[Report]:
        return [self._report(record, moment) for record in self.changes.look(moment, wanted)]

    def on_call(self, call: HookCall, now_s: float) -> list[Report]:
        session, records = self.session(call.session_id), call.records
        if call.phase is Phase.PROMPT:
            if not session.is_stopped and self._running.was_cut_short(session.id):
                records = [{"after": "interruption"} | record for record in records]
            self._running.end_edits(session.id)
        session.reports_starts |= call.phase is Phase.BEFORE_TOOL
        moment = self.moment(now_s, call)
        if call.tool:
            reports, records = self._on_tool(call, session, moment, now_s)
        else:
            reports = self.look(moment)
        session.advance(call, now_s)
        self._running.advance(call, now_s)
        return reports + [session.report(record, call.agent_id) for record in records]

    def proposals(self, call: HookCall, may_be_guarded: Callable[[str], bool]) -> list[Report]:
        """The call that is about to run, if the processor could have something to say of it."""
        proposed = [record for record in call.proposed if "file_path" not in record]
        if os.path.realpath(folder_of(call)) != str(self.workspace.root):
            # The processor would look for a command's files in the root. Its changes are told afterwards.
            proposed = [record | {"changes_reported": True} for record in proposed]
        for name, told in groupby(_on_files(call.proposed), lambda record: record["file_path"]):
            path = os.path.relpath(os.path.realpath(Path(call.cwd, name)), self.workspace.root)
            content = self.files.read(path)[1] if path in self.files.known else None
            if content is None or (content == self.files.content(path) and not may_be_guarded(path)):
                continue
            edit = proposed_edit([one | {"file_path": path} for one in told], as_text(content) or "")
            if edit and len(edit["content_after"]) <= MAX_FILE_BYTES and self.workspace.admit(path) == path:
                proposed.append(edit)
        session = self.session(call.session_id)
        return [
            session.report({"tool": "Proposal", "actor": "tool", "proposed": record}, call.agent_id)
            for record in proposed
        ]

    def failing_files(self, record: Json, cwd: Path) -> Iterator[Json]:
        """Advice can name a function only in a file that the processor has seen."""
        if record["tool"] != "Bash" or not record.get("output"):
            return
        root = self.workspace.root
        named = dict.fromkeys(failure.path for failure in read_failures(record["output"], str(root)))
        for name in [name for name in named if name][:_MAX_FAILING_FILES]:
            # Unlike `Path.is_file`, it takes a name that is too long.
            file = next(filter(os.path.isfile, (cwd / name, root / name)), None)
            if file is None or not self.files.needs_read(name):
                continue
            path = self.workspace.admit(file)
            if path and self.files.needs_read(path) and (read := self.files.whole_read(path)):
                self.changes.follow_repository_of(path)
                yield read

    def _on_tool(
        self, call: HookCall, session: Session, moment: Moment, now_s: float
    ) -> tuple[list[Report], list[Json]]:
        """Return what had happened before the call, and its own records."""
        assert call.tool is not None
        named = [*call.tool.paths, *(record["file_path"] for record in _on_files(call.records))]
        admitted = {name: self.workspace.admit(Path(call.cwd, name)) for name in dict.fromkeys(named)}
        told: dict[str, list[Json]] = {path: [] for path in admitted.values() if path}
        for record in _on_files(call.records):
            if path := admitted[record["file_path"]]:
                told[path].append(record | {"file_path": path})
        edited = [path for path in told if is_edit(told[path]) and stamp_of(self.workspace.root / path)]
        edits = [self._edit(told.pop(path), session, moment) for path in edited]

        command, folder = self._running.command_of(call), folder_of(call)
        shell_files = self._shell_files(command, folder) if command else []
        ends_command = command is not None and call.phase is Phase.AFTER_TOOL
        reports = [session.report(earlier) for earlier, _ in edits if earlier]
        # Also at a command's start, or a save in a file that was only read would be taken for its doing.
        reports += self.look(moment, self.files.known if command else told)
        records = [record for _, whole in edits for record in whole]
        records += [record for path in told for record in self._other_use(path, told[path])]
        # A result that names no file may still be that of a call on a private one.
        rest = [r for r in call.records if "file_path" not in r and (command or all(admitted.values()))]
        if command and ends_command:
            is_reported = command.started_s is not None or any(r.record["actor"] == "agent" for r in reports)
            rest = [r | {"changes_reported": True} if is_reported and "command" in r else r for r in rest]
            written = list(self._shell_writes(command, shell_files, now_s))
            failing = [read for record in rest for read in self.failing_files(record, folder)]
            # If it was not announced, the processor reads the change from its text, and then sees the file.
            records += [*written, *failing, *rest] if command.started_s else [*failing, *rest, *written]
        else:
            records += rest
            for path in shell_files:
                self._other_use(path, [])
        return reports, records

    def _edit(self, told: list[Json], session: Session, moment: Moment) -> tuple[Json | None, list[Json]]:
        """Return the change that the edit shows to have come before it, if any, and the edit."""
        path, files = told[0]["file_path"], self.files
        noted, known, (stamp, now) = files.known.get(path), files.content(path), files.read(path)
        records = whole_edits(told, as_text(known), as_text(now))
        before, earlier = records[0].get("content_before"), None
        if noted and noted.stamp and stamp and before not in (None, as_text(known)):
            change = Change(
                path, known, before.encode(errors="replace"), noted.stamp.written_ns, stamp.written_ns
            )
            # With no record the processor is left to infer the author.
            if not moment.must_wait(change):
                earlier = self.changes.record(change, moment)
        self.changes.follow_repository_of(path)
        files.note(path, stamp, now, session.id).is_published = True
        return earlier, records

    def _other_use(self, path: str, told: list[Json]) -> list[Json]:
        """A read, a refused edit, or the start of a call, whose report may not say what the file held."""
        stamp, content = self.files.read(path)
        is_read = bool(told) and told[-1]["tool"] == "Read" and not told[-1].get("error")
        if stamp and (is_read or not (told or path in self.files.known)):
            self.changes.follow_repository_of(path)
            self.files.note(path, stamp, content).is_published = is_read
        if is_read:
            return [told[-1] | {"content_after": as_text(content), "output": None}]
        return [failed_call(record, as_text(content)) for record in told]

    def _shell_files(self, command: Command, folder: Path) -> list[str]:
        """The files that a command which is seen to write names, also inside a script or a patch."""
        if not (command.edits or command.restoring_steps):
            return []
        words = [word for step in command.steps for word in (*step.redirects, *step.arguments)]
        words += [word.removeprefix("b/") for word in PATH_WORD.findall(command.text) if "." in word]
        files = named_files(words, folders_of(command.steps, folder, self.workspace.root))
        return list(dict.fromkeys(filter(None, map(self.workspace.admit, islice(files, _MAX_SHELL_FILES)))))

    def _shell_writes(self, command: Command, paths: list[str], now_s: float) -> Iterator[Json]:
        """The files that it has made. Those that were there at its start are known by now."""
        since_s = command.started_s or now_s - _UNANNOUNCED_COMMAND_S
        for path in [path for path in paths if command.edits and path not in self.files.known]:
            stamp, content = self.files.read(path)
            if stamp and content is not None and stamp.written_ns / 1e9 >= since_s - CLOCK_SLACK_S:
                self.changes.follow_repository_of(path)
                self.files.note(path, stamp, content, command.session_id)
                made = {"tool": "Write", "actor": "agent", "content_before": None, "command": command.text}
                seen = {"tool": "Read", "actor": "tool"}
                yield (made if command.started_s else seen) | {
                    "file_path": path,
                    "content_after": as_text(content),
                }

    def _report(self, record: Json, moment: Moment) -> Report:
        """A command's change goes to its session, and any other to the session that last wrote the file."""
        path, sessions = record["file_path"], self.state.sessions
        file = self.files.known.get(path)
        command = moment.command_behind(path) if record["actor"] != "user" else None
        owner = command.session_id if command else (file and file.writer) or next(reversed(sessions), "")
        if command and file and record["actor"] == "agent":
            record = record | {"command": command.text}
            if not moment.is_check:
                self.files.note(path, file.stamp, self.files.content(path), owner)
        return (sessions.get(owner) or Session(owner)).report(record, command.agent_id if command else "")


def folder_of(call: HookCall) -> Path:
    """Where the call ran."""
    return Path(call.cwd, call.tool.folder if call.tool else "")


def _on_files(records: list[Json]) -> list[Json]:
    return [record for record in records if "file_path" in record]
