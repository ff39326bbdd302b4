"""Following failing lines through a patch, at a cost that goes by the patch and not the file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.lines import Hunk, diff_lines, map_line, split_lines


class Placed(Protocol):
    line: int | None


class Patch(NamedTuple):
    hunks: list[Hunk]
    # Followed lines that the hunks take out in one place and put in at another, or indent anew.
    moved: dict[int, int]

    def line_after(self, line: int) -> int:
        return self.moved.get(line) or map_line(self.hunks, line)

    def move(self, placed: Iterable[Placed]) -> None:
        for item in placed:
            item.line = item.line and self.line_after(item.line)


def changed_region(old: str, new: str) -> tuple[int, list[str], list[str]]:
    """Return the number of lines above the first difference, and each side's lines from there to the last."""
    start = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    shared = min(Postfix.similarity(old, new), len(old) - start, len(new) - start)
    line_end = old.find("\n", len(old) - shared)
    tail = 0 if line_end < 0 else len(old) - line_end - 1
    old_lines, new_lines = (
        split_lines(old[start : len(old) - tail]),
        split_lines(new[start : len(new) - tail]),
    )
    while old_lines and new_lines and old_lines[-1] == new_lines[-1]:
        del old_lines[-1], new_lines[-1]
    return old.count("\n", 0, start), old_lines, new_lines


def patch_between(old: str, new: str, followed: Iterable[int | None] = ()) -> Patch:
    """Return a patch to map the `followed` lines with: a single hunk if none of them is in the region."""
    above, old_lines, new_lines = changed_region(old, new)
    if not (old_lines or new_lines):
        return Patch([], {})
    is_one_line = len(old_lines) == len(new_lines) == 1
    inside = () if is_one_line else {n - above - 1 for n in followed if n and 0 < n - above <= len(old_lines)}
    if not inside:
        return Patch([Hunk(above, above + len(old_lines), above, above + len(new_lines))], {})
    hunks = diff_lines(old_lines, new_lines)
    taken_out = [i for start, end, _, _ in hunks for i in inside if start <= i < end]
    moves = _moves(taken_out, old_lines, new_lines, hunks) if taken_out else None
    return Patch(
        [Hunk(a + above, b + above, c + above, d + above) for a, b, c, d in hunks],
        {i + above + 1: j + above + 1 for i, j in moves} if moves else {},
    )


def _moves(taken_out: list[int], old: list[str], new: list[str], hunks: list[Hunk]) -> list[tuple[int, int]]:
    """Pair each line that was taken out with the one line put in that has its text."""
    places: dict[str, list[int]] = {old[i].strip(): [] for i in taken_out if any(map(str.isalnum, old[i]))}
    for hunk in hunks:
        for j in range(hunk.new_start, hunk.new_end):
            if (text := new[j].strip()) in places:
                places[text].append(j)
    return [(i, found[0]) for i in taken_out if len(found := places.get(old[i].strip(), [])) == 1]


def changed_span(hunks: Sequence[Hunk]) -> tuple[int, int]:
    """Return the first and last changed line of the new version."""
    first = hunks[0].new_start + 1
    return first, max(first, hunks[-1].new_end)
