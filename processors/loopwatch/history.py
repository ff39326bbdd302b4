"""The line rule as two plain functions over a list of envelopes, for use without Kafka."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from msgspec.structs import replace

from loopwatch.detectors.context import Context
from loopwatch.detectors.sessions import Session
from loopwatch.detectors.settings import DetectorSettings, StuckSettings
from loopwatch.detectors.stuck import line_history
from loopwatch.detectors.stuck.advice import advise
from loopwatch.detectors.stuck.line_history import LINE_HISTORIES
from loopwatch.detectors.stuck.loops import recent
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Envelope
from loopwatch.events.outputs import Strategy, Stuck
from loopwatch.state.retention import RetentionSettings
from loopwatch.state.store import MemoryStore
from loopwatch.state.transaction import State

_SESSION = "history"


class StuckPattern(TypedDict):
    stuck: Literal[True]
    line: int | None
    stuck_count: int
    message: str
    strategy: Strategy


class PatternInsights(TypedDict):
    patterns: list[str]
    scope_widening_needed: bool
    stuck_location: int | None
    stuck_count: int


def detect_stuck_pattern(history: Iterable[Mapping[str, Any]], tolerance: int = 5) -> StuckPattern | None:
    """Return the loop that one session's envelopes, oldest first, end in; or None.

    Nothing is kept between calls, so the advice is always the ladder's first step.
    A record that cannot be read raises `LoopwatchError`.
    """
    if tolerance < 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance}")
    alerts = _open_loops(history, StuckSettings(tolerance=tolerance))
    if not alerts:
        return None
    alert = alerts[0]
    return StuckPattern(
        stuck=True,
        line=alert.line,
        stuck_count=alert.stuck_count,
        message=alert.message,
        strategy=alert.strategy,
    )


def get_pattern_insights(history: Iterable[Mapping[str, Any]]) -> PatternInsights:
    """Return the message of every loop in `history`, and the place and count of the latest."""
    alerts = _open_loops(history, StuckSettings())
    return PatternInsights(
        patterns=[alert.message for alert in alerts],
        scope_widening_needed=any(alert.kind != "environment" for alert in alerts),
        stuck_location=alerts[0].line if alerts else None,
        stuck_count=alerts[0].stuck_count if alerts else 0,
    )


def _open_loops(history: Iterable[Mapping[str, Any]], settings: StuckSettings) -> list[Stuck]:
    """Return one alert for each file that is stuck, the latest first."""
    state = State(MemoryStore(), RetentionSettings(), _SESSION, now_s=0.0)
    latest: dict[str, Envelope] = {}
    for event in _envelopes(history):
        context = Context(event.header, state, DetectorSettings(settings), 0, False, None)
        if event.passed:
            line_history.clear(context)
        elif event.failure:
            latest[line_history.record(event, event.failure, context)[1]] = event
    if (histories := state.get(LINE_HISTORIES, _SESSION)) is None:
        return []
    now_s = latest[next(reversed(histories.files))].header.timestamp_s
    reported: list[str] = []
    for key, file in reversed(histories.files.items()):
        file.sightings = recent(file.sightings, now_s, settings.window_s)
        loops = (
            line_history.loop_around(member, histories, key, settings) for member in reversed(file.sightings)
        )
        if found := next(filter(None, loops), None):
            loop, sightings = found
            if loop.kind == "same_error" or loop.errors[0] not in reported:
                reported += loop.errors
                situation = line_history.describe(loop, latest[key], key, loop.line, sightings, context)
                advise(loop, situation, context)
    return [output for output in context.outputs if isinstance(output, Stuck)]


def _envelopes(history: Iterable[Mapping[str, Any]]) -> Iterable[Envelope]:
    session, timestamp_s = Session(), 0.0
    for number, record in enumerate(history):
        if not isinstance(record, Mapping):
            raise TypeError(f"history[{number}] is a {type(record).__name__}, not an envelope dict")
        fallbacks = Fallbacks(session_id=_SESSION, event_id=str(number), timestamp_s=timestamp_s)
        event = decode_event(dict(record), fallbacks)
        if isinstance(event, Envelope) and session.admit(event):
            timestamp_s = event.header.timestamp_s
            yield replace(event, header=replace(event.header, session_id=_SESSION))
