"""The command history: the state machine of a session's failing commands.

Each failure that a check shows is an `OpenFailure`, in one of these states:

    new --shows after an attempt--> repeated --the third time--> in a loop
     ^                                 |                            |
     +------ progress, or a run on the untouched code --------------+
    any state --a check that covers it runs without it--> ended

`take_run` makes these moves for one run of a check. Progress is fewer failures than before, or the end of
another that was there. Whether a run is an attempt depends on what the agent did since the failure last
showed: a repair counts, debug output or a look around does not. `Activity` records when the session last did
each such thing, and `_is_attempt` compares that with the call that last showed the failure. A loop is over
only when its check passes, so its failure stays in `awaited`.
"""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.probes import is_prose
from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck.activity import Call, digest, is_same_file
from loopwatch.detectors.stuck.following import Patch
from loopwatch.detectors.stuck.loops import Sighting
from loopwatch.detectors.stuck.outcomes import TIMED_OUT
from loopwatch.languages import language_of
from loopwatch.state.table import Table
from loopwatch.toolchains import is_test_file

_MAX_OPEN_FAILURES = 40
SYNTAX = "syntax"
ASSERTION = "assertion"
_RECURSION = "recursion"

_SYNTAX = re.compile(r"SyntaxError|IndentationError|TabError|E999|invalid-syntax|syntax|TS1\d{3}$")
# Compilers that have no code for it.
_SYNTAX_MESSAGE = re.compile(
    r"syntax error|Parsing error|expected (?:one of )?['\u2018`][^\w\s]|'[^\w\s]' expected"
    r"|reached end of file|(?:this file contains an )?unclosed delimiter|\w+ closing delimiter"
)
_ASSERTION = re.compile(r"Assertion|\bassert|\bexpect\(|\bwant\b|ComparisonFailure")
# What a bug raises by accident, as against an error that code raises to refuse a caller.
_ACCIDENT = re.compile(
    r"(?:Attribute|Type|Key|Index|Name|UnboundLocal|ZeroDivision|Recursion|Reference|Range)Error"
    r"|NullPointer|OutOfBounds|ClassCast"
)
_STACK_OVERFLOW = re.compile(r"RecursionError|maximum recursion|[Ss]tack ?[Oo]verflow|Maximum call stack")
_RAISES = re.compile(r"\s*+(?:raise|throw|panic)\b")
_PASSED = re.compile(r"\b(?:PASS(?:ED)?|ok)\b|[✓✔]")
_MAX_SUSPECT_EDITS = 3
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
    # The files, and their lines, that were edited between the check's last pass and this failure.
    began_after: list[tuple[str, tuple[int, int] | None]] = []
    # It first showed before the session had edited any file that it did not make.
    predates_edits: bool = False

    def is_settled_by(self, command: Command, call: Call) -> bool:
        """Whether this run would have shown the failure. Its test may pass under any command."""
        if self.is_covered_by(command.checks):
            return True
        if not (self.test and call.outcome.passed and command.checks[-1].is_test_or_build):
            return False
        short_name = self.test if " " in self.test else re.split(r"::|\.", self.test)[-1]
        named = re.compile(rf"(?<![\w-]){re.escape(short_name or self.test)}(?![\w-])")
        output, asked = call.event.output or "", call.event.command or ""
        if named.search(asked) and not re.search(r"\bnot |deselect|skip|exclude|ignore", asked):
            return True
        lines = (line for line in output.split("\n") if _PASSED.search(line)) if named.search(output) else ()
        return any(map(named.search, lines))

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


def is_awaited(new_file: str, call: Call) -> bool:
    """A new file is a repair only of a failure that names it. Most are scripts and their inputs."""
    stem = new_file.rpartition("/")[2].partition(".")[0]
    return any(
        is_same_file(tracked.path, new_file) or (len(stem) > 2 and stem in tracked.sightings[-1].message)
        for tracked in open_failures(call).open
    )


def likeness(failure: Failure) -> str:
    """A syntax error stays one whatever the parser calls it, and an assertion whatever value it got."""
    if _STACK_OVERFLOW.search(f"{failure.code} {failure.message[:60]}"):
        return _RECURSION
    if _SYNTAX.match(failure.code or "") or (
        not (failure.code or failure.test) and _SYNTAX_MESSAGE.match(failure.message)
    ):
        return SYNTAX
    return (
        ASSERTION if _ASSERTION.search(f"{failure.code or ''} {failure.message[:20]}") else failure.identity
    )


OPEN_FAILURES = Table("streaks", OpenFailures)


def open_failures(call: Call, *, to_change: bool = False) -> OpenFailures:
    read = call.context.state.edit if to_change else call.context.state.get
    return read(OPEN_FAILURES, call.event.header.session_id) or OpenFailures()


def take_run(
    history: OpenFailures, failures: list[Failure], command: Command, call: Call
) -> list[tuple[OpenFailure, Failure]]:
    """Return the failures for which this run is one more failed attempt, as tracked and as shown."""
    earlier = [tracked for tracked in history.open if call.is_recent(tracked.seen_s)]
    known, absent = _match(failures, earlier, command, call)
    ended = [s for s in absent if s.is_settled_by(command, call) and not _is_hidden(s, failures)]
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
        is_attempt = not tracked.sightings or _is_attempt(
            tracked, failure, command, len(known) < len(failures), call
        )
        _note(tracked, failure, is_attempt, call)
        is_comparable = tracked.checks == command.checks
        tracked.fewest = min(tracked.fewest, len(failures)) if is_comparable else len(failures)
        tracked.checks = command.checks
        shown.append(tracked)
        if is_attempt:
            attempts.append((tracked, failure))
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
        if (tracked.is_environmental and _is_outage(failure, call) and tracked.checks == command.checks)
        or (tracked.likeness == likenesses[index] and _is_in_place(tracked, failure, call))
    )
    known: dict[int, OpenFailure] = {}
    unmatched = dict(enumerate(earlier))
    for *_, index, at in pairs:
        if index not in known and at in unmatched:
            known[index] = unmatched.pop(at)
    return known, list(unmatched.values())


def _is_outage(failure: Failure, call: Call) -> bool:
    return failure.environmental and not (failure.message == TIMED_OUT and call.own_script)


def _is_in_place(tracked: OpenFailure, failure: Failure, call: Call) -> bool:
    if tracked.is_environmental:
        return True
    if tracked.test != failure.test:
        return False
    # Endless recursion breaks off at whatever line the stack happens to run out.
    if tracked.likeness == _RECURSION:
        return True
    if not is_same_file(tracked.path, failure.path):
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


def _is_attempt(
    tracked: OpenFailure, failure: Failure, command: Command, has_new_failures: bool, call: Call
) -> bool:
    activity = call.activity
    if failure.is_lint and _is_left_for_later(tracked, call):
        return False
    if activity.repaired_at > tracked.seen_at or activity.refusals_since(tracked.seen_at):
        return True
    if activity.added_tests_at > tracked.seen_at:
        # Working test-first, the new tests are meant to fail beside the old.
        return not has_new_failures
    if activity.wrote_prose_at > tracked.seen_at:
        return not (tracked.test or tracked.path) or is_prose(tracked.path or "")
    if tracked.is_environmental and max(activity.undone_at, activity.probe_written_at) > tracked.seen_at:
        # It fails whatever the code is, which is just what the advice would say.
        return True
    if activity.probe_written_at > tracked.seen_at and call.own_script:
        # A script that is there to show a bug should fail its assertion or meet that bug, and nothing else.
        is_in_script = call.is_own(tracked.path) or failure.message == TIMED_OUT
        return tracked.likeness != ASSERTION and (is_in_script or is_refusal_of_script(failure, call))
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


def _is_left_for_later(tracked: OpenFailure, call: Call) -> bool:
    """A linter's finding is mended where it stands, so work on other code is no attempt at it."""
    edited = call.activity.edited_since(tracked.seen_at)
    return bool(tracked.path and edited) and all(
        language_of(path) and not is_same_file(path, tracked.path) for path in edited
    )


def is_refusal_of_script(failure: Failure, call: Call) -> bool:
    """Whether code turned its caller down on purpose, with another error than the person reported."""
    code = (failure.code or "").rpartition(".")[2]
    is_raised = any(_RAISES.match(frame.source) for frame in failure.stack[-1:])
    is_deliberate = len(failure.stack) > 1 and bool(code) and (is_raised or not _ACCIDENT.search(code))
    return is_deliberate and code not in call.activity.reported_errors


def _suspect_edits(
    is_timeout: bool, command: Command, call: Call
) -> list[tuple[str, tuple[int, int] | None]]:
    """The few edits since these checks last passed or, for a time-out, came to an end."""
    activity, files = call.activity, call.files()
    at, has_passed = activity.finished.get(digest(repr(command.checks)), (0, False))
    edited = activity.edited_since(at)
    # A new test or a changed script may only have found what was always wrong.
    is_new_test = max(activity.added_tests_at, activity.probe_written_at) > at or any(
        map(is_test_file, edited)
    )
    if not (at and (has_passed or is_timeout)) or is_new_test or activity.reverted_at > at:
        return []
    is_few = len(edited) <= _MAX_SUSPECT_EDITS and all(path in files for path in edited) and "" not in edited
    return [(path, files[path].changed) for path in edited] if is_few else []


def may_hang_in(call: Call) -> list[str]:
    """The files that have gained a loop or a wait since these checks last came to an end."""
    is_run = call.own_script or any(check.runs_tests for check in call.command.checks)
    at, _ = call.activity.finished.get(digest(repr(call.command.checks)), (0, False))
    return [path for path, file in call.files().items() if file.may_hang_at > at] if is_run else []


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
        predates_edits=not call.code_edited_since(0),
    )
    is_timeout = failure.message == TIMED_OUT
    tracked.began_after = _suspect_edits(is_timeout, command, call)
    if is_timeout and (tracked.began_after or call.own_script or may_hang_in(call)):
        # The agent's own new code hangs.
        tracked.is_environmental = False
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
