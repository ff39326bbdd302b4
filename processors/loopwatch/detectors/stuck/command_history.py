"""The command history: the state machine of a session's failing commands.

Each failure that a check shows is an `OpenFailure`, in one of these states:

    new --shows after an attempt--> repeated --the third time--> in a loop
     ^                                 |                            |
     +------ progress, or a run on the untouched code --------------+
    any state --a check that covers it runs without it--> ended

`take_run` makes these moves for one run of a check. Progress is fewer failures than before, or the end of
another that was there. Whether a run is an attempt depends on what the agent did since the failure last
showed: a repair counts, debug output or a look around does not. `Activity` records when the session last did
each such thing, as call numbers, since logs often have no times. `_is_attempt` compares those with the call
that last showed the failure. A loop is over only when its check passes, so its failure stays in `awaited`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.probes import is_prose
from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck.advice import Situation, advise, recover
from loopwatch.detectors.stuck.following import Patch
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, MAX_OPEN_LOOPS, Loop, Sighting
from loopwatch.events.inputs import ToolUse
from loopwatch.events.outputs import LoopStatus, Stuck
from loopwatch.state.table import Table

_MAX_OPEN_FAILURES = 40
SYNTAX = "syntax"
ASSERTION = "assertion"

_SYNTAX = re.compile(r"SyntaxError|IndentationError|TabError|E999|invalid-syntax|syntax|TS1\d{3}$")
# Compilers that have no code for it.
_SYNTAX_MESSAGE = re.compile(
    r"syntax error|Parsing error|expected (?:one of )?['\u2018`][^\w\s]|'[^\w\s]' expected"
    r"|reached end of file|(?:this file contains an )?unclosed delimiter|\w+ closing delimiter"
)
_ASSERTION = re.compile(r"Assertion|\bassert|\bexpect\(|\bwant\b|ComparisonFailure")
_MAX_EDITED_PATHS = 3
_MAX_PATH_CHARS = 400
# A loop that has not shown for this many calls no longer speaks for what the agent does.
_ACTIVE_CALLS = 12
_MAX_EDITED_FILES = 32
_MAX_FAILURES_FOLLOWED = _MAX_OPEN_FAILURES // 2


class OpenFailure(Struct, kw_only=True):
    error: str
    # Equal for two wordings of one mistake; see `likeness`.
    likeness: str
    path: str | None
    test: str | None
    test_file: str | None
    is_environmental: bool
    started_at: int
    line: int | None = None
    # The attempts that count, oldest first.
    sightings: list[Sighting] = []
    # Where this error stood before it moved to this file.
    trail: list[tuple[str, Sighting]] = []
    # Of the latest run that showed it.
    seen_at: int = 0
    seen_s: float = 0.0
    command: str = ""
    checks: list[Check] = []
    # The fewest failures that those checks have shown beside it, itself included.
    fewest: int = 0
    # The subject of the loop that it is part of.
    loop: str = ""

    def is_covered_by(self, checks: Sequence[Check]) -> bool:
        # A runner takes a test as `tests/test_cart.py::TestCart::test_total`, or in dotted form.
        file = self.test_file or self.path or ""
        names = (f"{file}::{self.test.replace('.', '::')}", self.test) if self.test else (file,)
        return all(any(check.covers(own, names) for check in checks) for own in self.checks)

    def distance_to(self, failure: Failure) -> int:
        return abs((self.line or 0) - (failure.line or 0))


class OpenFailures(Struct):
    # The latest seen comes last.
    open: list[OpenFailure] = []
    # By subject, the checks that must pass for a loop to be over. Its failures may have ended before that.
    awaited: dict[str, OpenFailure] = {}

    def attach(self, tracked: OpenFailure, subject: str) -> None:
        tracked.loop = subject
        self.awaited[subject] = replace(tracked, sightings=[], trail=[])

    def follow(self, path: str, patch: Patch) -> bool:
        """Move the file's failures through a change. Return whether it rewrote a failing line."""
        moved = [tracked for tracked in self.open if tracked.line and is_same_file(tracked.path, path)]
        rewrote = any(h.old_start < (f.line or 0) <= h.old_end for f in moved for h in patch.hunks)
        patch.move([*moved, *(sighting for tracked in moved for sighting in tracked.sightings)])
        return rewrote


def is_same_file(one: str | None, other: str | None) -> bool:
    """A container or a subfolder sees the checkout under another root."""
    if one is None or other is None:
        return one == other
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def likeness(failure: Failure) -> str:
    """A syntax error stays one whatever the parser calls it, and an assertion whatever value it got."""
    if _SYNTAX.match(failure.code or "") or (
        not (failure.code or failure.test) and _SYNTAX_MESSAGE.match(failure.message)
    ):
        return SYNTAX
    return (
        ASSERTION if _ASSERTION.search(f"{failure.code or ''} {failure.message[:20]}") else failure.identity
    )


class RecentCall(Struct, array_like=True):
    # Digests: of what was asked, and of that with its result.
    request: str
    whole: str
    waits: bool
    sighting: Sighting


class Refusal(Struct, array_like=True):
    at: int
    sighting: Sighting


class Activity(Struct):
    """What a session has been doing. A field that ends in `_at` is the number of a call."""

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
    # The file last written only to try something out, and when.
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
    # The files repaired last, oldest first, and when.
    edited: dict[str, int] = {}
    latest_calls: list[RecentCall] = []
    # For cycles of 1, 2 and 3 calls: how many calls in a row have equalled the one a cycle earlier.
    repeats: list[int] = []
    # Reported, and not yet ended by a pass.
    loops: list[Loop] = []
    # The subject of the loop that showed last, and when.
    active_subject: str = ""
    active_at: int = 0

    def note_repair(self, paths: list[str], *, is_followed: bool) -> None:
        self.repaired_at = self.calls
        if not is_followed:
            self.blindly_repaired_at = self.calls
        latest = {path[-_MAX_PATH_CHARS:]: self.calls for path in paths}
        earlier = [item for item in self.edited.items() if item[0] not in latest]
        self.edited = dict([*earlier, *latest.items()][-_MAX_EDITED_PATHS:])

    def note_probe(self, file: str | None = None) -> None:
        self.probed_at = self.calls
        if file:
            self.probe_file, self.probe_written_at = file[-_MAX_PATH_CHARS:], self.calls

    def refusals_since(self, number: int) -> list[Sighting]:
        return [refusal.sighting for refusal in self.refusals if refusal.at > number]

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


def digest(*parts: str | None) -> str:
    return blake2b("\0".join(part or "" for part in parts).encode(), digest_size=8).hexdigest()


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
    returns_by_command: int = 0


class Edits(Struct):
    # The latest edited comes last.
    files: dict[str, FileEdits] = {}


OPEN_FAILURES = Table("streaks", OpenFailures)
ACTIVITY = Table("activity", Activity)
EDITS = Table("edits", Edits)


@dataclass(frozen=True, slots=True)
class Call:
    """One tool call as the rules see it, and the ways in which they report."""

    event: ToolUse
    context: Context
    activity: Activity
    settings: StuckSettings

    def sighting(self, message: str, error: str = "", line: int | None = None) -> Sighting:
        return Sighting(self.event.header.event_id, self.event.header.timestamp_s, line, error, message)

    def is_recent(self, time_s: float) -> bool:
        return abs(self.event.header.timestamp_s - time_s) <= self.settings.window_s

    def with_latest(self, latest: Sighting, earlier: list[Sighting], needed: int) -> list[Sighting]:
        return [*(s for s in earlier if self.is_recent(s.time_s)), latest][-max(needed, MAX_EVIDENCE) :]

    def failures(self, *, to_change: bool = False) -> OpenFailures:
        read = self.context.state.edit if to_change else self.context.state.get
        return read(OPEN_FAILURES, self.event.header.session_id) or OpenFailures()

    def edits_of(self, named: str | None) -> tuple[str, FileEdits]:
        """An edit too malformed to name its file goes with the refusals just before it."""
        files = self.context.state.edit(EDITS, self.event.header.session_id).files
        latest = next(reversed(files), "")
        path = named or (latest if self.event.error and files and files[latest].refusals else "")
        files[path] = files.pop(path) if path in files else FileEdits()
        if len(files) > _MAX_EDITED_FILES:
            del files[next(iter(files))]
        return path, files[path]

    def report(self, loop: Loop, situation: Callable[[], Situation]) -> None:
        """Note that the loop has shown again, and speak if that is due."""
        self.activity.activate(loop)
        has_spoken = any(isinstance(output, Stuck) for output in self.context.outputs)
        if loop.is_due(self.settings) and not has_spoken:
            advise(loop, situation(), self.context)
        elif loop.stuck_id and not has_spoken:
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
            recover(loop, self.context)


def take_run(
    history: OpenFailures, failures: list[Failure], command: Command, call: Call
) -> list[OpenFailure]:
    """Return the failures for which this run is one more failed attempt."""
    earlier = [tracked for tracked in history.open if call.is_recent(tracked.seen_s)]
    known, absent = _match(failures, earlier, command, call)
    ended = [s for s in absent if s.is_covered_by(command.checks) and not _is_hidden(s, failures)]
    kept = [tracked for tracked in absent if all(tracked is not other for other in ended)]
    followed = sorted(range(len(failures)), key=lambda index: index not in known)[:_MAX_FAILURES_FOLLOWED]
    shown, attempts = [], []
    for index in sorted(followed):
        failure = failures[index]
        tracked = known.get(index) or _start(failure, failures, absent, command, call)
        if index in known and (
            _is_progress(tracked, ended, len(failures), command) or _is_baseline(tracked, call)
        ):
            tracked.sightings, tracked.started_at, tracked.loop = [], call.activity.calls, ""
        is_attempt = not tracked.sightings or _is_attempt(tracked, command, len(known) < len(failures), call)
        _note(tracked, failure, is_attempt, call)
        is_comparable = tracked.checks == command.checks
        tracked.fewest = min(tracked.fewest, len(failures)) if is_comparable else len(failures)
        tracked.checks = command.checks
        shown.append(tracked)
        if is_attempt:
            attempts.append(tracked)
    history.open = [*kept, *shown][-_MAX_OPEN_FAILURES:]
    return attempts


def _match(
    failures: list[Failure], earlier: list[OpenFailure], command: Command, call: Call
) -> tuple[dict[int, OpenFailure], list[OpenFailure]]:
    """Pair failures, by index, with the open ones that they continue, nearest first. Also return the rest."""
    likenesses = list(map(likeness, failures)) if earlier else []
    pairs = sorted(
        (
            tracked.test != failure.test,
            tracked.error != failure.identity,
            tracked.distance_to(failure),
            index,
            at,
        )
        for at, tracked in enumerate(earlier)
        for index, failure in enumerate(failures)
        if (tracked.is_environmental and failure.environmental and tracked.checks == command.checks)
        or (tracked.likeness == likenesses[index] and _is_in_place(tracked, failure, call))
    )
    known: dict[int, OpenFailure] = {}
    unmatched = dict(enumerate(earlier))
    for *_, index, at in pairs:
        if index not in known and at in unmatched:
            known[index] = unmatched.pop(at)
    return known, list(unmatched.values())


def _is_in_place(tracked: OpenFailure, failure: Failure, call: Call) -> bool:
    if tracked.is_environmental:
        return True
    if tracked.test != failure.test or not is_same_file(tracked.path, failure.path):
        return False
    distance = tracked.distance_to(failure)
    # The next assertion of a test, or one that does not say what it checks, is told only by its line.
    if tracked.likeness == ASSERTION and (tracked.error != failure.identity or not failure.message):
        return distance == 0 and bool(failure.line or failure.test)
    loop = call.activity.loop_named(tracked.loop)
    if distance <= (loop.next_tolerance(call.settings) if loop else call.settings.tolerance):
        return True
    return tracked.error == failure.identity and _may_have_moved(tracked, call)


def _may_have_moved(tracked: OpenFailure, call: Call) -> bool:
    return not call.activity.repaired_at or call.activity.blindly_repaired_at > tracked.seen_at


def _is_hidden(tracked: OpenFailure, failures: list[Failure]) -> bool:
    """Whether the run broke off before it could show the failure."""
    if not failures or tracked.likeness == SYNTAX or tracked.is_environmental:
        return False
    if tracked.test and not any(failure.test for failure in failures):
        return True
    return all(
        f.environmental or likeness(f) == SYNTAX or (tracked.path and not (f.path or f.test))
        for f in failures
    )


def _is_progress(
    tracked: OpenFailure, ended: list[OpenFailure], failure_count: int, command: Command
) -> bool:
    if tracked.checks == command.checks and failure_count < tracked.fewest:
        return True
    # Mending what the agent itself broke since is no progress on this one.
    return any(other.started_at <= tracked.started_at <= other.seen_at for other in ended)


def _is_baseline(tracked: OpenFailure, call: Call) -> bool:
    """A run on the untouched code, to see whether the failure was there before, starts its count again."""
    activity = call.activity
    return activity.reverted_at > max(tracked.seen_at, activity.repaired_at) and not (
        tracked.loop or tracked.is_environmental
    )


def _is_attempt(tracked: OpenFailure, command: Command, has_new_failures: bool, call: Call) -> bool:
    activity = call.activity
    if activity.repaired_at > tracked.seen_at or activity.refusals_since(tracked.seen_at):
        return True
    if activity.added_tests_at > tracked.seen_at:
        # Working test-first, the new tests are meant to fail beside the old.
        return not has_new_failures
    if activity.wrote_prose_at > tracked.seen_at:
        return not (tracked.test or tracked.path) or is_prose(tracked.path or "")
    if tracked.is_environmental and activity.undone_at > tracked.seen_at:
        # It fails without the change too, which is just what the advice would say.
        return True
    if activity.probe_written_at > tracked.seen_at and is_same_file(activity.probe_file, tracked.path):
        # A script that is there to show a bug should fail its assertion, but not in other ways.
        return tracked.likeness != ASSERTION
    if max(activity.waited_at, activity.probed_at) > tracked.seen_at:
        return False
    if tracked.is_environmental or (
        activity.shows_only_failures and (tracked.test or tracked.checks == command.checks)
    ):
        return True
    # With no edit in sight, other flags or a look around in between are investigation.
    return tracked.command == digest(call.event.command) and (
        not activity.repaired_at
        or activity.calls == tracked.seen_at + 1
        or activity.ran_unknown_at > tracked.seen_at
    )


def _start(
    failure: Failure, failures: list[Failure], absent: list[OpenFailure], command: Command, call: Call
) -> OpenFailure:
    tracked = OpenFailure(
        error=failure.identity,
        likeness=likeness(failure),
        path=failure.path,
        test=failure.test,
        test_file=failure.frames[0][0] if failure.frames else None,
        is_environmental=failure.environmental,
        started_at=call.activity.calls,
    )
    origin = next((other for other in reversed(absent) if other.error == failure.identity), None)
    # Linting or running file after file finds the same slip in each, which is batch work.
    is_batch = (
        origin
        and (command.checks[-1].is_test_or_build or command.checks[-1].names(failure.path or ""))
        and not (failure.test or origin.is_covered_by(command.checks))
    )
    if origin and origin.path and not is_batch and _has_moved(origin, failure, failures, call):
        trail = [*origin.trail, (origin.path, origin.sightings[-1])]
        tracked.trail, tracked.loop = trail[-2 * call.settings.multi_file_after :], origin.loop
    return tracked


def _has_moved(origin: OpenFailure, failure: Failure, failures: list[Failure], call: Call) -> bool:
    """One report of an error in many files is a list of things to do, and is no loop."""
    return (
        bool(failure.path and failure.message)
        and not is_same_file(origin.path, failure.path)
        and len(failures) >= origin.fewest
        and all(other.path == failure.path for other in failures if other.identity == failure.identity)
        and (call.activity.repaired_at > origin.seen_at or call.activity.shows_only_failures)
    )


def _note(tracked: OpenFailure, failure: Failure, is_attempt: bool, call: Call) -> None:
    if tracked.line != failure.line and _may_have_moved(tracked, call):
        for sighting in tracked.sightings:
            sighting.line = failure.line
    tracked.error, tracked.line, tracked.command = failure.identity, failure.line, digest(call.event.command)
    tracked.seen_at, tracked.seen_s = call.activity.calls, call.event.header.timestamp_s
    if is_attempt:
        message = excerpt(": ".join(filter(None, (failure.code, failure.message))) or "no message")
        kept = max(call.settings.history_size, call.settings.stuck_after, call.settings.environment_after)
        latest = call.sighting(message, failure.identity, failure.line)
        tracked.sightings = call.with_latest(latest, tracked.sightings, kept)[-kept:]
