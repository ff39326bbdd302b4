"""Counts how often each rule is taught in a project, and tells new sessions of those that recur.

The lessons are chosen when a correction is published. A session's start costs one look-up in a project
without lessons, and one more for each lesson.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import CorrectionSettings
from loopwatch.events.inputs import Event
from loopwatch.events.outputs import Correction, CorrectionRule, Lesson
from loopwatch.state.retention import Lifetime, RetentionSettings
from loopwatch.state.store import MemoryStore
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_RULES = 2000
MAX_LESSONS = 10
_MAX_EXAMPLES = 3
# A few more than are shown, since a revision may take one back.
_MAX_KEPT_CASES = 6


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


TALLIES = Table("rule-tallies", Tally, Lifetime.PROJECT)
COUNTS = Table("rule-counts", Counts, Lifetime.PROJECT)
CHOSEN = Table("lessons", Chosen, Lifetime.PROJECT)
COUNTED = Table("counted-corrections", Counted)


def publish(context: Context, correction: Correction) -> None:
    """Every correction is published through here, so that the tallies follow the topic."""
    context.emit(correction)
    _count(context.state, correction, context.settings.corrections)


def observe(event: Event, context: Context) -> None:
    if context.starts_session:
        for lesson in _lessons(context.state):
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
        for lesson in _lessons(state):
            lesson.project = project
            lessons.append(lesson)
    return lessons


def _lessons(state: State) -> Iterator[Lesson]:
    chosen = state.get(CHOSEN)
    # Rules that the very same corrections taught are the steps of one lesson.
    steps: dict[tuple[int, frozenset[str]], list[list[CorrectionRule]]] = {}
    for rule_id in chosen.rule_ids if chosen else ():
        if (tally := state.get(TALLIES, rule_id)) and tally.cases:
            steps.setdefault((tally.count, frozenset(tally.cases)), []).append(list(tally.cases.values()))
    for (count, _), rules in steps.items():
        # The weightiest rule of a correction is counted first, and so chosen last.
        text = " ".join(cases[-1].text for cases in reversed(rules))
        times = "once" if count == 1 else f"{count} times"
        yield Lesson(
            message=f"People have made this correction {times} in this project: {text}",
            pattern=rules[-1][-1].pattern,
            count=count,
            examples=[case.example for case in rules[-1][-_MAX_EXAMPLES:]],
        )


def _count(state: State, correction: Correction, settings: CorrectionSettings) -> None:
    divergence_id = correction.divergence_id
    counted = state.edit(COUNTED, divergence_id)
    if correction.revision <= counted.revision:
        return
    rules = {} if correction.retracted else {rule.id: rule for rule in correction.rules}
    earlier, counted.revision, counted.rule_ids = counted.rule_ids, correction.revision, list(rules)
    if not (rules or earlier):
        return
    counts = state.edit(COUNTS).counts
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
    chosen = _choose(state, counts, settings.lesson_after)
    state.put(CHOSEN, value=Chosen(chosen) if chosen else None)


def _choose(state: State, counts: dict[str, int], lesson_after: int) -> list[str]:
    """Of a rule and its opposite, only the one taught more often is a lesson; in a tie, the later one."""
    recurring = [rule_id for rule_id in reversed(counts) if counts[rule_id] >= lesson_after]
    chosen: list[str] = []
    for rule_id in sorted(recurring, key=lambda rule_id: -counts[rule_id]):
        tally = state.get(TALLIES, rule_id)
        if tally is None:
            del counts[rule_id]
        elif not any(case.opposite_id in chosen for case in tally.cases.values()):
            chosen.append(rule_id)
            if len(chosen) == MAX_LESSONS:
                break
    return chosen


def _drop(state: State, counts: dict[str, int], rule_id: str) -> None:
    del counts[rule_id]
    state.put(TALLIES, rule_id, value=None)
