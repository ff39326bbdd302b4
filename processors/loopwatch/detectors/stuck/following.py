"""Following failing lines through a patch, at a cost that goes by the patch and not the file."""

from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.lines import Hunk, diff_lines, split_lines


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


def diff_texts(old: str, new: str, followed: Iterable[int | None] = ()) -> list[Hunk]:
    """Return hunks to map the `followed` lines with: a single one if none of them is in the region."""
    above, old_lines, new_lines = changed_region(old, new)
    if not (old_lines or new_lines):
        return []
    is_one_line = len(old_lines) == len(new_lines) == 1
    if is_one_line or not any(line and above < line <= above + len(old_lines) for line in followed):
        return [Hunk(above, above + len(old_lines), above, above + len(new_lines))]
    return [
        Hunk(a + above, b + above, c + above, d + above) for a, b, c, d in diff_lines(old_lines, new_lines)
    ]


def changed_span(hunks: Sequence[Hunk]) -> tuple[int, int]:
    """Return the first and last changed line of the new version."""
    first = hunks[0].new_start + 1
    return first, max(first, hunks[-1].new_end)
