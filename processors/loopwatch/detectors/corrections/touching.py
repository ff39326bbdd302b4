"""Which hunks of a person's change correct an agent."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, pairwise

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk, indent_of
from loopwatch.detectors.corrections.line_keys import WORD
from loopwatch.detectors.corrections.ownership import Author, Authors, Ownership
from loopwatch.detectors.corrections.versions import MAX_JUDGED_HUNKS, Diff

# How far to look for the line next to an insertion, or for the one that opens its block.
_REACH_LINES = 200
_MAX_SEAM_LINES = 10
_MAX_IMPORTS = 20
_MAX_GUARD_LINES = 6
_TEST = re.compile(r"\s*(?:if|assert)\b")
_EXIT = re.compile(r"\b(?:return|raise|throw|assert|continue|break|panic|exit|goto|Fatalf?)\b")
_VARIABLE = re.compile(r"\b[A-Za-z_]\w*")
_TEST_WORDS = frozenset({"not", "is", "in", "and", "or", "return", "None", "null", "nil", "self", "this"})
# A decorator, an attribute or a comment.
_HEADING = re.compile(r"\s*(?:@|#[ \[]|//|/\*|\*[ /]|\*$)")
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#\s*include)\b|.{0,200}\brequire\(")
_IMPORT_WORDS = frozenset({"import", "from", "use", "using", "as", "const", "let", "var", "require", "type"})


def corrected_hunks(path: str, diff: Diff, ownership: Ownership) -> dict[Hunk, Author]:
    """Return the hunks that count, in order, each with the author of the lines that it corrects."""
    authors = ownership.authors(len(diff.old))
    hunks = [hunk for hunk in diff.hunks[:MAX_JUDGED_HUNKS] if not _is_decoded_differently(diff, hunk)]
    agents_words = cache(lambda: set(WORD.findall(" ".join(compress(diff.old, authors)))))
    touching = {hunk: author for hunk in hunks if (author := _touched(diff, hunk, authors, agents_words))}
    insertions = [hunk for hunk in hunks if hunk.old_start == hunk.old_end and hunk not in touching]
    if insertions:
        touching |= _moved(diff, insertions, touching) | _restored(diff, insertions, ownership)
    return {hunk: touching[hunk] for hunk in without_layout(path, diff.before, diff.after, sorted(touching))}


def _moved(diff: Diff, insertions: list[Hunk], touching: dict[Hunk, Author]) -> dict[Hunk, Author]:
    """The insertions that take an agent's lines to another place."""
    taken = {
        line: author
        for hunk, author in touching.items()
        for line in _telling(diff.old[hunk.old_start : hunk.old_end])
    }
    moved = {}
    for hunk in insertions:
        added = _telling(diff.new[hunk.new_start : hunk.new_end])
        authors = [taken[line] for line in added if line in taken]
        if 2 * len(authors) > len(added):
            moved[hunk] = authors[0]
    return moved


def _restored(diff: Diff, insertions: list[Hunk], ownership: Ownership) -> dict[Hunk, Author]:
    """The insertions that put lines which an agent deleted back in their place."""
    restored = {}
    for step, lines in ownership.earlier_versions(diff.old):
        deleted = {line for _, _, was in step.patches for line in _telling(was)}
        pairs = set(pairwise(["", *_telling(lines), ""])) if deleted else set()
        for hunk in insertions:
            added = _telling(diff.new[hunk.new_start : hunk.new_end])
            if step.author and 2 * sum(line in deleted for line in added) > len(added):
                above = ["", *_telling(diff.old[max(hunk.old_start - _MAX_SEAM_LINES, 0) : hunk.old_start])]
                below = [*_telling(diff.old[hunk.old_start : hunk.old_start + _MAX_SEAM_LINES]), ""]
                if (above[-1], added[0]) in pairs or (added[-1], below[0]) in pairs:
                    restored[hunk] = step.author
    return restored


def _telling(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if WORD.search(line)]


def _is_decoded_differently(diff: Diff, hunk: Hunk) -> bool:
    old = "\n".join(diff.old[hunk.old_start : hunk.old_end])
    new = "\n".join(diff.new[hunk.new_start : hunk.new_end])
    return "\ufffd" in old + new and old.encode("ascii", "ignore") == new.encode("ascii", "ignore")


def _touched(diff: Diff, hunk: Hunk, authors: Authors, agents_words: Callable[[], set[str]]) -> Author | None:
    removed = [index for index in range(hunk.old_start, hunk.old_end) if diff.old[index].strip()]
    if removed:
        owners = [author for index in removed if (author := authors[index])]
        return max(owners, key=lambda author: author.time_s, default=None)
    added = [line for line in diff.new[hunk.new_start : hunk.new_end] if line.strip()]
    above = _nearest(diff.old, range(hunk.old_start - 1, -1, -1))
    below = _nearest(diff.old, range(hunk.old_end, len(diff.old)))
    upper, lower = (None if index is None else authors[index] for index in (above, below))
    if upper and lower:
        return upper
    if not added:
        return None
    # At the edge of an agent's lines, only what becomes part of its code counts.
    if upper and above is not None:
        opener = _nearest(diff.old, range(hunk.old_start - 1, -1, -1), shallower_than=indent_of(added[0]))
        is_check = _guards(added, diff.old[above])
        return (None if opener is None else authors[opener]) or (upper if is_check else None)
    if lower and below is not None:
        is_heading = below == hunk.old_end and _HEADING.match(diff.new[hunk.new_end - 1])
        if is_heading or _guards(added, diff.old[below]) or _imports_for(added, agents_words):
            return lower
    return None


def _guards(added: list[str], line: str) -> bool:
    """Whether `added` is a short check, in the block of `line`, of a name that `line` uses."""
    test = _TEST.match(added[0])
    if not test or len(added) > _MAX_GUARD_LINES or indent_of(added[0]) != indent_of(line):
        return False
    names = set(_VARIABLE.findall(added[0], test.end())) - _TEST_WORDS
    return _EXIT.search(" ".join(added)) is not None and not names.isdisjoint(WORD.findall(line))


def _nearest(lines: Sequence[str], indexes: range, shallower_than: int | None = None) -> int | None:
    for index in indexes[:_REACH_LINES]:
        if lines[index].strip() and (shallower_than is None or indent_of(lines[index]) < shallower_than):
            return index
    return None


def _imports_for(added: list[str], agents_words: Callable[[], set[str]]) -> bool:
    """Whether `added` only imports, and brings in a name that an agent's lines use."""
    if len(added) > _MAX_IMPORTS or not all(_IMPORT.match(line) for line in added):
        return False
    names = set(WORD.findall(" ".join(added))) - _IMPORT_WORDS
    return "include" in names or not names.isdisjoint(agents_words())
