"""Tells an honest pass from a silenced test, and a finished turn from one that ends with a check failing."""

from loopwatch import toolchains
from loopwatch.analysis.probes import is_prose
from loopwatch.detectors.context import Context
from loopwatch.detectors.honest_passes.checking import (
    CHECKING,
    MAX_KEPT,
    MAX_TEXT_CHARS,
    checking_of,
    doubt_results,
    hear_prompt,
    note_code_change,
    removal_requests,
)
from loopwatch.detectors.honest_passes.silenced import (
    follow_shell_changes,
    follow_tests,
    take_test_run,
    tell_silenced,
)
from loopwatch.detectors.honest_passes.unfinished import (
    may_have_rerun,
    take_failure,
    take_pass,
    tell_unfinished,
)
from loopwatch.detectors.stuck.outcomes import outcome_of
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse

_CHANGE_NO_CODE = frozenset({"git commit", "git push", "gh"})


def observe_changes(event: Event, context: Context) -> None:
    """Notes what the person asks for, and what edits and commands do to the failing tests."""
    if not isinstance(event, ToolUse) or event.decision:
        return
    if event.tool == "Prompt":
        hear_prompt(event.text or "", checking_of(context))
    elif event.tool in EDIT_TOOLS and event.path and not event.error and not is_prose(event.path):
        _edit(event, event.path, context)
    elif event.tool == "Bash" and event.command:
        known = context.state.get(CHECKING, event.header.session_id)
        if known and (known.failing_tests or known.failing_checks):
            follow_shell_changes(event, event.command, context)
    elif event.tool in ("Agent", "Task"):
        doubt_results(checking_of(context))


def observe_results(event: Event, context: Context) -> None:
    if isinstance(event, ToolUse) and not event.decision:
        if event.tool == "Stop":
            state = checking_of(context)
            state.offers = removal_requests((event.text or "")[-2 * MAX_TEXT_CHARS :])
            tell_silenced(state.failing_tests, event, context)
            tell_unfinished(context)
        elif event.tool == "Bash" and event.command:
            _command(event, event.command, context)


def _edit(event: ToolUse, path: str, context: Context) -> None:
    state, change = checking_of(context), context.change
    note_code_change(state)
    if event.actor == "agent":
        state.edits += 1
        state.edited = dict(list(state.edited.items())[1 - MAX_KEPT :]) | {
            path[-MAX_TEXT_CHARS:]: state.edits
        }
    elif event.actor != "tool":
        # After a person's change, a new failure need not be the agent's.
        state.passed, state.failing_checks = [], []
    if not state.failing_tests:
        return
    if change and change.before is not None and change.after is not None:
        follow_tests(path, change.before, change.after, event, state, is_whole=True)
    else:
        follow_tests(path, event.old_string or "", event.new_string or "", event, state, is_whole=False)


def _command(event: ToolUse, text: str, context: Context) -> None:
    command, outcome = outcome_of(event)
    has_changed = command.repairs or command.reverts or command.formats
    is_silent_hook = event.actor == "tool" and not outcome.failures
    if not (has_changed or (command.checks and not is_silent_hook)):
        return
    state = checking_of(context)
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
        doubt_results(state)
    elif has_changed:
        note_code_change(state)
    for red in state.failing_checks:
        if red.has_code_changed and may_have_rerun(red, command, event.output or ""):
            red.is_current = False
    # With changes stashed, a run is about other code.
    if others or command.reverts or not command.checks:
        return
    take_test_run(event, command, outcome, context)
    if outcome.passed:
        take_pass(command.checks, state)
    elif not all(failure.environmental for failure in outcome.failures):
        take_failure(text, command.checks, outcome, state)
