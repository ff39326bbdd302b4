"""Recognises a correction being undone, in a file that has changed in other ways since.

A mark holds checksums of the lines that one hunk rejected and of those that it wanted instead. Lines
are compared without spaces, kind of quotes and trailing commas. Where the correction changed only those,
or the order of lines, they are compared as placed: exactly, and together with the line above.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import blake2b

from msgspec import Struct
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors.corrections.versions import Diff

MAX_MARKS = 16
_MAX_LINES = 24
_MAX_BLANK_RUN = 5
_MAX_PHRASE_LINE_CHARS = 300
_MAX_COMPARED_LINES = 500
_PHRASE_CONTEXT_TOKENS = 2
_SIMILAR_PERCENT = 70
# A deleted line with this many words is recognised wherever it comes back; others only in their place.
_TELLING_WORDS = 3
_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|[-+*/%=<>!&|^~?]+|\S")


class Mark(Struct, frozen=True, array_like=True):
    placed: bool
    rejected: list[bytes]
    wanted: list[bytes]
    # The lines above and below.
    neighbours: list[bytes]
    # For a change within one line: the tokens round it, as rejected and as wanted.
    phrases: tuple[str, str] | None


class Edit:
    """The lines that a diff gains and loses. A line that only moves is neither."""

    def __init__(self, diff: Diff, hunks: Sequence[Hunk], placed: bool) -> None:
        self.diff, self.placed = diff, placed
        self.removed = self._keys(diff.old, [(hunk.old_start, hunk.old_end) for hunk in hunks])
        self.added = self._keys(diff.new, [(hunk.new_start, hunk.new_end) for hunk in hunks])
        removed, added = Counter(self.removed.values()), Counter(self.added.values())
        self.lost, self.gained = removed - added, added - removed
        self.lost_at = {key: index for index, key in self.removed.items() if key in self.lost}
        self.gained_at: dict[bytes, list[int]] = {}
        for index, key in self.added.items():
            if key in self.gained:
                self.gained_at.setdefault(key, []).append(index)

    @cached_property
    def new_text(self) -> dict[int, str]:
        lines = [index for index, key in self.added.items() if key in self.gained][:_MAX_COMPARED_LINES]
        return {index: _phrase(_tokens(self.diff.new[index][:_MAX_PHRASE_LINE_CHARS])) for index in lines}

    def _keys(self, lines: Sequence[str], ranges: Iterable[tuple[int, int]]) -> dict[int, bytes]:
        if not self.placed:
            indexes = (index for start, end in ranges for index in range(start, end))
            return {index: _loose_key(lines[index]) for index in indexes if _WORD.search(lines[index])}
        # The line after a hunk gets another line above it.
        ranges = [(start, (_beside(lines, end - 1, 1) or end - 1) + 1) for start, end in ranges]
        indexes = (index for start, end in ranges for index in range(start, end))
        return {index: _placed_key(lines, index) for index in indexes if lines[index].strip()}


def marks_of(diff: Diff, hunks: Sequence[Hunk]) -> list[Mark]:
    loose, placed = Edit(diff, hunks, placed=False), Edit(diff, hunks, placed=True)
    marks = []
    for hunk in hunks[:MAX_MARKS]:
        for edit in (loose, placed):
            own = Edit(diff, [hunk], edit.placed)
            rejected = [key for key in own.lost if key in edit.lost][:_MAX_LINES]
            wanted = [key for key in own.gained if key in edit.gained][:_MAX_LINES]
            if rejected or wanted:
                neighbours = _neighbours(diff.new, hunk.new_start, hunk.new_end)
                phrases = None if edit.placed else _phrases(diff, hunk)
                marks.append(Mark(edit.placed, rejected, wanted, neighbours, phrases))
                break
    return marks


def undone_at(mark: Mark, edit: Edit) -> list[int]:
    """Return the lines of the new text at which `edit` undoes the mark; none if it does not."""
    back = [index for key in mark.rejected for index in edit.gained_at.get(key, ())]
    lost = [edit.lost_at[key] for key in mark.wanted if key in edit.lost]
    lines = edit.diff.new
    in_place = [index for index in back if _is_between(mark, lines, index, index + 1)]
    if not mark.rejected:
        return _removed_at(mark, edit, lost)
    if not mark.wanted:
        is_most = 2 * sum(key in edit.gained for key in mark.rejected) > len(mark.rejected)
        is_telling = sum(len(_WORD.findall(lines[index])) for index in back) >= _TELLING_WORDS
        return (in_place and back) or (back if is_most and is_telling else [])
    if back and lost:
        return in_place if len(mark.rejected) == 1 and in_place else back
    if lost and mark.phrases:
        rejected, wanted = mark.phrases
        places = {_new_place(edit.diff, index) for index in lost}
        near = [index for index in edit.new_text if any(h.new_start <= index < h.new_end for h in places)]
        return [i for i in near if rejected in edit.new_text[i] and wanted not in edit.new_text[i]]
    # The wanted lines may have gone in an earlier edit.
    if in_place and not mark.placed and set(mark.wanted).isdisjoint(map(_loose_key, lines)):
        return in_place if not _was_there(mark, edit.diff.old) else []
    return []


def missing_at(mark: Mark, edit: Edit) -> list[int]:
    """As `undone_at`, where `edit` writes a whole file over one that nobody has seen."""
    lines = edit.diff.new
    if any(key in edit.gained for key in mark.wanted):
        return []
    back = [index for key in mark.rejected for index in edit.gained_at.get(key, ())]
    if mark.rejected and mark.wanted:
        return [index for index in back if _is_between(mark, lines, index, index + 1)] or back
    if mark.rejected:
        return [index for index in back if _is_between(mark, lines, index, index + 1)]
    seams = edit.gained_at.get(mark.neighbours[0], ()) if len(mark.neighbours) == 2 else ()
    return [index for index in seams if _neighbours(lines, index + 1, index + 1) == mark.neighbours]


def _removed_at(mark: Mark, edit: Edit, lost: list[int]) -> list[int]:
    """Lines that a person added are gone: not reworded, and not together with the code round them."""
    if 2 * len(lost) <= len(mark.wanted) or (
        mark.neighbours and all(k in edit.lost for k in mark.neighbours)
    ):
        return []
    phrases = (_phrase(_tokens(edit.diff.old[index][:_MAX_PHRASE_LINE_CHARS])) for index in lost)
    others = list(edit.new_text.values())
    reworded = sum(
        bool(process.extractOne(p, others, scorer=fuzz.ratio, score_cutoff=_SIMILAR_PERCENT)) for p in phrases
    )
    if 2 * reworded >= len(lost):
        return []
    return [max(min(_new_place(edit.diff, lost[0]).new_start, len(edit.diff.new) - 1), 0)]


def _new_place(diff: Diff, old_index: int) -> Hunk:
    return next(hunk for hunk in reversed(diff.hunks) if hunk.old_start <= old_index)


def _was_there(mark: Mark, lines: Sequence[str]) -> bool:
    return not set(mark.rejected).isdisjoint(map(_loose_key, lines))


def _is_between(mark: Mark, lines: Sequence[str], start: int, end: int) -> bool:
    return not set(mark.neighbours).isdisjoint(_neighbours(lines, start, end))


def _neighbours(lines: Sequence[str], start: int, end: int) -> list[bytes]:
    indexes = (_beside(lines, start, -1), _beside(lines, end - 1, 1))
    return [_loose_key(lines[index]) for index in indexes if index is not None and _WORD.search(lines[index])]


def _beside(lines: Sequence[str], index: int, direction: int) -> int | None:
    indexes = range(index + direction, index + direction * (_MAX_BLANK_RUN + 2), direction)
    return next((at for at in indexes if 0 <= at < len(lines) and lines[at].strip()), None)


def _checksum(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=6).digest()


def _loose_key(line: str) -> bytes:
    return _checksum("".join(line.split()).replace("'", '"').rstrip(",;"))


def _placed_key(lines: Sequence[str], index: int) -> bytes:
    at = _beside(lines, index, -1)
    line, above = lines[index], "" if at is None else lines[at]
    step = (len(line) - len(line.lstrip())) - (len(above) - len(above.lstrip()))
    return _checksum(f"{above.strip()}\n{step}\n{line.strip()}")


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(line.replace("'", '"'))


def _phrase(tokens: Iterable[str]) -> str:
    return f" {' '.join(tokens)} "


def _phrases(diff: Diff, hunk: Hunk) -> tuple[str, str] | None:
    lines = [*diff.old[hunk.old_start : hunk.old_end], *diff.new[hunk.new_start : hunk.new_end]]
    if len(lines) != 2 or hunk.old_end - hunk.old_start != 1 or max(map(len, lines)) > _MAX_PHRASE_LINE_CHARS:
        return None
    if any(mask_secrets(line) != line for line in lines):
        return None
    old, new = map(_tokens, lines)
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    start = max(head - _PHRASE_CONTEXT_TOKENS, 0)
    rejected, wanted = (_phrase(side[start : len(side) - tail + 1]) for side in (old, new))
    return rejected, wanted
