"""`oscillation`: a file that goes back to content it had before."""

from typing import NamedTuple

from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck.advice import Situation, Words, span
from loopwatch.detectors.stuck.command_history import EDITS, Call, FileEdits, digest
from loopwatch.detectors.stuck.following import changed_span, patch_between
from loopwatch.detectors.stuck.loops import start_loop

WORDS = Words("Edits have gone back to earlier content {count} times{where}. The latest change")

_MAX_VERSIONS = 10
_ROUND_TRIP = 2


class Texts(NamedTuple):
    before: str
    after: str
    # False for a replaced string and its replacement.
    are_whole: bool


def observe(path: str, file: FileEdits, texts: Texts, is_probe: bool, call: Call) -> bool:
    """Return whether the edit is part of undo, run, redo: a look at whether a failure was there before."""
    before, after = texts.before, texts.after
    if before == after:
        return False
    left, reached = (
        (digest(before), digest(after)) if texts.are_whole else (digest(after, before), digest(before, after))
    )
    is_return, is_original = reached in file.versions and not is_probe, [reached] == file.versions[:1]
    file.versions = list(dict.fromkeys([*file.versions, left]))[-_MAX_VERSIONS:]
    activity = call.activity
    if activity.tests_passed_at > file.edited_at > activity.failed_at:
        # All was well with the content that this edit leaves, so no trouble joins the returns before it.
        file.returns = []
    if not is_return:
        return False
    if call.event.tool == "Bash":
        # Agents toggle a line with `sed` to check a fix. On real runs that was never oscillation.
        file.returns_by_command += 1
        return file.returns_by_command <= _ROUND_TRIP
    if 0 < file.undone_at == file.edited_at < activity.calls - 1 and not file.was_compared:
        # Once for each file, the redo is no second return.
        file.was_compared = True
        return True
    is_undo = not file.undone_at and (is_original or activity.passed_at > file.edited_at)
    if is_undo:
        file.undone_at = activity.undone_at = activity.calls
    _count_return(path, file, texts, call)
    return is_undo


def observe_pass(call: Call) -> None:
    if any(loop.kind == "oscillation" for loop in call.activity.loops):
        call.end_in_pass(lambda loop: loop.kind == "oscillation")
        forget_versions(call.context)


def forget_versions(context: Context) -> None:
    state, session_id = context.state, context.header.session_id
    if state.get(EDITS, session_id):
        files = state.edit(EDITS, session_id).files
        for path, file in files.items():
            files[path] = FileEdits(refusals=file.refusals)


def _count_return(path: str, file: FileEdits, texts: Texts, call: Call) -> None:
    hunks = patch_between(texts.before, texts.after).hunks if texts.are_whole else []
    lines = changed_span(hunks) if hunks else None
    what = f"{span(*lines)} put back as before" if lines else "an earlier edit undone"
    sighting = call.sighting(what, line=lines[0] if lines else None)
    file.returns = call.with_latest(sighting, file.returns, call.settings.oscillation_after)
    if len(file.returns) >= call.settings.oscillation_after:
        loop = start_loop("oscillation", f"returns {path}", file.returns, call.settings.tolerance)
        call.report_unless_covered(loop, lambda: Situation(WORDS, file.returns, path, sighting.line))
