"""Name and measure a change: gather the findings of every kind, and weigh them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.advice import Change, advice_of, rules_of, summary_of
from loopwatch.analysis.changes.aligned_change import AlignedChange, name_ending_at, values
from loopwatch.analysis.changes.comparison import compare
from loopwatch.analysis.changes.findings import INCIDENTAL, Finding
from loopwatch.analysis.changes.findings.edits import adds_handling, edit_findings
from loopwatch.analysis.changes.findings.renames import (
    Renames,
    find_renames,
    is_renaming,
    names_function,
    rename_findings,
)
from loopwatch.analysis.changes.findings.restructuring import as_passages, restructuring
from loopwatch.analysis.changes.findings.statements import gap_findings, is_handling, move_findings
from loopwatch.analysis.changes.findings.style import (
    changed_imports,
    changed_quotes,
    comment_findings,
    comments_differ,
    given_reason,
    import_findings,
    punctuation_findings,
)
from loopwatch.analysis.changes.revert import undone_share
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.lines import Hunk, indent_of
from loopwatch.analysis.quoting import contrast, quote_code
from loopwatch.events.outputs import ChangeType, DiffAnalysis, Pattern

# Of each kind; the rest of a larger change is counted in `diff_analysis` only.
MAX_FINDINGS = 100
# What a finding counts for. One change of logic outweighs two of wording; of equals the first wins.
_VOTES: dict[Pattern, float] = {
    "error_handling": 1.0,
    "bug_fix": 1.0,
    "variable_rename": 0.6,
    "refactor": 0.5,
    "modification": 0.4,
    "style_change": 0.001,
}
_MAX_SHOWN_LINES = 5


def analyse_change(
    path: str, before: str, after: str, hunks: Sequence[Hunk] | None = None, *, original: str | None = None
) -> Change:
    """Judge `hunks` (by default all) of the change from `before` to `after`."""
    comparison = compare(path, before, after)
    change = AlignedChange(comparison, comparison.hunks if hunks is None else hunks)
    renames = find_renames(change)
    findings = _findings(change, renames) or [_line_finding(change)]
    votes: dict[Pattern, float] = defaultdict(float)
    for finding in findings:
        votes[finding.pattern] += finding.weight * _VOTES[finding.pattern]
    pattern = max(_VOTES, key=votes.__getitem__)
    findings.sort(key=lambda each: (each.pattern != pattern, _is_minor(each), -each.weight))

    undone = 0.0 if original is None else undone_share(comparison, change.hunks_with_destinations(), original)
    if undone < 1 and (whole := restructuring(change)):
        pattern, findings, undone = "refactor", [whole], 0
    told = as_passages(change, [each for each in findings if not _is_minor(each)] or findings)
    reason = given_reason(change) if pattern != "style_change" else ""
    summary, advice = summary_of(told), advice_of(told, reason=reason)
    if undone:
        pattern, extent = "revert", "" if undone == 1 else "most of "
        summary = summary_of(told, f"undid {extent}the agent's change: ")
        advice = advice_of(told, f"{extent}your change was undone; do not make it again unless asked", reason)
    # An import that a correction needed is not a second correction.
    rules = rules_of([each for each in findings if each.weight > INCIDENTAL] or findings)
    return Change(pattern, _measure(change, renames), summary, advice, rules)


def _findings(change: AlignedChange, renames: Renames) -> list[Finding]:
    edits = (edit for edit in change.edits if not edit.pair.new.is_import and not is_renaming(edit, renames))
    kinds = (
        rename_findings(change, renames),
        edit_findings(change, edits),
        (finding for gap in change.gaps for finding in gap_findings(change, gap)),
        move_findings(change),
        import_findings(change),
        punctuation_findings(change),
        comment_findings(change),
    )
    return [finding for kind in kinds for finding in islice(kind, MAX_FINDINGS)]


def _is_minor(finding: Finding) -> bool:
    return finding.weight <= INCIDENTAL or finding.pattern == "style_change"


def _measure(change: AlignedChange, renames: Renames) -> DiffAnalysis:
    """As in a unified diff, a modified line is also one added and one removed."""
    removed = [hunk.old_end - hunk.old_start for hunk in change.hunks]
    added = [hunk.new_end - hunk.new_start for hunk in change.hunks]
    share = (sum(added) + sum(removed)) / max(len(change.comparison.old.lines), 1)
    change_type: ChangeType = "minor" if share < 0.1 else "moderate" if share < 0.3 else "major"
    return DiffAnalysis(
        lines_added=sum(added),
        lines_removed=sum(removed),
        lines_modified=sum(map(min, added, removed)),
        change_type=change_type,
        structural_changes=_structural(change, renames) if change.is_code else [],
        style_changes=_style(change),
    )


def _structural(change: AlignedChange, renames: Renames) -> list[str]:
    asked = {token.text for edit in change.edits for token in edit.removed}
    renamed = [names_function(new) for name, (_, new) in renames.items() if name in asked]
    edits = [edit for edit in change.edits if not is_renaming(edit, renames) and not edit.pair.new.is_import]
    whole = [each for each in change.removed + change.added if not each.is_import]
    touched = whole + [edit.pair.new for edit in edits]
    tokens = [token for each in whole for token in each.code]
    tokens += [token for edit in edits for token in edit.removed + edit.added]
    in_calls = [edit for edit in edits if not edit.pair.new.opens_function]
    imports_removed, imports_added = changed_imports(change)
    found = {
        "variable_renamed": not all(renamed),
        "function_renamed": any(renamed),
        "error_handling_added": any(map(is_handling, change.added)) or any(map(adds_handling, edits)),
        "return_changed": any(roles.keyword_of(each) == "return" for each in touched),
        "condition_changed": any(token.place == "condition" for token in tokens),
        "call_changed": any(roles.has_call(each.code) for each in whole if not each.opens_function)
        or any(edit.bracket == "(" or _callees(edit.old) != _callees(edit.new) for edit in in_calls),
        "import_added": bool(imports_added),
        "import_removed": bool(imports_removed),
    }
    return [name for name, holds in found.items() if holds]


def _callees(tokens: Sequence[Token]) -> list[tuple[str, ...]]:
    return [values(name_ending_at(tokens, index)) for index, token in enumerate(tokens) if token.text == "("]


def _style(change: AlignedChange) -> list[str]:
    equal = change.kept + change.moved
    rewrapped = [_height(old) != _height(new) for old, new in equal]
    found = {
        "spacing": any(
            _spacing(old) != _spacing(new)
            for (old, new), wraps in zip(equal, rewrapped, strict=True)
            if not wraps
        ),
        "quotes": any(map(changed_quotes, equal + change.edited)),
        "line_length": any(rewrapped),
        "comments": comments_differ(change),
    }
    return [name for name, holds in found.items() if holds]


def _height(statement: Statement) -> int:
    return len({token.line for token in statement.code})


def _spacing(statement: Statement) -> list[int]:
    return [
        right.column - left.column - len(left.text)
        for left, right in pairwise(statement.code)
        if left.line == right.line and not left.filler and not right.filler
    ]


def _line_finding(change: AlignedChange) -> Finding:
    """Describe a change that was not read as tokens, or in which nothing else was found."""
    reading = change.comparison.reading
    if reading == "binary" or not change.hunks:
        name = quote_code(change.comparison.path[-80:])
        summary = f"replaced the binary content of {name}" if change.hunks else f"changed no line of {name}"
        return Finding("modification", summary, f"keep {name} as it now is")
    hunk = change.hunks[0]
    before = "\n".join(map(change.old.line, range(hunk.old_start, hunk.old_end)[:_MAX_SHOWN_LINES]))
    after = "\n".join(map(change.new.line, range(hunk.new_start, hunk.new_end)[:_MAX_SHOWN_LINES]))
    was, now = contrast(before, after)
    pattern: Pattern = "modification" if reading == "oversize" or not change.is_code else "bug_fix"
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
        lines = sum(
            max(each.old_end - each.old_start, each.new_end - each.new_start) for each in change.hunks
        )
        if lines > _MAX_SHOWN_LINES:
            summary = f"rewrote {lines:,} lines from line {hunk.new_start + 1} on; first {summary}"
            advice = (
                f"read the file again before you edit it: {lines:,} lines were rewritten. First, {advice}"
            )
    return Finding(pattern, summary, advice)
