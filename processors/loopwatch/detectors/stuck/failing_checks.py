"""`same_error`, `multi_file` and `environment`: a failure that outlasts the attempts to mend it."""

from functools import partial
from posixpath import basename

from loopwatch.analysis.commands import Command
from loopwatch.analysis.failures import Failure
from loopwatch.detectors.stuck.activity import Call, is_same_file
from loopwatch.detectors.stuck.advice import Situation, Words, name, workspace_files
from loopwatch.detectors.stuck.command_history import (
    ASSERTION,
    OPEN_FAILURES,
    OpenFailure,
    OpenFailures,
    open_failures,
    take_run,
)
from loopwatch.detectors.stuck.diagnoses import diagnose
from loopwatch.detectors.stuck.loops import Loop, Sighting, start_loop
from loopwatch.detectors.stuck.outcomes import Outcome
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import StuckKind
from loopwatch.languages import language_of
from loopwatch.toolchains import is_test_file

WORDS: dict[StuckKind, Words] = {
    "same_error": Words("{count} attempts have failed{where}. The latest error", has_cause=True),
    "multi_file": Words(
        "One error has moved from file to file over {count} attempts, and is now{where}. The error",
        has_cause=True,
    ),
    "environment": Words(
        "{count} attempts have failed for what looks like an outside reason. The latest error",
        "check_environment",
        "The cause is probably a service, the machine or the test setup, which further "
        "code changes would not mend.",
        has_cause=True,
    ),
}


def observe(outcome: Outcome, command: Command, call: Call) -> bool:
    """Return whether the run is a pass of something that had failed."""
    if outcome.passed:
        known = open_failures(call)
        if not any(
            tracked.is_settled_by(command, call) for tracked in (*known.open, *known.awaited.values())
        ):
            return False
    history = open_failures(call, to_change=True)
    attempts = take_run(history, outcome.failures, command, call)
    if outcome.passed:
        over = [key for key, tracked in history.awaited.items() if tracked.is_settled_by(command, call)]
        call.end_in_pass(lambda loop: loop.subject in over)
    else:
        _report(attempts, history, call)
    activity = call.activity
    if activity.active_subject in history.awaited and all(
        s.loop != activity.active_subject for s in history.open
    ):
        # Its failures have given way to others. A pass still ends it, but new trouble gets new advice.
        activity.active_subject = ""
    history.awaited = {key: tracked for key, tracked in history.awaited.items() if activity.loop_named(key)}
    if not (history.open or history.awaited):
        call.context.state.put(OPEN_FAILURES, call.event.header.session_id, value=None)
    return outcome.passed


def _report(shown: list[tuple[OpenFailure, Failure]], history: OpenFailures, call: Call) -> None:
    """However many of a run's failures are stuck, they make one loop, and one of them stands for it."""
    activity, attempts = call.activity, [tracked for tracked, _ in shown]
    ripe = [(tracked, kind) for tracked in attempts if (kind := _kind(tracked, call))]
    continued = ((loop, tracked) for tracked in attempts if (loop := activity.loop_named(tracked.loop)))
    loop, lead = next(continued, (None, None))
    if loop and lead:
        loop.repeat(lead.seen_s, lead.error)
        if loop.kind == "same_error" and _kind(lead, call) == "multi_file":
            loop.kind = "multi_file"
    elif ripe:
        lead, kind = min(ripe, key=lambda pair: (-len(pair[0].sightings), pair[0].line is None))
        loop = activity.active_loop()
        if loop and loop.kind in ("edit_rejected", "oscillation"):
            loop.repeat(lead.seen_s)
        else:
            loop = start_loop(
                kind, f"failure {activity.calls}", _evidence(lead, kind), call.settings.tolerance
            )
            loop.count = max(loop.count, _attempts(lead, call))
    else:
        return
    for tracked, _ in ripe:
        tracked.loop = loop.subject
    history.attach(lead, loop.subject)
    loop.line = lead.sightings[0].line
    failure = next(failure for tracked, failure in shown if tracked is lead)
    call.report(loop, partial(_situation, loop, lead, failure, call))


def _attempts(tracked: OpenFailure, call: Call) -> int:
    """Once a failure has repeated, each edit that was refused on the way is a failed attempt at it too."""
    refused = call.activity.refusals_since(tracked.started_at) if len(tracked.sightings) > 1 else []
    return len(tracked.sightings) + len(refused)


def _kind(tracked: OpenFailure, call: Call) -> StuckKind | None:
    settings = call.settings
    if tracked.is_environmental:
        return "environment" if _attempts(tracked, call) >= settings.environment_after else None
    visited = {path for path, sighting in tracked.trail if call.is_recent(sighting.time_s)}
    if len(visited | {tracked.path}) >= settings.multi_file_after:
        return "multi_file"
    return "same_error" if _attempts(tracked, call) >= settings.stuck_after else None


def _evidence(tracked: OpenFailure, kind: StuckKind) -> list[Sighting]:
    return [sighting for _, sighting in tracked.trail if kind == "multi_file"] + tracked.sightings


def _reproductions(lead: OpenFailure, failure: Failure, call: Call) -> list[str]:
    """The session's own scripts only show a fault, unless one fails by itself and nothing else is edited."""
    is_innermost = all(is_same_file(frame.path, lead.path) for frame in failure.stack[-1:])
    # With no other code in sight, even an assertion is part of the program that the agent is writing.
    since = 0 if lead.likeness == ASSERTION else lead.started_at
    at_fault = lead.path if is_innermost and not call.code_edited_since(since) else None
    return [
        path for path, file in call.files().items() if file.is_script and not is_same_file(path, at_fault)
    ]


def _situation(loop: Loop, lead: OpenFailure, failure: Failure, call: Call) -> Situation:
    state, workspace, activity = call.context.state, call.event.header.workspace, call.activity
    diagnosis = diagnose(lead, failure, call)
    known = [*known_paths(state, workspace), *activity.edited]

    def in_checkout(path: str) -> str:
        """A container's path for a file is replaced by the checkout's. That of a wrong copy is the clue."""
        if path in known or (diagnosis and diagnosis.name == "wrong_copy"):
            return path
        return max((other for other in known if other and is_same_file(other, path)), key=len, default=path)

    path = lead.path and in_checkout(lead.path)
    sentences = [f"The test is {name(lead.test)}."] if lead.test else []
    if refused := len(activity.refusals_since(lead.started_at)):
        sentences.append("One edit was refused." if refused == 1 else f"{refused} edits were refused.")
    reproductions = _reproductions(lead, failure, call)
    # If the edits may not be running, a test that the agent wrote for them is not what is wrong.
    is_symptom = bool(diagnosis and diagnosis.name == "installed_copy" and path and call.is_own(path))
    is_symptom |= any(is_same_file(script, path) for script in reproductions)
    is_script = call.own_script and basename(call.own_script) == basename(path or "")
    is_in_test = bool(
        path and (is_test_file(path) or is_script or (lead.test and lead.test_file == lead.path))
    )
    return Situation(
        # A failure may continue the loop of the edits that were meant to mend it.
        WORDS.get(loop.kind, WORDS["same_error"]),
        _evidence(lead, loop.kind),
        path,
        loop.line,
        file_content(state, workspace, path) if path else None,
        language_of(path),
        tried=" ".join(sentences),
        diagnosis=diagnosis,
        is_assertion=is_symptom
        or (is_in_test and (lead.likeness == ASSERTION or bool(lead.test and not failure.code))),
        is_brief=True,
        found=call.event.places,
        frames=[(in_checkout(file), line) for file, line in failure.frames],
        test=lead.test,
        changed=[(file, *lines) for file, lines in lead.began_after if lines],
        other_files=workspace_files(state, workspace, [path]),
        reproductions=[*reproductions, path] if path and is_symptom else reproductions,
    )
