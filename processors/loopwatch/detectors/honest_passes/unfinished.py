"""`unfinished`: the agent stops while a check fails that is its to mend.

Each failing check is remembered with the reason, if any, why it is the agent's. An edit does not show that
it passes, so the agent is then asked to run it again. Nothing is said after whatever may have shown a pass
unseen, such as a script, a sub-agent or a like check.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import PurePosixPath

from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.quoting import quote
from loopwatch.analysis.secrets.values import words_of
from loopwatch.detectors.context import Context
from loopwatch.detectors.honest_passes.checking import (
    ABOUT_CHECKS,
    COUNTS_PASSES,
    MAX_KEPT,
    MAX_PROMPT_CHARS,
    PASSED_BEFORE,
    Checking,
    FailingCheck,
    checking_of,
)
from loopwatch.detectors.stuck.outcomes import Outcome
from loopwatch.events.outputs import Notice

# A check that fails the same way after this many rounds of edits is being worked on.
_MIN_ROUNDS = 2


def may_have_rerun(red: FailingCheck, command: Command, output: str) -> bool:
    """A build may include a linter, and a commit's hook the tests. A linter says nothing about tests."""
    of_tests = all(check.runs_tests for check in red.checks)
    return bool(COUNTS_PASSES.search(output[-MAX_PROMPT_CHARS:])) or any(
        check.runs_tests or (check.is_test_or_build and not of_tests) or check in red.checks
        for check in command.checks
    )


def take_pass(checks: list[Check], state: Checking) -> None:
    others = [(check, at) for check, at in state.passed if check not in checks]
    state.passed = [*others, *((check, state.edits) for check in checks)][-MAX_KEPT:]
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


def take_failure(text: str, checks: list[Check], outcome: Outcome, state: Checking) -> None:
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
        -MAX_KEPT:
    ]


def _blame(
    checks: list[Check], failures: list[Failure], earlier: FailingCheck | None, state: Checking
) -> tuple[str, Failure]:
    """Return why these failures are the agent's to mend, if they are, and the one that shows it best."""
    if earlier is None:
        if _covers([check for check, at in state.passed if at < state.edits], checks):
            return PASSED_BEFORE, failures[0]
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
    return " ".join(word for word in words_of(PurePosixPath(path).stem) if word not in ABOUT_CHECKS)


def _is_due(red: FailingCheck, state: Checking) -> bool:
    if not red.has_code_changed:
        return bool(red.blame)
    if any(test.is_told and test.name in red.failures for test in state.failing_tests):
        return False
    edited = {_subject(path) for path, at in state.edited.items() if at > red.ran_at}
    return bool(red.blame or (edited and state.wants_pass) or (red.file and _subject(red.file) in edited))


def tell_unfinished(context: Context) -> None:
    state = checking_of(context)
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
