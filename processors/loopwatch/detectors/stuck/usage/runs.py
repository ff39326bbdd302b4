"""Brings a session's streaks up to date with one run of a check.

A failure is one more attempt only if something was tried since it last showed. It ends when a check
that showed it runs without it, and the failures that remain then start again from one: that is progress.
"""

from loopwatch.analysis.commands import Command
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.probes import is_prose
from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck import ladder
from loopwatch.detectors.stuck.usage.activity import digest
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import (
    ASSERTION,
    MAX_STREAKS,
    SYNTAX,
    Streak,
    Streaks,
    is_same_file,
    likeness,
)

_MAX_FAILURES_FOLLOWED = MAX_STREAKS // 2


def take_run(streaks: Streaks, failures: list[Failure], command: Command, step: Step) -> list[Streak]:
    """Return the streaks for which this run is one more failed attempt."""
    earlier = [streak for streak in streaks.open if step.is_recent(streak.seen_s)]
    known, absent = _match(failures, earlier, command, step)
    ended = [s for s in absent if s.is_covered_by(command.checks) and not _is_hidden(s, failures)]
    kept = [streak for streak in absent if all(streak is not other for other in ended)]
    followed = sorted(range(len(failures)), key=lambda index: index not in known)[:_MAX_FAILURES_FOLLOWED]
    shown, attempts = [], []
    for index in sorted(followed):
        failure = failures[index]
        streak = known.get(index) or _start(failure, failures, absent, command, step)
        if index in known and (
            _is_progress(streak, ended, len(failures), command) or _is_baseline(streak, step)
        ):
            streak.sightings, streak.started_at, streak.loop = [], step.activity.calls, ""
        is_attempt = not streak.sightings or _is_attempt(streak, command, len(known) < len(failures), step)
        _note(streak, failure, is_attempt, step)
        is_comparable = streak.checks == command.checks
        streak.fewest = min(streak.fewest, len(failures)) if is_comparable else len(failures)
        streak.checks = command.checks
        shown.append(streak)
        if is_attempt:
            attempts.append(streak)
    streaks.open = [*kept, *shown][-MAX_STREAKS:]
    return attempts


def _match(
    failures: list[Failure], streaks: list[Streak], command: Command, step: Step
) -> tuple[dict[int, Streak], list[Streak]]:
    """Pair failures, by index, with the streaks they continue, nearest first. Also return the rest."""
    likenesses = list(map(likeness, failures)) if streaks else []
    pairs = sorted(
        (
            streak.test != failure.test,
            streak.error != failure.identity,
            streak.distance_to(failure),
            index,
            at,
        )
        for at, streak in enumerate(streaks)
        for index, failure in enumerate(failures)
        if (streak.is_environmental and failure.environmental and streak.checks == command.checks)
        or (streak.likeness == likenesses[index] and _is_in_place(streak, failure, step))
    )
    known: dict[int, Streak] = {}
    unmatched = dict(enumerate(streaks))
    for *_, index, at in pairs:
        if index not in known and at in unmatched:
            known[index] = unmatched.pop(at)
    return known, list(unmatched.values())


def _is_in_place(streak: Streak, failure: Failure, step: Step) -> bool:
    if streak.is_environmental:
        return True
    if streak.test != failure.test or not is_same_file(streak.path, failure.path):
        return False
    distance = streak.distance_to(failure)
    # The next assertion of a test, or one that does not say what it checks, is told only by its line.
    if streak.likeness == ASSERTION and (streak.error != failure.identity or not failure.message):
        return distance == 0 and bool(failure.line or failure.test)
    loop = step.activity.loop_named(streak.loop)
    if distance <= (ladder.next_tolerance(loop, step.settings) if loop else step.settings.tolerance):
        return True
    return streak.error == failure.identity and _may_have_moved(streak, step)


def _may_have_moved(streak: Streak, step: Step) -> bool:
    return not step.activity.repaired_at or step.activity.blindly_repaired_at > streak.seen_at


def _is_hidden(streak: Streak, failures: list[Failure]) -> bool:
    """Whether the run broke off before it could show the failure."""
    if not failures or streak.likeness == SYNTAX or streak.is_environmental:
        return False
    if streak.test and not any(failure.test for failure in failures):
        return True
    return all(
        f.environmental or likeness(f) == SYNTAX or (streak.path and not (f.path or f.test)) for f in failures
    )


def _is_progress(streak: Streak, ended: list[Streak], failure_count: int, command: Command) -> bool:
    if streak.checks == command.checks and failure_count < streak.fewest:
        return True
    # Mending what the agent itself broke since is no progress on this one.
    return any(other.started_at <= streak.started_at <= other.seen_at for other in ended)


def _is_baseline(streak: Streak, step: Step) -> bool:
    """A run on the untouched code, to see whether the failure was there before, starts its count again."""
    activity = step.activity
    return activity.reverted_at > max(streak.seen_at, activity.repaired_at) and not (
        streak.loop or streak.is_environmental
    )


def _is_attempt(streak: Streak, command: Command, has_new_failures: bool, step: Step) -> bool:
    activity = step.activity
    if activity.repaired_at > streak.seen_at or activity.refusals_since(streak.seen_at):
        return True
    if activity.added_tests_at > streak.seen_at:
        # Working test-first, the new tests are meant to fail beside the old.
        return not has_new_failures
    if activity.wrote_prose_at > streak.seen_at:
        return not (streak.test or streak.path) or is_prose(streak.path or "")
    if streak.is_environmental and activity.undone_at > streak.seen_at:
        # It fails without the change too, which is just what the advice would say.
        return True
    if activity.probe_written_at > streak.seen_at and is_same_file(activity.probe_file, streak.path):
        # A script that is there to show a bug should fail its assertion, but not in other ways.
        return streak.likeness != ASSERTION
    if max(activity.waited_at, activity.probed_at) > streak.seen_at:
        return False
    if streak.is_environmental or (
        activity.shows_only_failures and (streak.test or streak.checks == command.checks)
    ):
        return True
    # With no edit in sight, other flags or a look around in between are investigation.
    return streak.command == digest(step.event.command) and (
        not activity.repaired_at
        or activity.calls == streak.seen_at + 1
        or activity.ran_unknown_at > streak.seen_at
    )


def _start(
    failure: Failure, failures: list[Failure], absent: list[Streak], command: Command, step: Step
) -> Streak:
    streak = Streak(
        error=failure.identity,
        likeness=likeness(failure),
        path=failure.path,
        test=failure.test,
        test_file=failure.frames[0][0] if failure.frames else None,
        is_environmental=failure.environmental,
        started_at=step.activity.calls,
    )
    origin = next((other for other in reversed(absent) if other.error == failure.identity), None)
    # Linting or running file after file finds the same slip in each, which is batch work.
    is_batch = (
        origin
        and (command.checks[-1].is_test_or_build or command.checks[-1].names(failure.path or ""))
        and not (failure.test or origin.is_covered_by(command.checks))
    )
    if origin and origin.path and not is_batch and _has_moved(origin, failure, failures, step):
        streak.trail = [*origin.trail, (origin.path, origin.sightings[-1])][
            -2 * step.settings.multi_file_after :
        ]
        streak.loop = origin.loop
    return streak


def _has_moved(origin: Streak, failure: Failure, failures: list[Failure], step: Step) -> bool:
    """One report of an error in many files is a list of things to do, and is no loop."""
    return (
        bool(failure.path and failure.message)
        and not is_same_file(origin.path, failure.path)
        and len(failures) >= origin.fewest
        and all(other.path == failure.path for other in failures if other.identity == failure.identity)
        and (step.activity.repaired_at > origin.seen_at or step.activity.shows_only_failures)
    )


def _note(streak: Streak, failure: Failure, is_attempt: bool, step: Step) -> None:
    if streak.line != failure.line and _may_have_moved(streak, step):
        streak.move_to(failure.line)
    streak.error, streak.line, streak.command = failure.identity, failure.line, digest(step.event.command)
    streak.seen_at, streak.seen_s = step.activity.calls, step.event.header.timestamp_s
    if is_attempt:
        message = excerpt(": ".join(filter(None, (failure.code, failure.message))) or "no message")
        recent = [sighting for sighting in streak.sightings if step.is_recent(sighting.time_s)]
        streak.sightings = [*recent, step.sighting(message, failure.identity, failure.line)]
        settings = step.settings
        del streak.sightings[: -max(settings.history_size, settings.stuck_after, settings.environment_after)]
