"""Name a change and put it into words."""

from collections.abc import Sequence

from loopwatch.analysis.changes.change import Change
from loopwatch.analysis.changes.comparison import compare
from loopwatch.analysis.changes.measures import measure
from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.events.outputs import Pattern


def analyse_change(
    path: str, before: str, after: str, hunks: Sequence[Hunk] | None = None, *, original: str | None = None
) -> Change:
    """Judge `hunks` (by default all) of the change from `before` to `after`."""
    comparison = compare(path, before, after)
    hunks = comparison.hunks if hunks is None else hunks
    old = [token for hunk in hunks for token in comparison.old.between(hunk.old_start, hunk.old_end)]
    new = [token for hunk in hunks for token in comparison.new.between(hunk.new_start, hunk.new_end)]
    old_code, new_code = ([token.value for token in side if token.kind != "comment"] for side in (old, new))
    pattern: Pattern = (
        "revert" if after == original else "style_change" if old_code == new_code else "bug_fix"
    )
    was = "\n".join(line for hunk in hunks for line in comparison.old.lines[hunk.old_start : hunk.old_end])
    now = "\n".join(line for hunk in hunks for line in comparison.new.lines[hunk.new_start : hunk.new_end])
    was, now = (mask_secrets(text).strip()[:80] for text in (was, now))
    size = measure(hunks, len(comparison.old.lines), [], [])
    return Change(pattern, size, f"`{was}` became `{now}`", f"Use `{now}` instead of `{was}`.", ())
