"""What to say of each output, for the terminal and the HTML report alike. All text here is safe to print."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopwatch.analysis.lines import diff_lines, split_lines
from loopwatch.cli.display.text import counted, one_line, visible
from loopwatch.events.outputs import (
    Correction,
    KnownFix,
    Lesson,
    LoopStatus,
    Memory,
    Notice,
    Output,
    Overwrite,
    Recovered,
    RetryHint,
    Stuck,
)


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    text: str


@dataclass(frozen=True)
class Card:
    label: str
    place: str
    facts: list[str] = field(default_factory=list)
    text: str = ""
    details: list[tuple[str, str]] = field(default_factory=list)
    diff: list[DiffLine] = field(default_factory=list)


def describe(output: Output) -> Card:
    match output:
        case RetryHint():
            card = _hint(output)
        case Stuck():
            card = _stuck(output)
        case Recovered():
            card = _recovered(output)
        case Overwrite():
            card = Card(
                "overwrite", place(output.file, output.start_line, output.end_line), text=output.message
            )
        case Lesson():
            card = _lesson(output)
        case Notice():
            card = Card("notice", place(output.file), [output.kind], output.message)
        case KnownFix():
            card = Card("known fix", "", [output.when, counted(output.sessions, "session")], output.message)
        case LoopStatus():
            label = "gave up" if output.abandoned else "still stuck"
            card = Card(label, "", [counted(output.attempts, "attempt")], "", [], [])
        case Memory():
            card = Card("memory", "", [output.action, counted(len(output.items), "item")], "", [], [])
        case Correction():
            card = _correction(output)
    return Card(
        label=card.label,
        place=one_line(card.place),
        facts=[one_line(fact) for fact in [*card.facts, "shadow" if output.shadow else ""] if fact],
        text=visible(card.text).strip(),
        details=[(name, one_line(value)) for name, value in card.details if value],
        diff=[DiffLine(sign, one_line(text).expandtabs(4)) for sign, text in card.diff],
    )


def diff_of(before: str, after: str) -> list[DiffLine]:
    old, new = split_lines(before), split_lines(after)
    lines: list[DiffLine] = []
    position = 0
    for hunk in diff_lines(old, new):
        lines += [DiffLine(" ", line) for line in old[position : hunk.old_start]]
        lines += [DiffLine("-", line) for line in old[hunk.old_start : hunk.old_end]]
        lines += [DiffLine("+", line) for line in new[hunk.new_start : hunk.new_end]]
        position = hunk.old_end
    return lines + [DiffLine(" ", line) for line in old[position:]]


def place(file: str | None, start: int | None = None, end: int | None = None) -> str:
    if start is None:
        return file or ""
    noun, lines = ("line", str(start)) if end in (None, start) else ("lines", f"{start}-{end}")
    return f"{file}:{lines}" if file else f"{noun} {lines}"


def _hint(hint: RetryHint) -> Card:
    error = hint.rebanker_previous
    delta = {"first": "first failure", "same_error": "same error", "mutated": "another error"}[hint.delta]
    scope = f"start with the {hint.start_with_scope}" if hint.start_with_scope else ""
    return Card("hint", place(error.file, error.line), [delta, scope], error.hint)


def _stuck(stuck: Stuck) -> Card:
    details = []
    if scope := stuck.scope:
        what = "" if scope.level == "lines" else f"{scope.level} {scope.name or ''}".strip()
        where = place(None, scope.start_line, scope.end_line)
        details.append(("scope", ", ".join(filter(None, (what, where)))))
    details += [
        ("related", f"{cause.name}, {place(cause.file, cause.start_line, cause.end_line)}")
        for cause in stuck.related
    ]
    facts = [stuck.kind, counted(stuck.stuck_count, "time"), stuck.strategy]
    return Card("stuck", place(stuck.file, stuck.line), facts, stuck.message, details)


def _recovered(recovered: Recovered) -> Card:
    level = f"at {recovered.scope_level} level" if recovered.scope_level else ""
    facts = [f"after {counted(recovered.attempts, 'attempt')}", level]
    return Card("recovered", place(recovered.file), facts)


def _lesson(lesson: Lesson) -> Card:
    edits = [example for example in lesson.examples if example.file]
    diff = diff_of(edits[-1].before, edits[-1].after) if edits else []
    return Card("lesson", "", [lesson.pattern, counted(lesson.count, "time")], lesson.message, [], diff)


def _correction(correction: Correction) -> Card:
    where, turn = place(correction.file_path), f"turn {correction.turn_number}"
    if correction.retracted:
        return Card("retracted", where, [turn], "The agent's text is back.")
    revision = f"revision {correction.revision}" if correction.revision > 1 else ""
    facts = [correction.pattern, correction.source, turn, f"confidence {correction.confidence:.2f}", revision]
    candidate = correction.correction_candidate
    if correction.source == "verbal" and not correction.file_path:
        return Card("correction", where, facts, candidate.correction_text)
    advice = "" if candidate.correction_text == correction.diff_summary else candidate.correction_text
    diff = diff_of(correction.ai_content, correction.user_content)
    return Card("correction", where, facts, correction.diff_summary, [("next time", advice)], diff)
