"""Line diffs, and following a line from one version of a file to the next."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count, pairwise
from operator import ne
from typing import NamedTuple

from rapidfuzz.distance import Indel

# An exact diff needs one bit per pair of lines; this is 12 MB and some tens of milliseconds.
_MAX_LINE_PAIRS = 100_000_000


class Hunk(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`. Either may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """Split as compilers count lines: not at form feeds or Unicode separators. Drops line endings."""
    lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
    return lines[:-1] if lines[-1] == "" else lines


# Several detectors look at the same versions of a file, so none may change these lists.
@lru_cache(maxsize=4)
def file_lines(text: str) -> list[str]:
    return split_lines(text.removeprefix("\ufeff"))


@lru_cache(maxsize=2)
def diff_files(before: str, after: str) -> list[Hunk]:
    return diff_lines(file_lines(before), file_lines(after))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def diff_lines(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    whole = _without_common_ends(old, new, Hunk(0, len(old), 0, len(new)))
    pieces = [whole] if _line_pairs(whole) <= _MAX_LINE_PAIRS else _between_unique_lines(old, new, whole)
    budget = _MAX_LINE_PAIRS
    hunks: list[Hunk] = []
    for piece in pieces:
        if 1 < _line_pairs(piece) <= budget:
            budget -= _line_pairs(piece)
            hunks += _exact_hunks(old, new, piece)
        elif piece.old_start < piece.old_end or piece.new_start < piece.new_end:
            hunks.append(piece)
    return hunks


def map_line(hunks: Sequence[Hunk], line: int) -> int:
    """Return where `line` (from 1) stands after `hunks`; for a changed line, where its replacement does."""
    index, shift = line - 1, 0
    for hunk in hunks:
        if index < hunk.old_start:
            break
        if index < hunk.old_end:
            last = max(hunk.new_start, hunk.new_end - 1)
            return min(hunk.new_start + index - hunk.old_start, last) + 1
        shift = hunk.new_end - hunk.old_end
    return line + shift


def _line_pairs(piece: Hunk) -> int:
    return (piece.old_end - piece.old_start) * (piece.new_end - piece.new_start)


def _without_common_ends(old: Sequence[str], new: Sequence[str], piece: Hunk) -> Hunk:
    old_start, old_end, new_start, new_end = piece
    if old_start == old_end or new_start == new_end:
        return piece
    left, right = old[old_start:old_end], new[new_start:new_end]
    shortest = min(len(left), len(right))
    head = next(compress(count(), map(ne, left, right)), shortest)
    tail = next(compress(range(shortest - head), map(ne, reversed(left), reversed(right))), shortest - head)
    return Hunk(old_start + head, old_end - tail, new_start + head, new_end - tail)


def _exact_hunks(old: Sequence[str], new: Sequence[str], piece: Hunk) -> list[Hunk]:
    # Numbered lines give the same diff in every process; string hashes would not promise that.
    numbers: dict[str, int] = {}
    left = [numbers.setdefault(line, len(numbers)) for line in old[piece.old_start : piece.old_end]]
    right = [numbers.setdefault(line, len(numbers)) for line in new[piece.new_start : piece.new_end]]
    hunks = []
    old_at, new_at = piece.old_start, piece.new_start
    for block in Indel.editops(left, right).as_matching_blocks():
        old_match, new_match = piece.old_start + block.a, piece.new_start + block.b
        if (old_at, new_at) != (old_match, new_match):
            hunks.append(Hunk(old_at, old_match, new_at, new_match))
        old_at, new_at = old_match + block.size, new_match + block.size
    return hunks


def _between_unique_lines(old: Sequence[str], new: Sequence[str], whole: Hunk) -> list[Hunk]:
    """Cut a large change at lines that stand once in each version, as patience diff does."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {new[j]: j for j in range(whole.new_start, whole.new_end) if new_counts[new[j]] == 1}
    old_range = range(whole.old_start, whole.old_end)
    pairs = [(i, places[old[i]]) for i in old_range if old_counts[old[i]] == 1 and old[i] in places]
    anchors = [(whole.old_start - 1, whole.new_start - 1), *_in_order(pairs), (whole.old_end, whole.new_end)]
    return [
        _without_common_ends(old, new, Hunk(i + 1, next_i, j + 1, next_j))
        for (i, j), (next_i, next_j) in pairwise(anchors)
        if next_i - i > 1 or next_j - j > 1
    ]


def _in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Keep a longest run of pairs whose second numbers rise."""
    tails: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(tails, j)
        tails[length : length + 1] = [j]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - 1 - len(kept):
            kept.append(pair)
    return kept[::-1]
