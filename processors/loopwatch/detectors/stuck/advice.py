"""Turns a loop into its `stuck` and `recovered` outputs: what failed, what was tried, what to read.

A message states facts and gives no orders, because agents are taught to distrust orders in tool output.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from loopwatch.analysis.causes import LikelyCause, likely_causes
from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.failures.environment import missing_program, unfetchable_package
from loopwatch.analysis.lines import split_lines
from loopwatch.analysis.quoting import excerpt, quote
from loopwatch.analysis.scope import enclosing_regions
from loopwatch.detectors.context import Context
from loopwatch.detectors.memory.scopes import learn, learned_level
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, Loop, Sighting, next_scope
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import Evidence, Recovered, Related, Scope, ScopeLevel, Strategy, Stuck
from loopwatch.languages import Language
from loopwatch.state.transaction import State

# With no syntax to go by, this many lines on each side: about a screenful in all.
_LINES_AROUND = 25
_MAX_READ_CHARS = 32_000_000
_MAX_NAME_CHARS = 100
_MAX_NAMED_CAUSES = 3

# A shell's own prefix, the folders of an absolute path, and positions.
_PLACES = re.compile(r"^\S{0,20}sh: (?:line )?\d++: |(?<![\w:/.])/(?:[\w.@+-]++/)++|,? (?:at |on )?line \d++")
_HAND_OVER = "Earlier advice has not ended this loop, so it is a case for a person to review."
_LEVEL_NAMES = {"method": "function", "class": "class", "module": "file"}


class Words(NamedTuple):
    """What a kind of loop says. Each kind keeps its own beside its rule."""

    # May hold {count} and {where}. The latest error follows it.
    opening: str
    # For a kind with no ladder: its one strategy, and the sentence that goes with it.
    strategy: Strategy = "change_approach"
    outlook: str = "Another round is likely to end the same way; a different approach may not."
    # Whether the latest error is one that other sessions may share.
    has_cause: bool = False


class Situation(NamedTuple):
    """What a rule knows of a loop at the moment an alert is due."""

    words: Words
    sightings: Sequence[Sighting]
    file: str | None = None
    line: int | None = None
    source: str | None = None
    language: Language | None = None
    # A scratch file's name and folder are not worth telling.
    is_scratch: bool = False
    # A sentence on what the agent did in between, or nothing.
    tried: str = ""
    # The latest failure's line, if that is not the loop's.
    failing_line: int | None = None
    other_files: Iterable[tuple[str, str]] = ()
    test: str | None = None


def advise(loop: Loop, situation: Situation, context: Context) -> None:
    """Take the loop's next step. The caller has checked `loop.is_due`."""
    words, file, line, latest = situation.words, situation.file, situation.line, situation.sightings[-1]
    loop.tolerance = loop.next_tolerance(context.settings.stuck)
    strategy: Strategy
    scope, causes = None, []
    if loop.level == "package" if loop.has_ladder else loop.stuck_id:
        loop.handed_over, strategy, outlook = True, "human_review", _HAND_OVER
    elif not loop.has_ladder:
        strategy, outlook = words.strategy, words.outlook
    else:
        scope = _widen(loop, situation, context)
        strategy = "widen_to_module" if scope and scope.level == "package" else "widen_scope"
        # A test's source is often unseen, while its message names code that has been seen.
        site = (file, situation.source or "", situation.language, situation.failing_line or line)
        causes = likely_causes(*site, latest.message, situation.other_files, situation.test)
        outlook = _what_to_read(scope, causes, file)
    where = "" if line is None else f" near line {line}"
    where += f" in {name(file)}" if file and not situation.is_scratch else ""
    opening = words.opening.format(count=loop.count, where=where or " here" * (loop.kind == "multi_file"))
    opening += f", quoted as data: {quote(latest.message)}." if latest.message else " had no message."
    alert = Stuck(
        kind=loop.kind,
        strategy=strategy,
        file=file,
        line=line,
        stuck_count=loop.count,
        step=loop.step + 1,
        tolerance=loop.tolerance,
        message=" ".join(filter(None, ("Loopwatch:", opening, situation.tried, outlook))),
        scope=scope,
        cause=_shared_cause(latest.message, situation.test) if words.has_cause else "",
        related=[
            Related(file=c.file, name=excerpt(c.name), start_line=c.start_line, end_line=c.end_line)
            for c in causes
        ],
        evidence=[
            Evidence(event_id=s.event_id, line=s.line, message=s.message)
            for s in situation.sightings[-MAX_EVIDENCE:]
        ],
    )
    alert_id = context.emit(alert)
    alert.loop_id = loop.stuck_id = loop.stuck_id or alert_id
    loop.step, loop.file, loop.count_when_advised = alert.step, file, loop.count


@lru_cache(maxsize=1024)
def _shared_cause(error: str, test: str | None) -> str:
    """The error without what differs from one checkout or run to the next."""
    if package := unfetchable_package(error):
        return f"The package {package} cannot be fetched"
    if program := missing_program(error):
        return f"The program {program} is not installed"
    # Any test can fail with `assert False`.
    return excerpt(_PLACES.sub("", stable_text(error)) + (f" in {test}" if test else ""))


def recover(loop: Loop, context: Context) -> None:
    context.emit(
        Recovered(stuck_id=loop.stuck_id, file=loop.file, attempts=loop.count, scope_level=loop.level)
    )
    # A shadow session never saw the advice, and after a hand-over the fix may be the person's.
    if loop.level and not loop.handed_over and not context.header.shadow:
        for error in loop.errors:
            learn(context.state, error, loop.level)


def _widen(loop: Loop, situation: Situation, context: Context) -> Scope | None:
    learned = None if loop.stuck_id else learned_level(context.state, situation.sightings[-1].error)
    scopes = _scopes_around(situation, loop.tolerance)
    if len(scopes) == 1 and loop.kind == "same_error" and not (loop.stuck_id or learned == "package"):
        return None
    scope = next_scope(loop, situation.line, scopes, learned)
    loop.level = scope.level
    return scope


def _scopes_around(situation: Situation, tolerance: int) -> list[Scope]:
    """Return the levels that exist, from the narrowest to the package."""
    file, line, source = None if situation.is_scratch else situation.file, situation.line, situation.source
    length = len(split_lines(source)) if source else None
    spans: list[tuple[ScopeLevel, str | None, int | None, int | None]] = []
    if line is not None:
        # A parser reports an unexpected end one line past the last.
        last = length if length and line <= length + 1 else None
        if source and situation.language and last:
            regions = enclosing_regions(source, situation.language, min(max(line, 1), last))[:-1]
            spans = [(r.level, excerpt(r.name or "") or None, r.start_line, r.end_line) for r in regions]
        else:
            reach = max(_LINES_AROUND, 2 * tolerance)
            spans = [("lines", None, max(1, line - reach), min(line + reach, last or line + reach))]
    if situation.file or source or line is not None:
        spans.append(("module", file, 1 if length else None, length))
    spans.append(("package", posixpath.dirname(file or "") or None, None, None))
    return [Scope(level=level, name=title, start_line=a, end_line=b) for level, title, a, b in spans]


def workspace_files(state: State, workspace: str, skipped: Iterable[str | None]) -> Iterator[tuple[str, str]]:
    """Yield the files seen in the workspace, the latest first, reading each only when asked."""
    left_out, budget = set(skipped), _MAX_READ_CHARS
    for path in reversed(known_paths(state, workspace)):
        if budget > 0 and path not in left_out and (content := file_content(state, workspace, path)):
            budget -= len(content)
            yield path, content


def name(text: str) -> str:
    return quote(text, _MAX_NAME_CHARS)


def span(start: int, end: int) -> str:
    return f"line {start}" if start == end else f"lines {start}-{end}"


def _what_to_read(scope: Scope | None, causes: Sequence[LikelyCause], file: str | None) -> str:
    where = f"further out, in {_scope(scope)}" if scope else "outside the code changed so far"
    named = "; ".join(_cause(cause, file) for cause in causes[:_MAX_NAMED_CAUSES])
    return f"The cause may lie {where}." + (f" Likely causes: {named}." if named else "")


def _scope(scope: Scope) -> str:
    lines = span(scope.start_line, scope.end_line) if scope.start_line and scope.end_line else ""
    if scope.level == "lines":
        return lines
    if scope.level == "package":
        folder = f" ({name(scope.name)})" if scope.name else ""
        return f"the modules around this code{folder}: its callers, its imports and what they share"
    named = f" {name(scope.name)}" if scope.name else ""
    return f"the whole {_LEVEL_NAMES[scope.level]}{named}" + (f" ({lines})" if lines else "")


def _cause(cause: LikelyCause, failing_file: str | None) -> str:
    file = f" of {name(cause.file)}" if cause.file and cause.file != failing_file else ""
    return (
        f"{name(cause.name)} at {span(cause.start_line, cause.end_line)}{file} ({name(cause.reason)[1:-1]})"
    )
