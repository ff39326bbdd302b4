"""Recognises a correction being undone, in a file that has changed in other ways since.

A mark holds the keys of the lines that one hunk rejected and of those that it wanted instead. They are
loose keys, unless the correction changed only quotes, indentation or the order of lines.
"""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.lines import Hunk, map_line
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors.corrections.line_keys import (
    MAX_PHRASE_CHARS,
    WORD,
    Edit,
    Places,
    neighbours_of,
    phrase_of,
    tokens_of,
)
from loopwatch.detectors.corrections.versions import Diff

MAX_MARKS = 32
_MAX_LINES = 24
_MAX_COMPARED_LINES = 500
_SIMILAR_PERCENT = 70
# Deleted lines with this many words are recognised wherever they come back; others only in their place.
_TELLING_WORDS = 3


class Mark(Struct, frozen=True, array_like=True):
    placed: bool
    rejected: list[bytes]
    wanted: list[bytes]
    neighbours: list[bytes]
    # For a change within one line: the tokens round it, as rejected and as wanted.
    phrases: tuple[str, str] | None


def marks_of(diff: Diff, hunks: Sequence[Hunk]) -> list[Mark]:
    whole = Edit(diff, hunks, placed=False), Edit(diff, hunks, placed=True)
    marks = []
    for hunk in hunks[:MAX_MARKS]:
        for edit in whole:
            own = Edit(diff, [hunk], edit.placed)
            rejected = [key for key in own.lost if key in edit.lost][:_MAX_LINES]
            wanted = [key for key in own.gained if key in edit.gained][:_MAX_LINES]
            if rejected or wanted:
                neighbours = neighbours_of(diff.new, hunk.new_start, hunk.new_end)
                phrases = None if edit.placed else _phrases(diff, hunk)
                marks.append(Mark(edit.placed, rejected, wanted, neighbours, phrases))
                break
    return marks


def undone_at(mark: Mark, edit: Edit) -> list[int]:
    """Return the lines of the new text at which `edit` undoes the mark; none if it does not."""
    old, new = edit.diff.old, edit.diff.new
    back, lost = _at(mark.rejected, edit.gained), _at(mark.wanted, edit.lost)
    in_place = _in_place(mark, new, back)
    if lost and not _in_place(mark, old, lost) and _in_place(mark, new, _at(mark.wanted, edit.result)):
        # The edit changed a twin of the corrected line.
        return []
    if not mark.rejected:
        return _removed_at(mark, edit)
    if not mark.wanted:
        is_most = 2 * sum(key in edit.gained for key in mark.rejected) > len(mark.rejected)
        is_telling = sum(len(WORD.findall(new[index])) for index in back) >= _TELLING_WORDS
        return back if is_most and (in_place or is_telling) else []
    if back and lost:
        return in_place if len(mark.rejected) == 1 and in_place else back
    # The wanted lines went in an earlier edit, or the line is no longer quite as the person left it.
    found = in_place or _rephrased_at(mark, edit)
    return found if found and (lost or not _at(mark.wanted, edit.result)) else []


def missing_at(mark: Mark, edit: Edit) -> list[int]:
    """As `undone_at`, where `edit` writes a whole file over one that nobody has seen."""
    lines = edit.diff.new
    back, kept = _at(mark.rejected, edit.gained), _at(mark.wanted, edit.gained)
    in_place = _in_place(mark, lines, back)
    if mark.rejected:
        if kept:
            return [] if _in_place(mark, lines, kept) else in_place
        return in_place or (back if mark.wanted else [])
    above = _at(mark.neighbours[:1], edit.gained) if len(mark.neighbours) == 2 and not kept else []
    return [index for index in above if neighbours_of(lines, index + 1, index + 1) == mark.neighbours]


def _at(keys: list[bytes], places: Places) -> list[int]:
    return [index for key in keys for index in places.get(key, ())[:_MAX_COMPARED_LINES]]


def _in_place(mark: Mark, lines: Sequence[str], indexes: list[int]) -> list[int]:
    neighbours = set(mark.neighbours)
    return [index for index in indexes if not neighbours.isdisjoint(neighbours_of(lines, index, index + 1))]


def _removed_at(mark: Mark, edit: Edit) -> list[int]:
    """Lines that a person added are gone: not reworded, and not together with the code round them."""
    lost = [edit.lost[key][0] for key in mark.wanted if key in edit.lost]
    if 2 * len(lost) <= len(mark.wanted):
        return []
    if mark.neighbours and all(key in edit.lost for key in mark.neighbours):
        return []
    others = list(islice(edit.gained_phrases.values(), _MAX_COMPARED_LINES))
    phrases = [phrase_of(edit.diff.old[index]) for index in lost]
    similar = (
        process.extractOne(p, others, scorer=fuzz.ratio, score_cutoff=_SIMILAR_PERCENT) for p in phrases
    )
    if 2 * sum(map(bool, similar)) >= len(lost):
        return []
    return [max(min(map_line(edit.diff.hunks, lost[0] + 1), len(edit.diff.new)) - 1, 0)]


def _rephrased_at(mark: Mark, edit: Edit) -> list[int]:
    if not mark.phrases or mark.phrases[1] not in edit.lost_phrases:
        return []
    rejected, wanted = mark.phrases
    gained = edit.gained_phrases
    if _times(wanted, rejected, "\n".join(gained.values())) >= _times(wanted, rejected, edit.lost_phrases):
        return []
    return [index for index, phrase in gained.items() if _times(rejected, wanted, phrase)]


def _times(phrase: str, other: str, text: str) -> int:
    """How often `phrase` stands in `text` other than as a part of `other`."""
    return (text.replace(other, " ") if phrase in other else text).count(phrase)


def _phrases(diff: Diff, hunk: Hunk) -> tuple[str, str] | None:
    if (hunk.old_end - hunk.old_start, hunk.new_end - hunk.new_start) != (1, 1):
        return None
    lines = diff.old[hunk.old_start], diff.new[hunk.new_start]
    if any(len(line) > MAX_PHRASE_CHARS or mask_secrets(line) != line for line in lines):
        return None
    old, new = map(tokens_of, lines)
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    # From the word before the difference to the token after it.
    start = max((index for index in range(head) if WORD.match(old[index])), default=0)
    rejected, wanted = (" ".join(side[start : len(side) - tail + 1]).rstrip(",;:") for side in (old, new))
    return (phrase_of(rejected), phrase_of(wanted)) if rejected and wanted and rejected != wanted else None
