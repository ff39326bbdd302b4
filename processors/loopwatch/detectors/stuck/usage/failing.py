"""`same_error`, `multi_file` and `environment` in the output of commands."""

from msgspec.structs import replace

from loopwatch.analysis.commands import Command
from loopwatch.analysis.languages import language_of
from loopwatch.detectors.files import file_content, known_paths
from loopwatch.detectors.stuck import wording
from loopwatch.detectors.stuck.advice import Finding
from loopwatch.detectors.stuck.loop import Loop, Sighting, start_loop
from loopwatch.detectors.stuck.places import Place, workspace_files
from loopwatch.detectors.stuck.usage.outcomes import Outcome
from loopwatch.detectors.stuck.usage.runs import Shown, take_run
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import STREAKS, Streak, is_same_file
from loopwatch.events.outputs import StuckKind


def observe(outcome: Outcome, command: Command, step: Step) -> bool:
    """Return whether the run is a pass of something that had failed."""
    state, session_id = step.context.state, step.event.header.session_id
    if outcome.passed and state.get(STREAKS, session_id) is None:
        return False
    streaks = state.edit(STREAKS, session_id)
    has_mended = outcome.passed and any(streak.is_covered_by(command.checks) for streak in streaks.open)
    shown = take_run(streaks, outcome.failures, command, step)
    if outcome.passed:
        over = [
            subject for subject, streak in streaks.awaited.items() if streak.is_covered_by(command.checks)
        ]
        step.end_in_pass(lambda loop: loop.subject in over)
    elif found := _loop_in(shown, step):
        loop, lead = found
        streaks.awaited[loop.subject] = replace(lead.streak, sightings=[], trail=[])
        step.report(loop, lambda: _finding(loop, lead, len(outcome.failures), step))
    activity = step.activity
    if activity.active_subject in streaks.awaited and all(
        s.loop != activity.active_subject for s in streaks.open
    ):
        # Its failures have given way to others. A pass still ends it, but new trouble gets new advice.
        activity.active_subject = ""
    streaks.awaited = {name: streak for name, streak in streaks.awaited.items() if activity.loop_named(name)}
    if not (streaks.open or streaks.awaited):
        state.put(STREAKS, session_id, value=None)
    return has_mended


def _loop_in(shown: list[Shown], step: Step) -> tuple[Loop, Shown] | None:
    """Return the one loop that this run repeats or begins, and the failure that stands for it."""
    attempts = [entry for entry in shown if entry.is_attempt]
    ripe = [(entry, kind) for entry in attempts if (kind := _kind(entry.streak, step))]
    continued = ((loop, entry) for entry in attempts if (loop := step.activity.loop_named(entry.streak.loop)))
    loop, lead = next(continued, (None, None))
    if loop and lead:
        loop.repeat(lead.streak.seen_s, lead.streak.error)
        if loop.kind == "same_error" and _kind(lead.streak, step) == "multi_file":
            loop.kind = "multi_file"
    elif ripe:
        lead, kind = min(
            ripe, key=lambda pair: (-len(pair[0].streak.sightings), pair[0].failure.line is None)
        )
        loop = step.activity.active_loop()
        if loop and loop.kind in ("edit_rejected", "oscillation"):
            loop.repeat(lead.streak.seen_s)
        else:
            subject = f"failure {step.activity.calls}"
            loop = start_loop(kind, subject, _evidence(lead.streak, kind), step.settings.tolerance)
    else:
        return None
    for entry, _ in ripe:
        entry.streak.loop = loop.subject
    loop.line = lead.streak.sightings[0].line
    return loop, lead


def _kind(streak: Streak, step: Step) -> StuckKind | None:
    settings = step.settings
    if streak.is_environmental:
        return "environment" if len(streak.sightings) >= settings.environment_after else None
    visited = {path for path, sighting in streak.trail if step.is_recent(sighting.time_s)}
    if len(visited | {streak.path}) >= settings.multi_file_after:
        return "multi_file"
    return "same_error" if len(streak.sightings) >= settings.stuck_after else None


def _evidence(streak: Streak, kind: StuckKind) -> list[Sighting]:
    return [sighting for _, sighting in streak.trail if kind == "multi_file"] + streak.sightings


def _finding(loop: Loop, lead: Shown, failure_count: int, step: Step) -> Finding:
    state, workspace, failure = step.context.state, step.event.header.workspace, lead.failure
    path = (
        failure.path or (failure.test or "").partition("::")[0]
        if "::" in (failure.test or "")
        else failure.path
    )
    known = known_paths(state, workspace)
    if path not in known:
        candidates = [other for other in (*known, *step.activity.edited_paths) if is_same_file(other, path)]
        path = max(candidates, key=len, default=path)
    source = file_content(state, workspace, path) if path else None
    return Finding(
        Place(path, loop.line, source, language_of(path)),
        _evidence(lead.streak, loop.kind),
        _circumstances(lead, failure_count, step),
        failing_line=failure.line,
        other_files=workspace_files(state, workspace, [path]),
    )


def _circumstances(lead: Shown, failure_count: int, step: Step) -> str:
    activity, since = step.activity, lead.streak.started_at
    sentences = []
    if lead.failure.test:
        sentences.append(f"The test is {wording.name(lead.failure.test)}.")
    if failure_count > 1:
        sentences.append(f"It is one of {failure_count} failures.")
    if activity.repaired_at > since and activity.edited_paths:
        sentences.append(f"The latest edits went to {', '.join(map(wording.name, activity.edited_paths))}.")
    if activity.refused_at > since:
        sentences.append("At least one edit in between was refused.")
    return " ".join(sentences)
