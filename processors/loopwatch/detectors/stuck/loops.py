"""A loop that has been reported, and the ladder that decides what it says next.

A loop of `same_error` or `multi_file` takes one step with each failure:

    lines (no source) or method -> class -> module -> package -> human_review -> ever rarer reminders

Every step after the first doubles the tolerance. A level is skipped if it does not exist, is too long to
read, or lies within the tolerance of the line. The first step may name a function however short it is.
`multi_file` enters at `package`; an error solved before enters at the level that solved it.

The other kinds, and a loop whose obstacle is known, speak once, hand over after `hand_over_after` more
repeats, and are then silent.
"""

from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from loopwatch.detectors.settings import StuckSettings
from loopwatch.events.outputs import Scope, ScopeLevel, StuckKind

MAX_OPEN_LOOPS = 16
MAX_EVIDENCE = 5
# The first reminder waits this many times as long as the hand-over did, and each further one twice as long.
_REMINDER_FACTOR = 3
_RANK: dict[ScopeLevel, int] = {level: rank for rank, level in enumerate(get_args(ScopeLevel))}


class Sighting(Struct, array_like=True):
    """One failure, refusal or repeat."""

    event_id: str
    time_s: float
    # Where it stands in the newest source.
    line: int | None
    # The error's identity.
    error: str
    # Already masked and cut.
    message: str


class Loop(Struct, array_like=True):
    kind: StuckKind
    # What the loop is about, in the terms of the rule that found it: a file, a check or a cycle.
    subject: str
    # The earliest failure's line, where it stands in the newest source.
    line: int | None
    errors: list[str]
    count: int
    seen_s: float
    tolerance: int
    # Set by each alert. `stuck_id` stays that of the first.
    stuck_id: str = ""
    step: int = 0
    file: str | None = None
    level: ScopeLevel | None = None
    count_when_advised: int = 0
    handed_over: bool = False
    # The agent has stopped since the loop last showed.
    abandoned: bool = False
    # The places and diagnoses that its advice has named.
    told: list[str] = []
    # How often the hand-over has been repeated.
    reminders: int = 0

    @property
    def has_ladder(self) -> bool:
        return self.kind in ("same_error", "multi_file")

    def next_tolerance(self, settings: StuckSettings) -> int:
        if not self.stuck_id or self.handed_over or not self.has_ladder:
            return self.tolerance
        return max(self.tolerance, min(2 * self.tolerance, settings.max_tolerance))

    def is_due(self, settings: StuckSettings) -> bool:
        repeats = self.count - self.count_when_advised
        if self.handed_over:
            return repeats >= _REMINDER_FACTOR * (settings.hand_over_after << self.reminders)
        return self.has_ladder or not self.stuck_id or repeats >= settings.hand_over_after

    def repeat(self, time_s: float, error: str | None = None) -> None:
        self.count += 1
        self.seen_s, self.abandoned = time_s, False
        if error and error not in self.errors:
            self.errors[MAX_EVIDENCE - 1 :] = [error]


def start_loop(kind: StuckKind, subject: str, sightings: Sequence[Sighting], tolerance: int) -> Loop:
    errors = list(dict.fromkeys(sighting.error for sighting in sightings))[-MAX_EVIDENCE:]
    return Loop(kind, subject, sightings[0].line, errors, len(sightings), sightings[-1].time_s, tolerance)


def recent(sightings: Sequence[Sighting], now_s: float, window_s: float) -> list[Sighting]:
    # Both ways, since a clock that was set back must not keep old failures for ever.
    return [sighting for sighting in sightings if abs(now_s - sighting.time_s) <= window_s]


def next_scope(loop: Loop, line: int | None, scopes: Sequence[Scope], learned: ScopeLevel | None) -> Scope:
    """Pick from `scopes`, which run from the narrowest to the package."""
    if loop.kind == "multi_file":
        return scopes[-1]
    if loop.level:
        wider = [scope for scope in scopes if _RANK[scope.level] > _RANK[loop.level]]
        return next(scope for scope in wider if not _fits(scope, line, loop.tolerance))
    return next(scope for scope in scopes if _RANK[scope.level] >= _RANK[learned or "lines"])


def _fits(scope: Scope, line: int | None, tolerance: int) -> bool:
    if line is None or scope.start_line is None or scope.end_line is None:
        return False
    return line - tolerance <= scope.start_line and scope.end_line <= line + tolerance
