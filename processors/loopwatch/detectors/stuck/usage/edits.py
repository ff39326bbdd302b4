"""`edit_rejected` and `oscillation`, and what each edit means for the open failures."""

import re

from msgspec import Struct

from loopwatch.analysis.probes import is_probe_edit, is_probe_file
from loopwatch.detectors.stuck import wording
from loopwatch.detectors.stuck.advice import Finding
from loopwatch.detectors.stuck.following import changed_span, diff_texts
from loopwatch.detectors.stuck.loop import MAX_EVIDENCE, Sighting, start_loop
from loopwatch.detectors.stuck.places import Place
from loopwatch.detectors.stuck.quoting import excerpt
from loopwatch.detectors.stuck.usage.activity import Refusal, digest
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import STREAKS, Streak, is_same_file
from loopwatch.state.table import Table

MAX_FILES = 32
_MAX_VERSIONS = 10

_DECLINED = re.compile(
    r"user (?:doesn't want|rejected|declined|denied)|(?:rejected|denied|cancell?ed) by (?:the )?user"
)
# The edit itself may have been right.
_PROCEDURAL = re.compile(r"not been read|modified since|[Rr]ead (?:it|the file) (?:first|again)")
_NAMED_LINE = re.compile(r"\blines? (\d{1,9})\b")


class FileEdits(Struct, array_like=True):
    # Since the last accepted edit.
    refusals: list[Sighting] = []
    # Digests of earlier contents, oldest first. For edits without whole files, of the edits that undo them.
    versions: list[str] = []
    returns: list[Sighting] = []
    # The call that took the file back to how it was found, the first time that happened.
    restored_at: int = 0
    was_compared: bool = False


class Edits(Struct):
    # The latest edited comes last.
    files: dict[str, FileEdits] = {}


EDITS = Table("edits", Edits)


def observe_refusal(error: str, step: Step) -> None:
    if _DECLINED.search(error[:300].lower()):
        return
    activity, needed = step.activity, step.settings.edit_rejected_after
    path, file = _file_edits(step)
    named = _NAMED_LINE.search(error[:200])
    refusal = step.sighting(excerpt(error), line=int(named[1]) if named else None)
    refusals = file.refusals = _with(refusal, file.refusals, needed, step)
    if not _PROCEDURAL.search(error[:300]):
        activity.refusals = [*activity.refusals, Refusal(activity.calls, refusal)][
            -max(needed, MAX_EVIDENCE) :
        ]
    if len(refusals) < needed:
        # Failed repairs and then refused ones are one run of failed attempts, which is long enough sooner.
        failure = _repeated_failure(step)
        refusals = activity.refusals_since(failure.started_at) if failure else []
        if len(refusals) < max(2, needed - 1):
            return
    loop = start_loop("edit_rejected", f"refusals {path}", refusals, step.settings.tolerance)
    step.report_unless_covered(loop, lambda: Finding(Place(path or None, refusal.line), refusals))


def _repeated_failure(step: Step) -> Streak | None:
    streaks = step.context.state.get(STREAKS, step.event.header.session_id)
    repeated = (s for s in (streaks.open if streaks else []) if len(s.sightings) > 1 and not s.loop)
    return next((streak for streak in repeated if step.is_recent(streak.seen_s)), None)


def observe_edit(step: Step) -> None:
    event, activity, change = step.event, step.activity, step.context.change
    path, file = _file_edits(step)
    file.refusals = []
    step.end_in_pass(lambda loop: loop.subject in (f"refusals {path}", "refusals "))
    if change and change.before is not None and change.after is not None:
        before, after, is_whole = change.before, change.after, True
    else:
        before, after, is_whole = event.old_string or "", event.new_string or event.content_after or "", False
    follow_lines(step)
    is_debug_output = is_probe_edit(before, after)
    is_probe = is_debug_output or is_probe_file(path)
    if is_probe:
        activity.note_probe(None if is_debug_output else path)
    else:
        activity.note_repair([path] if path else [], is_followed=is_whole)
    if before != after and event.actor not in ("user", "tool"):
        if is_whole or event.old_string is None:
            left, reached = digest(before), digest(after)
        else:
            left, reached = digest(after, before), digest(before, after)
        if reached in file.versions and not is_probe:
            _observe_return(path, file, reached, (before, after) if is_whole else None, step)
        file.versions = list(dict.fromkeys([*file.versions, left]))[-_MAX_VERSIONS:]


def follow_lines(step: Step) -> None:
    """Move open failures to where they stand after an edit, or a read that shows one."""
    change, state, session_id = step.context.change, step.context.state, step.event.header.session_id
    if change is None or change.after is None or (streaks := state.get(STREAKS, session_id)) is None:
        return
    old = change.before if change.known is None else change.known
    if old and old != change.after and any(is_same_file(streak.path, change.path) for streak in streaks.open):
        state.edit(STREAKS, session_id).follow(change.path, diff_texts(old, change.after))


def forget_versions(step: Step) -> None:
    """After a pass, going back to earlier content is a decision, or a test of the test."""
    step.context.state.put(EDITS, step.event.header.session_id, value=None)


def _observe_return(
    path: str, file: FileEdits, version: str, contents: tuple[str, str] | None, step: Step
) -> None:
    activity = step.activity
    if version == file.versions[0] and not file.restored_at:
        file.restored_at = activity.calls
    elif len(file.returns) == 1 and 0 < file.restored_at < activity.calls - 1 and not file.was_compared:
        # Undo, run, redo: a look at whether the failure was there before. Once, that is one return.
        file.was_compared = True
        return
    hunks = diff_texts(*contents) if contents else []
    span = changed_span(hunks) if hunks else None
    what = f"{wording.span(*span)} put back as before" if span else "an earlier edit undone"
    sighting = step.sighting(what, line=span[0] if span else None)
    file.returns = _with(sighting, file.returns, step.settings.oscillation_after, step)
    if len(file.returns) >= step.settings.oscillation_after:
        loop = start_loop("oscillation", f"returns {path}", file.returns, step.settings.tolerance)
        step.report_unless_covered(loop, lambda: Finding(Place(path, sighting.line), file.returns))


def _file_edits(step: Step) -> tuple[str, FileEdits]:
    """An edit too malformed to name its file goes with the refusals just before it."""
    files = step.context.state.edit(EDITS, step.event.header.session_id).files
    latest = next(reversed(files), "")
    path = step.event.path or (latest if step.event.error and files and files[latest].refusals else "")
    files[path] = files.pop(path) if path in files else FileEdits()
    if len(files) > MAX_FILES:
        del files[next(iter(files))]
    return path, files[path]


def _with(latest: Sighting, earlier: list[Sighting], needed: int, step: Step) -> list[Sighting]:
    return [*(s for s in earlier if step.is_recent(s.time_s)), latest][-max(needed, MAX_EVIDENCE) :]
