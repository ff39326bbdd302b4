"""Ranks the places of a codebase by how likely each is to cause a failure.

1. The failure's frames and tests are found in the code.
2. `flow`, `diagnoses` and `matching` each note signs on units: functions, types, values and imports.
3. A unit's score is the sum of its signs, each times its weight in `WEIGHTS`.
4. The best become places. Each is explained by its strongest signs that can be put in words.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from typing import NamedTuple

from loopwatch.analysis.causes.codebase import Codebase
from loopwatch.analysis.causes.diagnoses import add_diagnoses, add_named, add_normalisers
from loopwatch.analysis.causes.evidence import Evidence, Site
from loopwatch.analysis.causes.flow import Flow
from loopwatch.analysis.causes.matching import Query
from loopwatch.analysis.causes.navigation import Navigator, shared_folders
from loopwatch.analysis.causes.places import WINDOW_LINES, place_of
from loopwatch.analysis.causes.symptoms import Clue, names_under_test, read_symptoms
from loopwatch.analysis.causes.units import SourceFile, Unit, words_of
from loopwatch.events.wire import Place

MAX_PLACES = 6
MAX_CLUES = 4
# Advice names three places a step, and quotes the first that it has not named before.
_PLACES_WITH_EXCERPT = 4
_MAX_CONTENDERS = 35
_LEADERS = 6
_MAX_SUBJECTS = 2
_SURE_REACH = 0.25
_MIN_COVERAGE = 0.2
_FAINT_TIE = 0.25
_MAX_BESIDE = 30
# Scores are logarithms of odds. Beside the best place, one this far behind only distracts.
_MAX_SCORE_GAP = 5.0
_STRONG_SCORE = 2.2
_WEAK_SCORE = 0.6

# Most are fitted to real and planted bugs, and rounded: see docs/figures.md.
WEIGHTS: dict[str, float] = {
    # How the code runs.
    "on_stack": 0.4,
    "near_failure": 0.9,
    "line_uses": 1.0,
    "line_reads": 3.0,
    "line_fed_by": 1.1,
    "test_line_uses": 0.1,
    "test_line_fed_by": 0.2,
    "makes_value": 0.5,
    "test_uses": -1.0,
    "few_tests_use": 1.2,
    "reach": 1.1,
    "keyed": 3.5,
    "renames": 4.0,
    # What the error and the code say is wrong.
    "may_give_nothing": 1.5,
    "returns_nothing": 8.0,
    "may_return_nothing": 2.7,
    "drops_result": 4.0,
    "late_closure": 4.3,
    "normalises": 3.0,
    "error_names": 1.5,
    "defines_missing": 4.0,
    "imports": 8.5,
    "importable": 3.0,
    "closure": 4.0,
    "unbalanced": 10.0,
    "member": 6.8,
    "near_miss": 8.7,
    "crashes": 1.0,
    # What changed. The cases have no history, so these two are not fitted.
    "changed": 5.0,
    "changed_lately": 2.0,
    # Shared words.
    "test_subject": 0.2,
    "title_in_text": 1.2,
    "title_in_name": 1.0,
    "error_in_text": 0.2,
    "error_in_name": 0.1,
    "test_in_text": 1.0,
    "test_in_name": 0.7,
    "output_in_text": 1.1,
    "output_in_name": 0.1,
    "in_owner": 0.7,
    "error_phrases": 0.9,
    "words_error": 1.0,
    "test_phrases": 1.4,
    # What the unit is, and where.
    "branches": 1.3,
    "work": 1.2,
    "no_work": -1.1,
    "sets_up": -0.4,
    "no_function": -2.3,
    "aside": -2.8,
    "other_package": -3.0,
    "file_tested": 0.8,
    "beside_leader": 0.4,
    "shares_state": 0.6,
    "helps_leader": 1.0,
    # These count as far as the calls were followed through the whole codebase.
    "is_run": 1.0,
    "is_checked": 1.0,
    "is_setting": 2.4,
}
# These only guess at what the test runs, so they fade where its calls have been followed.
_GUESSES = frozenset(
    {kind for kind in WEIGHTS if kind.startswith(("test_in_", "output_in_"))}
    | {"in_owner", "test_phrases", "file_tested", "beside_leader", "shares_state"}
)
# How a unit is tied to the failure, the most direct way first.
_TIES = (
    "near_failure",
    "line_uses",
    "line_fed_by",
    "test_line_uses",
    "test_line_fed_by",
    "test_uses",
    "reach",
    "test_subject",
    "helps_leader",
)
_DIRECT_TIES = frozenset(_TIES[:5])
# Test code is named only with one of these signs.
_FAULTS_IN_TESTS = frozenset({"unbalanced", "imports", "near_miss", "returns_nothing", "crashes"})
# Code that never ran, such as a file that does not parse, has no fault in what it calls.
_FAULTS_IN_TEXT = frozenset(
    {"on_stack", "crashes", "unbalanced", "imports", "near_miss", "defines_missing", "changed"}
)
_ASIDE = re.compile(
    r"(?:^|/)_?(?:examples?|samples?|docs?|demos?|bench\w*|scripts|fuzz|typings|third_party)/|\.d\.ts$|\.pyi$"
    r"|(?:^|/)repro\w*\.\w+$"
)
_OWN_MEMBER = re.compile(r"\b(?:self|this|[a-z])(?:\.|->)(#?\w++)(?!\()")
_BRANCH = re.compile(r"\b(?:if|elif|for|while|case|except|catch|and|or)\b|&&|\|\|")
_NUMBER = re.compile(r"[=:] -?\d")
_TOP_LEVEL = "top-level code"
_RUNNERS = ("main", "Main", _TOP_LEVEL)
_CHECKS = re.compile(r"(?i)assert|expect|should|\bfail|\bt\.|raise|throw|verify")


class Change(NamedTuple):
    """Lines that changed before a failure began, as they are numbered now."""

    path: str
    start_line: int
    end_line: int
    # Whether the check is known to have passed before, and else whether the change is committed.
    when: str = "since_pass"


_CHANGES = {
    "since_pass": ("changed", 1.0, "it has changed since this check last passed"),
    "uncommitted": ("changed_lately", 1.0, "it has changes that are not committed"),
    "committed": ("changed_lately", 0.5, "one of the last few commits changed it"),
}


def rank_causes(
    clues: Sequence[Clue],
    codebase: Codebase,
    output: str = "",
    changes: Iterable[Change] = (),
    *,
    is_whole: bool = True,
) -> list[Place]:
    """Return at most `MAX_PLACES`, best first. `clues` are one run's failures, and `output` its output.

    Unless the codebase `is_whole`, shared words alone name no place: among a few files, some always match.
    """
    with closing(Navigator(codebase, output)) as navigator:
        evidence, query = _gather_evidence(clues[:MAX_CLUES], navigator, output, changes)
        return _best_places(navigator, evidence, query, is_whole)


def _best_places(navigator: Navigator, evidence: Evidence, query: Query, is_whole: bool) -> list[Place]:
    scores = {unit: _score(unit, evidence) for unit in evidence.signs}
    places: list[Place] = []
    for unit in sorted(scores, key=lambda unit: (-scores[unit], unit.path, unit.start_line)):
        if not places:
            # The others' guesses have faded, so its own do not count towards the gap.
            guessed = sum(WEIGHTS[kind] * evidence.strength(unit, kind) for kind in sorted(_GUESSES))
            best = scores[unit] - guessed * evidence.strength(unit, "is_run")
        if len(places) == MAX_PLACES:
            break
        # Whoever adds an import must know from where.
        if scores[unit] < best - _MAX_SCORE_GAP and evidence.strength(unit, "defines_missing") <= 0.5:
            continue
        if not (is_whole or _is_founded(unit, evidence, has_leader=bool(places))):
            continue
        if why := _why(unit, evidence, query if is_whole else None):
            file = navigator.file(unit.path)
            places.append(place_of(file, unit, why, evidence, query, len(places) < _PLACES_WITH_EXCERPT))
    return places


def _is_founded(unit: Unit, evidence: Evidence, *, has_leader: bool) -> bool:
    """Among a few files the best may be irrelevant, so a faint tie, or one to an unnamed place, is none."""
    return any(
        has_leader if kind == "helps_leader" else kind not in _TIES[1:] or sign.strength > _FAINT_TIE
        for kind, sign in evidence.signs[unit].items()
        if sign.why
    )


def _gather_evidence(
    clues: Sequence[Clue], navigator: Navigator, output: str, changes: Iterable[Change]
) -> tuple[Evidence, Query]:
    evidence = Evidence()
    flow = Flow(navigator, evidence)
    tests: list[Site] = []
    failing: list[Site] = []
    files: list[SourceFile] = []
    for clue in clues:
        sites = [site for frame in reversed(clue.frames) if (site := _site(*frame, clue, navigator))]
        flow.add_stack([site for site in sites if not site.unit.is_test])
        if test := _failing_test(clue, sites, navigator):
            flow.add_test(test, has_failed_here=test in sites)
            tests.append(test)
        in_helper = test and sites and sites[0].unit.is_test and sites[0].unit != test.unit
        is_ill_formed = sites and sites[0].unit.is_test and (clue.is_lint or sites[0].is_unparsed)
        if is_ill_formed or (in_helper and not _CHECKS.search(sites[0].statement)):
            evidence.add(sites[0].unit, "crashes", 1, f"it fails at line {sites[0].line}", sites[0].line)
        _add_test_subject(clue.test or "", navigator, evidence)
        failing += sites[:1]
        files += [site.file for site in (*sites, test) if site]
    coverage = flow.follow()
    for test in tests[:1] if coverage > _MIN_COVERAGE else ():
        add_normalisers(test, navigator, evidence)
    if failing and all(site.symptoms.is_about_text for site in failing):
        evidence.drop("returns_nothing", "may_return_nothing", "drops_result", "late_closure")
    query = Query(navigator, clues, tests, output)
    for unit in query.found():
        evidence.signs.setdefault(unit, {})
    for site in failing:
        # An assertion's message repeats its line, which has been weighed already.
        if not (site.unit.is_test and site.symptoms.is_assertion):
            add_named(site.symptoms, site.unit, navigator, evidence)
        add_diagnoses(site, navigator, evidence)
    if not failing and (anywhere := next(iter(evidence.signs), None)):
        for clue in clues:
            add_named(
                read_symptoms(clue.message, ""), navigator.file(anywhere.path).imports, navigator, evidence
            )
    _add_changes(changes, navigator, evidence)
    results = {unit for test in tests if not test.file.is_test for unit in _results_in(test, navigator)}
    evidence.keep(lambda unit: unit not in results)
    is_unparsed = any(site.is_unparsed for site in failing)
    has_run = not (is_unparsed or (failing and all(clue.is_lint for clue in clues)))
    if not has_run:
        evidence.keep(lambda unit: not _FAULTS_IN_TEXT.isdisjoint(evidence.signs[unit]))
    _weigh(list(evidence.signs), files, tests, query, navigator, evidence)
    if has_run:
        weighed = set(evidence.signs)
        _add_neighbours(navigator, evidence)
        _weigh(
            [unit for unit in evidence.signs if unit not in weighed], files, tests, query, navigator, evidence
        )
        if coverage > _MIN_COVERAGE and evidence.signs:
            _trust_calls(coverage, navigator, evidence)
    return evidence, query


def _results_in(test: Site, navigator: Navigator) -> list[Unit]:
    """A script's variables that hold what the project's code gave. That code may be the cause, not they."""
    return [
        unit
        for unit in test.file.units
        if unit.kind == "value"
        and test.unit.start_line <= unit.start_line <= test.line
        and any(use.is_call for use in navigator.uses_in(unit))
    ]


def _weigh(
    units: list[Unit],
    files: list[SourceFile],
    tests: list[Site],
    query: Query,
    navigator: Navigator,
    evidence: Evidence,
) -> None:
    """Add the signs that any unit can have to those that can be named. `files` are those of the frames."""
    families = {file.language.family for file in files}
    evidence.keep(lambda unit: not families or navigator.family_of(unit.path) in families)
    evidence.keep(lambda unit: not (unit.is_test and _FAULTS_IN_TESTS.isdisjoint(evidence.signs[unit])))
    units = [unit for unit in units if unit in evidence.signs]
    query.add_matches(units, evidence)
    if files:
        _add_distance(units, files[0].path, evidence)
    # Traits need a unit's file, and cannot make up for a long way behind.
    units.sort(key=lambda unit: -_score(unit, evidence))
    for unit in units[_MAX_CONTENDERS:]:
        del evidence.signs[unit]
    _add_traits(units[:_MAX_CONTENDERS], tests, navigator, evidence)


def _site(printed: str, line: int, clue: Clue, navigator: Navigator) -> Site | None:
    file = navigator.locate(printed, line)
    # A parser reports an unexpected end one line past the last.
    if file is None or not 1 <= line <= len(file.lines) + 1:
        return None
    line = min(line, len(file.lines))
    unit = file.unit_at(line)
    if unit is None:
        above = max((u.end_line for u in file.units if u.end_line < line and u.kind != "value"), default=0)
        # To import a name is not to use it.
        imported = file.imports.end_line if file.imported_words and file.imports.end_line < line else 0
        first = max(above + 1, imported + 1, line - WINDOW_LINES)
        # A script whose own assertion has failed is a test, whatever its name.
        is_innermost = tuple(clue.frames[-1]) == (printed, line)
        is_test = file.is_test or (is_innermost and "assert" in clue.message.partition(":")[0].lower())
        unit = Unit(file.path, "value", _TOP_LEVEL, None, first, line, is_test)
    return Site(file, unit, line, clue.message)


def _failing_test(clue: Clue, sites: list[Site], navigator: Navigator) -> Site | None:
    """Some runners name the test but give no line of it, or only the line of a helper that checks for it."""
    # The outermost frame in test code is the test, unless that is a runner's `main`.
    in_tests = [site for site in reversed(sites) if site.unit.is_test]
    framed = next((site for site in in_tests if site.unit.name not in _RUNNERS), next(iter(in_tests), None))
    names = re.findall(r"\w+", re.split(r"[\[(]", clue.test or "")[0])
    if framed and (framed.unit.name in names or " " in (clue.test or "")):
        return framed
    near = sites[0].file.path if sites else ""
    for name in reversed(names):
        addresses = navigator.named_near(name, near) if near else navigator.named(name)
        nearest_first = sorted(addresses, key=lambda address: -shared_folders(address.path, near))
        for unit in map(navigator.unit, nearest_first[:3]):
            if unit.is_test and unit.kind == "function":
                return Site(navigator.file(unit.path), unit, unit.end_line, clue.message)
    return framed


def _add_test_subject(test: str, navigator: Navigator, evidence: Evidence) -> None:
    """`test_net_price_rounds` is about `net_price`."""
    addresses = next(filter(None, map(navigator.named, names_under_test(test))), ())
    for address in addresses if len(addresses) <= _MAX_SUBJECTS else ():
        evidence.add(navigator.unit(address), "test_subject", 1, "the test's name begins with its name")


def _add_changes(changes: Iterable[Change], navigator: Navigator, evidence: Evidence) -> None:
    """The more has changed, the less each change says."""
    changed: dict[str, dict[Unit, int]] = {when: {} for when in _CHANGES}
    for path, start_line, end_line, when in changes:
        file = navigator.locate(path, 0)
        for unit in file.units if file else ():
            if unit.start_line <= end_line and start_line <= unit.end_line:
                changed[when].setdefault(unit, start_line if start_line > unit.start_line else 0)
    for when, units in changed.items():
        kind, strength, why = _CHANGES[when]
        # A new or changed test is usually right, and fails for the code that it was written to check.
        units = {unit: line for unit, line in units.items() if not unit.is_test}
        for unit, line in units.items():
            evidence.add(unit, kind, strength / len(units) ** 0.25, why, line)


def _add_traits(units: list[Unit], tests: Sequence[Site], navigator: Navigator, evidence: Evidence) -> None:
    """What makes a unit a likelier cause of any failure, or of any in these test files."""
    test_words = {word for test in tests for word in words_of(_stem(test.file.path))}
    for unit in units:
        file = navigator.file(unit.path)
        branches = len(_BRANCH.findall(file.code_of(unit.start_line, unit.end_line)))
        evidence.add(unit, "branches", min(math.log1p(branches) / 4, 1))
        work, fails_here = navigator.work_in(unit), evidence.strength(unit, "near_failure") == 1
        evidence.add(unit, "work", min(math.log1p(work) / 4, 1))
        evidence.add(unit, "no_work", unit.kind == "function" and not work and not fails_here)
        evidence.add(unit, "sets_up", file.sets_up(unit))
        evidence.add(unit, "no_function", unit.kind in ("class", "value"))
        evidence.add(unit, "aside", bool(_ASIDE.search(unit.path)))
        own_words = words_of(_stem(unit.path))
        evidence.add(
            unit, "file_tested", sum(word in test_words for word in own_words) / (len(own_words) or 1)
        )


def _add_distance(units: list[Unit], failing_path: str, evidence: Evidence) -> None:
    """The folder that holds the failure and all that it surely runs is taken as its package."""
    reached = [unit for unit in evidence.signs if evidence.strength(unit, "reach") > _SURE_REACH]
    depth = min((shared_folders(unit.path, failing_path) for unit in reached), default=0)
    for unit in units:
        if shared_folders(unit.path, failing_path) < depth and _FAULTS_IN_TESTS.isdisjoint(
            evidence.signs[unit]
        ):
            evidence.add(unit, "other_package", 1 - evidence.strength(unit, "reach") / _SURE_REACH)


def _add_neighbours(navigator: Navigator, evidence: Evidence) -> None:
    """The cause is often beside the unit that fits best: in its helper, or in a method on the same data."""
    ranked = sorted(evidence.signs, key=lambda unit: -_score(unit, evidence))
    members_used = cache(lambda unit: _members_used(navigator.file(unit.path), unit))
    for rank, leader in enumerate(ranked[:_LEADERS]):
        strength, file = 1 / (1 + rank / 2), navigator.file(leader.path)
        for use in navigator.uses_in(leader):
            if use.likelihood > 0.4:
                is_news = use.likelihood > 0.5 and not evidence.strength(use.unit, "reach")
                why = f"`{leader.full_name}` uses it" if is_news else ""
                evidence.add(use.unit, "helps_leader", strength, why)
        if evidence.strength(leader, "words_error") and (line := evidence.lines.get(leader)):
            for use in navigator.uses(leader, Site(file, leader, line, "").guard):
                why = f"the condition above line {line} of `{leader.name}` uses it"
                if use.unit.kind == "value" and use.likelihood > 0.5:
                    evidence.add(use.unit, "line_reads", strength, why)
        members = members_used(leader)
        owner = leader.name if leader.kind == "class" else leader.owner
        beside = sorted(file.units, key=lambda unit: abs(unit.start_line - leader.start_line))
        for unit in [unit for unit in beside if unit.owner == owner and unit.kind == "function"][
            :_MAX_BESIDE
        ]:
            evidence.add(unit, "beside_leader", strength)
            if members and unit != leader and (shared := members & members_used(unit)):
                evidence.add(unit, "shares_state", strength * min(len(shared) / len(members) * 2, 1))


def _trust_calls(coverage: float, navigator: Navigator, evidence: Evidence) -> None:
    """Prefer what the test runs to what resembles it. The best guess stays, as the fault may be near."""
    for unit in evidence.signs:
        if evidence.strength(unit, "reach"):
            code = navigator.file(unit.path).code_of(unit.start_line, unit.end_line)
            evidence.add(unit, "is_run", coverage)
            evidence.add(unit, "is_checked", coverage * evidence.strength(unit, "makes_value"))
            evidence.add(unit, "is_setting", coverage * bool(unit.kind == "value" and _NUMBER.search(code)))
    best = max(evidence.signs, key=lambda unit: _score(unit, evidence))
    for unit, signs in evidence.signs.items():
        for kind in _GUESSES.intersection(signs) if unit != best else ():
            signs[kind] = signs[kind]._replace(strength=signs[kind].strength * (1 - coverage))


def _members_used(file: SourceFile, unit: Unit) -> set[str]:
    return set(_OWN_MEMBER.findall(file.code_of(unit.start_line, unit.end_line)))


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _score(unit: Unit, evidence: Evidence) -> float:
    return sum(WEIGHTS[kind] * sign.strength for kind, sign in evidence.signs[unit].items())


def _why(unit: Unit, evidence: Evidence, query: Query | None) -> str:
    """One strong reason stands alone. Shared words are told only beside a weak one, or for want of any."""
    signs = evidence.signs[unit]
    told = sorted(
        ((WEIGHTS[kind] * sign.strength, sign.why) for kind, sign in signs.items() if sign.why), reverse=True
    )
    # Weights rank units. As a reason, the most direct tie to the failure is the clearest.
    ties = [signs[kind].why for kind in _TIES if kind in signs and signs[kind].why]
    facts = [why for score, why in told if why not in ties and score > _WEAK_SCORE]
    if facts and told[0][1] == facts[0] and told[0][0] >= _STRONG_SCORE:
        return facts[0]
    # A fact already says how the unit is reached, or matters more than a long way to it.
    reasons = [*facts[:1], *ties[: not facts or not _DIRECT_TIES.isdisjoint(signs)]]
    if query and not facts and _DIRECT_TIES.isdisjoint(signs):
        reasons.append(query.why(unit))
    return "; ".join(filter(None, reasons)) or next((why for _, why in told), "")
