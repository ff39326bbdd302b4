"""How large a change is, in lines."""

from collections.abc import Sequence

from loopwatch.analysis.lines import Hunk
from loopwatch.events.outputs import ChangeType, DiffAnalysis


def measure(hunks: Sequence[Hunk], file_lines: int, structural: list[str], style: list[str]) -> DiffAnalysis:
    """As in a unified diff, a modified line is also one added and one removed."""
    removed = [hunk.old_end - hunk.old_start for hunk in hunks]
    added = [hunk.new_end - hunk.new_start for hunk in hunks]
    share = (sum(added) + sum(removed)) / max(file_lines, 1)
    change_type: ChangeType = "minor" if share < 0.1 else "moderate" if share < 0.3 else "major"
    return DiffAnalysis(
        lines_added=sum(added),
        lines_removed=sum(removed),
        lines_modified=sum(map(min, added, removed)),
        change_type=change_type,
        structural_changes=structural,
        style_changes=style,
    )
