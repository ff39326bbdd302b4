"""Recognises a correction being undone, in a file that has changed in other ways since.

A fingerprint holds checksums ("keys") of the lines that one hunk rejected and of those that it wanted
instead. A loose key ignores spaces, the kind of quotes and a trailing comma or semicolon. Where a correction
changed only those, or the order of lines, placed keys are used: they are exact, and also cover the line
above and the indentation relative to it.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import islice

from msgspec import Struct
from rapidfuzz import fuzz, process

from loopwatch.analysis.lines import Hunk, diff_lines, indent_of, map_line
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.analysis.tokens import split_tokens
from loopwatch.detectors.workspace.authorship import Diff

MAX_PHRASE_CHARS = 300
WORD = re.compile(r"\w+")
_MAX_BLANK_RUN = 5
# At most this many changed lines are read on each side of an edit.
_MAX_READ_LINES = 2_000

LinesByKey = dict[bytes, list[int]]
MAX_FINGERPRINTS = 32
_MAX_LINES = 24
_MAX_COMPARED_LINES = 500
_SIMILAR_PERCENT = 70
# Deleted lines with this many words are recognised wherever they come back; others only in their place.
_DISTINCTIVE_WORDS = 3
_MAX_CHANGES_IN_LINE = 3


class KeyedDiff:
    """The lines that an edit gains and loses, by key. A line that only moves is in neither."""

    def __init__(self, diff: Diff, hunks: Sequence[Hunk], placed: bool) -> None:
        self.diff, self.placed = diff, placed
        removed = self._changed(diff.old, ((hunk.old_start, hunk.old_end) for hunk in hunks))
        added = self._changed(diff.new, ((hunk.new_start, hunk.new_end) for hunk in hunks))
        self.lost = {key: at for key, at in removed.items() if len(at) > len(added.get(key, ()))}
        self.gained = {key: at for key, at in added.items() if len(at) > len(removed.get(key, ()))}

    @cached_property
    def result(self) -> LinesByKey:
        """Every line of the new text. This reads the whole file, so it is only for confirming a finding."""
        return self._places(self.diff.new, range(len(self.diff.new)))

    @cached_property
    def lost_phrases(self) -> str:
        return "\n".join(phrase_of(self.diff.old[at[0]]) for at in self.lost.values())

    @cached_property
    def gained_phrases(self) -> dict[int, str]:
        return {index: phrase_of(self.diff.new[index]) for at in self.gained.values() for index in at}

    def rewords(self, index: int, but_for: Collection[bytes] = ()) -> bool:
        """Whether a gained line, other than those with the given keys, is much like this old one."""
        gained = islice(self.gained.items(), _MAX_COMPARED_LINES)
        others = [self.gained_phrases[at[0]] for key, at in gained if key not in but_for]
        phrase = phrase_of(self.diff.old[index])
        return bool(process.extractOne(phrase, others, scorer=fuzz.ratio, score_cutoff=_SIMILAR_PERCENT))

    def _changed(self, lines: Sequence[str], ranges: Iterable[tuple[int, int]]) -> LinesByKey:
        if self.placed:
            # The line after a hunk gets another line above it.
            ranges = ((start, max(end, (_beside(lines, end - 1, 1) or 0) + 1)) for start, end in ranges)
        indexes = (index for start, end in ranges for index in range(start, min(end, len(lines))))
        return self._places(lines, dict.fromkeys(islice(indexes, _MAX_READ_LINES)))

    def _places(self, lines: Sequence[str], indexes: Iterable[int]) -> LinesByKey:
        places: LinesByKey = {}
        for index in indexes:
            if self.placed and lines[index].strip():
                places.setdefault(_placed_key(lines, index), []).append(index)
            elif WORD.search(lines[index]):
                places.setdefault(_loose_key(lines[index]), []).append(index)
        return places


def neighbours_of(lines: Sequence[str], start: int, end: int) -> list[bytes]:
    """The loose keys of the lines above and below a range, but for those without a word."""
    indexes = (_beside(lines, start, -1), _beside(lines, end - 1, 1))
    return [_loose_key(lines[index]) for index in indexes if index is not None and WORD.search(lines[index])]


def tokens_of(line: str) -> list[str]:
    return split_tokens(line[:MAX_PHRASE_CHARS].replace("'", '"'))


def phrase_of(line: str) -> str:
    """Spaced so that one phrase is in another only as whole tokens."""
    return f" {' '.join(tokens_of(line))} "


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
    return _checksum(f"{above.strip()}\n{indent_of(line) - indent_of(above)}\n{line.strip()}")


class Fingerprint(Struct, frozen=True, array_like=True):
    placed: bool
    rejected: list[bytes]
    wanted: list[bytes]
    neighbours: list[bytes]
    # For a change within one line: the tokens round it, as rejected and as wanted.
    phrases: tuple[str, str] | None


def fingerprints_of(diff: Diff, hunks: Sequence[Hunk]) -> list[Fingerprint]:
    whole = KeyedDiff(diff, hunks, placed=False), KeyedDiff(diff, hunks, placed=True)
    fingerprints = []
    for hunk in hunks[:MAX_FINGERPRINTS]:
        for edit in whole:
            own = KeyedDiff(diff, [hunk], edit.placed)
            rejected = [key for key in own.lost if key in edit.lost][:_MAX_LINES]
            wanted = [key for key in own.gained if key in edit.gained][:_MAX_LINES]
            if rejected or wanted:
                neighbours = neighbours_of(diff.new, hunk.new_start, hunk.new_end)
                phrases: Sequence[tuple[str, str] | None] = [] if edit.placed else _phrases(diff, hunk)
                fingerprints += [
                    Fingerprint(edit.placed, rejected, wanted, neighbours, each) for each in phrases or [None]
                ]
                break
    return fingerprints


def undone_at(fingerprint: Fingerprint, edit: KeyedDiff) -> list[int]:
    """Return the lines of the new text at which `edit` undoes the fingerprint; none if it does not."""
    old, new = edit.diff.old, edit.diff.new
    back, lost = _at(fingerprint.rejected, edit.gained), _at(fingerprint.wanted, edit.lost)
    in_place = _in_place(fingerprint, new, back)
    if (
        lost
        and not _in_place(fingerprint, old, lost)
        and _in_place(fingerprint, new, _at(fingerprint.wanted, edit.result))
    ):
        # The edit changed a twin of the corrected line.
        return []
    if not fingerprint.rejected:
        return _removed_at(fingerprint, edit)
    if not fingerprint.wanted:
        is_most = 2 * sum(key in edit.gained for key in fingerprint.rejected) > len(fingerprint.rejected)
        return back if is_most and (in_place or _is_distinctive(new, back)) else []
    if back and lost:
        return in_place if len(fingerprint.rejected) == 1 and in_place else back
    # The wanted lines went in an earlier edit, or the line is no longer quite as the person left it.
    found = in_place or _rephrased_at(fingerprint, edit)
    if found and (lost or not _at(fingerprint.wanted, edit.result)):
        return found
    return _partly_undone_at(fingerprint, edit, back, lost)


def missing_at(fingerprint: Fingerprint, edit: KeyedDiff) -> list[int]:
    """As `undone_at`, where `edit` writes a whole file over one that nobody has seen."""
    lines = edit.diff.new
    back, kept = _at(fingerprint.rejected, edit.gained), _at(fingerprint.wanted, edit.gained)
    in_place = _in_place(fingerprint, lines, back)
    if fingerprint.rejected:
        if kept:
            return [] if _in_place(fingerprint, lines, kept) else in_place
        return in_place or (back if fingerprint.wanted else [])
    above = (
        _at(fingerprint.neighbours[:1], edit.gained) if len(fingerprint.neighbours) == 2 and not kept else []
    )
    return [index for index in above if neighbours_of(lines, index + 1, index + 1) == fingerprint.neighbours]


def _at(keys: list[bytes], places: LinesByKey) -> list[int]:
    return [index for key in keys for index in places.get(key, ())[:_MAX_COMPARED_LINES]]


def _in_place(fingerprint: Fingerprint, lines: Sequence[str], indexes: list[int]) -> list[int]:
    neighbours = set(fingerprint.neighbours)
    return [index for index in indexes if not neighbours.isdisjoint(neighbours_of(lines, index, index + 1))]


def _removed_at(fingerprint: Fingerprint, edit: KeyedDiff) -> list[int]:
    """Lines that a person added are gone: not reworded, and not together with the code round them."""
    lost = [edit.lost[key][0] for key in fingerprint.wanted if key in edit.lost]
    if 2 * len(lost) <= len(fingerprint.wanted) - len(fingerprint.rejected):
        return []
    if fingerprint.neighbours and all(key in edit.lost for key in fingerprint.neighbours):
        return []
    if 2 * sum(map(edit.rewords, lost)) >= len(lost):
        return []
    return [max(min(map_line(edit.diff.hunks, lost[0] + 1), len(edit.diff.new)) - 1, 0)]


def _partly_undone_at(
    fingerprint: Fingerprint, edit: KeyedDiff, back: list[int], lost: list[int]
) -> list[int]:
    """The person replaced some lines, and deleted or added others next to them. Only the latter is undone."""
    surplus = len(fingerprint.wanted) - len(fingerprint.rejected)
    if surplus < 0 and 2 * len(back) > -surplus:
        new, beside = edit.diff.new, {*fingerprint.neighbours, *fingerprint.wanted}
        is_in_place = any(not beside.isdisjoint(neighbours_of(new, index, index + 1)) for index in back)
        return back if is_in_place and _is_distinctive(new, back) else []
    deletions = [hunk for hunk in edit.diff.hunks if hunk.new_start == hunk.new_end] if surplus > 0 else []
    is_deleted = any(hunk.old_start <= lost[0] < hunk.old_end for hunk in deletions if lost)
    return _removed_at(fingerprint, edit) if is_deleted and len(lost) < len(fingerprint.wanted) else []


def _is_distinctive(lines: Sequence[str], indexes: list[int]) -> bool:
    return sum(len(WORD.findall(lines[index])) for index in indexes) >= _DISTINCTIVE_WORDS


def _rephrased_at(fingerprint: Fingerprint, edit: KeyedDiff) -> list[int]:
    if not fingerprint.phrases or fingerprint.phrases[1] not in edit.lost_phrases:
        return []
    rejected, wanted = fingerprint.phrases
    gained = edit.gained_phrases
    if _times(wanted, rejected, "\n".join(gained.values())) >= _times(wanted, rejected, edit.lost_phrases):
        return []
    return [index for index, phrase in gained.items() if _times(rejected, wanted, phrase)]


def _times(phrase: str, other: str, text: str) -> int:
    """How often `phrase` stands in `text` other than as a part of `other`."""
    return (text.replace(other, " ") if phrase in other else text).count(phrase)


def _phrases(diff: Diff, hunk: Hunk) -> list[tuple[str, str]]:
    """For a change within one line: all that changed, and then each separate change in it."""
    if (hunk.old_end - hunk.old_start, hunk.new_end - hunk.new_start) != (1, 1):
        return []
    lines = diff.old[hunk.old_start], diff.new[hunk.new_start]
    if any(len(line) > MAX_PHRASE_CHARS or mask_secrets(line) != line for line in lines):
        return []
    old, new = map(tokens_of, lines)
    parts = diff_lines(old, new)
    whole = (
        [Hunk(parts[0].old_start, parts[-1].old_end, parts[0].new_start, parts[-1].new_end)] if parts else []
    )
    phrases = []
    for part in whole + parts * (1 < len(parts) <= _MAX_CHANGES_IN_LINE):
        # From the word before the difference to the token after it.
        start = max((index for index in range(part.old_start) if WORD.match(old[index])), default=0)
        new_start = max(part.new_start - (part.old_start - start), 0)
        sides = old[start : part.old_end + 1], new[new_start : part.new_end + 1]
        rejected, wanted = (" ".join(side).rstrip(",;:") for side in sides)
        if rejected and wanted and rejected != wanted:
            phrases.append((phrase_of(rejected), phrase_of(wanted)))
    return phrases
