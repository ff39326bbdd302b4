"""What can be said of a change that was not read as tokens, or in which no judge found anything."""

from loopwatch.analysis.changes.findings.finding import Finding
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.lines import indent_of
from loopwatch.events.outputs import Pattern

_MAX_SHOWN_LINES = 5


def line_finding(scene: Scene) -> Finding:
    reading = scene.comparison.reading
    if reading == "binary" or not scene.hunks:
        name = quote(scene.comparison.path[-80:])
        summary = f"replaced the binary content of {name}" if scene.hunks else f"changed no line of {name}"
        return Finding("modification", summary, f"keep {name} as it now is")
    hunk = scene.hunks[0]
    before = "\n".join(map(scene.old.line, range(hunk.old_start, hunk.old_end)[:_MAX_SHOWN_LINES]))
    after = "\n".join(map(scene.new.line, range(hunk.new_start, hunk.new_end)[:_MAX_SHOWN_LINES]))
    was, now = contrast(before, after)
    pattern: Pattern = "modification" if reading == "oversize" or not scene.is_code else "bug_fix"
    if before.strip() == after.strip() != "" and before != after:
        old, new = (indent_of(text) for text in (before, after))
        summary, advice = (
            f"changed the whitespace around {now}",
            f"keep the whitespace around {now} as it now is",
        )
        if old != new:
            summary, advice = f"indented {now} by {new} instead of {old}", f"indent {now} by {new}, not {old}"
    elif before.strip() and after.strip():
        summary, advice = f"{was} became {now}", f"use {now} instead of {was}"
    else:
        summary, advice = (
            (f"added {now}", f"include {now}") if after else (f"removed {was}", f"leave out {was}")
        )
    if reading == "oversize":
        lines = sum(max(each.old_end - each.old_start, each.new_end - each.new_start) for each in scene.hunks)
        if lines > _MAX_SHOWN_LINES:
            summary = f"rewrote {lines:,} lines from line {hunk.new_start + 1} on; first {summary}"
            advice = (
                f"read the file again before you edit it: {lines:,} lines were rewritten. First, {advice}"
            )
    return Finding(pattern, summary, advice)
