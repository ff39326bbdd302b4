"""Comments, quotes and optional punctuation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwatch.analysis.changes.alignment import Pair
from loopwatch.analysis.changes.findings.finding import INCIDENTAL, Finding, Lesson
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Token
from loopwatch.analysis.languages import language_of

_MIN_REASON_WORDS = 3
_MAX_REASON_LINES = 3
_QUOTE_NAMES = {'"': "double quotes", "'": "single quotes", "`": "backticks"}
_PUNCTUATION = {
    "end": "semicolons",
    "block": "braces around a single statement",
    "group": "optional parentheses",
}


def comments_differ(scene: Scene) -> bool:
    return _texts(_comments(scene.old_tokens)) != _texts(_comments(scene.new_tokens))


def comment_findings(scene: Scene) -> Iterator[Finding]:
    for hunk in scene.hunks if comments_differ(scene) else ():
        old_tokens = scene.comparison.old.between(hunk.old_start, hunk.old_end)
        new_tokens = scene.comparison.new.between(hunk.new_start, hunk.new_end)
        old, new = _comments(old_tokens), _comments(new_tokens)
        if _texts(old) != _texts(new):
            finding = _comment(scene, old, new)
            # A comment mostly changes because the code beside it did, and then teaches nothing.
            yield (
                finding
                if _code(old_tokens) == _code(new_tokens)
                else replace(finding, weight=INCIDENTAL, lesson=None)
            )


def given_reason(scene: Scene) -> str:
    """A comment in words that the person put beside the code that they changed, masked."""
    if _comments(scene.old_tokens):
        return ""
    for hunk in scene.hunks:
        tokens = scene.comparison.new.between(hunk.new_start, hunk.new_end)
        words = [token for token in _comments(tokens) if token.place != "doc"]
        is_prose = len(words) >= _MIN_REASON_WORDS and not any(set(word.text) & set("=(;") for word in words)
        if is_prose and hunk.old_start < hunk.old_end and words[-1].line - words[0].line < _MAX_REASON_LINES:
            return scene.new.text(words)
    return ""


def punctuation_findings(scene: Scene) -> Iterator[Finding]:
    for pair in scene.kept + scene.moved:
        if marks := changed_quotes(pair):
            old, new = (_QUOTE_NAMES.get(mark, quote(mark)) for mark in marks)
            yield _convention(scene, pair, f"{old} became {new}", "quotes", old, new)
        old_counts, new_counts = (Counter[str](token.filler for token in each.tokens) for each in pair)
        for filler, name in _PUNCTUATION.items():
            is_wrapping = filler == "group" and (old_counts["wrap"] or new_counts["wrap"])
            gained = new_counts[filler] - old_counts[filler]
            if gained and not is_wrapping:
                summary = f"{'added' if gained > 0 else 'removed'} {name}"
                yield _convention(scene, pair, summary, name, name * (gained < 0), name * (gained > 0))


def changed_quotes(pair: Pair) -> tuple[str, str] | None:
    marks = {token.value: token.text[-1:] for token in pair.old.code if token.kind == "string"}
    for token in pair.new.code:
        if token.kind == "string" and marks.get(token.value, token.text[-1:]) != token.text[-1:]:
            return marks[token.value], token.text[-1:]
    return None


def _convention(scene: Scene, pair: Pair, summary: str, topic: str, old: str, new: str) -> Finding:
    path = scene.comparison.path
    # Each language of a project has its own conventions.
    family = (language_of(path) or quote(path.rpartition(".")[2], 12)).replace("tsx", "typescript")
    general = f"use {new} instead of {old}" if old and new else f"write {new}" if new else f"leave out {old}"
    before, after = scene.old.text(pair.old.tokens), scene.new.text(pair.new.tokens)
    lesson = Lesson(f"{topic} in {family}", old, new, f"{general} in {family} files")
    advice = f"{general}, as in {contrast(before, after)[1]}"
    return Finding("style_change", summary, advice, None, 1, lesson, before, after)


def _comments(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.kind == "comment"]


def _code(tokens: Sequence[Token]) -> list[str]:
    return [token.value for token in tokens if token.kind != "comment" and not token.filler]


def _texts(tokens: Sequence[Token]) -> list[str]:
    return [token.text for token in tokens]


def _comment(scene: Scene, old: list[Token], new: list[Token]) -> Finding:
    first = (new or old)[0]
    kind = "docstring" if first.place == "doc" else "comment"
    before, after = scene.old.text(old), scene.new.text(new)
    if old and new:
        was, now = contrast(before, after)
        summary, advice = f"the {kind} {was} became {now}", f"have the {kind} say {now} instead of {was}"
        lesson = Lesson(f"{kind} wording", before, after, advice)
    elif new:
        summary, advice = f"added the {kind} {quote(after)}", f"include the {kind} {quote(after)}"
        lesson = Lesson(kind, "", kind, f"explain the code with {kind}s such as {quote(after)}")
    else:
        summary, advice = f"removed the {kind} {quote(before)}", f"leave out {kind}s such as {quote(before)}"
        lesson = Lesson(kind, kind, "", advice)
    return Finding("style_change", summary, advice, first.statement, 0.5, lesson, before, after)
