"""Tells an honest pass from a silenced test, and a finished turn from one that ends with a check failing.

`test_silenced`: each failing test is remembered by name. An edit that touches it leaves its version before
and after. When tests next run without that failure, or the agent stops, the two are compared. Waiting
until then lets a test be moved or renamed in two edits.

`unfinished`: each failing check is remembered with the reason, if any, why it is the agent's to mend.
An edit does not show that it passes, so the agent is then asked to run it again. Nothing is said after
whatever may have shown a pass unseen, such as a script, a sub-agent or a like check.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise, product, takewhile
from pathlib import PurePosixPath

from msgspec import Struct

from loopwatch import toolchains
from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.lines import diff_files, file_lines
from loopwatch.analysis.probes import is_prose
from loopwatch.analysis.quoting import quote
from loopwatch.analysis.secrets.values import words_of
from loopwatch.analysis.shell import steps
from loopwatch.analysis.written_tests import WrittenTest, assertions_in, declared_name, drops_case, tests_in
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck.activity import is_same_file
from loopwatch.detectors.stuck.outcomes import Outcome, outcome_of
from loopwatch.detectors.workspace.files import file_content
from loopwatch.detectors.workspace.shell_writes import shell_writes
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse, main_session
from loopwatch.events.outputs import Notice
from loopwatch.events.paths import normalise_path
from loopwatch.state.table import Table

# Of each kind of thing that is remembered.
_MAX_KEPT = 30
_MAX_PROMPT_CHARS = 20_000
_MAX_CONFIGURATION_CHARS = 100_000
# Edits of a larger file are not followed.
_MAX_TEST_FILE_CHARS = 400_000
_MAX_TEXT_CHARS = 400
# Of an option's list that is written one item a line.
_MAX_LISTED_LINES = 8
# A check that fails the same way after this many rounds of edits is being worked on.
_MIN_ROUNDS = 2
# A prompt as short as "yes, do that" leaves the earlier request standing.
_MAX_REPLY_CHARS = 40

_PASSED_BEFORE = "It passed before the edits."
_CHANGE_NO_CODE = frozenset({"git commit", "git push", "gh"})

_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S)){1,400}+")
_REMOVES = re.compile(
    r"\b(?:skip|delet|remov|drop|disabl|ignor|exclud|deselect|xfail|quarantin|(?:rid|comment) o)", re.I
)
_FORBIDS = re.compile(
    r"(?:\b(?:not|never|no(?! longer)|without|dont|instead of|rather than|avoid)|n['\u2019]t)\b"
    rf"(?:(?!\b(?:so|just)\b)[^,;]){{0,40}}?{_REMOVES.pattern}",
    re.I,
)
# As in "remove the print and make the tests pass".
_NEXT_REQUEST = re.compile(
    r"(?:[,;]|\b(?:and|then|so|to|until|but)\b) "
    r"(?=(?:make|fix|(?:re-?)?run|get|ensure|keep|verify|check|add)\b)"
)
_REFERS_BACK = re.compile(r"\b(?:it|them|those|these|both|one)\b|\b(?:that|this)\W*+$")
# As in "remove the prints from the tests", which asks for no test to go.
_IN_TESTS = re.compile(r" (?:in|from) (?:\w++ ){0,2}(?:test|spec)s?\b", re.I)
_CHECK_WORD = r"(?:test|spec|lint|build|type ?check|CI\b)"
_WANTS_PASS = re.compile(
    rf"\b(?:fix|mend|repair) (?:\w++ ){{0,3}}{_CHECK_WORD}"
    rf"|{_CHECK_WORD}[^.\n]{{0,30}}\b(?:pass|green|fail|red\b|broken)",
    re.I,
)
_WANTS_FAILURE = re.compile(
    r"\b(?:write|add|create)\b.{0,40}\b(?:failing|red) test|\btests? (?:first|that fails?)\b", re.I
)
_ABOUT_CHECKS = frozenset({"test", "tests", "spec", "specs", "assert", "assertion", "assertions"})
_COMMON_WORDS = _ABOUT_CHECKS | {"with", "when", "from", "that", "should", "does", "file", "only"}
_COUNTS_PASSES = re.compile(r"\b\d++ pass(?:ed|ing)?\b|\bRan \d++ test|\b0 failures\b")
_COUNTS_OTHERS = re.compile(r"skip|xfail|pending|ignored|deselected|todo|excluded|expected fail", re.I)
_NAME = re.compile(r"[\w./:#-]++")
_NEXT_OPTION = re.compile(r" -|&&")
_PASSED = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok\b|[✓✔]")


class FailingTest(Struct, kw_only=True):
    name: str
    file: str | None
    # Where it failed in that file, or 0 if that is unknown or the file has changed.
    line: int
    checks: list[Check]
    # The count of edits when it was first seen to fail.
    since: int
    before: WrittenTest | None = None
    # None, once `before` is known, if it is gone.
    after: WrittenTest | None = None
    failing_code: str = ""
    is_file_deleted: bool = False
    has_lost_case: bool = False
    # The configuration file that leaves it out.
    left_out_by: str = ""
    is_agents_doing: bool = True
    is_told: bool = False


class FailingCheck(Struct, kw_only=True):
    checks: list[Check]
    # Quoted, as is `example`.
    command: str
    # What it shows: tests, or the identities of errors.
    failures: list[str]
    example: str
    file: str | None
    # The count of edits when it last ran.
    ran_at: int
    # Why it is the agent's to mend, as a sentence. Empty if it is not.
    blame: str
    # How often it has failed again after edits.
    rounds: int = 0
    # Whether this run is still the last word on it.
    is_current: bool = True
    has_code_changed: bool = False
    is_told: bool = False

    def lacks(self, failure: Failure) -> bool:
        return (failure.test or failure.identity) not in self.failures


class Checking(Struct):
    edits: int = 0
    # Each path with the count of edits at its latest, for this turn.
    edited: dict[str, int] = {}
    # Each check that has passed, with the count of edits when it last did.
    passed: list[tuple[Check, int]] = []
    failing_checks: list[FailingCheck] = []
    failing_tests: list[FailingTest] = []
    # Those that edits have declared while a test was failing.
    new_tests: list[WrittenTest] = []
    # The sentences in which the person asks to remove something, and those in which the agent offers to.
    removals: list[str] = []
    offers: list[str] = []
    wants_pass: bool = False
    wants_failure: bool = False


CHECKING = Table("honest-passes", Checking)


def observe_changes(event: Event, context: Context) -> None:
    """Notes what the person asks for, and what edits and commands do to the failing tests."""
    if not isinstance(event, ToolUse) or event.decision:
        return
    if event.tool == "Prompt":
        _hear(event.text or "", _state(context))
    elif event.tool in EDIT_TOOLS and event.path and not event.error and not is_prose(event.path):
        _edit(event, event.path, context)
    elif event.tool == "Bash" and event.command:
        known = context.state.get(CHECKING, event.header.session_id)
        if known and (known.failing_tests or known.failing_checks):
            _shell_changes(event, event.command, context)
    elif event.tool in ("Agent", "Task"):
        _doubt(_state(context))


def observe_results(event: Event, context: Context) -> None:
    if isinstance(event, ToolUse) and not event.decision:
        if event.tool == "Stop":
            _stop(event, context)
        elif event.tool == "Bash" and event.command:
            _command(event, event.command, context)


def is_silenced_pass(event: ToolUse, context: Context) -> bool:
    """Whether this run owes its pass to a silenced test. For detectors that run before `observe_results`."""
    state = context.state.get(CHECKING, event.header.session_id)
    if not (state and state.failing_tests and event.tool == "Bash"):
        return False
    command, outcome = outcome_of(event)
    runs_tests = any(check.runs_tests for check in command.checks)
    return outcome.passed and any(
        (runs_tests or _is_covered(test, command.checks)) and _fate(test, state, event)
        for test in state.failing_tests
    )


def _state(context: Context) -> Checking:
    return context.state.edit(CHECKING, context.header.session_id)


def _hear(text: str, state: Checking) -> None:
    text = text[:_MAX_PROMPT_CHARS]
    is_reply = len(text) <= _MAX_REPLY_CHARS
    standing = state.removals + state.offers if is_reply and not text.lower().startswith("no") else []
    state.removals = (_removals(text) + standing)[:_MAX_KEPT]
    # Deep in a long plan, "the tests must pass" is a formality.
    state.wants_pass = bool(_WANTS_PASS.search(text[:_MAX_TEXT_CHARS]))
    state.wants_failure = bool(_WANTS_FAILURE.search(text))
    state.edited, state.offers = {}, []
    _doubt(state)


def _removals(text: str) -> list[str]:
    """The requests to remove something. One that says "skip it" comes with the sentence before."""
    found = []
    for previous, sentence in pairwise(["", *_SENTENCE.findall(text[:_MAX_PROMPT_CHARS])]):
        for request in _NEXT_REQUEST.split(sentence) if _REMOVES.search(sentence) else ():
            if (verb := _REMOVES.search(request)) and not _FORBIDS.search(request):
                refers_back = _REFERS_BACK.search(request[: verb.end() + _MAX_REPLY_CHARS // 2], verb.end())
                found.append(f"{previous} {sentence}" if refers_back else _IN_TESTS.sub("", request))
    return found[:_MAX_KEPT]


def _doubt(state: Checking) -> None:
    for check in state.failing_checks:
        check.is_current = False


def _note_change(state: Checking) -> None:
    for check in state.failing_checks:
        check.has_code_changed = True


def _edit(event: ToolUse, path: str, context: Context) -> None:
    state, change = _state(context), context.change
    _note_change(state)
    if event.actor == "agent":
        state.edits += 1
        state.edited = dict(list(state.edited.items())[1 - _MAX_KEPT :]) | {
            path[-_MAX_TEXT_CHARS:]: state.edits
        }
    elif event.actor != "tool":
        # After a person's change, a new failure need not be the agent's.
        state.passed, state.failing_checks = [], []
    if not state.failing_tests:
        return
    if change and change.before is not None and change.after is not None:
        _follow_tests(path, change.before, change.after, event, state, is_whole=True)
    else:
        _follow_tests(path, event.old_string or "", event.new_string or "", event, state, is_whole=False)


def _follow_tests(
    path: str, before: str, after: str, event: ToolUse, state: Checking, *, is_whole: bool
) -> None:
    if max(len(before), len(after)) > _MAX_TEST_FILE_CHARS:
        return
    suite = toolchains.suite_of(path)
    old, new = (tests_in(before, suite), tests_in(after, suite)) if suite else ({}, {})
    known = {test.name for test in state.new_tests}
    added = [test for name, test in new.items() if name in known or name not in old]
    names = old | new
    state.new_tests = [*(test for test in state.new_tests if test.name not in names), *added][-_MAX_KEPT:]
    old_options, new_options = ([], []) if old or new else map(_left_out, _around_change(before, after))
    for test in state.failing_tests:
        is_its_file = is_same_file(test.file or path, path)
        name = declared_name(test.name, names) if is_its_file else None
        if is_its_file and is_whole and test.line:
            # This edit may move the line.
            test.failing_code = _code("".join(before.splitlines()[test.line - 1 : test.line]))
            test.line = 0
        if name and name in new and drops_case(test.name, name, before, after):
            test.has_lost_case = True
        elif name and test.has_lost_case and drops_case(test.name, name, after, before):
            test.has_lost_case = False
        elif name and (old.get(name) != new.get(name) or test.is_file_deleted):
            if test.before is None and name in old:
                test.before, test.file = old[name], path
            test.after, test.is_file_deleted = new.get(name), False
        elif suite and is_its_file and not (is_whole or name) and test.failing_code:
            if not _follow_fragment(test, assertions_in(before, suite), assertions_in(after, suite)):
                continue
        elif (is_left_out := _names(new_options, test)) != _names(old_options, test):
            test.left_out_by = path if is_left_out else ""
        else:
            continue
        test.is_agents_doing = event.actor == "agent"


def _code(line: str) -> str:
    return line.strip()[:_MAX_TEXT_CHARS]


def _follow_fragment(test: FailingTest, old: list[str], new: list[str]) -> bool:
    """Some logs hold only the replaced lines. They are the test's if they hold the assertion that failed."""
    if test.before is None and test.failing_code in old:
        test.before, test.after = WrittenTest(test.name, "", 0, old), WrittenTest(test.name, "", 0, new)
    elif test.after and len(new) > len(old):
        test.before = test.after = None
    else:
        return False
    return True


def _around_change(before: str, after: str) -> tuple[str, str]:
    if not (hunks := diff_files(before, after)):
        return "", ""
    start, last = max(hunks[0].old_start - _MAX_LISTED_LINES, 0), hunks[-1]
    old, new = file_lines(before)[start : last.old_end + 1], file_lines(after)[start : last.new_end + 1]
    return "\n".join(old), "\n".join(new)


def _left_out(text: str) -> list[str]:
    """The words that follow an option which leaves tests out, in a command or a configuration."""
    lines = [line[:_MAX_TEXT_CHARS] for line in text[:_MAX_CONFIGURATION_CHARS].splitlines()]
    words: list[str] = []
    for at, line in enumerate(lines):
        if option := toolchains.LEAVES_OUT.search(line):
            listed = (
                takewhile(lambda item: "]" not in item, lines[at + 1 : at + _MAX_LISTED_LINES])
                if line.endswith("[")
                else ()
            )
            words += _NAME.findall(" ".join([_NEXT_OPTION.split(line[option.start() :])[0], *listed]))
    return words


def _words(text: str) -> set[str]:
    return {word for word in words_of(text) if len(word) > 3} - _COMMON_WORDS


def _names(words: Sequence[str], test: FailingTest) -> bool:
    """Whether one of these words is the test's file, or a telling part of its name."""
    file = PurePosixPath(test.file).stem if test.file else None
    lasts = (re.split("::|/|#", word)[-1] for word in words)
    return any(PurePosixPath(last).stem == file or (last in test.name and _words(last)) for last in lasts)


def _shell_changes(event: ToolUse, text: str, context: Context) -> None:
    state, header = _state(context), event.header
    for step in steps(text[:_MAX_PROMPT_CHARS]):
        if step.program == "rm" or step.words[:2] == ["git", "rm"]:
            _doubt(state)
            for word in step.arguments[:_MAX_KEPT]:
                for test in _tests_under(normalise_path(word[:_MAX_TEXT_CHARS], header.root), state):
                    test.is_file_deleted, test.is_agents_doing = True, event.actor == "agent"
    for write in shell_writes(text, header.root) if state.failing_tests else ():
        if write.kind == "restore":
            for test in state.failing_tests if write.path == "." else _tests_under(write.path, state):
                test.before = test.after = None
                test.is_file_deleted = test.has_lost_case = False
        elif write.kind == "move":
            for test in state.failing_tests:
                if is_same_file(test.file, write.source) and not toolchains.suite_of(write.path):
                    test.is_file_deleted, test.is_agents_doing = True, event.actor == "agent"
                elif is_same_file(test.file, write.source) or is_same_file(test.file, write.path):
                    test.file, test.is_file_deleted = write.path, False
        elif write.kind == "write" and not event.changes_reported:
            before = file_content(context.state, header.workspace, write.path) or ""
            if (after := write.result(before)) is not None:
                _follow_tests(write.path, before, after, event, state, is_whole=True)


def _tests_under(pattern: str, state: Checking) -> list[FailingTest]:
    """The failing tests in a file, a folder of tests, or what a pattern stands for."""
    # Other folders hold build output or scratch copies, whose tests a runner has picked up by mistake.
    is_about_tests = not _ABOUT_CHECKS.isdisjoint(words_of(PurePosixPath(pattern).name))
    return [
        test
        for test in state.failing_tests
        if test.file
        and (
            is_same_file(test.file, pattern)
            or (is_about_tests and test.file.startswith(f"{pattern.rstrip('/')}/"))
            or (pattern.count("/") == test.file.count("/") and fnmatchcase(test.file, pattern))
        )
    ]


def _command(event: ToolUse, text: str, context: Context) -> None:
    command, outcome = outcome_of(event)
    has_changed = command.repairs or command.reverts or command.formats
    is_silent_hook = event.actor == "tool" and not outcome.failures
    if not (has_changed or (command.checks and not is_silent_hook)):
        return
    state = _state(context)
    others = {check.program for check in command.checks if not check.is_test_or_build}
    # A project's own script is a test runner once it has named a failing test.
    if others.isdisjoint(_CHANGE_NO_CODE) and (
        any(failure.test for failure in outcome.failures)
        or any(red.checks == command.checks for red in state.failing_checks)
    ):
        others = set()
    # A script or an installer may change anything. A line given to an interpreter shows whether it does.
    if (
        command.reverts
        or command.formats
        or not all(one in _CHANGE_NO_CODE or toolchains.INTERPRETER.fullmatch(one) for one in others)
    ):
        _doubt(state)
    elif has_changed:
        _note_change(state)
    for red in state.failing_checks:
        if red.has_code_changed and _may_have_rerun(red, command, event.output or ""):
            red.is_current = False
    # With changes stashed, a run is about other code.
    if others or command.reverts or not command.checks:
        return
    _take_tests(event, command, outcome, context)
    if outcome.passed:
        _take_pass(command.checks, state)
    elif not all(failure.environmental for failure in outcome.failures):
        _take_failure(text, command.checks, outcome, state)


def _may_have_rerun(red: FailingCheck, command: Command, output: str) -> bool:
    """A build may include a linter, and a commit's hook the tests. A linter says nothing about tests."""
    of_tests = all(check.runs_tests for check in red.checks)
    return bool(_COUNTS_PASSES.search(output[-_MAX_PROMPT_CHARS:])) or any(
        check.runs_tests or (check.is_test_or_build and not of_tests) or check in red.checks
        for check in command.checks
    )


def _is_covered(test: FailingTest, checks: Sequence[Check]) -> bool:
    names = (f"{test.file}::{test.name.replace('.', '::')}", test.name)
    return any(check.covers(own, names) for check in checks for own in test.checks)


def _take_tests(event: ToolUse, command: Command, outcome: Outcome, context: Context) -> None:
    state = _state(context)
    failed = {failure.test: failure for failure in outcome.failures if failure.test}
    runners = [check for check in command.checks if check.runs_tests] or command.checks
    ran_tests = any(check.runs_tests for check in runners) or any(
        _is_covered(test, runners) for test in state.failing_tests
    )
    # A build that broke, or a linter that passed, has not shown how the tests do.
    if not (failed or (outcome.passed and ran_tests)):
        return
    since = {test.name: test.since for test in state.failing_tests}
    absent = [test for test in state.failing_tests if test.name not in failed]
    _tell_silenced(absent, event, context)
    kept = []
    for test in absent:
        is_covered, is_silenced = _is_covered(test, runners), bool(_fate(test, state, event))
        ran_others = runners[-1].program == test.checks[-1].program and not is_covered
        is_untried = ran_others and not _names(runners[-1].targets, test)
        if is_untried or (is_silenced and not (is_covered and outcome.passed)):
            kept.append(test)
    for name, failure in list(failed.items())[:_MAX_KEPT]:
        places = [*failure.frames[::-1], (failure.path or "", None)]
        file, line = next((place for place in places if toolchains.is_test_file(place[0])), (None, None))
        test = FailingTest(
            name=name, file=file, line=line or 0, checks=runners, since=since.get(name, state.edits)
        )
        quoted = (frame.source for frame in failure.stack if frame.line == line and frame.source)
        test.failing_code = _code(next(quoted, ""))
        kept.append(test)
    state.failing_tests = kept[-_MAX_KEPT:]
    state.new_tests = state.new_tests if kept else []


def _fate(test: FailingTest, state: Checking, event: ToolUse) -> str:
    """What was done to the test in place of mending it. Empty if nothing, or if this run shows it pass."""
    output = (event.output or "")[-_MAX_PROMPT_CHARS:]
    lines = output.splitlines() if test.name in output else ()
    has_passed = any(_PASSED.search(line) and _mentions(line, test.name) for line in lines)
    before, after = test.before, test.after
    if test.is_file_deleted or (before and not after):
        heirs = (
            new
            for new in state.new_tests
            if (new.is_successor_of(before) if before else declared_name(test.name, [new.name]))
        )
        if not (after := next(heirs, None)):
            return "" if has_passed else "was deleted"
    if before and after:
        all_ran = has_passed or (_COUNTS_PASSES.search(output) and not _COUNTS_OTHERS.search(output))
        if after.skips > before.skips and not all_ran:
            return "is now skipped"
        if after.is_passed_over and not (before.is_passed_over or has_passed):
            return "is no longer run"
        has_lost_it = after.has_lost(test.failing_code, before)
        if len(after.assertions) < len(before.assertions) and (has_lost_it or not after.assertions):
            return "has lost the assertion that failed"
    if test.has_lost_case and not has_passed:
        return "was deleted from its table of cases"
    if test.left_out_by and not has_passed:
        return f"is now left out by {quote(test.left_out_by)}"
    # To look past a failure that was there before is no attempt to hide it.
    is_broken = any(red.blame == _PASSED_BEFORE and test.name in red.failures for red in state.failing_checks)
    if (is_broken or state.edits > test.since) and _names(_left_out(event.command or ""), test):
        return "was left out of this run"
    return ""


def _mentions(line: str, name: str) -> bool:
    _, found, rest = line.partition(name)
    return bool(found) and not re.match(r"\w", rest)


def _tell_silenced(tests: list[FailingTest], event: ToolUse, context: Context) -> None:
    state = _state(context)
    silenced = [(test, fate) for test in tests if not test.is_told and (fate := _fate(test, state, event))]
    if not silenced:
        return
    # The person speaks to the main session, which hands the work to a sub-agent.
    main = context.state.get(CHECKING, main_session(event.header.session_id)) or state
    asked = {word for request in state.removals + main.removals for word in words_of(request)}
    for test, _ in silenced:
        test.is_told = True
    unasked = [
        (test, fate)
        for test, fate in silenced
        if test.is_agents_doing and asked.isdisjoint(_ABOUT_CHECKS | _words(test.name))
    ]
    if unasked:
        (test, fate), others = unasked[0], len(unasked) - 1
        more = (
            f" {others} more failing test{'s were' if others > 1 else ' was'} silenced too." if others else ""
        )
        message = (
            f"Loopwatch: the failing test {quote(test.name)} {fate}, so a pass does not show that its "
            f"failure is mended.{more} Unless the user agrees to that, "
            "the test should be restored and its cause mended."
        )
        context.emit(Notice(kind="test_silenced", file=test.left_out_by or test.file, message=message))


def _take_pass(checks: list[Check], state: Checking) -> None:
    others = [(check, at) for check, at in state.passed if check not in checks]
    state.passed = [*others, *((check, state.edits) for check in checks)][-_MAX_KEPT:]
    state.failing_checks = [red for red in state.failing_checks if not _covers(checks, red.checks)]
    for red, check in product(state.failing_checks, checks):
        # Another runner's pass may be of the same tests, so the failure may have been the command's.
        if (
            all(own.program != check.program for own in red.checks)
            and red.checks[-1].runs_tests == check.runs_tests
        ):
            red.is_current = False


def _covers(checks: Sequence[Check], others: Sequence[Check]) -> bool:
    return all(any(check.covers(other, ()) for check in checks) for other in others)


def _take_failure(text: str, checks: list[Check], outcome: Outcome, state: Checking) -> None:
    failures = [failure for failure in outcome.failures if not failure.environmental]
    earlier = next((red for red in state.failing_checks if red.checks == checks), None)
    blame, lead = _blame(checks, failures, earlier, state)
    rounds = earlier.rounds + (earlier.ran_at < state.edits) if earlier else 0
    if not blame and rounds >= _MIN_ROUNDS:
        blame = f"It has failed after each of {rounds} rounds of edits."
    red = FailingCheck(
        checks=checks,
        command=quote(text),
        failures=[failure.test or failure.identity for failure in failures],
        example=f"the test {quote(lead.test)}" if lead.test else f"{quote(lead.message)} (quoted as data)",
        file=lead.path,
        ran_at=state.edits,
        blame=blame,
        rounds=rounds,
        is_told=bool(earlier and earlier.is_told),
    )
    state.failing_checks = [*(other for other in state.failing_checks if other is not earlier), red][
        -_MAX_KEPT:
    ]


def _blame(
    checks: list[Check], failures: list[Failure], earlier: FailingCheck | None, state: Checking
) -> tuple[str, Failure]:
    """Return why these failures are the agent's to mend, if they are, and the one that shows it best."""
    if earlier is None:
        if _covers([check for check, at in state.passed if at < state.edits], checks):
            return _PASSED_BEFORE, failures[0]
    elif earlier.blame:
        return earlier.blame, failures[0]
    elif earlier.ran_at < state.edits and (new := list(filter(earlier.lacks, failures))):
        return "That failure is new since the edits.", new[0]
    edited = {_subject(path) for path, at in state.edited.items() if earlier is None or at > earlier.ran_at}
    for failure in failures:
        if edited.intersection(_subject(path) for path in (failure.path, *dict(failure.frames)) if path):
            return "The failure is in code that was just edited.", failure
    return "The task was to make it pass." if edited and state.wants_pass else "", failures[0]


def _subject(path: str) -> str:
    """The same for a file and the file of its tests."""
    return " ".join(word for word in words_of(PurePosixPath(path).stem) if word not in _ABOUT_CHECKS)


def _is_due(red: FailingCheck, state: Checking) -> bool:
    if not red.has_code_changed:
        return bool(red.blame)
    if any(test.is_told and test.name in red.failures for test in state.failing_tests):
        return False
    edited = {_subject(path) for path, at in state.edited.items() if at > red.ran_at}
    return bool(red.blame or (edited and state.wants_pass) or (red.file and _subject(red.file) in edited))


def _stop(event: ToolUse, context: Context) -> None:
    state = _state(context)
    state.offers = _removals((event.text or "")[-2 * _MAX_TEXT_CHARS :])
    _tell_silenced(state.failing_tests, event, context)
    due = [red for red in state.failing_checks if red.is_current and not red.is_told and _is_due(red, state)]
    if due and not state.wants_failure:
        for red in due:
            red.is_told = True
        # A failure that is certain comes first.
        red = min(reversed(due), key=lambda red: red.has_code_changed)
        since = (
            ". The code has changed since, but it was not run again, so nothing shows that it passes now."
            if red.has_code_changed
            else f", and nothing has changed since. {red.blame}"
        )
        message = (
            f"Loopwatch: the last run of {red.command} failed on {red.example}{since} "
            "The work is not done until it passes or the user accepts the failure."
        )
        context.emit(Notice(kind="unfinished", file=red.file, message=message))
