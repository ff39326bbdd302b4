"""What an accepted edit is, a repair or a probe, and where it moves the open failures."""

import re

from loopwatch.analysis.commands import Command
from loopwatch.analysis.probes import is_probe_edit, is_probe_file, is_prose, only_adds_tests
from loopwatch.detectors.stuck.following import changed_region, patch_between
from loopwatch.detectors.stuck.usage import oscillation, refusals
from loopwatch.detectors.stuck.usage.file_edits import edits_of_file
from loopwatch.detectors.stuck.usage.oscillation import Texts
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import STREAKS, is_same_file
from loopwatch.events.paths import normalise_path

_PATCH_FAILED = re.compile(r"error: |FAILED|[Ff]ailed to|malformed|garbage|[Ii]nvalid|can't find file")


def observe(step: Step) -> None:
    activity = step.activity
    path, file = edits_of_file(step, step.event.path)
    refusals.observe_accepted(path, file, step)
    texts = _texts(step)
    # Where a print is itself what fails, changing it is a repair.
    _, old_lines, new_lines = changed_region(texts.before, texts.after) if texts else (0, [], [])
    is_debug_output = not follow_lines(step) and is_probe_edit(old_lines, new_lines)
    is_script = not is_debug_output and is_probe_file(path)
    is_probe = is_debug_output or is_script
    if texts and step.event.actor != "user":
        is_probe = oscillation.observe(path, file, texts, is_probe, step) or is_probe
    file.edited_at = activity.calls
    if is_probe:
        activity.note_probe(path if is_script else None)
    elif only_adds_tests(old_lines, new_lines):
        activity.added_tests_at = activity.calls
    elif is_prose(path):
        activity.wrote_prose_at = activity.calls
    else:
        change = step.context.change
        activity.note_repair([path] if path else [], is_followed=bool(change and change.before is not None))


def observe_command(command: Command, step: Step) -> None:
    activity, root = step.activity, step.event.header.root
    paths = [normalise_path(path, root) for path in command.paths]
    said = step.event.output or step.event.error or ""
    if command.applies_patch and step.event.exit_code and not command.checks and _PATCH_FAILED.search(said):
        refusals.observe(said, step)
        return
    if command.repairs and not step.event.exit_code and activity.refusals:
        refusals.observe_accepted(*edits_of_file(step, paths[-1] if paths else None), step)
    # Lines deleted right after debug output went in are most likely that output.
    is_probe = command.only_deletes and activity.probed_at > activity.repaired_at
    if command.replacement and paths:
        path, file = edits_of_file(step, paths[-1])
        is_probe = oscillation.observe(path, file, Texts(*command.replacement, are_whole=False), False, step)
        file.edited_at = activity.calls
    if command.probes or is_probe:
        activity.note_probe(command.probe_file and normalise_path(command.probe_file, root))
    if (command.repairs or command.only_deletes) and not is_probe:
        activity.note_repair(paths, is_followed=False)
    if command.reverts:
        activity.reverted_at = activity.calls


def follow_lines(step: Step) -> bool:
    """Follow an edit, or a read that shows one. Return whether it rewrote a failing line."""
    change, state, session_id = step.context.change, step.context.state, step.event.header.session_id
    if change is None or change.after is None or (streaks := state.get(STREAKS, session_id)) is None:
        return False
    old = change.before if change.known is None else change.known
    lines = [streak.line for streak in streaks.open if is_same_file(streak.path, change.path)]
    if not old or not any(lines):
        return False
    return state.edit(STREAKS, session_id).follow(change.path, patch_between(old, change.after, lines))


def _texts(step: Step) -> Texts | None:
    event, change = step.event, step.context.change
    if change and change.after is not None:
        return Texts(change.before or "", change.after, are_whole=True)
    if event.new_string is None:
        return None
    return Texts(event.old_string or "", event.new_string, are_whole=False)
