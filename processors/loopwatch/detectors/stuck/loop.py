"""What is remembered of a failure, and of a loop once it has been reported."""

from collections.abc import Sequence

from msgspec import Struct

from loopwatch.events.outputs import ScopeLevel, StuckKind

MAX_OPEN_LOOPS = 16
MAX_EVIDENCE = 5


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

    def repeat(self, time_s: float, error: str | None = None) -> None:
        self.count += 1
        self.seen_s = time_s
        if error and error not in self.errors:
            self.errors[MAX_EVIDENCE - 1 :] = [error]


def start_loop(kind: StuckKind, subject: str, sightings: Sequence[Sighting], tolerance: int) -> Loop:
    errors = list(dict.fromkeys(sighting.error for sighting in sightings))[-MAX_EVIDENCE:]
    return Loop(kind, subject, sightings[0].line, errors, len(sightings), sightings[-1].time_s, tolerance)


def recent(sightings: Sequence[Sighting], now_s: float, window_s: float) -> list[Sighting]:
    # Both ways, since a clock that was set back must not keep old failures for ever.
    return [sighting for sighting in sightings if abs(now_s - sighting.time_s) <= window_s]
