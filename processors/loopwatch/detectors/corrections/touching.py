"""Which hunks of a person's change correct an agent."""

import re
from collections.abc import Iterable, Sequence

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk
from loopwatch.detectors.corrections.ownership import Author, Authors, Ownership
from loopwatch.detectors.corrections.versions import Diff

# How far to look for the line next to an insertion, or for the one that opens its block.
_REACH_LINES = 200
_MAX_IMPORTS = 20
_WORD = re.compile(r"\w+")
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#\s*include)\b|.{0,200}\brequire\(")
_IMPORT_WORDS = frozenset({"import", "from", "use", "using", "as", "const", "let", "var", "require", "type"})


def corrected_hunks(path: str, diff: Diff, ownership: Ownership) -> dict[Hunk, Author]:
    """Return the hunks that count, in order, each with the author of the lines that it corrects."""
    authors = ownership.authors(len(diff.old))
    hunks = [hunk for hunk in diff.hunks if not _is_decoded_differently(diff, hunk)]
    touching = {hunk: author for hunk in hunks if (author := _touched(diff, hunk, authors))}
    # Lines that come back after an agent deleted them, or that leave an agent's code for another place.
    gone = {
        line: step.author
        for step in ownership.steps
        if step.author
        for _, _, lines in step.patches
        for line in _telling(lines)
    }
    for hunk, author in touching.items():
        gone |= dict.fromkeys(_telling(diff.old[hunk.old_start : hunk.old_end]), author)
    for hunk in hunks:
        added = _telling(diff.new[hunk.new_start : hunk.new_end]) if hunk.old_start == hunk.old_end else []
        returned = [gone[line] for line in added if line in gone]
        if 2 * len(returned) > len(added):
            touching.setdefault(hunk, returned[0])
    return {hunk: touching[hunk] for hunk in without_layout(path, diff.before, diff.after, sorted(touching))}


def _telling(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if _WORD.search(line)]


def _is_decoded_differently(diff: Diff, hunk: Hunk) -> bool:
    old = "\n".join(diff.old[hunk.old_start : hunk.old_end])
    new = "\n".join(diff.new[hunk.new_start : hunk.new_end])
    return "\ufffd" in old + new and old.encode("ascii", "ignore") == new.encode("ascii", "ignore")


def _touched(diff: Diff, hunk: Hunk, authors: Authors) -> Author | None:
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
    if upper:
        opener = _nearest(diff.old, range(hunk.old_start - 1, -1, -1), shallower_than=_indent(added[0]))
        return None if opener is None else authors[opener]
    if lower and (added[-1].lstrip().startswith("@") or _imports_for(added, diff.old, authors)):
        return lower
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _nearest(lines: Sequence[str], indexes: range, shallower_than: int | None = None) -> int | None:
    for index in indexes[:_REACH_LINES]:
        if lines[index].strip() and (shallower_than is None or _indent(lines[index]) < shallower_than):
            return index
    return None


def _imports_for(added: list[str], old: Sequence[str], authors: Authors) -> bool:
    """Whether `added` only imports, and brings in a name that an agent's lines use."""
    if len(added) > _MAX_IMPORTS or not all(_IMPORT.match(line) for line in added):
        return False
    names = set(_WORD.findall(" ".join(added))) - _IMPORT_WORDS
    agents = " ".join(line for line, author in zip(old, authors, strict=True) if author)
    return "include" in names or not names.isdisjoint(_WORD.findall(agents))
