"""Counts how often each rule is taught in a project, and tells new sessions of those that recur.

The lessons are chosen when a correction is published. A session's start costs two look-ups in a project
without lessons, and one more for each lesson. A person can pin a lesson, or have it forgotten.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.objections import refused_thing
from loopwatch.analysis.quoting import excerpt, listing, quote, quote_code
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.settings import CorrectionSettings
from loopwatch.events.inputs import Event, ToolUse
from loopwatch.events.outputs import Correction, CorrectionRule, Lesson, MemoryItem
from loopwatch.state.retention import Lifetime, RetentionSettings
from loopwatch.state.store import MemoryStore
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_RULES = 2000
MAX_LESSONS = 10
_MAX_EXAMPLES = 3
# A few more than are shown, since a revision may take one back.
_MAX_KEPT_CASES = 6
_MAX_FORGOTTEN = 2000
_MAX_TEXT_CHARS = 1024


class Tally(Struct):
    count: int = 0
    # The latest cases, by divergence id; oldest first.
    cases: dict[str, CorrectionRule] = {}


class Counts(Struct):
    # By rule id; the one taught longest ago first.
    counts: dict[str, int] = {}


class Chosen(Struct):
    rule_ids: list[str] = []


class Counted(Struct):
    """What a correction's latest revision added to the tallies."""

    revision: int = 0
    rule_ids: list[str] = []


class Use(Struct, array_like=True):
    told: int = 0
    # How often a person had to make the correction all the same.
    corrected_again: int = 0


class Record(Struct):
    """What became of the lessons. Each new session renews this, so a person's decisions do not expire."""

    uses: dict[str, Use] = {}
    pinned: dict[str, tuple[Lesson, list[str]]] = {}
    forgotten: list[str] = []


RECORD = Table("lesson-record", Record, Lifetime.PROJECT)
TALLIES = Table("rule-tallies", Tally, Lifetime.PROJECT)
COUNTS = Table("rule-counts", Counts, Lifetime.PROJECT)
CHOSEN = Table("lessons", Chosen, Lifetime.PROJECT)
COUNTED = Table("counted-corrections", Counted)


def publish(context: Context, correction: Correction) -> None:
    """Every correction is published through here, so that the tallies follow the topic."""
    context.emit(correction)
    _count(context.state, correction, context.settings.corrections)


def observe(event: Event, context: Context) -> None:
    call = event if isinstance(event, ToolUse) else None
    is_compacted = call and (call.tool, call.input) == ("SessionStart", "compact")
    if not (context.starts_session or is_compacted) or (call and call.decision):
        return
    lessons = [lesson for lesson, _ in _lessons(context.state)]
    if lessons or context.state.get(RECORD) is not None:
        record = context.state.edit(RECORD)
        record.uses = {each.lesson_id: record.uses.get(each.lesson_id, Use()) for each in lessons}
        for lesson in lessons:
            record.uses[lesson.lesson_id].told += context.starts_session and not context.header.shadow
            context.emit(lesson)


def lessons_from(
    corrections: Iterable[Correction], settings: CorrectionSettings | None = None
) -> list[Lesson]:
    """Return the lessons of each project that the corrections belong to, the most often taught first."""
    states: dict[str, State] = {}
    for correction in corrections:
        if correction.project not in states:
            states[correction.project] = State(MemoryStore(), RetentionSettings(), correction.project, 0.0)
        _count(states[correction.project], correction, settings or CorrectionSettings())
    lessons = []
    for project, state in states.items():
        for lesson, _ in _lessons(state):
            lesson.project = project
            lessons.append(lesson)
    return lessons


def list_lessons(state: State) -> list[MemoryItem]:
    record = state.get(RECORD) or Record()
    items = []
    for lesson, _ in _lessons(state):
        use = record.uses.get(lesson.lesson_id, Use())
        items.append(
            MemoryItem(
                id=lesson.lesson_id,
                kind="lesson",
                text=lesson.message,
                evidence=[
                    f"{each.file}: {each.before} -> {each.after}" if each.file else each.after
                    for each in lesson.examples
                ],
                told=use.told,
                heeded=use.told - use.corrected_again,
                pinned=lesson.lesson_id in record.pinned,
            )
        )
    return items


def forget_lesson(state: State, lesson_id: str) -> bool:
    """Return whether there was such a lesson. It is not learned again, in narrower or wider words either."""
    for lesson, rule_ids in _lessons(state):
        if lesson.lesson_id == lesson_id:
            record = state.edit(RECORD)
            record.forgotten = list(dict.fromkeys(record.forgotten + rule_ids))[-_MAX_FORGOTTEN:]
            record.pinned.pop(lesson_id, None)
            return True
    return False


def pin_lesson(state: State, lesson_id: str, text: str | None = None) -> bool:
    """Keep a lesson as it is now, or in the words of `text`, whatever is corrected later."""
    for lesson, rule_ids in _lessons(state):
        if lesson.lesson_id == lesson_id:
            if text:
                lesson.message = f"A person has set this rule for the project: {quote(text, _MAX_TEXT_CHARS)}"
            state.edit(RECORD).pinned[lesson_id] = lesson, rule_ids
            return True
    return False


def _lessons(state: State) -> list[tuple[Lesson, list[str]]]:
    """Each lesson, with the ids of all the rules that it stands for."""
    chosen, record = state.get(CHOSEN) or Chosen(), state.get(RECORD) or Record()
    lessons = [(replace(lesson), rule_ids) for lesson, rule_ids in record.pinned.values()]
    settled = {*record.forgotten, *(rule_id for _, rule_ids in lessons for rule_id in rule_ids)}
    # Rules that the very same corrections taught are the steps of one lesson.
    steps: dict[tuple[int, frozenset[str]], dict[str, list[CorrectionRule]]] = {}
    for rule_id in chosen.rule_ids:
        if rule_id not in settled and (tally := state.get(TALLIES, rule_id)) and tally.cases:
            steps.setdefault((tally.count, frozenset(tally.cases)), {})[rule_id] = list(tally.cases.values())
    for (count, _), rules in steps.items():
        # The weightiest rule of a correction is counted first, and so chosen last.
        lesson_id, cases = list(rules.items())[-1]
        text = " ".join(_text(*rule) for rule in reversed(rules.items()))
        times = "once" if count == 1 else f"{count} times"
        lesson = Lesson(
            message=f"People have made this correction {times} in this project: {text}",
            pattern=cases[-1].pattern,
            count=count,
            examples=[case.example for case in cases[-_MAX_EXAMPLES:]],
            lesson_id=lesson_id,
        )
        rule_ids = (rule_id for each in rules.values() for case in each for rule_id in _ids_of(case))
        lessons.append((lesson, list(dict.fromkeys(rule_ids))))
    return lessons


def _text(rule_id: str, cases: list[CorrectionRule]) -> str:
    latest = cases[-1]
    if latest.example.file is None:
        said = cases[-1:] if rule_id == latest.id else cases[-_MAX_EXAMPLES:]
        return listing([quote(case.text, _MAX_TEXT_CHARS) for case in said])
    if rule_id == latest.id or not latest.replaced_call:
        return excerpt(latest.text, _MAX_TEXT_CHARS)
    others = [quote_code(x.replaced_call[1]) for x in cases if x.replaced_call and x.replaced_call[1]]
    return f"Do not call {quote_code(latest.replaced_call[0])}. People used {listing(others)} instead."


def _ids_of(rule: CorrectionRule) -> list[str]:
    """A replaced call or a typed ban also counts towards a wider rule: not that, whatever takes its place."""
    if rule.replaced_call:
        return [rule.id, stable_id("call", rule.replaced_call[0])[:16]]
    refused = refused_thing(rule.text) if rule.example.file is None else None
    return [rule.id, stable_id("refused", refused)[:16]] if refused else [rule.id]


def _count(state: State, correction: Correction, settings: CorrectionSettings) -> None:
    divergence_id = correction.divergence_id
    counted = state.edit(COUNTED, divergence_id)
    if correction.revision <= counted.revision:
        return
    taught = [] if correction.retracted else correction.rules
    rules = {rule_id: rule for rule in taught for rule_id in _ids_of(rule)}
    earlier, counted.revision, counted.rule_ids = counted.rule_ids, correction.revision, list(rules)
    if not (rules or earlier):
        return
    counts, record = state.edit(COUNTS).counts, state.get(RECORD) or Record()
    for rule_id in rules.keys() & record.uses.keys() - set(earlier):
        use = state.edit(RECORD).uses[rule_id]
        use.corrected_again = min(use.corrected_again + 1, use.told)
    for rule_id in dict.fromkeys([*earlier, *rules]):
        tally = state.edit(TALLIES, rule_id)
        tally.count += (rule_id in rules) - (rule_id in earlier)
        tally.cases.pop(divergence_id, None)
        if rule_id in rules:
            tally.cases = dict([*tally.cases.items(), (divergence_id, rules[rule_id])][-_MAX_KEPT_CASES:])
            counts.pop(rule_id, None)
        counts[rule_id] = tally.count
        if tally.count <= 0:
            _drop(state, counts, rule_id)
    while len(counts) > MAX_RULES:
        rare = (rule_id for rule_id, count in counts.items() if count < settings.lesson_after)
        oldest_rare = next(rare, None)
        _drop(state, counts, next(iter(counts)) if oldest_rare in (None, *rules) else str(oldest_rare))
    chosen = _choose(state, counts, settings.lesson_after, set(record.forgotten))
    state.put(CHOSEN, value=Chosen(chosen) if chosen else None)


def _choose(state: State, counts: dict[str, int], lesson_after: int, forgotten: set[str]) -> list[str]:
    """Of a rule and its opposite, only the one taught more often is a lesson; in a tie, the later one."""
    recurring = [rule_id for rule_id in reversed(counts) if counts[rule_id] >= lesson_after]
    chosen: list[str] = []
    for rule_id in sorted(recurring, key=lambda rule_id: -counts[rule_id]):
        tally = state.get(TALLIES, rule_id)
        if tally is None:
            del counts[rule_id]
            continue
        cases = tally.cases.values()
        # A wider rule is needless where a narrower one is a lesson, and doubtful where one went both ways.
        narrower = [x for case in cases if case.id != rule_id for x in (case.id, case.opposite_id)]
        is_needless = any(counts.get(other, 0) >= lesson_after for other in narrower)
        if not (is_needless or rule_id in forgotten or any(case.opposite_id in chosen for case in cases)):
            chosen.append(rule_id)
            if len(chosen) == MAX_LESSONS:
                break
    return chosen


def _drop(state: State, counts: dict[str, int], rule_id: str) -> None:
    del counts[rule_id]
    state.put(TALLIES, rule_id, value=None)
