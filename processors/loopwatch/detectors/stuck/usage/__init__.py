"""Stuck detection on tool usage. Each call goes to the rules for its tool, then to the rule for cycles."""

import re

from loopwatch.analysis.commands import Check, Command, read_command
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck.usage import cycles, edits, failing, oscillation, refusals
from loopwatch.detectors.stuck.usage.activity import ACTIVITY, digest
from loopwatch.detectors.stuck.usage.file_edits import edits_of_file
from loopwatch.detectors.stuck.usage.outcomes import Outcome, read_outage, read_outcome
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse

_SUB_AGENTS = ("agent", "task")
_OTHER_EDITORS = re.compile(r"(?<![a-z])(?:edit|patch|replace|write_?file)|Edit|Patch|Replace|[Ww]riteFile")
_WAITS = re.compile(r"sleep|wait|poll|monitor|(?:bash|task|shell)_?output", re.IGNORECASE)


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse):
        return
    if event.tool == "Prompt":
        # Whatever is repeated or undone from here on, the person may have asked for.
        context.state.edit(ACTIVITY, event.header.session_id).latest_calls = []
        oscillation.forget_versions(context)
        return
    is_hook = event.actor == "tool" and event.output is None and event.exit_code is None
    if event.tool not in EDIT_TOOLS and (event.actor == "user" or is_hook):
        return
    step = Step(event, context, context.state.edit(ACTIVITY, event.header.session_id), context.settings.stuck)
    step.activity.calls += 1
    has_failed = _observe_command(step) if event.tool == "Bash" else _observe_other(step)
    if not (has_failed or event.exit_code or event.error):
        step.activity.shows_only_failures = False
    cycles.observe(step)


def _observe_command(step: Step) -> bool:
    """Return whether the output shows a failure."""
    event, activity = step.event, step.activity
    command = read_command(event.command, event.header.root) if event.command else Command(checks=[Check("")])
    edits.observe_command(command, step)
    if command.waits:
        activity.waited_at = activity.calls
    if not command.checks:
        return _observe_outage(Check("shell", (digest(event.command),)), step)
    outcome = read_outcome(event, command)
    has_mended = (bool(outcome.failures) or outcome.passed) and failing.observe(outcome, command, step)
    is_test_or_build = command.checks[-1].is_test_or_build
    if has_mended or (outcome.passed and is_test_or_build):
        activity.passed_at = activity.calls
        if command.checks[-1].runs_tests:
            activity.tests_passed_at = activity.calls
        # A linter that was content all along says nothing of the tests that fail.
        is_beside_failures = activity.failed_at and activity.is_lately(activity.failed_at)
        if has_mended or activity.tests_passed_at == activity.calls or not is_beside_failures:
            oscillation.observe_pass(step)
    if outcome.failures:
        activity.failed_at = activity.calls
    if outcome.passed and not is_test_or_build:
        activity.ran_unknown_at = activity.calls
    return bool(outcome.failures)


def _observe_other(step: Step) -> bool:
    event, activity, change = step.event, step.activity, step.context.change
    if _WAITS.search(event.tool):
        activity.waited_at = activity.calls
    if _observe_outage(Check(event.tool), step):
        return True
    if event.error:
        if event.tool in EDIT_TOOLS or (event.path and _OTHER_EDITORS.search(event.tool)):
            refusals.observe(event.error, step)
    elif event.tool in EDIT_TOOLS and event.actor != "tool":
        edits.observe(step)
    elif event.tool in EDIT_TOOLS or (change and change.known not in (None, change.after)):
        # Git or a formatter changed the file, or something that no event shows.
        edits.follow_lines(step)
        activity.ran_unknown_at = activity.calls
    elif _OTHER_EDITORS.search(event.tool):
        refusals.observe_accepted(*edits_of_file(step, event.path), step)
        activity.note_repair([event.path] if event.path else [], is_followed=False)
    elif event.tool.lower() in _SUB_AGENTS:
        activity.note_repair([], is_followed=False)
    return False


def _observe_outage(call: Check, step: Step) -> bool:
    event, activity = step.event, step.activity
    if outage := read_outage(event):
        activity.has_met_outage = True
        failing.observe(Outcome([outage]), Command(checks=[call]), step)
    elif activity.has_met_outage and not (event.error or event.exit_code):
        failing.observe(Outcome([], passed=True), Command(checks=[call]), step)
    return outage is not None
