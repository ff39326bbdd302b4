"""Turns a loop into its `stuck` and `recovered` outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loopwatch.analysis.quoting import excerpt
from loopwatch.analysis.scope import LikelyCause, likely_causes
from loopwatch.detectors.context import Context
from loopwatch.detectors.memory.scopes import learn, learned_level
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck import ladder, wording
from loopwatch.detectors.stuck.loop import MAX_EVIDENCE, Loop, Sighting
from loopwatch.detectors.stuck.places import Place, scopes_around
from loopwatch.events.outputs import Evidence, Recovered, Related, Scope, Strategy, Stuck


@dataclass(frozen=True, slots=True)
class Finding:
    """What a rule knows of a loop at the moment an alert is due."""

    place: Place
    sightings: Sequence[Sighting]
    # A sentence on what the agent did in between, or nothing.
    tried: str = ""
    # The latest failure's line, if that is not the loop's.
    failing_line: int | None = None
    other_files: Iterable[tuple[str, str]] = ()
    test: str | None = None


def advise(loop: Loop, finding: Finding, context: Context, settings: StuckSettings) -> None:
    """Take the loop's next step. The caller has checked `ladder.is_due`."""
    place, latest = finding.place, finding.sightings[-1]
    loop.tolerance = ladder.next_tolerance(loop, settings)
    strategy, scope = _step(loop, finding, context)
    causes = _causes(finding) if strategy in ("widen_scope", "widen_to_module") else []
    file = None if place.is_scratch else place.file
    sentences = (
        wording.what_failed(loop.kind, loop.count, file, place.line, latest.message),
        finding.tried,
        wording.what_to_read(strategy, scope, causes, place.file),
    )
    alert = Stuck(
        kind=loop.kind,
        strategy=strategy,
        file=place.file,
        line=place.line,
        stuck_count=loop.count,
        step=loop.step + 1,
        tolerance=loop.tolerance,
        message=" ".join(filter(None, sentences)),
        scope=scope,
        related=[
            Related(file=c.file, name=excerpt(c.name), start_line=c.start_line, end_line=c.end_line)
            for c in causes
        ],
        evidence=[
            Evidence(event_id=s.event_id, line=s.line, message=s.message)
            for s in finding.sightings[-MAX_EVIDENCE:]
        ],
    )
    alert_id = context.emit(alert)
    loop.stuck_id = loop.stuck_id or alert_id
    loop.step, loop.file, loop.count_when_advised = alert.step, place.file, loop.count


def recover(loop: Loop, context: Context) -> None:
    context.emit(
        Recovered(stuck_id=loop.stuck_id, file=loop.file, attempts=loop.count, scope_level=loop.level)
    )
    # A shadow session never saw the advice, and after a hand-over the fix may be the person's.
    if loop.level and not loop.handed_over and not context.header.shadow:
        for error in loop.errors:
            learn(context.state, error, loop.level)


def _step(loop: Loop, finding: Finding, context: Context) -> tuple[Strategy, Scope | None]:
    if ladder.is_exhausted(loop):
        loop.handed_over = True
        return "human_review", None
    if loop.kind in ladder.ONLY_STRATEGY:
        return ladder.ONLY_STRATEGY[loop.kind], None
    learned = None if loop.stuck_id else learned_level(context.state, finding.sightings[-1].error)
    scopes = scopes_around(finding.place, loop.tolerance)
    if len(scopes) == 1 and loop.kind == "same_error" and not (loop.stuck_id or learned == "package"):
        return "widen_scope", None
    scope = ladder.next_scope(loop, finding.place.line, scopes, learned)
    loop.level = scope.level
    return "widen_to_module" if scope.level == "package" else "widen_scope", scope


def _causes(finding: Finding) -> list[LikelyCause]:
    # A test's source is often unseen, while its message names code that has been seen.
    place, message = finding.place, finding.sightings[-1].message
    line = finding.failing_line or place.line
    return likely_causes(
        place.file, place.source or "", place.language, line, message, finding.other_files, finding.test
    )
