"""`same_error`, `multi_file` and `environment`: a failure that outlasts the attempts to mend it."""

from functools import partial

from loopwatch.analysis.commands import Command
from loopwatch.detectors.stuck import edit_rejected, oscillation
from loopwatch.detectors.stuck.advice import Situation, Words, name, workspace_files
from loopwatch.detectors.stuck.command_history import (
    OPEN_FAILURES,
    Call,
    OpenFailure,
    OpenFailures,
    is_same_file,
    take_run,
)
from loopwatch.detectors.stuck.loops import Loop, Sighting, start_loop
from loopwatch.detectors.stuck.outcomes import Outcome
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import StuckKind
from loopwatch.languages import language_of

_MAX_OTHER_LINES = 3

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
    # A failure continues these loops when their edits were meant to mend it.
    "edit_rejected": edit_rejected.WORDS,
    "oscillation": oscillation.WORDS,
}


def observe(outcome: Outcome, command: Command, call: Call) -> bool:
    """Return whether the run is a pass of something that had failed."""
    if outcome.passed:
        known = call.failures()
        if not any(
            tracked.is_covered_by(command.checks) for tracked in (*known.open, *known.awaited.values())
        ):
            return False
    history = call.failures(to_change=True)
    attempts = take_run(history, outcome.failures, command, call)
    if outcome.passed:
        over = [key for key, tracked in history.awaited.items() if tracked.is_covered_by(command.checks)]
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


def _report(attempts: list[OpenFailure], history: OpenFailures, call: Call) -> None:
    """However many of a run's failures are stuck, they make one loop, and one of them stands for it."""
    activity = call.activity
    ripe = [(tracked, kind) for tracked in attempts if (kind := _kind(tracked, call))]
    continued = ((loop, tracked) for tracked in attempts if (loop := activity.loop_named(tracked.loop)))
    loop, lead = next(continued, (None, None))
    if loop and lead:
        loop.repeat(lead.seen_s, lead.error)
        if loop.kind == "same_error" and _kind(lead, call) == "multi_file":
            loop.kind = "multi_file"
        elif loop.kind == "same_error" and _was_advised_early(loop, lead, call):
            activity.activate(loop)
            return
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
    call.report(loop, partial(_situation, loop, lead, attempts, call))


def _was_advised_early(loop: Loop, tracked: OpenFailure, call: Call) -> bool:
    """Refusals may have brought forward the advice that is due at this failure."""
    return (
        (loop.step, loop.count) == (1, loop.count_when_advised + 1)
        and len(tracked.sightings) <= call.settings.stuck_after
        and bool(call.activity.refusals_since(tracked.started_at))
    )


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


def _situation(loop: Loop, lead: OpenFailure, attempts: list[OpenFailure], call: Call) -> Situation:
    state, workspace, path = call.context.state, call.event.header.workspace, lead.path
    known = known_paths(state, workspace)
    if path not in known:
        candidates = [other for other in (*known, *call.activity.edited) if is_same_file(other, path)]
        path = max(candidates, key=len, default=path)
    source = file_content(state, workspace, path) if path else None
    seen = Situation(WORDS[loop.kind], _evidence(lead, loop.kind), path, loop.line, source, language_of(path))
    tried, others = _circumstances(lead, attempts, call), workspace_files(state, workspace, [path])
    return seen._replace(tried=tried, failing_line=lead.line, other_files=others, test=lead.test)


def _circumstances(lead: OpenFailure, attempts: list[OpenFailure], call: Call) -> str:
    activity = call.activity
    sentences = []
    if lead.test:
        sentences.append(f"The test is {name(lead.test)}.")
    others = {tracked.line for tracked in attempts if tracked.line and tracked.path == lead.path} - {
        lead.line
    }
    if lines := [f"line {line}" for line in sorted(filter(None, others))[:_MAX_OTHER_LINES]]:
        sentences.append(f"The file also fails at {', '.join(lines)}.")
    if edited := [name(path) for path, at in activity.edited.items() if at > lead.started_at]:
        sentences.append(f"The latest edits went to {', '.join(edited)}.")
    if refused := len(activity.refusals_since(lead.started_at)):
        sentences.append("One edit was refused." if refused == 1 else f"{refused} edits were refused.")
    return " ".join(sentences)
