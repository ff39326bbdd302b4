"""What a session has been doing, and `Call`: one tool call as the rules see it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import TypeVar
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.commands import Command
from loopwatch.analysis.probes import may_hang, printed_words
from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck.advice import Situation, advise, recover
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, MAX_OPEN_LOOPS, Loop, Sighting
from loopwatch.detectors.stuck.outcomes import Outcome
from loopwatch.events.inputs import ToolUse
from loopwatch.events.outputs import LoopStatus, Stuck
from loopwatch.state.table import Table

_MAX_EDITED_PATHS = 6
_MAX_EDITED_FILES = 32
_MAX_PATH_CHARS = 400
_MAX_CHECKS = 8
_MAX_HASHED_BYTES = 2000
_MAX_CHANGED_LINES = 40
_MAX_PRINTS = 6
# A loop that has not shown for this many calls no longer speaks for what the agent does.
_ACTIVE_CALLS = 12

_V = TypeVar("_V")


class RecentCall(Struct, array_like=True):
    # Digests: of what was asked, and of that with its result.
    request: str
    whole: str
    waits: bool
    sighting: Sighting


class Refusal(Struct, array_like=True):
    at: int
    sighting: Sighting
    # The next edit of the file was accepted.
    is_mended: bool = False
    path: str = ""


class Activity(Struct):
    """A field that ends in `_at` is the number of a call, since logs often have no times."""

    calls: int = 0
    repaired_at: int = 0
    # A repair that lines cannot be followed through.
    blindly_repaired_at: int = 0
    probed_at: int = 0
    # An edit that undid another, and a command that dropped the changes.
    undone_at: int = 0
    reverted_at: int = 0
    waited_at: int = 0
    wrote_prose_at: int = 0
    added_tests_at: int = 0
    passed_at: int = 0
    tests_passed_at: int = 0
    failed_at: int = 0
    # The script of its own that the agent last changed and ran, and when it changed it.
    probe_file: str = ""
    probe_written_at: int = 0
    # The latest refused edits.
    refusals: list[Refusal] = []
    # A program that is no known check, and so may have changed anything.
    ran_unknown_at: int = 0
    # With only a failure hook set up, nothing but failed commands is ever seen.
    shows_only_failures: bool = True
    # Until then, calls that are no checks need not read the open failures.
    has_met_outage: bool = False
    # The files repaired last, oldest first, and when. A repair that names no file stands under "".
    edited: dict[str, int] = {}
    latest_calls: list[RecentCall] = []
    # For cycles of 1, 2, 3... calls: how many calls in a row have equalled the one a cycle earlier.
    repeats: list[int] = []
    # Reported, and not yet ended by a pass.
    loops: list[Loop] = []
    # The subject of the loop that showed last, and when.
    active_subject: str = ""
    active_at: int = 0
    # By a digest of the checks: their last run that came to an end, and whether it passed.
    finished: dict[str, tuple[int, bool]] = {}
    checked_at: int = 0
    built_at: int = 0
    # The last command that may have rewritten files, such as a formatter.
    fixer: str = ""
    fixed_at: int = 0
    missing_program: str = ""
    # From the person's words: the errors that they report, and whether behaviour is to stay the same.
    reported_errors: list[str] = []
    is_refactoring: bool = False

    def note_repair(self, paths: list[str], *, is_followed: bool) -> None:
        self.repaired_at = self.calls
        if not is_followed:
            self.blindly_repaired_at = self.calls
        for path in paths or [""]:
            remember(self.edited, path[-_MAX_PATH_CHARS:], self.calls, _MAX_EDITED_PATHS)

    def note_run_of(self, script: str) -> None:
        """Changing a script of one's own and then running it was a probe, and no repair."""
        if script in self.edited:
            self.probe_file, self.probe_written_at = script, self.edited.pop(script)
            self.probed_at = max(self.probed_at, self.probe_written_at)
            self.repaired_at = max(self.edited.values(), default=0)

    def note_finished(self, checks: str, has_passed: bool) -> None:
        remember(self.finished, checks, (self.calls, has_passed), _MAX_CHECKS)

    def edited_since(self, number: int) -> list[str]:
        return [path for path, at in self.edited.items() if at > number]

    def refusals_since(self, number: int) -> list[Sighting]:
        """A slip that is mended at once is no attempt, unless another refusal follows."""
        since = [refusal for refusal in self.refusals if refusal.at > number]
        return [refusal.sighting for refusal in since if not (refusal.is_mended and since[-1].is_mended)]

    def is_lately(self, number: int) -> bool:
        return self.calls - number <= _ACTIVE_CALLS

    def loop_named(self, subject: str) -> Loop | None:
        return next((loop for loop in self.loops if loop.subject == subject), None)

    def active_loop(self) -> Loop | None:
        """The loop that the agent is in. Another rule that fits now describes the same trouble."""
        return self.loop_named(self.active_subject) if self.is_lately(self.active_at) else None

    def activate(self, loop: Loop) -> None:
        others = [other for other in self.loops if other.subject != loop.subject]
        self.loops = [*others[1 - MAX_OPEN_LOOPS :], loop]
        self.active_subject, self.active_at = loop.subject, self.calls


class FileEdits(Struct):
    # Since the last accepted edit.
    refusals: list[Sighting] = []
    edited_at: int = 0
    # Digests of earlier contents, oldest first. For edits without whole files, of the edits that undo them.
    versions: list[str] = []
    returns: list[Sighting] = []
    # The call that undid a change, perhaps only to compare.
    undone_at: int = 0
    was_compared: bool = False
    # The call that took back the very last call, a first try at that content.
    slip_mended_at: int = 0
    returns_by_command: int = 0
    # This session made the file, and has run it as a program.
    is_own: bool = False
    is_script: bool = False
    # The lines that the last edit changed, if known, and when one last added debug output.
    changed: tuple[int, int] | None = None
    printed_at: int = 0
    # When an edit last added code that can run or wait for ever.
    may_hang_at: int = 0
    # Words that the debug output would show.
    prints: list[str] = []
    # Checksums of the lines that edits have put in and taken out, and when one took out what another put in.
    added: list[int] = []
    removed: list[int] = []
    reworked_at: int = 0
    # The last edit: its digest, the lines above it, how often it was made in a row, and what it restored.
    change: str = ""
    change_above: int = 0
    change_times: int = 0
    restored: str = ""
    # When edits were refused, whatever was accepted in between.
    refused_at: list[int] = []

    def note_lines(self, old_lines: list[str], new_lines: list[str], number: int) -> None:
        old, new = (checksums(lines[: 10 * _MAX_CHANGED_LINES]) for lines in (old_lines, new_lines))
        removed = [line for line in old if line not in new]
        if may_hang(old_lines[: 10 * _MAX_CHANGED_LINES], new_lines[: 10 * _MAX_CHANGED_LINES]):
            self.may_hang_at = number
        if any(line in self.added for line in removed):
            self.reworked_at = number
        added = [line for line in self.added if line not in removed] + [n for n in new if n not in old]
        removed = [line for line in self.removed if line not in new] + removed
        self.added, self.removed = added[-_MAX_CHANGED_LINES:], removed[-_MAX_CHANGED_LINES:]

    def note_parting(self, neighbours: Sequence[str]) -> None:
        """An insertion takes out no line, but a pair of lines that stood together."""
        self.removed = [*self.removed, _pair_checksum(neighbours)][-_MAX_CHANGED_LINES:]

    def has_parted(self, neighbours: Sequence[str]) -> bool:
        return _pair_checksum(neighbours) in self.removed

    def note_prints(self, old_lines: list[str], new_lines: list[str], number: int) -> None:
        old, new = (printed_words(lines[: 10 * _MAX_CHANGED_LINES]) for lines in (old_lines, new_lines))
        kept = [words for words in self.prints if words in new or words not in old]
        added = [words for words in new if words not in old]
        self.prints = [*kept, *added][-_MAX_PRINTS:]
        self.printed_at = number if added else self.printed_at * bool(kept)


class Edits(Struct):
    # The latest edited comes last.
    files: dict[str, FileEdits] = {}


ACTIVITY = Table("activity", Activity)
EDITS = Table("edits", Edits)


@dataclass(slots=True)
class Call:
    event: ToolUse
    context: Context
    activity: Activity
    settings: StuckSettings
    command: Command
    outcome: Outcome
    # The file that the command runs, if this session made it.
    own_script: str | None = None
    # It passes only because a failing test was skipped, deleted or the like.
    is_silenced_pass: bool = False

    def sighting(self, message: str, error: str = "", line: int | None = None) -> Sighting:
        return Sighting(self.event.header.event_id, self.event.header.timestamp_s, line, error, message)

    def is_recent(self, time_s: float) -> bool:
        return abs(self.event.header.timestamp_s - time_s) <= self.settings.window_s

    def with_latest(self, latest: Sighting, earlier: list[Sighting], needed: int) -> list[Sighting]:
        return [*(s for s in earlier if self.is_recent(s.time_s)), latest][-max(needed, MAX_EVIDENCE) :]

    def files(self) -> dict[str, FileEdits]:
        """The files that the session has tried to edit, to read."""
        edits = self.context.state.get(EDITS, self.event.header.session_id)
        return edits.files if edits else {}

    def is_own(self, path: str | None) -> bool:
        return any(file.is_own and is_same_file(known, path) for known, file in self.files().items())

    def code_edited_since(self, number: int) -> list[str]:
        """The edited files that were there before the session, the latest last."""
        files = self.files().items()
        return [path for path, file in files if path and file.edited_at > number and not file.is_own]

    def edits_of(self, named: str | None) -> tuple[str, FileEdits]:
        """A file's record, to change. An edit that names no file goes with the refusals just before it."""
        files = self.context.state.edit(EDITS, self.event.header.session_id).files
        latest = next(reversed(files), "")
        path = named or (latest if self.event.error and files and files[latest].refusals else "")
        return path, remember(files, path, files.get(path) or FileEdits(), _MAX_EDITED_FILES)

    def report(self, loop: Loop, situation: Callable[[], Situation]) -> None:
        """Note that the loop has shown again, and speak if that is due."""
        self.activity.activate(loop)
        if any(isinstance(output, Stuck | LoopStatus) for output in self.context.outputs):
            return
        if not (loop.is_due(self.settings) and advise(loop, situation(), self.context)):
            self.context.emit(LoopStatus(loop_id=loop.stuck_id, attempts=loop.count))

    def report_unless_covered(self, fresh: Loop, situation: Callable[[], Situation]) -> None:
        """Report a loop or its repeat, unless the agent is in another that already has advice."""
        loop = self.activity.loop_named(fresh.subject)
        if loop and self.is_recent(loop.seen_s):
            loop.repeat(fresh.seen_s)
            self.report(loop, situation)
        elif self.activity.active_loop() in (None, loop):
            self.report(fresh, situation)

    def end_in_pass(self, has_ended: Callable[[Loop], bool]) -> None:
        for loop in list(filter(has_ended, self.activity.loops)):
            self.activity.loops.remove(loop)
            if self.is_silenced_pass:
                self.context.emit(LoopStatus(loop_id=loop.stuck_id, attempts=loop.count, abandoned=True))
            else:
                recover(loop, self.context)


def remember(latest: dict[str, _V], key: str, value: _V, limit: int) -> _V:
    """Put the value last, and drop the oldest beyond the limit."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]
    return value


def digest(*parts: str | None) -> str:
    text = "\0".join([part or "" for part in parts]).encode()
    # Whole files pass through here, and a checksum is several times faster than a hash.
    short = text if len(text) <= _MAX_HASHED_BYTES else b"%d %d" % (len(text), crc32(text))
    return blake2b(short, digest_size=8).hexdigest()


def checksums(lines: Iterable[str]) -> dict[int, None]:
    """An ordered set. Indentation and blank lines do not count."""
    return dict.fromkeys(crc32(line.encode()) for line in map(str.strip, lines) if line)


def _pair_checksum(lines: Sequence[str]) -> int:
    return crc32("\n".join(map(str.strip, lines)).encode())


def is_same_file(one: str | None, other: str | None) -> bool:
    """A container or a subfolder sees the checkout under another root."""
    if one is None or other is None:
        return one == other
    one, other = one.rpartition("../")[2], other.rpartition("../")[2]
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")
