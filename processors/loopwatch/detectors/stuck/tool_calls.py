"""Stuck detection on tool usage: records what each call does, and hands it to the rules of the kinds."""

import re

from loopwatch import toolchains
from loopwatch.analysis.commands import Check, Command
from loopwatch.analysis.failures.environment import missing_program
from loopwatch.analysis.probes import is_probe_edit, is_prose, only_adds_tests
from loopwatch.detectors.context import Context
from loopwatch.detectors.honest_passes.silenced import is_silenced_pass
from loopwatch.detectors.stuck import (
    edit_rejected,
    failing_checks,
    no_progress,
    oscillation,
    repeated_action,
    wrong_copy,
)
from loopwatch.detectors.stuck.activity import ACTIVITY, Call, digest, is_same_file
from loopwatch.detectors.stuck.command_history import is_awaited, open_failures
from loopwatch.detectors.stuck.following import changed_region, patch_between
from loopwatch.detectors.stuck.oscillation import Texts
from loopwatch.detectors.stuck.outcomes import TIMED_OUT, Outcome, outcome_of, read_outage
from loopwatch.detectors.workspace.files import known_paths
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse
from loopwatch.events.outputs import LoopStatus
from loopwatch.events.paths import normalise_path

_MAX_PROMPT_CHARS = 20_000
_MAX_REPORTED_ERRORS = 8
_MAX_COMMAND_CHARS = 200
_SUB_AGENTS = ("agent", "task")
_OTHER_EDITORS = re.compile(r"(?<![a-z])(?:edit|patch|replace|write_?file)|Edit|Patch|Replace|[Ww]riteFile")
_WAITS = re.compile(r"sleep|wait|poll|monitor|(?:bash|task|shell)_?output", re.IGNORECASE)
_PATCH_FAILED = re.compile(r"error: |FAILED|[Ff]ailed to|malformed|garbage|[Ii]nvalid|can't find file")
_ERROR_NAME = re.compile(r"\b[A-Z]\w{3,60}+(?:(?=: )|(?<=Error)|(?<=Exception))")
_REFACTORING = re.compile(
    r"refactor|clean ?up|tidy|simplif|renam|restructur|reorgani|speed up|optimi[sz]|type (?:hint|annot)"
    r"|\b(?:extract|inline|split|move)\b.{0,60}\b(?:function|method|helper|class|module|package|file)"
    r"|de-?duplicat|moderni[sz]|reformat|dead code"
    r"|(?:stay|remain|keep)s? (?:\w++ ){0,2}(?:the same|unchanged|identical)|(?:without|no|not) chang"
)
# A report of a bug in `rename` or `simplify` asks for other behaviour.
_BUG_REPORT = re.compile(r"\b(?:bugs?|crash|fail|wrong|incorrect|broken|traceback|expected|issue)")


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse) or event.tool in ("SessionStart", "Decision"):
        return
    if event.tool in ("Stop", "SessionEnd"):
        _abandon_loops(context)
        return
    if event.tool == "Prompt":
        _observe_prompt((event.text or "")[:_MAX_PROMPT_CHARS], context)
        return
    is_hook = event.actor == "tool" and event.output is None and event.exit_code is None
    if event.tool not in EDIT_TOOLS and (event.actor == "user" or is_hook):
        return
    activity = context.state.edit(ACTIVITY, event.header.session_id)
    activity.calls += 1
    call = Call(event, context, activity, context.settings.stuck, *outcome_of(event))
    call.is_silenced_pass = is_silenced_pass(event, context)
    has_failed = _observe_command(call) if event.tool == "Bash" else _observe_other(call)
    if not (has_failed or event.exit_code or event.error):
        activity.shows_only_failures = False
    result = repeated_action.result_of(call)
    repeated_action.observe(result, call)
    no_progress.observe(result, call)
    wrong_copy.tell(call)


def _observe_prompt(text: str, context: Context) -> None:
    # Whatever is repeated or undone from here on, the person may have asked for.
    activity = context.state.edit(ACTIVITY, context.header.session_id)
    activity.latest_calls = []
    oscillation.forget_versions(context)
    no_progress.forget(context)
    errors = [*activity.reported_errors, *_ERROR_NAME.findall(text)]
    activity.reported_errors = list(dict.fromkeys(reversed(errors)))[:_MAX_REPORTED_ERRORS][::-1]
    # A short answer such as "go on" leaves the task as it was. Deep in a long report, the word means little.
    opening = text[:1000].lower()
    is_refactoring = bool(_REFACTORING.search(opening[:300])) and not _BUG_REPORT.search(opening)
    activity.is_refactoring = is_refactoring or (activity.is_refactoring and len(text) < 30)


def _abandon_loops(context: Context) -> None:
    state, session_id = context.state, context.header.session_id
    if (activity := state.get(ACTIVITY, session_id)) and activity.loops:
        for loop in state.edit(ACTIVITY, session_id).loops:
            if loop.stuck_id and not loop.abandoned:
                loop.abandoned = True
                context.emit(LoopStatus(loop_id=loop.stuck_id, attempts=loop.count, abandoned=True))


def _observe_command(call: Call) -> bool:
    """Return whether the output shows a failure."""
    event, activity, command, outcome = call.event, call.activity, call.command, call.outcome
    _observe_shell_edits(command, call)
    if command.waits:
        activity.waited_at = activity.calls
    if (command.formats or command.reverts) and len(event.command or "") <= _MAX_COMMAND_CHARS:
        activity.fixer, activity.fixed_at = event.command or "", activity.calls
    wrong_copy.observe_command(call)
    if not command.checks:
        return _observe_outage(Check("shell", (digest(event.command),)), call)
    check = command.checks[-1]
    if not check.runs_tests:
        own = (path for path, file in reversed(call.files().items()) if file.is_own)
        call.own_script = next((path for path in own if any(c.names(path) for c in command.checks)), None)
        if call.own_script:
            activity.note_run_of(call.own_script)
            if not call.files()[call.own_script].is_script:
                call.edits_of(call.own_script)[1].is_script = True
    if outcome.failures and all(f.is_lint for f in outcome.failures) and _tries_out_a_linter(check, call):
        outcome = call.outcome = Outcome([], passed=not (event.exit_code and call.own_script))
    wrong_copy.observe_run(call)
    has_mended = (bool(outcome.failures) or outcome.passed) and failing_checks.observe(outcome, command, call)
    if has_mended or (outcome.passed and check.is_test_or_build):
        activity.passed_at = activity.calls
        if check.runs_tests:
            activity.tests_passed_at = activity.calls
        # A linter that was content all along says nothing of the tests that fail.
        is_beside_failures = command.formats or (
            activity.failed_at and activity.is_lately(activity.failed_at)
        )
        if has_mended or check.runs_tests or not is_beside_failures:
            oscillation.observe_pass(call)
    activity.checked_at = activity.calls
    if any(each.is_test_or_build and not each.runs_tests for each in command.checks):
        activity.built_at = activity.calls
    if outcome.failures:
        activity.failed_at = activity.calls
        # A mistyped name does not explain what the agent does later. A missing compiler does.
        if (program := missing_program(outcome.failures[0].message)) and toolchains.PROGRAM.fullmatch(
            program
        ):
            activity.missing_program = program
    elif outcome.passed:
        activity.missing_program = ""
        if not check.is_test_or_build:
            activity.ran_unknown_at = activity.calls
    if outcome.passed or (outcome.failures and outcome.failures[0].message != TIMED_OUT):
        activity.note_finished(digest(repr(command.checks)), outcome.passed)
    return bool(outcome.failures)


def _tries_out_a_linter(check: Check, call: Call) -> bool:
    """Its findings are then a result: a script prints them, or the linter is the code being edited."""
    is_edited = any(path.startswith(f"{check.program}/") for path in call.code_edited_since(0))
    return is_edited or bool(call.own_script and not check.is_test_or_build)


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
    event, activity, change = call.event, call.activity, call.context.change
    path, file = call.edits_of(event.path)
    edit_rejected.observe_accepted(path, file, call)
    # A tool that writes whole files may not say whether there was one. An unseen one counts as new.
    is_new = (event.tool == "Write" or event.creates_file) and not file.edited_at and event.actor != "user"
    is_new = is_new and not (change and (change.before or change.known))
    file.is_own |= is_new
    texts = _texts(call)
    above, old_lines, new_lines = changed_region(texts.before, texts.after) if texts else (0, [], [])
    file.note_lines(old_lines, new_lines, activity.calls)
    if texts and not texts.are_whole and above and new_lines and not old_lines:
        file.note_parting(texts.before.split("\n", above + 1)[above - 1 : above + 1])
    file.changed = (above + 1, above + max(len(new_lines), 1)) if texts and texts.are_whole else None
    # Where a print is itself what fails, changing it is a repair.
    is_probe = not _follow_lines(call) and is_probe_edit(old_lines, new_lines)
    # A script that has been moved into the checkout is still the agent's own.
    if not call.is_own(path):
        file.note_prints(old_lines, new_lines, activity.calls)
    if texts and event.actor != "user":
        wrong_copy.observe_edit(path, call)
        if not is_probe:
            oscillation.observe_repeat(path, file, texts, (above, old_lines, new_lines), call)
        is_probe = (
            oscillation.observe(path, file, texts, is_probe or path == activity.probe_file, call) or is_probe
        )
    file.edited_at = activity.calls
    if is_probe:
        activity.probed_at = activity.calls
    elif only_adds_tests(old_lines, new_lines):
        activity.added_tests_at = activity.calls
    elif is_prose(path):
        activity.wrote_prose_at = activity.calls
    elif is_new and not is_awaited(path, call):
        activity.probed_at = activity.calls
    else:
        activity.note_repair([path] if path else [], is_followed=bool(change and change.before is not None))


def _observe_shell_edits(command: Command, call: Call) -> None:
    activity, header = call.activity, call.event.header
    paths = [normalise_path(path, header.root) for path in command.paths]
    said = call.event.output or call.event.error or ""
    if command.applies_patch and call.event.exit_code and not command.checks and _PATCH_FAILED.search(said):
        edit_rejected.observe(said, call)
        return
    if command.repairs and not call.event.exit_code and call.files():
        edit_rejected.observe_accepted(*call.edits_of(paths[-1] if paths else None), call)
    known = known_paths(call.context.state, header.workspace) if command.written else []
    written = (normalise_path(path, header.root) for path in command.written)
    new = {path for path in written if path not in known and not call.edits_of(path)[1].edited_at}
    # Lines deleted right after debug output went in are most likely that output.
    is_probe = command.only_deletes and activity.probed_at > activity.repaired_at
    if command.replacement and paths:
        path, file = call.edits_of(paths[-1])
        is_probe = oscillation.observe(path, file, Texts(*command.replacement, are_whole=False), False, call)
    for path in paths:
        file = call.edits_of(path)[1]
        file.edited_at, file.changed, file.is_own = activity.calls, None, file.is_own or path in new
        wrong_copy.observe_edit(path, call)
    is_probe |= bool(new) and new == set(paths) and not any(is_awaited(path, call) for path in new)
    if command.probes or is_probe:
        activity.probed_at = activity.calls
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
    lines = [tracked.line for tracked in open_failures(call).open if is_same_file(tracked.path, change.path)]
    if not old or not any(lines):
        return False
    return open_failures(call, to_change=True).follow(change.path, patch_between(old, change.after, lines))


def _texts(call: Call) -> Texts | None:
    event, change = call.event, call.context.change
    if change and change.after is not None:
        return Texts(change.before or "", change.after, are_whole=True)
    if event.new_string is None:
        return None
    return Texts(event.old_string or "", event.new_string, are_whole=False)
