"""Whether a change undoes the agent's, from the distances in tokens between the three versions."""

from collections.abc import Sequence

from loopwatch.analysis.changes.aligned_change import differences
from loopwatch.analysis.changes.comparison import MAX_EXCERPT_CHARS, MAX_EXCERPT_TOKENS, Comparison
from loopwatch.analysis.lines import Hunk, diff_lines, file_lines
from loopwatch.analysis.tokens import split_tokens
from loopwatch.languages import Dialect

_MIN_UNDONE_SHARE = 0.6
# To cut down a file that the agent created is to edit it, until next to nothing is left.
_MIN_UNDONE_SHARE_OF_NEW_FILE = 0.9
_MAX_OTHER_SHARE = 0.2
# A change this many times smaller than the agent's, in lines, is not measured at all.
_MAX_SIZE_RATIO = 10


def undone_share(comparison: Comparison, hunks: Sequence[Hunk], original: str) -> float:
    """How much of the agent's change `hunks` undo; 0 if it is too little for a revert."""
    first, agents = file_lines(original), comparison.old.lines
    result = _applied(comparison, hunks)
    if result == first:
        return float(result != agents)
    if _lines(hunks) > MAX_EXCERPT_TOKENS:
        return 0
    written = diff_lines(first, agents)
    if _lines(written) > _MAX_SIZE_RATIO * _lines(hunks):
        return 0
    made = _distance(first, agents, written, comparison.dialect)
    changed = _distance(agents, comparison.new.lines, hunks, comparison.dialect)
    left = _distance(first, result, diff_lines(first, result), comparison.dialect)
    if not made or changed is None or left is None:
        return 0
    undone = (made + changed - left) / 2
    needed = _MIN_UNDONE_SHARE if first else _MIN_UNDONE_SHARE_OF_NEW_FILE
    is_revert = undone >= needed * made and changed - undone <= _MAX_OTHER_SHARE * undone
    return min(undone / made, 1) if is_revert else 0


def _applied(comparison: Comparison, hunks: Sequence[Hunk]) -> list[str]:
    old, new = comparison.old.lines, comparison.new.lines
    lines: list[str] = []
    done = 0
    for hunk in hunks:
        lines += old[done : hunk.old_start] + new[hunk.new_start : hunk.new_end]
        done = hunk.old_end
    return lines + old[done:]


def _lines(hunks: Sequence[Hunk]) -> int:
    return sum(hunk.old_end - hunk.old_start + hunk.new_end - hunk.new_start for hunk in hunks)


def _distance(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk], dialect: Dialect) -> int | None:
    before = "\n".join(line for hunk in hunks for line in old[hunk.old_start : hunk.old_end])
    after = "\n".join(line for hunk in hunks for line in new[hunk.new_start : hunk.new_end])
    if len(before) + len(after) > MAX_EXCERPT_CHARS:
        return None
    return _lines(differences(_telling_tokens(before, dialect), _telling_tokens(after, dialect)))


def _telling_tokens(text: str, dialect: Dialect) -> list[str]:
    """Leave out brackets and separators, which any two texts share. A string counts as one token a line."""
    tokens: list[str] = []
    done = 0
    for match in dialect.comments_and_strings.finditer(text):
        if not dialect.is_comment(match):
            tokens += split_tokens(text[done : match.start()]) + match[0].split("\n")
            done = match.end()
    return [token for token in tokens + split_tokens(text[done:]) if token not in ",:;.(){}"]
