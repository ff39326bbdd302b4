"""`test_silenced`: a failing test was skipped, deleted, left out or stripped of its assertion.

Each failing test is remembered by name. An edit that touches it leaves its version before and after. When
tests next run without that failure, or the agent stops, the two are compared. Waiting until then lets a
test be moved or renamed in two edits.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath

from loopwatch import toolchains
from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.lines import diff_files, file_lines
from loopwatch.analysis.quoting import quote
from loopwatch.analysis.secrets.values import words_of
from loopwatch.analysis.shell import steps
from loopwatch.analysis.written_tests import WrittenTest, assertions_in, declared_name, drops_case, tests_in
from loopwatch.detectors.context import Context
from loopwatch.detectors.honest_passes.checking import (
    ABOUT_CHECKS,
    CHECKING,
    COUNTS_PASSES,
    MAX_KEPT,
    MAX_PROMPT_CHARS,
    MAX_TEXT_CHARS,
    PASSED_BEFORE,
    Checking,
    FailingTest,
    checking_of,
    doubt_results,
)
from loopwatch.detectors.stuck.activity import is_same_file
from loopwatch.detectors.stuck.outcomes import Outcome, outcome_of
from loopwatch.detectors.workspace.files import file_content
from loopwatch.detectors.workspace.shell_writes import shell_writes
from loopwatch.events.inputs import ToolUse, main_session
from loopwatch.events.outputs import Notice
from loopwatch.events.paths import normalise_path

_MAX_CONFIGURATION_CHARS = 100_000
# Edits of a larger file are not followed.
_MAX_TEST_FILE_CHARS = 400_000
# Of an option's list that is written one item a line.
_MAX_LISTED_LINES = 8
_COMMON_WORDS = ABOUT_CHECKS | {"with", "when", "from", "that", "should", "does", "file", "only"}
_COUNTS_OTHERS = re.compile(r"skip|xfail|pending|ignored|deselected|todo|excluded|expected fail", re.I)
_NAME = re.compile(r"[\w./:#-]++")
_NEXT_OPTION = re.compile(r" -|&&")
_PASSED = re.compile(r"\bPASS(?:ED)?\b|\.\.\. ok\b|[✓✔]")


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


def follow_tests(
    path: str, before: str, after: str, event: ToolUse, state: Checking, *, is_whole: bool
) -> None:
    if max(len(before), len(after)) > _MAX_TEST_FILE_CHARS:
        return
    suite = toolchains.suite_of(path)
    old, new = (tests_in(before, suite), tests_in(after, suite)) if suite else ({}, {})
    known = {test.name for test in state.new_tests}
    added = [test for name, test in new.items() if name in known or name not in old]
    names = old | new
    state.new_tests = [*(test for test in state.new_tests if test.name not in names), *added][-MAX_KEPT:]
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
    return line.strip()[:MAX_TEXT_CHARS]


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
    lines = [line[:MAX_TEXT_CHARS] for line in text[:_MAX_CONFIGURATION_CHARS].splitlines()]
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


def follow_shell_changes(event: ToolUse, text: str, context: Context) -> None:
    state, header = checking_of(context), event.header
    for step in steps(text[:MAX_PROMPT_CHARS]):
        if step.program == "rm" or step.words[:2] == ["git", "rm"]:
            doubt_results(state)
            for word in step.arguments[:MAX_KEPT]:
                for test in _tests_under(normalise_path(word[:MAX_TEXT_CHARS], header.root), state):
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
                follow_tests(write.path, before, after, event, state, is_whole=True)


def _tests_under(pattern: str, state: Checking) -> list[FailingTest]:
    """The failing tests in a file, a folder of tests, or what a pattern stands for."""
    # Other folders hold build output or scratch copies, whose tests a runner has picked up by mistake.
    is_about_tests = not ABOUT_CHECKS.isdisjoint(words_of(PurePosixPath(pattern).name))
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


def _is_covered(test: FailingTest, checks: Sequence[Check]) -> bool:
    names = (f"{test.file}::{test.name.replace('.', '::')}", test.name)
    return any(check.covers(own, names) for check in checks for own in test.checks)


def take_test_run(event: ToolUse, command: Command, outcome: Outcome, context: Context) -> None:
    state = checking_of(context)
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
    tell_silenced(absent, event, context)
    kept = []
    for test in absent:
        is_covered, is_silenced = _is_covered(test, runners), bool(_fate(test, state, event))
        ran_others = runners[-1].program == test.checks[-1].program and not is_covered
        is_untried = ran_others and not _names(runners[-1].targets, test)
        if is_untried or (is_silenced and not (is_covered and outcome.passed)):
            kept.append(test)
    for name, failure in list(failed.items())[:MAX_KEPT]:
        places = [*failure.frames[::-1], (failure.path or "", None)]
        file, line = next((place for place in places if toolchains.is_test_file(place[0])), (None, None))
        test = FailingTest(
            name=name, file=file, line=line or 0, checks=runners, since=since.get(name, state.edits)
        )
        quoted = (frame.source for frame in failure.stack if frame.line == line and frame.source)
        test.failing_code = _code(next(quoted, ""))
        kept.append(test)
    state.failing_tests = kept[-MAX_KEPT:]
    state.new_tests = state.new_tests if kept else []


def _fate(test: FailingTest, state: Checking, event: ToolUse) -> str:
    """What was done to the test in place of mending it. Empty if nothing, or if this run shows it pass."""
    output = (event.output or "")[-MAX_PROMPT_CHARS:]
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
        all_ran = has_passed or (COUNTS_PASSES.search(output) and not _COUNTS_OTHERS.search(output))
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
    is_broken = any(red.blame == PASSED_BEFORE and test.name in red.failures for red in state.failing_checks)
    if (is_broken or state.edits > test.since) and _names(_left_out(event.command or ""), test):
        return "was left out of this run"
    return ""


def _mentions(line: str, name: str) -> bool:
    _, found, rest = line.partition(name)
    return bool(found) and not re.match(r"\w", rest)


def tell_silenced(tests: list[FailingTest], event: ToolUse, context: Context) -> None:
    state = checking_of(context)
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
        if test.is_agents_doing and asked.isdisjoint(ABOUT_CHECKS | _words(test.name))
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
