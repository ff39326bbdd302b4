"""`edit_rejected`: edits that the agent's tools do not accept."""

import re

from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck.advice import Situation, Words
from loopwatch.detectors.stuck.command_history import Call, FileEdits, Refusal
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, start_loop

WORDS = Words(
    "{count} edits have been refused{where}. The latest refusal",
    "reread_file",
    "The edits may not fit the file as it is now, or it may already hold the change. "
    "Its current content would show which.",
)

_OPENING_CHARS = 300
_DECLINED = re.compile(
    r"user (?:doesn't want|rejected|declined|denied)|(?:rejected|denied|cancell?ed) by (?:the )?user"
)
# The edit itself may have been right.
_PROCEDURAL = re.compile(r"not been read|modified since|read (?:it|the file) (?:first|again)")
_NAMED_LINE = re.compile(r"\blines? (\d{1,9})\b")


def observe(error: str, call: Call) -> None:
    opening = error[:_OPENING_CHARS].lower()
    if _DECLINED.search(opening):
        return
    activity, needed = call.activity, call.settings.edit_rejected_after
    path, file = call.edits_of(call.event.path)
    named = _NAMED_LINE.search(opening)
    refusal = call.sighting(excerpt(error), line=int(named[1]) if named else None)
    refusals = file.refusals = call.with_latest(refusal, file.refusals, needed)
    if not _PROCEDURAL.search(opening):
        activity.refusals.append(Refusal(activity.calls, refusal))
        del activity.refusals[: -max(needed, MAX_EVIDENCE)]
    unadvised = (tracked for tracked in call.failures().open if not tracked.loop)
    failures = [f for f in unadvised if call.is_recent(f.seen_s) and activity.is_lately(f.seen_at)]
    if len(refusals) < needed:
        # Failed repairs and then refused ones are one run of failed attempts, which is long enough sooner.
        repeated = next((tracked for tracked in failures if len(tracked.sightings) > 1), None)
        refusals = activity.refusals_since(repeated.started_at) if repeated else []
        if len(refusals) < max(2, needed - 1):
            return
    loop = start_loop("edit_rejected", _subject(path), refusals, call.settings.tolerance)
    call.report_unless_covered(loop, lambda: Situation(WORDS, refusals, path or None, refusal.line))
    if failures and activity.active_subject == loop.subject:
        # The failures that these edits are meant to mend are the same loop.
        for tracked in failures:
            call.failures(to_change=True).attach(tracked, loop.subject)


def observe_accepted(path: str, file: FileEdits, call: Call) -> None:
    """An accepted edit is the pass of this kind of loop, unless a failing check is part of it."""
    file.refusals = []
    if call.activity.loops:
        over = {_subject(path), _subject("")} - set(call.failures().awaited)
        call.end_in_pass(lambda loop: loop.subject in over)


def _subject(path: str) -> str:
    return f"refusals {path}"
