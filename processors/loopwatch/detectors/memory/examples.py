"""Turns the edit that mended a failure into a known fix with one small example."""

from collections.abc import Sequence

from loopwatch import toolchains
from loopwatch.analysis.changes import analyse_change
from loopwatch.analysis.lines import Hunk, diff_files, file_lines, indent_of
from loopwatch.analysis.quoting import quote
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.detectors.memory.known_fixes import (
    MAX_EXAMPLE_CHARS,
    Fix,
    problem_id,
)

_NEAR_LINES = 2
_MAX_EXAMPLE_LINES = 10
_MAX_ANALYSED_CHARS = 200_000


class ExampleEdit:
    def __init__(self, path: str, before: str, after: str) -> None:
        self._path, self._before, self._after = path, before, after
        self._old, self._new = file_lines(before), file_lines(after)
        self.hunks = diff_files(before, after)

    def as_fix(self, hunks: Sequence[Hunk], complaint: str = "") -> Fix | None:
        """None for an edit that is too large to be an example, or that gets round the check."""
        if not hunks or len(self._after) > _MAX_ANALYSED_CHARS:
            return None
        old = self._old[hunks[0].old_start : hunks[-1].old_end]
        new = self._new[hunks[0].new_start : hunks[-1].new_end]
        if max(len(old), len(new)) > _MAX_EXAMPLE_LINES or toolchains.suppresses("\n".join(new)):
            return None
        margin = min((indent_of(line) for line in old + new if line.strip()), default=0)
        lines = [sign + line[margin:] for sign, side in (("- ", old), ("+ ", new)) for line in side]
        if len(example := "\n".join(lines)) > MAX_EXAMPLE_CHARS:
            return None
        example = mask_secrets(example, [*secret_values(self._before), *secret_values(self._after)])
        is_test = toolchains.is_test_file(self._path)
        if not complaint:
            # One session's way out of a loop is told, so its edit need not be parsed to match another's.
            fix = Fix(problem_id(example), f"code change in {quote(self._path)}", example)
            return None if is_test else fix
        change = analyse_change(self._path, self._before, self._after, hunks)
        key = change.rules[0].key if change.rules else problem_id(example)
        # Most changes of logic pass for bug fixes, which says nothing here.
        words = (
            "code change"
            if change.pattern in ("bug_fix", "modification")
            else change.pattern.replace("_", " ")
        )
        # That code can be deleted to quiet a rule is no news.
        return Fix(problem_id(key, is_test), words, example, complaint, is_test) if new else None


def hunks_at(hunks: Sequence[Hunk], line: int) -> list[Hunk]:
    """The whole change at a line. One hunk of several that lie close together is no example."""
    runs: list[list[Hunk]] = []
    for hunk in hunks:
        if not runs or hunk.old_start - runs[-1][-1].old_end > _MAX_EXAMPLE_LINES:
            runs.append([])
        runs[-1].append(hunk)
    return next(
        (
            run
            for run in runs
            if any(h.old_start - _NEAR_LINES < line <= h.old_end + _NEAR_LINES for h in run)
        ),
        [],
    )
