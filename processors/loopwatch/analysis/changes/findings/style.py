"""Findings for comments, quotes, optional punctuation and imports, which are compared as sets of names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwatch.analysis.changes.aligned_change import AlignedChange, Pair
from loopwatch.analysis.changes.findings import INCIDENTAL, Finding, Lesson
from loopwatch.analysis.changes.masked_source import MaskedSource
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.quoting import contrast, listing, quote_code

_MIN_REASON_WORDS = 3
_MAX_REASON_LINES = 3
_QUOTE_NAMES = {'"': "double quotes", "'": "single quotes", "`": "backticks"}
_PUNCTUATION = {
    "end": "semicolons",
    "block": "braces around a single statement",
    "group": "optional parentheses",
}


def comments_differ(change: AlignedChange) -> bool:
    return _texts(_comments(change.old_tokens)) != _texts(_comments(change.new_tokens))


def comment_findings(change: AlignedChange) -> Iterator[Finding]:
    for hunk in change.hunks if comments_differ(change) else ():
        old_tokens = change.comparison.old.between(hunk.old_start, hunk.old_end)
        new_tokens = change.comparison.new.between(hunk.new_start, hunk.new_end)
        old, new = _comments(old_tokens), _comments(new_tokens)
        if _texts(old) != _texts(new):
            finding = _comment(change, old, new)
            # A comment mostly changes because the code beside it did, and then teaches nothing.
            is_only_dropped = not new and old[0].statement in change.counterpart
            yield (
                finding
                if is_only_dropped or _code(old_tokens) == _code(new_tokens)
                else replace(finding, weight=INCIDENTAL, lesson=None)
            )


def given_reason(change: AlignedChange) -> str:
    """A comment in words that the person put beside the code that they changed, masked."""
    if _comments(change.old_tokens):
        return ""
    for hunk in change.hunks:
        tokens = change.comparison.new.between(hunk.new_start, hunk.new_end)
        words = [token for token in _comments(tokens) if token.place != "doc"]
        is_prose = len(words) >= _MIN_REASON_WORDS and not any(set(word.text) & set("=(;") for word in words)
        if is_prose and hunk.old_start < hunk.old_end and words[-1].line - words[0].line < _MAX_REASON_LINES:
            return change.new.text(words)
    return ""


def punctuation_findings(change: AlignedChange) -> Iterator[Finding]:
    for pair in change.kept + change.moved:
        if marks := changed_quotes(pair):
            old, new = (_QUOTE_NAMES.get(mark, quote_code(mark)) for mark in marks)
            yield _convention(change, pair, f"{old} became {new}", "quotes", old, new)
        old_counts, new_counts = (Counter[str](token.filler for token in each.tokens) for each in pair)
        for filler, name in _PUNCTUATION.items():
            is_wrapping = filler == "group" and (old_counts["wrap"] or new_counts["wrap"])
            gained = new_counts[filler] - old_counts[filler]
            if gained and not is_wrapping:
                summary = f"{'added' if gained > 0 else 'removed'} {name}"
                yield _convention(change, pair, summary, name, name * (gained < 0), name * (gained > 0))


def changed_quotes(pair: Pair) -> tuple[str, str] | None:
    marks = {token.value: token.text[-1:] for token in pair.old.code if token.kind == "string"}
    for token in pair.new.code:
        if token.kind == "string" and marks.get(token.value, token.text[-1:]) != token.text[-1:]:
            return marks[token.value], token.text[-1:]
    return None


def _convention(change: AlignedChange, pair: Pair, summary: str, topic: str, old: str, new: str) -> Finding:
    path, language = change.comparison.path, change.comparison.language
    # Each language of a project has its own conventions.
    family = language.styled_as or language.name if language else quote_code(path.rpartition(".")[2], 12)
    general = f"use {new} instead of {old}" if old and new else f"write {new}" if new else f"leave out {old}"
    before, after = change.old.text(pair.old.tokens), change.new.text(pair.new.tokens)
    lesson = Lesson(f"{topic} in {family}", old, new, f"{general} in {family} files")
    advice = f"{general}, as in {contrast(before, after)[1]}"
    return Finding("style_change", summary, advice, None, 1, lesson, before, after)


def _comments(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.kind == "comment"]


def _code(tokens: Sequence[Token]) -> list[str]:
    return [token.value for token in tokens if token.kind != "comment" and not token.filler]


def _texts(tokens: Sequence[Token]) -> list[str]:
    return [token.text for token in tokens]


def _comment(change: AlignedChange, old: list[Token], new: list[Token]) -> Finding:
    first = (new or old)[0]
    kind = "docstring" if first.place == "doc" else "comment"
    before, after = change.old.text(old), change.new.text(new)
    if old and new:
        was, now = contrast(before, after)
        summary, advice = f"the {kind} {was} became {now}", f"have the {kind} say {now} instead of {was}"
        lesson = Lesson(f"{kind} wording", before, after, advice)
    elif new:
        summary, advice = f"added the {kind} {quote_code(after)}", f"include the {kind} {quote_code(after)}"
        lesson = Lesson(kind, "", kind, f"explain the code with {kind}s such as {quote_code(after)}")
    else:
        summary, advice = (
            f"removed the {kind} {quote_code(before)}",
            f"leave out {kind}s such as {quote_code(before)}",
        )
        lesson = Lesson(kind, kind, "", advice)
    return Finding("style_change", summary, advice, first.statement, 0.5, lesson, before, after)


def changed_imports(change: AlignedChange) -> tuple[list[Statement], list[Statement]]:
    """The old statements that import something no longer imported, and the reverse."""
    old, new = _imports(change)
    old_words, new_words = ({word for each in side for word in _imported(each)} for side in (old, new))
    return (
        [each for each in old if not _imported(each) <= new_words],
        [each for each in new if not _imported(each) <= old_words],
    )


def import_findings(change: AlignedChange) -> Iterator[Finding]:
    removed, added = changed_imports(change)
    _, new = _imports(change)
    if not removed and not added:
        moved = [pair for pair in change.moved if pair.new.is_import]
        if regrouped := new or [pair.new for pair in moved]:
            yield _reordered(change, regrouped[0])
        return
    # A statement that gained or lost a name is shown with its counterpart.
    edited = [pair for pair in change.edited if pair.old in removed or pair.new in added]
    removed = list(dict.fromkeys([*(pair.old for pair in edited), *removed]))
    added = list(dict.fromkeys([*(pair.new for pair in edited), *added]))
    before, after = _text(change.old, removed), _text(change.new, added)
    was, now = (
        listing([quote_code(text) for text in before], 2),
        listing([quote_code(text) for text in after], 2),
    )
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
        old_part, new_part = _only_in(change.old, *removed, *added), _only_in(change.new, *added, *removed)
        lesson = Lesson("import", old_part, new_part, advice)
    yield Finding("bug_fix", summary, advice, None, INCIDENTAL, lesson, *examples)


def _only_in(source: MaskedSource, statement: Statement, other: Statement) -> str:
    own = _imported(statement) - _imported(other)
    return " ".join(source.text([token]) for token in statement.code if token.value in own)


def _imports(change: AlignedChange) -> tuple[list[Statement], list[Statement]]:
    old = [*change.removed, *(pair.old for pair in change.edited)]
    new = [*change.added, *(pair.new for pair in change.edited)]
    return [each for each in old if each.is_import], [each for each in new if each.is_import]


def _imported(statement: Statement) -> set[str]:
    return {token.value for token in statement.code if token.kind in ("name", "string") or token.text == "*"}


def _text(source: MaskedSource, statements: list[Statement]) -> list[str]:
    texts = [source.text(each.code) for each in statements[:10]]
    # Go's imports stand in a list, without a keyword of their own.
    return [f"import {text}" if text.startswith('"') else text for text in texts]


def _reordered(change: AlignedChange, statement: Statement) -> Finding:
    text = _text(change.new, [statement])[0]
    old = change.counterpart.get(statement)
    if old and old.function and not statement.function:
        general, order = "import at the top of the file, not inside a function", ("local", "top")
    elif old and statement.function and not old.function:
        general, order = "import inside the function that needs it", ("top", "local")
    else:
        general, order = "keep the imports sorted and grouped as in the rest of the file", ("any", "sorted")
    advice = f"{general}: {quote_code(text)} had to move"
    lesson = Lesson("import order", *order, general)
    return Finding("style_change", f"moved {quote_code(text)}", advice, None, 1, lesson, text, text)
