"""Silent corrections: which hunks of a person's edit correct an agent, and the `Correction` for them."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, islice, pairwise

from msgspec.structs import replace
from rapidfuzz.distance import Prefix

from loopwatch.analysis.changes import analyse_change, without_layout
from loopwatch.analysis.lines import Hunk, diff_lines, indent_of
from loopwatch.analysis.probes import is_probe_edit
from loopwatch.analysis.quoting import cut, excerpt
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.detectors.corrections.fingerprints import WORD
from loopwatch.detectors.workspace.authorship import (
    MAX_JUDGED_HUNKS,
    Author,
    Authors,
    Diff,
    Ownership,
    lines_of,
    text_of,
)
from loopwatch.events.outputs import (
    Correction,
    CorrectionCandidate,
    CorrectionRule,
    CorrectionType,
    DiffAnalysis,
    LessonExample,
    Pattern,
)

# How far to look for the line next to an insertion, or for the one that opens its block.
_REACH_LINES = 200
_MAX_SEAM_LINES = 10
_MAX_IMPORTS = 20
_MAX_GUARD_LINES = 6
_TEST = re.compile(r"\s*(?:if|assert)\b")
_EXIT = re.compile(r"\b(?:return|raise|throw|assert|continue|break|panic|exit|goto|Fatalf?)\b")
_VARIABLE = re.compile(r"\b[A-Za-z_]\w*")
_TEST_WORDS = frozenset({"not", "is", "in", "and", "or", "return", "None", "null", "nil", "self", "this"})
# A decorator, an attribute or a comment.
_HEADING = re.compile(r"\s*(?:@|#[ \[]|//|/\*|\*[ /]|\*$)")
_COMMENT = re.compile(r"\s*+(?:#(?![a-z\[!])|//|\{?/\*|\*[ /]|\*$|-- |<!--)")
_NOTE = re.compile(
    r"\W{0,80}(?:TODO|FIXME|XXX|HACK|TEMP)\b"
    r"|\s*+(?:#|//|\{?/\*|--|<!--)\W{0,4}(?i:todo|fixme|review|ai|claude|codex|gemini|copilot)[:,!?]"
)
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#\s*include)\b|.{0,200}\brequire\(")
# A line of Go's `import ( … )`.
_GROUPED_IMPORT = re.compile(r'(?:\w{1,40} )?(?<!return )"[\w./-]++"')
_IMPORT_WORDS = frozenset({"import", "from", "use", "using", "as", "const", "let", "var", "require", "type"})
MAX_CONTENT_CHARS = 4000
MAX_RESPONSE_CHARS = 200
_MAX_SUMMARY_CHARS = 1000
_MAX_LINE_CHARS = 400
_MAX_RULES = 5
_MAX_COMPARED_LINES = 200_000
_MAX_SEARCHED_CHARS = 50_000_000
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


def corrected_hunks(path: str, diff: Diff, ownership: Ownership) -> dict[Hunk, Author]:
    """Return the hunks that count, in order, each with the author of the lines that it corrects."""
    authors = ownership.authors(len(diff.old))
    hunks = [
        hunk
        for hunk in diff.hunks[:MAX_JUDGED_HUNKS]
        if not (_is_decoded_differently(diff, hunk) or adds_probe(diff, hunk))
    ]
    agents_words = cache(lambda: set(WORD.findall(" ".join(compress(diff.old, authors)))))
    corrected = {
        hunk: author for hunk in hunks if (author := _corrected_author(diff, hunk, authors, agents_words))
    }
    insertions = [hunk for hunk in hunks if hunk.old_start == hunk.old_end and hunk not in corrected]
    if insertions:
        corrected |= _moved(diff, insertions, corrected) | _restored(diff, insertions, ownership)
    return {
        hunk: corrected[hunk] for hunk in without_layout(path, diff.before, diff.after, sorted(corrected))
    }


def _moved(diff: Diff, insertions: list[Hunk], corrected: dict[Hunk, Author]) -> dict[Hunk, Author]:
    """The insertions that take an agent's lines to another place."""
    taken = {
        line: author
        for hunk, author in corrected.items()
        for line in _worded_lines(diff.old[hunk.old_start : hunk.old_end])
    }
    moved = {}
    for hunk in insertions:
        added = _worded_lines(diff.new[hunk.new_start : hunk.new_end])
        authors = [taken[line] for line in added if line in taken]
        if 2 * len(authors) > len(added):
            moved[hunk] = authors[0]
    return moved


def _restored(diff: Diff, insertions: list[Hunk], ownership: Ownership) -> dict[Hunk, Author]:
    """The insertions that put lines which an agent deleted back in their place."""
    restored = {}
    for step, lines in ownership.earlier_versions(diff.old):
        deleted = {line for _, _, was in step.patches for line in _worded_lines(was)}
        pairs = set(pairwise(["", *_worded_lines(lines), ""])) if deleted else set()
        for hunk in insertions:
            added = _worded_lines(diff.new[hunk.new_start : hunk.new_end])
            if step.author and 2 * sum(line in deleted for line in added) > len(added):
                above = [
                    "",
                    *_worded_lines(diff.old[max(hunk.old_start - _MAX_SEAM_LINES, 0) : hunk.old_start]),
                ]
                below = [*_worded_lines(diff.old[hunk.old_start : hunk.old_start + _MAX_SEAM_LINES]), ""]
                if (above[-1], added[0]) in pairs or (added[-1], below[0]) in pairs:
                    restored[hunk] = step.author
    return restored


def _worded_lines(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if WORD.search(line)]


def _is_decoded_differently(diff: Diff, hunk: Hunk) -> bool:
    old = "\n".join(diff.old[hunk.old_start : hunk.old_end])
    new = "\n".join(diff.new[hunk.new_start : hunk.new_end])
    return "\ufffd" in old + new and old.encode("ascii", "ignore") == new.encode("ascii", "ignore")


def _corrected_author(
    diff: Diff, hunk: Hunk, authors: Authors, agents_words: Callable[[], set[str]]
) -> Author | None:
    removed = [index for index in range(hunk.old_start, hunk.old_end) if diff.old[index].strip()]
    if removed:
        owners = [author for index in removed if (author := authors[index])]
        return max(owners, key=lambda author: author.time_s, default=None)
    added = [line for line in diff.new[hunk.new_start : hunk.new_end] if line.strip()]
    above = _nearest(diff.old, range(hunk.old_start - 1, -1, -1))
    below = _nearest(diff.old, range(hunk.old_end, len(diff.old)))
    upper, lower = (None if index is None else authors[index] for index in (above, below))
    if upper and lower:
        return upper
    if not added:
        return None
    # At the edge of an agent's lines, only what becomes part of its code counts.
    if upper and above is not None:
        opener = _nearest(diff.old, range(hunk.old_start - 1, -1, -1), shallower_than=indent_of(added[0]))
        is_check = _guards(added, diff.old[above])
        return (None if opener is None else authors[opener]) or (upper if is_check else None)
    if lower and below is not None:
        is_heading = below == hunk.old_end and _HEADING.match(diff.new[hunk.new_end - 1])
        if is_heading or _guards(added, diff.old[below]) or _imports_for(added, agents_words):
            return lower
    return None


def _guards(added: list[str], line: str) -> bool:
    """Whether `added` is a short check, in the block of `line`, of a name that `line` uses."""
    test = _TEST.match(added[0])
    if not test or len(added) > _MAX_GUARD_LINES or indent_of(added[0]) != indent_of(line):
        return False
    names = set(_VARIABLE.findall(added[0], test.end())) - _TEST_WORDS
    return _EXIT.search(" ".join(added)) is not None and not names.isdisjoint(WORD.findall(line))


def _nearest(lines: Sequence[str], indexes: range, shallower_than: int | None = None) -> int | None:
    for index in indexes[:_REACH_LINES]:
        if lines[index].strip() and (shallower_than is None or indent_of(lines[index]) < shallower_than):
            return index
    return None


def _imports_for(added: list[str], agents_words: Callable[[], set[str]]) -> bool:
    """Whether `added` only imports, and brings in a name that an agent's lines use."""
    if len(added) > _MAX_IMPORTS or not all(_IMPORT.match(line) for line in added):
        return False
    names = set(WORD.findall(" ".join(added))) - _IMPORT_WORDS
    return "include" in names or not names.isdisjoint(agents_words())


def correction(
    path: str, diff: Diff, hunks: list[Hunk], ownership: Ownership, turn: int, inferred: bool, late: bool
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
            context_before=[f"File: {excerpt(path)}", f"Pattern: {change.pattern}"],
        ),
        rules=[
            CorrectionRule(
                id=rule.key,
                opposite_id=rule.opposite,
                pattern=rule.pattern,
                text=rule.text,
                example=LessonExample(file=path, before=rule.before, after=rule.after),
                replaced_call=list(rule.replaced_call or ()),
            )
            for rule in change.rules
            if rule.before or not (is_probe_edit([], added := rule.after.splitlines()) or is_note(added))
        ],
    )


def only_tidies_imports(removed: list[str], added: list[str]) -> bool:
    """Whether imports are only dropped, added or sorted, as editors and hooks do on each save."""
    lines = _worded_lines(removed + added)
    if not lines or not all(_IMPORT.match(line) or _GROUPED_IMPORT.fullmatch(line) for line in lines):
        return False
    old, new = (set(WORD.findall(" ".join(side))) for side in (removed, added))
    return new <= old or set(_worded_lines(removed)) <= set(_worded_lines(added))


def adds_probe(diff: Diff, hunk: Hunk) -> bool:
    """Whether the hunk only adds a breakpoint or debug output, with which a person looks around."""
    return hunk.old_start == hunk.old_end and is_probe_edit([], diff.new[hunk.new_start : hunk.new_end])


def adds_note(diff: Diff, hunk: Hunk) -> bool:
    """Whether the hunk only adds a note that is meant to go again: a TODO, or a word to the agent."""
    return hunk.old_start == hunk.old_end and is_note(diff.new[hunk.new_start : hunk.new_end])


def is_note(lines: list[str]) -> bool:
    first, *rest = [line for line in lines if line.strip()] or [""]
    return bool(_NOTE.match(first)) and all(map(is_comment, rest))


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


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


def _masked_lines(diff: Diff) -> tuple[list[str], list[str]]:
    """Whole files are masked, since what shows a value to be secret may stand far from it."""
    secrets = secret_values(diff.before) + secret_values(diff.after)
    if not secrets:
        return diff.old, diff.new
    known = [value for value in dict.fromkeys(secrets) if "\n" not in value]
    # Each value takes a search of the file. Any that are left out here are still sought in the output.
    del known[_MAX_SEARCHED_CHARS // (len(diff.before) + len(diff.after)) :]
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
