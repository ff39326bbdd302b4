"""What a loop says next.

A loop of `same_error` or `multi_file` takes one step with each failure:

    lines (no source) or method -> class -> module -> package -> human_review -> silence

Every step after the first doubles the tolerance. A step is skipped if the level does not exist or
lies within the tolerance of the line, since the agent has been looking at that much already.
`multi_file` enters at `package`; an error solved before enters at the level that solved it.

The other kinds speak once, hand over after `hand_over_after` more repeats, and are then silent.
"""

from collections.abc import Sequence
from typing import get_args

from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck.loop import Loop
from loopwatch.events.outputs import Scope, ScopeLevel, Strategy, StuckKind

_RANK: dict[ScopeLevel, int] = {level: rank for rank, level in enumerate(get_args(ScopeLevel))}

ONLY_STRATEGY: dict[StuckKind, Strategy] = {
    "edit_rejected": "reread_file",
    "oscillation": "change_approach",
    "repeated_action": "change_approach",
    "environment": "check_environment",
}


def next_tolerance(loop: Loop, settings: StuckSettings) -> int:
    if not loop.stuck_id or loop.handed_over or loop.kind in ONLY_STRATEGY:
        return loop.tolerance
    return max(loop.tolerance, min(2 * loop.tolerance, settings.max_tolerance))


def is_due(loop: Loop, settings: StuckSettings) -> bool:
    if loop.handed_over:
        return False
    if loop.stuck_id and loop.kind in ONLY_STRATEGY:
        return loop.count - loop.count_when_advised >= settings.hand_over_after
    return True


def is_exhausted(loop: Loop) -> bool:
    return bool(loop.stuck_id) if loop.kind in ONLY_STRATEGY else loop.level == "package"


def next_scope(loop: Loop, line: int | None, scopes: Sequence[Scope], learned: ScopeLevel | None) -> Scope:
    """Pick from `scopes`, which run from the narrowest to the package."""
    if loop.kind == "multi_file":
        return scopes[-1]
    if loop.level:
        wider = [scope for scope in scopes if _RANK[scope.level] > _RANK[loop.level]]
        return next(scope for scope in wider if not _fits(scope, line, loop.tolerance))
    allowed = [scope for scope in scopes if _RANK[scope.level] >= _RANK[learned or "lines"]]
    # However short the file is, the first advice does not send the agent out of it.
    in_file = allowed[:-1] or allowed
    return next((scope for scope in in_file if not _fits(scope, line, loop.tolerance)), in_file[-1])


def _fits(scope: Scope, line: int | None, tolerance: int) -> bool:
    if scope.level == "lines" or line is None or scope.start_line is None or scope.end_line is None:
        return False
    return line - tolerance <= scope.start_line and scope.end_line <= line + tolerance
