"""`oscillation`: a file that goes back to content it had before, or an edit that is made again and again."""

from typing import NamedTuple

from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck import wrong_copy
from loopwatch.detectors.stuck.activity import EDITS, Call, FileEdits, digest
from loopwatch.detectors.stuck.advice import Diagnosis, Situation, Words, name, span
from loopwatch.detectors.stuck.following import changed_span, patch_between
from loopwatch.detectors.stuck.loops import start_loop

_WORDS = Words("Edits have gone back to earlier content {count} times{where}.")
_AGAIN = Words("The same edit has been made {count} times{where}. Its new text")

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
    # Taking an attempt back edit by edit is one return: each step goes further back than the last.
    if texts.are_whole:
        is_further_back = file.restored == left and left in file.versions[1:] and is_return
        is_further_back = is_further_back and file.versions.index(reached) < file.versions.index(left)
    else:
        is_further_back = file.restored not in ("", digest(after, before))
    file.restored = reached if is_return else ""
    if not is_return and 0 < file.slip_mended_at == file.edited_at:
        # The work has moved on, so that return only mended a slip.
        file.returns = file.returns[:-1]
    if is_return and left not in file.versions and file.edited_at == call.activity.calls - 1:
        file.slip_mended_at = call.activity.calls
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
    if is_further_back:
        return False
    if 0 < file.undone_at == file.edited_at < activity.calls - 1 and not file.was_compared:
        # Once for each file, the redo is no second return.
        file.was_compared = True
        return True
    is_undo = not file.undone_at and (is_original or activity.passed_at > file.edited_at)
    if is_undo:
        file.undone_at = activity.undone_at = activity.calls
    _count_return(path, file, texts, call)
    return is_undo


def observe_repeat(
    path: str, file: FileEdits, texts: Texts, region: tuple[int, list[str], list[str]], call: Call
) -> None:
    """The same edit in the same place: something takes it out in between, or each adds another copy."""
    above, old_lines, new_lines = region
    new_text = "\n".join(new_lines)
    change = digest("\n".join(old_lines), new_text) if texts.are_whole else digest(texts.before, texts.after)
    # A further copy is seen to go in below the last.
    is_copy = not old_lines and (above == file.change_above + len(new_lines) or not texts.are_whole)
    is_again = change == file.change and (is_copy or above == file.change_above)
    file.change, file.change_above, file.change_times = change, above, file.change_times * is_again + 1
    if not is_again and call.activity.loops:
        call.end_in_pass(lambda loop: loop.subject == f"again {path}")
    if file.change_times < call.settings.stuck_after or not any(map(str.isalnum, new_text)):
        return
    activity, diagnosis = call.activity, None
    if is_copy and texts.before:
        diagnosis = Diagnosis(
            "copies", f"Each was applied, so the file now has {file.change_times} copies of it."
        )
    elif texts.before:
        fixer = f"The command {name(activity.fixer)}" if activity.fixed_at > file.edited_at else "Something"
        diagnosis = Diagnosis("undone", f"Each was applied. {fixer} has taken it out again in between.")
    elif not texts.are_whole:
        text = "Each was applied. If they go by line number, the lines have shifted since, so the file "
        diagnosis = Diagnosis("shifted", text + "may now hold the text twice, or lack lines that it had.")
    latest = [call.sighting(excerpt(new_text), line=above + 1 if texts.are_whole else None)]
    loop = start_loop(
        "repeated_action" if is_copy else "oscillation", f"again {path}", latest, call.settings.tolerance
    )
    loop.count = file.change_times
    call.report_unless_covered(
        loop, lambda: Situation(_AGAIN, latest, path, latest[0].line, diagnosis=diagnosis)
    )


def observe_pass(call: Call) -> None:
    if any(loop.kind == "oscillation" for loop in call.activity.loops):
        call.end_in_pass(lambda loop: loop.kind == "oscillation")
        forget_versions(call.context)


def forget_versions(context: Context) -> None:
    state, session_id = context.state, context.header.session_id
    if state.get(EDITS, session_id):
        for file in state.edit(EDITS, session_id).files.values():
            file.versions, file.returns, file.change, file.refused_at = [], [], "", []
            file.undone_at, file.returns_by_command, file.was_compared = 0, 0, False


def _count_return(path: str, file: FileEdits, texts: Texts, call: Call) -> None:
    hunks = patch_between(texts.before, texts.after).hunks if texts.are_whole else []
    lines = changed_span(hunks) if hunks else None
    what = f"{span(*lines)} put back as before" if lines else "an earlier edit undone"
    sighting = call.sighting(what, line=lines[0] if lines else None)
    file.returns = call.with_latest(sighting, file.returns, call.settings.oscillation_after)
    if len(file.returns) >= call.settings.oscillation_after:
        loop = start_loop("oscillation", f"returns {path}", file.returns, call.settings.tolerance)
        seen = Situation(_WORDS, file.returns, path, sighting.line)
        call.report_unless_covered(loop, lambda: seen._replace(diagnosis=wrong_copy.diagnosis(call)))
