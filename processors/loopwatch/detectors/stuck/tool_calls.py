"""Stuck detection on tool usage: records what each call does, and hands it to the rules of the kinds."""

import re

from loopwatch.analysis.commands import Check, Command, read_command
from loopwatch.analysis.probes import is_probe_edit, is_probe_file, is_prose, only_adds_tests
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck import edit_rejected, failing_checks, oscillation, repeated_action
from loopwatch.detectors.stuck.command_history import ACTIVITY, Call, digest, is_same_file
from loopwatch.detectors.stuck.following import changed_region, patch_between
from loopwatch.detectors.stuck.oscillation import Texts
from loopwatch.detectors.stuck.outcomes import Outcome, read_outage, read_outcome
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse
from loopwatch.events.outputs import LoopStatus
from loopwatch.events.paths import normalise_path

_SUB_AGENTS = ("agent", "task")
_OTHER_EDITORS = re.compile(r"(?<![a-z])(?:edit|patch|replace|write_?file)|Edit|Patch|Replace|[Ww]riteFile")
_WAITS = re.compile(r"sleep|wait|poll|monitor|(?:bash|task|shell)_?output", re.IGNORECASE)
_PATCH_FAILED = re.compile(r"error: |FAILED|[Ff]ailed to|malformed|garbage|[Ii]nvalid|can't find file")


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse) or event.tool in ("SessionStart", "Decision"):
        return
    if event.tool in ("Stop", "SessionEnd"):
        _abandon_loops(context)
        return
    if event.tool == "Prompt":
        # Whatever is repeated or undone from here on, the person may have asked for.
        context.state.edit(ACTIVITY, event.header.session_id).latest_calls = []
        oscillation.forget_versions(context)
        return
    is_hook = event.actor == "tool" and event.output is None and event.exit_code is None
    if event.tool not in EDIT_TOOLS and (event.actor == "user" or is_hook):
        return
    call = Call(event, context, context.state.edit(ACTIVITY, event.header.session_id), context.settings.stuck)
    call.activity.calls += 1
    has_failed = _observe_command(call) if event.tool == "Bash" else _observe_other(call)
    if not (has_failed or event.exit_code or event.error):
        call.activity.shows_only_failures = False
    repeated_action.observe(call)


def _abandon_loops(context: Context) -> None:
    state, session_id = context.state, context.header.session_id
    if (activity := state.get(ACTIVITY, session_id)) and activity.loops:
        for loop in state.edit(ACTIVITY, session_id).loops:
            if loop.stuck_id and not loop.abandoned:
                loop.abandoned = True
                context.emit(LoopStatus(loop_id=loop.stuck_id, attempts=loop.count, abandoned=True))


def _observe_command(call: Call) -> bool:
    """Return whether the output shows a failure."""
    event, activity = call.event, call.activity
    command = read_command(event.command, event.header.root) if event.command else Command(checks=[Check("")])
    _observe_shell_edits(command, call)
    if command.waits:
        activity.waited_at = activity.calls
    if not command.checks:
        return _observe_outage(Check("shell", (digest(event.command),)), call)
    outcome = read_outcome(event, command)
    has_mended = (bool(outcome.failures) or outcome.passed) and failing_checks.observe(outcome, command, call)
    is_test_or_build = command.checks[-1].is_test_or_build
    if has_mended or (outcome.passed and is_test_or_build):
        activity.passed_at = activity.calls
        if command.checks[-1].runs_tests:
            activity.tests_passed_at = activity.calls
        # A linter that was content all along says nothing of the tests that fail.
        is_beside_failures = activity.failed_at and activity.is_lately(activity.failed_at)
        if has_mended or activity.tests_passed_at == activity.calls or not is_beside_failures:
            oscillation.observe_pass(call)
    if outcome.failures:
        activity.failed_at = activity.calls
    if outcome.passed and not is_test_or_build:
        activity.ran_unknown_at = activity.calls
    return bool(outcome.failures)


def _observe_other(call: Call) -> bool:
    event, activity, change = call.event, call.activity, call.context.change
    if _WAITS.search(event.tool):
        activity.waited_at = activity.calls
    if _observe_outage(Check(event.tool), call):
        return True
    if event.error:
        if event.tool in EDIT_TOOLS or (event.path and _OTHER_EDITORS.search(event.tool)):
            edit_rejected.observe(event.error, call)
    elif event.tool in EDIT_TOOLS and event.actor != "tool":
        _observe_edit(call)
    elif event.tool in EDIT_TOOLS or (change and change.known not in (None, change.after)):
        # Git or a formatter changed the file, or something that no event shows.
        _follow_lines(call)
        activity.ran_unknown_at = activity.calls
    elif _OTHER_EDITORS.search(event.tool):
        edit_rejected.observe_accepted(*call.edits_of(event.path), call)
        activity.note_repair([event.path] if event.path else [], is_followed=False)
    elif event.tool.lower() in _SUB_AGENTS:
        activity.note_repair([], is_followed=False)
    return False


def _observe_outage(check: Check, call: Call) -> bool:
    event, activity = call.event, call.activity
    if outage := read_outage(event):
        activity.has_met_outage = True
        failing_checks.observe(Outcome([outage]), Command(checks=[check]), call)
    elif activity.has_met_outage and not (event.error or event.exit_code):
        failing_checks.observe(Outcome([], passed=True), Command(checks=[check]), call)
    return outage is not None


def _observe_edit(call: Call) -> None:
    activity = call.activity
    path, file = call.edits_of(call.event.path)
    edit_rejected.observe_accepted(path, file, call)
    texts = _texts(call)
    # Where a print is itself what fails, changing it is a repair.
    _, old_lines, new_lines = changed_region(texts.before, texts.after) if texts else (0, [], [])
    is_debug_output = not _follow_lines(call) and is_probe_edit(old_lines, new_lines)
    is_script = not is_debug_output and is_probe_file(path)
    is_probe = is_debug_output or is_script
    if texts and call.event.actor != "user":
        is_probe = oscillation.observe(path, file, texts, is_probe, call) or is_probe
    file.edited_at = activity.calls
    if is_probe:
        activity.note_probe(path if is_script else None)
    elif only_adds_tests(old_lines, new_lines):
        activity.added_tests_at = activity.calls
    elif is_prose(path):
        activity.wrote_prose_at = activity.calls
    else:
        change = call.context.change
        activity.note_repair([path] if path else [], is_followed=bool(change and change.before is not None))


def _observe_shell_edits(command: Command, call: Call) -> None:
    activity, root = call.activity, call.event.header.root
    paths = [normalise_path(path, root) for path in command.paths]
    said = call.event.output or call.event.error or ""
    if command.applies_patch and call.event.exit_code and not command.checks and _PATCH_FAILED.search(said):
        edit_rejected.observe(said, call)
        return
    if command.repairs and not call.event.exit_code and activity.refusals:
        edit_rejected.observe_accepted(*call.edits_of(paths[-1] if paths else None), call)
    # Lines deleted right after debug output went in are most likely that output.
    is_probe = command.only_deletes and activity.probed_at > activity.repaired_at
    if command.replacement and paths:
        path, file = call.edits_of(paths[-1])
        is_probe = oscillation.observe(path, file, Texts(*command.replacement, are_whole=False), False, call)
        file.edited_at = activity.calls
    if command.probes or is_probe:
        activity.note_probe(command.probe_file and normalise_path(command.probe_file, root))
    if (command.repairs or command.only_deletes) and not is_probe:
        activity.note_repair(paths, is_followed=False)
    if command.reverts:
        activity.reverted_at = activity.calls


def _follow_lines(call: Call) -> bool:
    """Follow an edit, or a read that shows one. Return whether it rewrote a failing line."""
    change = call.context.change
    if change is None or change.after is None:
        return False
    old = change.before if change.known is None else change.known
    lines = [tracked.line for tracked in call.failures().open if is_same_file(tracked.path, change.path)]
    if not old or not any(lines):
        return False
    return call.failures(to_change=True).follow(change.path, patch_between(old, change.after, lines))


def _texts(call: Call) -> Texts | None:
    event, change = call.event, call.context.change
    if change and change.after is not None:
        return Texts(change.before or "", change.after, are_whole=True)
    if event.new_string is None:
        return None
    return Texts(event.old_string or "", event.new_string, are_whole=False)
