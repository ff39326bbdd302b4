"""`same_error`, `multi_file` and `environment` in the output of commands."""

from functools import partial

from loopwatch.analysis.commands import Command
from loopwatch.analysis.languages import language_of
from loopwatch.detectors.stuck import wording
from loopwatch.detectors.stuck.advice import Finding
from loopwatch.detectors.stuck.loop import Loop, Sighting, start_loop
from loopwatch.detectors.stuck.places import Place, workspace_files
from loopwatch.detectors.stuck.usage.outcomes import Outcome
from loopwatch.detectors.stuck.usage.runs import take_run
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import STREAKS, Streak, Streaks, is_same_file
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import StuckKind

_MAX_OTHER_LINES = 3


def observe(outcome: Outcome, command: Command, step: Step) -> bool:
    """Return whether the run is a pass of something that had failed."""
    state, session_id = step.context.state, step.event.header.session_id
    if outcome.passed:
        known = state.get(STREAKS, session_id) or Streaks()
        if not any(streak.is_covered_by(command.checks) for streak in (*known.open, *known.awaited.values())):
            return False
    streaks = state.edit(STREAKS, session_id)
    attempts = take_run(streaks, outcome.failures, command, step)
    if outcome.passed:
        over = [name for name, streak in streaks.awaited.items() if streak.is_covered_by(command.checks)]
        step.end_in_pass(lambda loop: loop.subject in over)
    else:
        _report(attempts, streaks, step)
    activity = step.activity
    if activity.active_subject in streaks.awaited and all(
        s.loop != activity.active_subject for s in streaks.open
    ):
        # Its failures have given way to others. A pass still ends it, but new trouble gets new advice.
        activity.active_subject = ""
    streaks.awaited = {name: streak for name, streak in streaks.awaited.items() if activity.loop_named(name)}
    if not (streaks.open or streaks.awaited):
        state.put(STREAKS, session_id, value=None)
    return outcome.passed


def _report(attempts: list[Streak], streaks: Streaks, step: Step) -> None:
    """However many of a run's failures are stuck, they make one loop, and one of them stands for it."""
    activity = step.activity
    ripe = [(streak, kind) for streak in attempts if (kind := _kind(streak, step))]
    continued = ((loop, streak) for streak in attempts if (loop := activity.loop_named(streak.loop)))
    loop, lead = next(continued, (None, None))
    if loop and lead:
        loop.repeat(lead.seen_s, lead.error)
        if loop.kind == "same_error" and _kind(lead, step) == "multi_file":
            loop.kind = "multi_file"
        elif loop.kind == "same_error" and _was_advised_early(loop, lead, step):
            activity.activate(loop)
            return
    elif ripe:
        lead, kind = min(ripe, key=lambda pair: (-len(pair[0].sightings), pair[0].line is None))
        loop = activity.active_loop()
        if loop and loop.kind in ("edit_rejected", "oscillation"):
            loop.repeat(lead.seen_s)
        else:
            loop = start_loop(
                kind, f"failure {activity.calls}", _evidence(lead, kind), step.settings.tolerance
            )
            loop.count = max(loop.count, _attempts(lead, step))
    else:
        return
    for streak, _ in ripe:
        streak.loop = loop.subject
    streaks.attach(lead, loop.subject)
    loop.line = lead.sightings[0].line
    step.report(loop, partial(_finding, loop, lead, attempts, step))


def _was_advised_early(loop: Loop, streak: Streak, step: Step) -> bool:
    """Refusals may have brought forward the advice that is due at this failure."""
    return (
        (loop.step, loop.count) == (1, loop.count_when_advised + 1)
        and len(streak.sightings) <= step.settings.stuck_after
        and bool(step.activity.refusals_since(streak.started_at))
    )


def _attempts(streak: Streak, step: Step) -> int:
    """Once a failure has repeated, each edit that was refused on the way is a failed attempt at it too."""
    refused = step.activity.refusals_since(streak.started_at) if len(streak.sightings) > 1 else []
    return len(streak.sightings) + len(refused)


def _kind(streak: Streak, step: Step) -> StuckKind | None:
    settings = step.settings
    if streak.is_environmental:
        return "environment" if _attempts(streak, step) >= settings.environment_after else None
    visited = {path for path, sighting in streak.trail if step.is_recent(sighting.time_s)}
    if len(visited | {streak.path}) >= settings.multi_file_after:
        return "multi_file"
    return "same_error" if _attempts(streak, step) >= settings.stuck_after else None


def _evidence(streak: Streak, kind: StuckKind) -> list[Sighting]:
    return [sighting for _, sighting in streak.trail if kind == "multi_file"] + streak.sightings


def _finding(loop: Loop, lead: Streak, attempts: list[Streak], step: Step) -> Finding:
    state, workspace, path = step.context.state, step.event.header.workspace, lead.path
    known = known_paths(state, workspace)
    if path not in known:
        candidates = [other for other in (*known, *step.activity.edited) if is_same_file(other, path)]
        path = max(candidates, key=len, default=path)
    source = file_content(state, workspace, path) if path else None
    return Finding(
        Place(path, loop.line, source, language_of(path)),
        _evidence(lead, loop.kind),
        _circumstances(lead, attempts, step),
        failing_line=lead.line,
        other_files=workspace_files(state, workspace, [path]),
        test=lead.test,
    )


def _circumstances(lead: Streak, attempts: list[Streak], step: Step) -> str:
    activity = step.activity
    sentences = []
    if lead.test:
        sentences.append(f"The test is {wording.name(lead.test)}.")
    others = {streak.line for streak in attempts if streak.line and streak.path == lead.path} - {lead.line}
    if lines := [f"line {line}" for line in sorted(filter(None, others))[:_MAX_OTHER_LINES]]:
        sentences.append(f"The file also fails at {', '.join(lines)}.")
    if edited := [wording.name(path) for path, at in activity.edited.items() if at > lead.started_at]:
        sentences.append(f"The latest edits went to {', '.join(edited)}.")
    if refused := len(activity.refusals_since(lead.started_at)):
        sentences.append("One edit was refused." if refused == 1 else f"{refused} edits were refused.")
    return " ".join(sentences)
