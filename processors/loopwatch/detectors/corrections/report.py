"""Builds the `Correction` for a person's edit."""

from itertools import islice

from msgspec.structs import replace
from rapidfuzz.distance import Prefix

from loopwatch.analysis.changes import analyse_change
from loopwatch.analysis.lines import Hunk, diff_lines
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.detectors.corrections.ownership import Ownership
from loopwatch.detectors.corrections.versions import Diff, lines_of, text_of
from loopwatch.events.outputs import (
    Correction,
    CorrectionCandidate,
    CorrectionRule,
    CorrectionType,
    DiffAnalysis,
    LessonExample,
    Pattern,
)

MAX_CONTENT_CHARS = 4000
MAX_RESPONSE_CHARS = 200
_MAX_SUMMARY_CHARS = 1000
_MAX_LINE_CHARS = 400
_MAX_RULES = 5
_MAX_KNOWN_SECRETS = 100
_MAX_COMPARED_LINES = 200_000
_CONTEXT_LINES = 2
_GAP = "..."

_CANDIDATES: dict[Pattern, tuple[CorrectionType, float]] = {
    "variable_rename": ("style", 0.8),
    "error_handling": ("rule", 0.85),
    "bug_fix": ("behavior", 0.9),
    "style_change": ("style", 0.7),
    "refactor": ("preference", 0.6),
    "revert": ("behavior", 0.9),
    "modification": ("preference", 0.6),
}


def cut(text: str, limit: int) -> str:
    """Shorten text that is masked already."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def silent_correction(
    path: str, diff: Diff, hunks: list[Hunk], ownership: Ownership, turn: int, *, inferred: bool, late: bool
) -> Correction:
    """The caller fills in `divergence_id` and `revision`."""
    change = analyse_change(path, diff.before, diff.after, hunks, original=_original(diff, ownership))
    old, new = _masked_lines(diff)
    ai_content, user_content = _excerpts(old, new, hunks, _CONTEXT_LINES)
    correction_type, confidence = _CANDIDATES[change.pattern]
    return Correction(
        source="silent",
        divergence_id="",
        revision=1,
        turn_number=turn,
        file_path=path,
        ai_content=ai_content,
        user_content=user_content,
        diff_summary=change.summary,
        pattern=change.pattern,
        confidence=round(_confidence(change.diff_analysis) - 0.15 * inferred - 0.1 * late, 2),
        diff_analysis=change.diff_analysis,
        correction_candidate=CorrectionCandidate(
            turn_number=turn,
            user_message=change.advice,
            correction_text=change.advice,
            ai_response=cut(_excerpts(old, new, hunks, 0)[0].strip() or ai_content, MAX_RESPONSE_CHARS),
            correction_type=correction_type,
            confidence=confidence,
            context_before=[f"File: {path}", f"Pattern: {change.pattern}"],
        ),
        rules=[
            CorrectionRule(
                id=rule.key,
                opposite_id=rule.opposite,
                pattern=rule.pattern,
                text=rule.text,
                example=LessonExample(file=path, before=rule.before, after=rule.after),
            )
            for rule in change.rules
        ],
    )


def retraction(correction: Correction) -> Correction:
    return replace(correction, retracted=True, rules=[])


def joined(earlier: Correction, later: Correction) -> Correction:
    """One correction for two changes that cannot be shown against the same text."""
    if later.ai_content in earlier.ai_content and later.user_content in earlier.user_content:
        return earlier
    rules = {rule.id: rule for rule in earlier.rules + later.rules}
    return replace(
        later,
        ai_content=cut(f"{later.ai_content}\n{_GAP}\n{earlier.ai_content}", MAX_CONTENT_CHARS),
        user_content=cut(f"{later.user_content}\n{_GAP}\n{earlier.user_content}", MAX_CONTENT_CHARS),
        diff_summary=cut(f"{later.diff_summary}; {earlier.diff_summary}", _MAX_SUMMARY_CHARS),
        rules=list(rules.values())[:_MAX_RULES],
    )


def says_the_same(first: Correction, second: Correction) -> bool:
    fields = ("retracted", "ai_content", "user_content", "diff_summary", "pattern", "diff_analysis")
    return all(getattr(first, name) == getattr(second, name) for name in fields)


def _masked_lines(diff: Diff) -> tuple[list[str], list[str]]:
    """Whole files are masked, since what shows a value to be secret may stand far from it."""
    secrets = secret_values(diff.before) + secret_values(diff.after)
    if not secrets:
        return diff.old, diff.new
    known = [value for value in dict.fromkeys(secrets) if "\n" not in value][:_MAX_KNOWN_SECRETS]
    return lines_of(mask_secrets(diff.before, known)), lines_of(mask_secrets(diff.after, known))


def _confidence(analysis: DiffAnalysis) -> float:
    size = {"minor": 0.1, "moderate": 0.2, "major": 0.0}[analysis.change_type]
    kind = 0.2 if analysis.structural_changes else -0.1 if analysis.style_changes else 0.0
    return 0.5 + size + kind


def _original(diff: Diff, ownership: Ownership) -> str | None:
    """Of the file's versions before an agent's change, the one that the person came nearest to."""

    def distance(lines: list[str]) -> int:
        return sum(h.old_end - h.old_start + h.new_end - h.new_start for h in diff_lines(lines, diff.new))

    count = max(_MAX_COMPARED_LINES // (len(diff.new) + 1), 1)
    versions = [lines for _, lines in islice(ownership.earlier_versions(diff.old), count)]
    if not versions:
        return None
    return text_of(min(versions, key=distance) if versions[1:] else versions[0])


def _excerpts(old: list[str], new: list[str], hunks: list[Hunk], context: int) -> tuple[str, str]:
    """The hunks as they were and are. Both have the same context, so a diff of them shows only the hunks."""
    was: list[str] = []
    now: list[str] = []
    shown = 0
    for hunk, following in zip(hunks, [*hunks[1:], None], strict=True):
        start = max(hunk.old_start - context, shown)
        end = min(hunk.old_end + context, following.old_start if following else len(old))
        above = [_GAP] * bool(was and start > shown) + old[start : hunk.old_start]
        removed, added = old[hunk.old_start : hunk.old_end], new[hunk.new_start : hunk.new_end]
        was += [*above, *_from_difference(removed, added), *old[hunk.old_end : end]]
        now += [*above, *_from_difference(added, removed), *old[hunk.old_end : end]]
        shown = end
        if min(len(was), len(now)) > MAX_CONTENT_CHARS:
            break
    return _bounded(was), _bounded(now)


def _from_difference(lines: list[str], others: list[str]) -> list[str]:
    """Start a very long line shortly before the place where it differs."""
    result = list(lines)
    for index, (line, other) in enumerate(zip(lines, others, strict=False)):
        if len(line) > _MAX_LINE_CHARS and (same := Prefix.similarity(line, other)) > _MAX_LINE_CHARS // 2:
            result[index] = "…" + line[same - _MAX_LINE_CHARS // 4 :]
    return result


def _bounded(lines: list[str]) -> str:
    return cut("\n".join(cut(line, _MAX_LINE_CHARS) for line in lines[:MAX_CONTENT_CHARS]), MAX_CONTENT_CHARS)
