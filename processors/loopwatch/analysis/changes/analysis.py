"""Name a change: gather the findings of every judge, and weigh them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from loopwatch.analysis.changes.change import Change
from loopwatch.analysis.changes.comparison import compare
from loopwatch.analysis.changes.findings.finding import INCIDENTAL, Finding
from loopwatch.analysis.changes.findings.imports import import_findings
from loopwatch.analysis.changes.findings.lines import line_finding
from loopwatch.analysis.changes.findings.moves import move_findings
from loopwatch.analysis.changes.findings.passages import as_passages
from loopwatch.analysis.changes.findings.renames import Renames, find_renames, is_renaming, rename_findings
from loopwatch.analysis.changes.findings.replacements import edit_findings
from loopwatch.analysis.changes.findings.restructuring import restructuring
from loopwatch.analysis.changes.findings.statements import gap_findings
from loopwatch.analysis.changes.findings.style import comment_findings, given_reason, punctuation_findings
from loopwatch.analysis.changes.measures import measure
from loopwatch.analysis.changes.revert import undone_share
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.wording import advice_of, rules_of, summary_of
from loopwatch.analysis.lines import Hunk
from loopwatch.events.outputs import Pattern

# Of each judge; the rest of a larger change is counted in `diff_analysis` only.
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


def analyse_change(
    path: str, before: str, after: str, hunks: Sequence[Hunk] | None = None, *, original: str | None = None
) -> Change:
    """Judge `hunks` (by default all) of the change from `before` to `after`."""
    comparison = compare(path, before, after)
    scene = Scene(comparison, comparison.hunks if hunks is None else hunks)
    renames = find_renames(scene)
    findings = _findings(scene, renames) or [line_finding(scene)]
    votes: dict[Pattern, float] = defaultdict(float)
    for finding in findings:
        votes[finding.pattern] += finding.weight * _VOTES[finding.pattern]
    pattern = max(_VOTES, key=votes.__getitem__)
    findings.sort(key=lambda each: (each.pattern != pattern, _is_minor(each), -each.weight))

    undone = 0.0 if original is None else undone_share(comparison, scene.hunks_with_destinations(), original)
    if undone < 1 and (whole := restructuring(scene)):
        pattern, findings, undone = "refactor", [whole], 0
    told = as_passages(scene, [each for each in findings if not _is_minor(each)] or findings)
    reason = given_reason(scene) if pattern != "style_change" else ""
    summary, advice = summary_of(told), advice_of(told, reason=reason)
    if undone:
        pattern, extent = "revert", "" if undone == 1 else "most of "
        summary = summary_of(told, f"undid {extent}the agent's change: ")
        advice = advice_of(told, f"{extent}your change was undone; do not make it again", reason)
    # An import that a correction needed is not a second correction.
    rules = rules_of([each for each in findings if each.weight > INCIDENTAL] or findings)
    return Change(pattern, measure(scene, renames), summary, advice, rules)


def _findings(scene: Scene, renames: Renames) -> list[Finding]:
    edits = (edit for edit in scene.edits if not edit.pair.new.is_import and not is_renaming(edit, renames))
    judges = (
        rename_findings(scene, renames),
        edit_findings(scene, edits),
        (finding for gap in scene.gaps for finding in gap_findings(scene, gap)),
        move_findings(scene),
        import_findings(scene),
        punctuation_findings(scene),
        comment_findings(scene),
    )
    return [finding for judge in judges for finding in islice(judge, MAX_FINDINGS)]


def _is_minor(finding: Finding) -> bool:
    return finding.weight <= INCIDENTAL or finding.pattern == "style_change"
