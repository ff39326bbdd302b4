"""Tell changes of layout from changes of meaning.

A hunk is layout when its two sides give the same tokens in the same syntax. A line diff may cut one
rewrap into several hunks, so a hunk that differs is tried again together with those that follow it.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import attrgetter

from loopwatch.analysis.changes.comparison import Comparison, compare
from loopwatch.analysis.changes.tokens import Token, joined
from loopwatch.analysis.lines import Hunk, indent_of

_MAX_TRIES = 3
# Joining hunks may read the tokens this many times over, and no more.
_MAX_PASSES = 8
_LAYOUT = ("comma", "group", "wrap")
_TRAILING_COMMA = re.compile(r",(?=[)\]}])")
_QUOTED = re.compile(r""""[^"\n]{0,500}+"|'[^'\n]{0,500}+'""")


def without_layout(path: str, before: str, after: str, hunks: list[Hunk]) -> list[Hunk]:
    """Return those of `hunks` that change more than whitespace, wrapping and trailing commas."""
    if not hunks:
        return []
    comparison = compare(path, before, after)
    if comparison.reading == "binary":
        return hunks
    if comparison.reading == "oversize":
        return [hunk for hunk in hunks if not _same_but_for_spaces(comparison, hunk)]
    runs = _layout_runs(comparison)
    return [hunk for hunk in hunks if not _is_within(hunk, runs) and not _is_layout(comparison, hunk)]


def _layout_runs(comparison: Comparison) -> list[Hunk]:
    # Each takes in the lines up to the next: there, a call's bracket may have become one that only wraps.
    file_end = Hunk(*[len(comparison.old.lines)] * 2, *[len(comparison.new.lines)] * 2)
    hunks = [
        Hunk(hunk.old_start, following.old_start, hunk.new_start, following.new_start)
        for hunk, following in pairwise([*comparison.hunks, file_end])
    ]
    # A run of hunks can be layout only if it ends with as many tokens gained as it began with.
    gained = [0, *accumulate(_tokens_gained(comparison, hunk) for hunk in hunks)]
    ends: dict[int, list[int]] = defaultdict(list)
    for index, count in enumerate(gained[1:]):
        ends[count].append(index)
    budget = _MAX_PASSES * len(comparison.old.tokens)
    runs: list[Hunk] = []
    index = 0
    while index < len(hunks):
        first, candidates = hunks[index], ends[gained[index]]
        at = bisect_left(candidates, index)
        for end in candidates[at : at + _MAX_TRIES]:
            run = Hunk(first.old_start, hunks[end].old_end, first.new_start, hunks[end].new_end)
            span = comparison.old.span(run.old_start, run.old_end)
            if end > index and (budget := budget - (span.stop - span.start)) < 0:
                break
            if _is_layout(comparison, run):
                runs.append(run)
                index = end
                break
        index += 1
    return runs


def _tokens_gained(comparison: Comparison, hunk: Hunk) -> int:
    old = comparison.old.between(hunk.old_start, hunk.old_end)
    new = comparison.new.between(hunk.new_start, hunk.new_end)
    counts = [
        sum(token.filler not in _LAYOUT and not token.continues for token in side) for side in (old, new)
    ]
    return counts[1] - counts[0]


def _is_within(hunk: Hunk, runs: list[Hunk]) -> bool:
    index = bisect_left(runs, hunk.old_end, key=attrgetter("old_end"))
    return any(
        run.old_start <= hunk.old_start and run.new_start <= hunk.new_start and hunk.new_end <= run.new_end
        for run in runs[index : index + 2]
    )


def _is_layout(comparison: Comparison, hunk: Hunk) -> bool:
    old = comparison.old.between(hunk.old_start, hunk.old_end)
    new = comparison.new.between(hunk.new_start, hunk.new_end)
    if _names(old) != _names(new) or _meaning(old) != _meaning(new):
        return False
    # Parentheses that come or go with a line break are wrapping; on one line they are a matter of style.
    fillers = [[token.filler for token in side if token.filler in ("group", "wrap")] for side in (old, new)]
    if len(fillers[0]) != len(fillers[1]) and "wrap" not in fillers[0] + fillers[1]:
        return False
    return not (old and _nests_next_line_differently(comparison, hunk))


def _nests_next_line_differently(comparison: Comparison, hunk: Hunk) -> bool:
    old = comparison.old.between(hunk.old_end, hunk.old_end + 1)
    new = comparison.new.between(hunk.new_end, hunk.new_end + 1)
    return bool(old and new) and old[0].indent != new[0].indent


def _names(tokens: Sequence[Token]) -> list[str]:
    """Most changes show in these, which are cheap to compare."""
    return [token.text for token in tokens if token.kind == "name"]


def _meaning(tokens: Sequence[Token]) -> list[object]:
    kept = [token for token in tokens if token.kind != "comment" and token.filler not in _LAYOUT]
    code = [
        (value, token.text[-1:] if token.kind == "string" else "", token.shape, token.indent)
        for token, value in joined(kept)
    ]
    # A formatter may carry a comment past a bracket, so comments are compared apart.
    return [code, [token.text for token in tokens if token.kind == "comment"]]


def _same_but_for_spaces(comparison: Comparison, hunk: Hunk) -> bool:
    """The test for a change too large to be read as tokens."""
    old = comparison.old.lines[hunk.old_start : hunk.old_end]
    new = comparison.new.lines[hunk.new_start : hunk.new_end]
    old, new = ([line.rstrip() for line in side if line.strip()] for side in (old, new))
    if comparison.dialect.line_based:
        return old == new
    if comparison.dialect.indentation != "free":
        # Of lines that were wrapped anew, only the first has an indentation to compare.
        count = len(old) if len(old) == len(new) else 1
        old_indents, new_indents = ([indent_of(line) for line in side[:count]] for side in (old, new))
        if old_indents != new_indents:
            return False
    before, after = "\n".join(old), "\n".join(new)
    old_text, new_text = (_TRAILING_COMMA.sub("", "".join(text.split())) for text in (before, after))
    return old_text == new_text and _QUOTED.findall(before) == _QUOTED.findall(after)
