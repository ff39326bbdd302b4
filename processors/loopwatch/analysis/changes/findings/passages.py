"""A short passage that was written anew is clearer quoted whole than told as its steps."""

from collections.abc import Sequence
from dataclasses import replace

from loopwatch.analysis.changes.alignment import statements_of
from loopwatch.analysis.changes.findings.finding import Finding
from loopwatch.analysis.changes.quoting import Source, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement

_MAX_STATEMENTS = 3
_MAX_PASSAGE_CHARS = 200
_MAX_HUNKS = 20


def passage(source: Source, statements: Sequence[Statement]) -> str:
    """Quote the statements with their bodies. Empty if that is too long."""
    every = set(statements)
    outermost = [each for each in statements if each.parent not in every]
    if len(outermost) > _MAX_STATEMENTS:
        return ""
    texts = [source.block(each) for each in sorted(outermost, key=lambda each: each.code[0].line)]
    fits = sum(map(len, texts)) <= _MAX_PASSAGE_CHARS
    return ", then ".join(quote(text, _MAX_PASSAGE_CHARS) for text in texts) if fits else ""


def as_passages(scene: Scene, findings: list[Finding]) -> list[Finding]:
    """Put one finding in place of the several that each rewritten hunk gave."""
    unmatched = {*scene.removed, *scene.added}
    changed = unmatched.union(*scene.edited, *scene.moved)
    for hunk in scene.hunks[:_MAX_HUNKS]:
        old = statements_of(scene.comparison.old.between(hunk.old_start, hunk.old_end))
        new = statements_of(scene.comparison.new.between(hunk.new_start, hunk.new_end))
        # A statement that was only indented belongs to the passage too.
        present = {*old, *new}
        old, new = (
            [
                each
                for each in side
                if each in changed or (not each.children and scene.counterpart.get(each) in present)
            ]
            for side in (old, new)
        )
        here = {*old, *new}
        steps = [each for each in findings if each.at in here and each.pattern != "style_change"]
        if len(steps) < 2 or unmatched.isdisjoint(here) or any(each.opens_function for each in here):
            continue
        # What came from elsewhere, or went there, would seem to be added or lost.
        if any(scene.counterpart.get(each, each) not in here for each in here):
            continue
        if not all(_is_whole(side, changed) for side in (old, new)):
            continue
        if (was := passage(scene.old, old)) and (now := passage(scene.new, new)):
            whole = replace(
                steps[0], summary=f"{was} became {now}", advice=f"write {now} instead of {was}", lesson=None
            )
            findings = [whole if each is steps[0] else each for each in findings if each not in steps[1:]]
    return findings


def _is_whole(statements: list[Statement], changed: set[Statement]) -> bool:
    """They are neighbours in one block, and nothing in their bodies changed in another hunk."""
    every = set(statements)
    outermost = [each for each in statements if each.parent not in every]
    inner = (inner for each in outermost for inner in each.descendants())
    parents = {each.parent for each in outermost}
    return len(parents) == 1 and parents.isdisjoint(changed) and every.issuperset(changed.intersection(inner))
