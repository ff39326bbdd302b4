"""Statements that stayed the same, but run in another block or order."""

from collections.abc import Iterator

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.alignment import Pair
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.findings.handling import beside
from loopwatch.analysis.changes.quoting import quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement
from loopwatch.events.outputs import Pattern


def move_findings(scene: Scene) -> Iterator[Finding]:
    moved = {pair.new for pair in scene.moved}
    # Unparsed text is nested by its indentation, which most languages leave free.
    has_nesting = scene.comparison.reading == "syntax" or scene.comparison.dialect.indentation == "nesting"
    for pair in [*scene.moved, *(scene.all_kept + scene.edited if has_nesting else ())]:
        old, new = pair
        if new.is_import or not all(_persists(scene, each.parent) for each in pair):
            continue
        if _changed_block(scene, pair):
            if any(scene.is_asked(each.tokens) for each in (old, new, old.parent, new.parent) if each):
                yield _renested(scene, pair)
        elif new in moved and new.parent not in moved:
            yield _reordered(scene, pair)


def _block(statement: Statement) -> Statement | None:
    return statement.parent if statement.parent and statement.parent.words else None


def _persists(scene: Scene, block: Statement | None) -> bool:
    """A block that came or went is a finding of its own."""
    return block is None or not block.words or block in scene.counterpart


def _changed_block(scene: Scene, pair: Pair) -> bool:
    old, new = _block(pair.old), _block(pair.new)
    return (old and scene.counterpart[old]) is not new


def _renested(scene: Scene, pair: Pair) -> Finding:
    old, new = _block(pair.old), _block(pair.new)
    text = scene.new.text(pair.new.code)
    left = quote(scene.old.text(old.code), 70) if old else ""
    entered = quote(scene.new.text(new.code), 70) if new else ""
    if old and (new is None or _is_inside(scene.counterpart[old], new)):
        summary, advice = f"moved {quote(text)} out of {left}", f"put {quote(text)} outside {left}, not in it"
    else:
        summary, advice = f"moved {quote(text)} into {entered}", f"put {quote(text)} inside {entered}"
    is_handling = any(block and roles.is_handler(block) for block in (old, new, pair.new))
    pattern: Pattern = "error_handling" if is_handling else "bug_fix" if scene.is_code else "modification"
    lesson = Lesson(f"block of {text}", left, entered, advice)
    return Finding(pattern, summary, advice, pair.new, 1, lesson, text, text)


def _is_inside(statement: Statement | None, block: Statement) -> bool:
    while statement and statement is not block:
        statement = statement.parent
    return statement is block


def _reordered(scene: Scene, pair: Pair) -> Finding:
    statement = pair.new
    text = scene.new.text(statement.code)
    # The order of definitions does not change what they do.
    is_definition = statement.opens_function or not statement.function
    pattern: Pattern = "modification" if not scene.is_code else "refactor" if is_definition else "bug_fix"
    place = beside(scene.new, statement)
    at = statement.parent if statement.opens_function else statement
    summary, advice = f"moved {quote(text)}{place}", f"put {quote(text)}{place or ' where it now stands'}"
    lesson = Lesson(f"place of {text}", beside(scene.old, pair.old), place, advice)
    return Finding(pattern, summary, advice, at, 1, lesson, text, text)
