"""Stuck detection on envelopes. This runs for every attempt, so it parses only when an alert is due."""

from collections.abc import Iterator

from loopwatch.analysis.failures import is_environmental
from loopwatch.analysis.languages import language_of
from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck import ladder, wording
from loopwatch.detectors.stuck.advice import Finding, advise, recover
from loopwatch.detectors.stuck.attempts import ATTEMPTS, MAX_FILES, Attempts, FileHistory, cluster_around
from loopwatch.detectors.stuck.loop import MAX_OPEN_LOOPS, Loop, Sighting, recent, start_loop
from loopwatch.detectors.stuck.packets import digest_packet
from loopwatch.detectors.stuck.places import Place, workspace_files
from loopwatch.detectors.stuck.scratch_names import SCRATCH, file_key
from loopwatch.detectors.stuck.sources import forget_source, source_of, take_source
from loopwatch.detectors.workspace.files import file_content
from loopwatch.events.inputs import Envelope, ErrorPacket, Event


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, Envelope):
        return
    settings = context.settings.stuck
    if event.passed:
        for loop in clear(context):
            recover(loop, context)
    elif event.failure:
        attempts, key = record(event, event.failure, context, settings)
        if (found := _loop_of_latest(attempts, key, settings)) and ladder.is_due(found, settings):
            advise(found, _finding(found, event, attempts, key, context, settings), context, settings)


def clear(context: Context) -> list[Loop]:
    """Forget the session's failures, and return the loops that were open."""
    state, session_id = context.state, context.header.session_id
    attempts = state.get(ATTEMPTS, session_id)
    if attempts is None:
        return []
    for key, history in attempts.files.items():
        forget_source(key, history, context)
    state.put(ATTEMPTS, session_id, value=None)
    return attempts.loops


def record(
    event: Envelope, failure: ErrorPacket, context: Context, settings: StuckSettings
) -> tuple[Attempts, str]:
    """Add the failure to its file's history. Return the histories and that file's key."""
    header = event.header
    now_s, key = header.timestamp_s, file_key(failure.path)
    attempts = context.state.edit(ATTEMPTS, header.session_id)
    history = attempts.files.pop(key) if key in attempts.files else FileHistory()
    attempts.files[key] = history
    while (oldest := next(iter(attempts.files))) != key and (
        len(attempts.files) > MAX_FILES
        or not recent(attempts.files[oldest].sightings, now_s, settings.window_s)
    ):
        forget_source(oldest, attempts.files.pop(oldest), context)
    history.sightings = recent(history.sightings, now_s, settings.window_s)
    if not history.sightings:
        history.patches, history.patched = 0, None
    if event.source is not None:
        take_source(event.source, key, attempts, context)
    digest = digest_packet(failure)
    history.sightings.append(Sighting(header.event_id, now_s, failure.line, digest.error, digest.excerpt))
    del history.sightings[: -max(settings.history_size, settings.stuck_after)]
    return attempts, key


def _loop_of_latest(attempts: Attempts, key: str, settings: StuckSettings) -> Loop | None:
    sightings = attempts.files[key].sightings
    latest = sightings[-1]
    live = [loop for loop in attempts.loops if abs(latest.time_s - loop.seen_s) <= settings.window_s]
    loop = next((loop for loop in reversed(live) if _continues(loop, key, latest, settings)), None)
    if loop is None and (found := loop_around(latest, attempts, key, settings)):
        fresh = found[0]
        # An error that was reported in one file and then spreads is still one loop.
        loop = next((old for old in live if fresh.kind == "multi_file" and latest.error in old.errors), None)
        if loop is None:
            attempts.loops = [*live[1 - MAX_OPEN_LOOPS :], fresh]
            return fresh
        loop.kind = "multi_file"
    if loop:
        loop.repeat(latest.time_s, latest.error)
    return loop


def _continues(loop: Loop, key: str, latest: Sighting, settings: StuckSettings) -> bool:
    if loop.kind == "multi_file" or (loop.kind == "environment" and latest.line is None):
        return latest.error in loop.errors
    if loop.line is None or latest.line is None:
        return loop.subject == key and loop.line == latest.line and latest.error in loop.errors
    return loop.subject == key and abs(latest.line - loop.line) <= ladder.next_tolerance(loop, settings)


def loop_around(
    member: Sighting, attempts: Attempts, key: str, settings: StuckSettings
) -> tuple[Loop, list[Sighting]] | None:
    """Return the loop that this failure is part of, as if new, and the failures that make it."""
    sightings = attempts.files[key].sightings
    is_outage = member.line is None and is_environmental(member.message)
    needed = settings.environment_after if is_outage else settings.stuck_after
    if (
        len(sightings) >= needed
        and len(near := cluster_around(member, sightings, settings.tolerance)) >= needed
    ):
        return start_loop("environment" if is_outage else "same_error", key, near, settings.tolerance), near
    if spread := attempts.across_files(member.error, member.time_s, settings):
        loop = start_loop("environment" if is_outage else "multi_file", key, spread, settings.tolerance)
        loop.line = member.line
        return loop, spread
    return None


def _finding(
    loop: Loop, event: Envelope, attempts: Attempts, key: str, context: Context, settings: StuckSettings
) -> Finding:
    history = attempts.files[key]
    latest = history.sightings[-1]
    if loop.kind == "multi_file":
        line = latest.line
        sightings = attempts.across_files(latest.error, latest.time_s, settings)
    else:
        line = loop.line
        sightings = cluster_around(latest, history.sightings, ladder.next_tolerance(loop, settings))
    return describe(event, attempts, key, line, sightings or [latest], context)


def describe(
    event: Envelope,
    attempts: Attempts,
    key: str,
    line: int | None,
    sightings: list[Sighting],
    context: Context,
) -> Finding:
    """Gather what an alert needs, given the file's latest failed envelope."""
    header, history = context.header, attempts.files[key]
    path = event.failure.path if event.failure else None
    source = source_of(key, history, context) if event.source is None else event.source
    if source is None and path:
        source = file_content(context.state, header.workspace, path)
    tried = ""
    if history.patched:
        patches = "1 patch, which" if history.patches == 1 else f"{history.patches} patches; the latest"
        tried = f"Tried so far: {patches} changed {wording.span(*history.patched)}."
    return Finding(
        Place(path, line, source, language_of(path, event.language), is_scratch=key == SCRATCH),
        sightings,
        tried,
        failing_line=sightings[-1].line,
        other_files=_other_files(attempts, key, context),
    )


def _other_files(attempts: Attempts, key: str, context: Context) -> Iterator[tuple[str, str]]:
    given = [key]
    for other, history in reversed(attempts.files.items()):
        if other not in (key, SCRATCH) and (source := source_of(other, history, context)):
            given.append(other)
            yield other, source
    yield from workspace_files(context.state, context.header.workspace, given)
