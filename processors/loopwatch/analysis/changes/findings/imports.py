"""Imports are compared as sets of names: their order and grouping are style."""

from collections.abc import Iterator

from loopwatch.analysis.changes.findings.finding import INCIDENTAL, Finding, Lesson
from loopwatch.analysis.changes.quoting import Source, contrast, listing, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement


def changed_imports(scene: Scene) -> tuple[list[Statement], list[Statement]]:
    """The old statements that import something no longer imported, and the reverse."""
    old, new = _imports(scene)
    old_words, new_words = ({word for each in side for word in _imported(each)} for side in (old, new))
    return (
        [each for each in old if not _imported(each) <= new_words],
        [each for each in new if not _imported(each) <= old_words],
    )


def import_findings(scene: Scene) -> Iterator[Finding]:
    removed, added = changed_imports(scene)
    _, new = _imports(scene)
    if not removed and not added:
        moved = [pair for pair in scene.moved if pair.new.is_import]
        if regrouped := new or [pair.new for pair in moved]:
            yield _reordered(scene, regrouped[0])
        return
    # A statement that gained or lost a name is shown with its counterpart.
    edited = [pair for pair in scene.edited if pair.old in removed or pair.new in added]
    removed = list(dict.fromkeys([*(pair.old for pair in edited), *removed]))
    added = list(dict.fromkeys([*(pair.new for pair in edited), *added]))
    before, after = _text(scene.old, removed), _text(scene.new, added)
    was, now = listing([quote(text) for text in before], 2), listing([quote(text) for text in after], 2)
    if len(before) == len(after) == 1:
        was, now = contrast(before[0], after[0])
    if before and after:
        summary, advice = f"{was} became {now}", f"use {now} instead of {was}"
    elif after:
        summary, advice = f"added {now}", f"do not forget {now}"
    else:
        summary, advice = f"removed {was}", f"leave out {was}"
    lesson = Lesson("import", "\n".join(before), "\n".join(after), advice)
    examples = lesson.old, lesson.new
    if len(removed) == len(added) == 1:
        # The same module in place of another is the same lesson, whatever is taken from it.
        old_part, new_part = _only_in(scene.old, *removed, *added), _only_in(scene.new, *added, *removed)
        lesson = Lesson("import", old_part, new_part, advice)
    yield Finding("bug_fix", summary, advice, None, INCIDENTAL, lesson, *examples)


def _only_in(source: Source, statement: Statement, other: Statement) -> str:
    own = _imported(statement) - _imported(other)
    return " ".join(source.text([token]) for token in statement.code if token.value in own)


def _imports(scene: Scene) -> tuple[list[Statement], list[Statement]]:
    old = [*scene.removed, *(pair.old for pair in scene.edited)]
    new = [*scene.added, *(pair.new for pair in scene.edited)]
    return [each for each in old if each.is_import], [each for each in new if each.is_import]


def _imported(statement: Statement) -> set[str]:
    return {token.value for token in statement.code if token.kind in ("name", "string") or token.text == "*"}


def _text(source: Source, statements: list[Statement]) -> list[str]:
    texts = [source.text(each.code) for each in statements[:10]]
    # Go's imports stand in a list, without a keyword of their own.
    return [f"import {text}" if text.startswith('"') else text for text in texts]


def _reordered(scene: Scene, statement: Statement) -> Finding:
    text = _text(scene.new, [statement])[0]
    old = scene.counterpart.get(statement)
    if old and old.function and not statement.function:
        general, order = "import at the top of the file, not inside a function", ("local", "top")
    elif old and statement.function and not old.function:
        general, order = "import inside the function that needs it", ("top", "local")
    else:
        general, order = "keep the imports sorted and grouped as in the rest of the file", ("any", "sorted")
    advice = f"{general}: {quote(text)} had to move"
    lesson = Lesson("import order", *order, general)
    return Finding("style_change", f"moved {quote(text)}", advice, None, 1, lesson, text, text)
