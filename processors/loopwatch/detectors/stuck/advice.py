"""Turns a loop into its `stuck` and `recovered` outputs: what failed, the obstacle, and what to read.

The agent has just read its own error, so the worth of a message is in what follows that. It states facts and
gives no orders, because agents are taught to distrust orders in tool output.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from loopwatch.analysis.causes import IMPORTS, Clue, causes_among
from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.failures.environment import missing_program, unfetchable_package
from loopwatch.analysis.lines import split_lines
from loopwatch.analysis.quoting import cut, excerpt, quote, quote_code, quote_lines
from loopwatch.analysis.scope import enclosing_regions
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors.context import Context
from loopwatch.detectors.memory.scopes import learn, learned_level
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, Loop, Sighting, next_scope
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import Evidence, Recovered, Related, Scope, ScopeLevel, Strategy, Stuck
from loopwatch.events.wire import Place
from loopwatch.languages import Language, language_of
from loopwatch.state.transaction import State
from loopwatch.toolchains import is_test_file

# With no syntax to go by, this many lines on each side: about a screenful in all.
_LINES_AROUND = 25
_MAX_READ_CHARS = 32_000_000
_MAX_NAME_CHARS = 100
_MAX_NAMED_CAUSES = 3
_MAX_QUOTED_CHARS = 1000
_MAX_TOLD = 24
# A longer range is no advice.
_MAX_LINES = {"method": 150, "class": 150, "module": 300}

# A shell's own prefix, the folders of an absolute path, and positions.
_PLACES = re.compile(r"^\S{0,20}sh: (?:line )?\d++: |(?<![\w:/.])/(?:[\w.@+-]++/)++|,? (?:at |on )?line \d++")
_HAND_OVER = "Earlier advice has not ended this loop, so it is a case for a person to review."
_STILL_OPEN = "This loop has gone on since it was handed over, and is still a case for a person to review."
_LEVEL_NAMES = {"method": "function", "class": "class", "module": "file"}


class Words(NamedTuple):
    """What a kind of loop says. Each kind keeps its own beside its rule."""

    # May hold {count} and {where}. The latest error follows it, unless it ends in a full stop.
    opening: str
    # For a kind with no ladder: its one strategy, and the sentence that goes with it.
    strategy: Strategy = "change_approach"
    outlook: str = "Another round is likely to end the same way; a different approach may not."
    # Whether the latest error is one that other sessions may share.
    has_cause: bool = False


class Diagnosis(NamedTuple):
    """The obstacle, as far as the events show it."""

    name: str
    text: str
    # Set if it settles where to look. The ladder would then only lead away from it.
    strategy: Strategy | None = None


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
    diagnosis: Diagnosis | None = None
    # The file is a test that only reports the fault, which lies in the code under test.
    is_assertion: bool = False
    # The reader has the traceback before it, so a scope is told only if its source is known.
    is_brief: bool = False
    # The likely causes that came with the event. Without them, the rest finds some among the files seen.
    found: Sequence[Place] = ()
    frames: Sequence[tuple[str, int]] = ()
    test: str | None = None
    changed: Sequence[tuple[str, int, int]] = ()
    other_files: Iterable[tuple[str, str]] = ()
    # Scripts that the agent wrote to show the fault. They are on every stack, and are never its cause.
    reproductions: Sequence[str] = ()


def advise(loop: Loop, situation: Situation, context: Context) -> bool:
    """Take the loop's next step, if there is anything new to say. The caller has checked `loop.is_due`."""
    words, diagnosis, settings = situation.words, situation.diagnosis, context.settings.stuck
    is_news = not loop.stuck_id or bool(diagnosis and diagnosis.name not in loop.told)
    settled = diagnosis and diagnosis.strategy
    tolerance, scope, causes = loop.next_tolerance(settings), None, []
    strategy, outlook = (
        settled or words.strategy,
        "" if settled or (diagnosis and words.strategy == "change_approach") else words.outlook,
    )
    if loop.has_ladder and not (settled or loop.handed_over) and loop.level != "package":
        places = [place for place in _likely_causes(situation) if place.file not in situation.reproductions]
        causes = [place for place in places if _key(place) not in loop.told][:_MAX_NAMED_CAUSES]
        scope = _widen(loop, situation, places, tolerance, context)
        strategy = "widen_to_module" if scope and scope.level == "package" else "widen_scope"
        is_known = scope and scope.level != "lines" and (scope.end_line or loop.kind == "multi_file")
        told_scope = scope if is_known or not situation.is_brief else None
        outlook = _what_to_read(told_scope, causes, places, situation)
        is_news = is_news or bool(outlook)
    if loop.handed_over:
        loop.reminders, strategy, outlook = loop.reminders + 1, "human_review", _STILL_OPEN
    elif not is_news:
        if loop.level != "package" and loop.count - loop.count_when_advised < settings.hand_over_after:
            return False
        loop.handed_over, strategy, outlook, scope = True, "human_review", _HAND_OVER, None
    loop.level = scope.level if scope else loop.level
    loop.tolerance, latest = tolerance, situation.sightings[-1]
    # The person who takes over has not seen the earlier advice.
    obstacle = diagnosis.text if diagnosis and (diagnosis.name not in loop.told or loop.handed_over) else ""
    sentences = (_what_failed(loop, situation), situation.tried, obstacle, outlook)
    alert = Stuck(
        kind=loop.kind,
        strategy=strategy,
        file=situation.file,
        line=situation.line,
        stuck_count=loop.count,
        step=loop.step + 1,
        tolerance=tolerance,
        message=" ".join(filter(None, sentences)),
        scope=scope,
        related=[_related(place, is_first=place is causes[0]) for place in causes],
        evidence=[
            Evidence(event_id=s.event_id, line=s.line, message=s.message)
            for s in situation.sightings[-MAX_EVIDENCE:]
        ],
        diagnosis=diagnosis.text if diagnosis else None,
        cause=_shared_cause(latest.message, situation.test) if words.has_cause else "",
    )
    alert_id = context.emit(alert)
    alert.loop_id = loop.stuck_id = loop.stuck_id or alert_id
    loop.step, loop.file, loop.count_when_advised = alert.step, situation.file, loop.count
    told = [*loop.told, *map(_key, causes), *([diagnosis.name] if diagnosis else [])]
    loop.told = list(dict.fromkeys(told))[-_MAX_TOLD:]
    return True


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


def _likely_causes(situation: Situation) -> Sequence[Place]:
    if situation.found:
        return situation.found
    clue = Clue(situation.sightings[-1].message, tuple(situation.frames), situation.test)
    own = [(situation.file or "", situation.source)] if situation.source else []
    language = situation.language.name if situation.language and own else None
    return causes_among(clue, chain(own, situation.other_files), language=language, changed=situation.changed)


def _key(place: Place) -> str:
    return f"{crc32(f'{place.file} {place.name}'.encode()):x}"


def _related(place: Place, *, is_first: bool) -> Related:
    return Related(
        file=place.file or None,
        name=excerpt(place.name),
        start_line=place.start_line,
        end_line=place.end_line,
        why=excerpt(place.why),
        excerpt=cut(mask_secrets(place.excerpt), _MAX_QUOTED_CHARS) if is_first and place.excerpt else None,
    )


def _widen(
    loop: Loop, situation: Situation, places: Sequence[Place], tolerance: int, context: Context
) -> Scope | None:
    learned = None if loop.stuck_id else learned_level(context.state, situation.sightings[-1].error)
    if situation.is_assertion:
        tested = next((p for p in places if p.file != situation.file and not is_test_file(p.file)), None)
        if tested is None:
            return None
        source = file_content(context.state, context.header.workspace, tested.file)
        around = Situation(
            situation.words, (), tested.file, tested.start_line, source, language_of(tested.file)
        )
        # The place itself is the first level, whether or not its file has been seen.
        first = Scope(
            level="method", name=excerpt(tested.name), start_line=tested.start_line, end_line=tested.end_line
        )
        wider = [
            scope for scope in _scopes_around(around, tolerance) if scope.level not in ("lines", "method")
        ]
        scopes, line = [replace(scope, file=tested.file) for scope in (first, *wider)], None
    else:
        scopes, line = _scopes_around(situation, tolerance), situation.line
    if len(scopes) == 1 and loop.kind == "same_error" and not (loop.stuck_id or learned == "package"):
        return None
    return next_scope(loop, line, scopes, learned)


def _scopes_around(situation: Situation, tolerance: int) -> list[Scope]:
    """Return the levels that exist, from the narrowest to the package."""
    file, line, source = None if situation.is_scratch else situation.file, situation.line, situation.source
    length = len(split_lines(source)) if source else None
    spans: list[tuple[ScopeLevel, str | None, int | None, int | None]] = []
    is_long = bool(length and length > _MAX_LINES["module"])
    if line is not None:
        # A parser reports an unexpected end one line past the last.
        last = length if length and line <= length + 1 else None
        if source and situation.language and last:
            regions = enclosing_regions(source, situation.language, min(max(line, 1), last))[:-1]
            regions = [r for r in regions if r.end_line - r.start_line < _MAX_LINES[r.level]]
            spans = [(r.level, excerpt(r.name or "") or None, r.start_line, r.end_line) for r in regions]
        if not spans and (is_long or not (situation.language and last)):
            reach = max(_LINES_AROUND, 2 * tolerance)
            spans = [("lines", None, max(1, line - reach), min(line + reach, last or line + reach))]
    if (situation.file or source or line is not None) and not is_long:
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


def name(text: str, limit: int = _MAX_NAME_CHARS) -> str:
    return quote(text, limit)


def quote_exactly(code: str) -> str:
    """A JSON string that keeps tabs, spaces and line ends, since they may be the point."""
    text = cut(mask_secrets(code), _MAX_QUOTED_CHARS)
    return json.dumps(text, ensure_ascii=not text.replace("\n", "").replace("\t", "").isprintable())


def span(start: int, end: int) -> str:
    return f"line {start}" if start == end else f"lines {start}-{end}"


def _what_failed(loop: Loop, situation: Situation) -> str:
    file, line, latest = situation.file, situation.line, situation.sightings[-1].message
    where = "" if line is None else f" near line {line}"
    where += f" in {name(file)}" if file and not situation.is_scratch else ""
    opening = situation.words.opening.format(
        count=loop.count, where=where or " here" * (loop.kind == "multi_file")
    )
    if opening.endswith("."):
        return f"Loopwatch: {opening}"
    return f"Loopwatch: {opening}" + (f", quoted as data: {quote(latest)}." if latest else " had no message.")


def _what_to_read(
    scope: Scope | None, causes: Sequence[Place], places: Sequence[Place], situation: Situation
) -> str:
    """The best of the `causes` comes last, with its code: in a list, a small model passes it over."""
    if not causes:
        return f"The cause may lie in {_scope(scope)}." if scope else ""
    others = [_cause(cause, situation.file) for cause in causes[1:]]
    if scope and scope.level != "lines" and all(scope.name != cause.name for cause in causes):
        others.append(_scope(scope))
    lead, is_best = causes[0], causes[0] is places[0]
    rank = "The code that most likely needs the fix" if is_best else "The next to read"
    text = f"Possible causes: {'; '.join(others)}. " if others else ""
    text += f"{rank} is {_cause(lead, None)}."
    if code := quote_lines(lead.excerpt or "", _MAX_QUOTED_CHARS):
        text += f" Quoted as data:\n{code}"
    if remedy := is_best and _remedy(lead, places):
        text += f"\n\n{remedy} may end this." if code else f" {remedy} may end this."
    return text


def _remedy(lead: Place, places: Sequence[Place]) -> str:
    if lead.name != IMPORTS:
        # A name with a space only describes its place.
        return "" if " " in lead.name else f"A corrected {quote_code(excerpt(lead.name))}"
    for place in places:
        if place.file not in ("", lead.file) and lead.why.startswith(f"`{place.name}` is not imported"):
            return f"Adding an import of {quote_code(excerpt(place.name))} from {name(place.file)}"
    return ""


def _scope(scope: Scope) -> str:
    lines = span(scope.start_line, scope.end_line) if scope.start_line and scope.end_line else ""
    if scope.level == "lines":
        return lines
    if scope.level == "package":
        folder = f" ({name(scope.name)})" if scope.name else ""
        return f"the modules around this code{folder}: its callers, its imports and what they share"
    named = f" {name(scope.name)}" if scope.name else ""
    named += f" of {name(scope.file)}" if scope.file and scope.level != "module" else ""
    return f"any part of the {_LEVEL_NAMES[scope.level]}{named}" + (f" ({lines})" if lines else "")


def _cause(cause: Place, failing_file: str | None) -> str:
    file = f" of {name(cause.file)}" if cause.file and cause.file != failing_file else ""
    why = f" ({name(cause.why, 200)[1:-1]})" if cause.why else ""
    return f"{name(cause.name)} at {span(cause.start_line, cause.end_line)}{file}{why}"
