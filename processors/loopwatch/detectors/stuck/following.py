"""Following failing lines through a patch, at a cost that goes by the patch and not the file."""

from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.lines import Hunk, diff_lines, split_lines


def diff_texts(old: str, new: str) -> list[Hunk]:
    """Like `diff_lines`, but only the lines between the first and last difference are split."""
    start = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    shared = min(Postfix.similarity(old, new), len(old) - start, len(new) - start)
    line_end = old.find("\n", len(old) - shared)
    tail = 0 if line_end < 0 else len(old) - line_end - 1
    hunks = diff_lines(split_lines(old[start : len(old) - tail]), split_lines(new[start : len(new) - tail]))
    above = old.count("\n", 0, start)
    return [Hunk(a + above, b + above, c + above, d + above) for a, b, c, d in hunks]


def changed_span(hunks: Sequence[Hunk]) -> tuple[int, int]:
    """Return the first and last changed line of the new version."""
    first = hunks[0].new_start + 1
    return first, max(first, hunks[-1].new_end)
