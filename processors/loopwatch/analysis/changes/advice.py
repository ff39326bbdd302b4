"""What the analysis of a change gives: a summary, advice and rules, made of the weightiest findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from loopwatch.analysis.changes.findings import Finding
from loopwatch.analysis.quoting import listing, quote_code
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.events.outputs import DiffAnalysis, Pattern

MAX_TEXT_CHARS = 700
MAX_RULES = 5
_MAX_CLAUSES = 3
_MAX_EXAMPLE_CHARS = 200
# A lesson on one of these topics describes the whole edit, so edits with equal lessons are told once.
_EXACT_TOPICS = ("value", "block", "keyword", "quotes", "semicolons", "braces", "optional")


@dataclass(frozen=True)
class Rule:
    """One lesson in a change. The same correction has the same `key` in any file and session."""

    key: str
    # The key of the same correction made the other way round.
    opposite: str
    pattern: Pattern
    # What to do next time. It names no file or function.
    text: str
    before: str
    after: str
    # Where a call was replaced or removed: the function, and what stands in its place.
    replaced_call: tuple[str, str] | None = None


@dataclass(frozen=True)
class Change:
    pattern: Pattern
    diff_analysis: DiffAnalysis
    # What the person did.
    summary: str
    # What the agent should do next time.
    advice: str
    # The weightiest first.
    rules: tuple[Rule, ...]


def summary_of(findings: Sequence[Finding], opening: str = "") -> str:
    clauses: dict[str, str] = {}
    for finding, _ in _distinct(findings):
        function = _function(finding)
        clauses.setdefault(
            finding.summary, f"{finding.summary} in {function}" if function else finding.summary
        )
    shown = _fitting(list(clauses.values()), len(opening))
    rest = len(clauses) - len(shown)
    return opening + "; ".join([*shown, f"and {rest} more"] if rest else shown)


def advice_of(findings: Sequence[Finding], opening: str = "", reason: str = "") -> str:
    distinct = _distinct(findings)
    if len(distinct) > _MAX_CLAUSES:
        # A few steps of a large rework cannot be followed like a recipe; the smallest stand best alone.
        functions = [name for finding, _ in distinct if (name := _function(finding))]
        opening = opening or f"{listing(functions, 2) or 'this code'} had to be reworked"
        opening += "; read the code again before you edit it"
        lead = distinct[0][0].pattern
        distinct = sorted(distinct, key=lambda each: (each[0].pattern != lead, each[0].weight > 2))[:2]
    sentences = []
    previous = ""
    for finding, repeats in distinct:
        function = _function(finding)
        place = f"in {function}, " if function else "elsewhere, "
        elsewhere = f", and likewise in {repeats} more place{'s' * (repeats > 1)}" if repeats else ""
        sentences.append(sentence(f"{place * (function != previous)}{finding.advice}{elsewhere}"))
        previous = function
    first, last = opening and sentence(opening), reason and f"The person's comment: {quote_code(reason)}."
    return " ".join(filter(None, [first, *_fitting(sentences, len(first + last)), last]))


def _distinct(findings: Sequence[Finding]) -> list[tuple[Finding, int]]:
    """Each thing once, with the number of other statements that it was done to."""
    groups: dict[object, list[Finding]] = {}
    for finding in {(each.advice, each.at): each for each in findings}.values():
        is_exact = finding.lesson and finding.lesson.topic.startswith(_EXACT_TOPICS)
        groups.setdefault(finding.lesson if is_exact else finding.advice, []).append(finding)
    return [(group[0], len(group) - 1) for group in groups.values()]


def rules_of(findings: Sequence[Finding]) -> tuple[Rule, ...]:
    rules: dict[str, Rule] = {}
    for finding in findings:
        if lesson := finding.lesson:
            key, opposite = (
                _key(lesson.topic, lesson.old, lesson.new),
                _key(lesson.topic, lesson.new, lesson.old),
            )
            before, after = finding.before[:_MAX_EXAMPLE_CHARS], finding.after[:_MAX_EXAMPLE_CHARS]
            is_call = lesson.topic == "code" and lesson.old and f"{lesson.old}(" in before
            call = (lesson.old, lesson.new) if is_call and f"{lesson.old}(" not in after else None
            rule = Rule(key, opposite, finding.pattern, sentence(lesson.text), before, after, call)
            rules.setdefault(key, rule)
    # What one change does in both directions is no rule.
    return tuple(rule for rule in rules.values() if rule.opposite not in rules)[:MAX_RULES]


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def _function(finding: Finding) -> str:
    function = finding.at.function if finding.at else None
    return quote_code(mask_secrets(function.name), 60) if function else ""


def _fitting(clauses: list[str], reserved: int) -> list[str]:
    """Whole clauses, with room left for what joins them."""
    room = MAX_TEXT_CHARS - reserved - 24
    shown = [clauses[0] if len(clauses[0]) <= room else clauses[0][: room - 1] + "…"]
    for clause in clauses[1:_MAX_CLAUSES]:
        if sum(map(len, shown)) + len(clause) <= room:
            shown.append(clause)
    return shown


def _key(*parts: str) -> str:
    plain = "\0".join("".join(part.split()).replace("'", '"') for part in parts)
    return sha256(plain.encode(errors="replace")).hexdigest()[:16]
