"""Stuck detection on tool usage. Each call goes to the rule for its tool, and then to the rule for cycles."""

import re

from loopwatch.analysis.commands import read_command
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck.settings import StuckSettings
from loopwatch.detectors.stuck.usage import cycles, edits, failing
from loopwatch.detectors.stuck.usage.activity import ACTIVITY
from loopwatch.detectors.stuck.usage.outcomes import read_outcome
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.events.inputs import EDIT_TOOLS, ToolUse
from loopwatch.events.paths import normalise_path

_MAY_EDIT = re.compile(r"^(?:agent|task)$|edit|patch|replace|write_?file", re.IGNORECASE)


def observe(event: ToolUse, context: Context, settings: StuckSettings) -> None:
    is_edit = event.tool in EDIT_TOOLS
    is_hook = event.actor == "tool" and event.output is None and event.exit_code is None
    if not is_edit and event.tool != "Prompt" and (event.actor == "user" or is_hook):
        return
    activity = context.state.edit(ACTIVITY, event.header.session_id)
    if event.tool == "Prompt":
        # Whatever is repeated from here on, the person may have asked for.
        activity.latest_calls = []
        return
    activity.calls += 1
    step = Step(event, context, activity, settings)
    if event.tool == "Bash":
        _observe_command(step)
        return
    if not event.error:
        activity.shows_only_failures = False
    if is_edit and event.error:
        edits.observe_refusal(event.error, step)
    elif is_edit:
        edits.observe_edit(step)
    elif (change := context.change) and change.known not in (None, change.after):
        edits.follow_lines(step)
        activity.ran_unknown_at = activity.calls
    elif _MAY_EDIT.search(event.tool) and not event.error:
        activity.note_repair([], is_followed=False)
    cycles.observe(step, command_waits=False, is_pass=False)


def _observe_command(step: Step) -> None:
    event, activity = step.event, step.activity
    command = read_command(event.command or "")
    # Lines deleted right after debug output went in are most likely that output.
    if command.probes or (command.only_deletes and activity.probed_at > activity.repaired_at):
        activity.note_probe(command.probe_file and normalise_path(command.probe_file, event.header.root))
    elif command.only_deletes:
        command.repairs = True
    if command.repairs:
        activity.note_repair(
            [normalise_path(path, event.header.root) for path in command.paths], is_followed=False
        )
    is_pass = has_failed = False
    if command.checks:
        outcome = read_outcome(event, command)
        has_failed = bool(outcome.failures)
        is_tool = command.checks[-1].is_test_or_build
        if has_failed or outcome.passed:
            is_pass = failing.observe(outcome, command, step) or (outcome.passed and is_tool)
        if outcome.passed and not is_tool:
            activity.ran_unknown_at = activity.calls
    if not (has_failed or event.exit_code or event.error):
        activity.shows_only_failures = False
    if is_pass:
        edits.forget_versions(step)
        step.end_in_pass(lambda loop: loop.kind == "oscillation")
    cycles.observe(step, command.waits, is_pass)
