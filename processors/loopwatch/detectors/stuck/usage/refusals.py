"""`edit_rejected`: edits that the agent's tools do not accept."""

import re

from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck.advice import Finding
from loopwatch.detectors.stuck.loop import MAX_EVIDENCE, start_loop
from loopwatch.detectors.stuck.places import Place
from loopwatch.detectors.stuck.usage.activity import Refusal
from loopwatch.detectors.stuck.usage.file_edits import FileEdits, edits_of_file, with_latest
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.detectors.stuck.usage.streaks import STREAKS, Streak

_OPENING_CHARS = 300
_DECLINED = re.compile(
    r"user (?:doesn't want|rejected|declined|denied)|(?:rejected|denied|cancell?ed) by (?:the )?user"
)
# The edit itself may have been right.
_PROCEDURAL = re.compile(r"not been read|modified since|read (?:it|the file) (?:first|again)")
_NAMED_LINE = re.compile(r"\blines? (\d{1,9})\b")


def observe(error: str, step: Step) -> None:
    opening = error[:_OPENING_CHARS].lower()
    if _DECLINED.search(opening):
        return
    activity, needed = step.activity, step.settings.edit_rejected_after
    path, file = edits_of_file(step, step.event.path)
    named = _NAMED_LINE.search(opening)
    refusal = step.sighting(excerpt(error), line=int(named[1]) if named else None)
    refusals = file.refusals = with_latest(refusal, file.refusals, needed, step)
    if not _PROCEDURAL.search(opening):
        activity.refusals.append(Refusal(activity.calls, refusal))
        del activity.refusals[: -max(needed, MAX_EVIDENCE)]
    failures = _failures_without_advice(step)
    if len(refusals) < needed:
        # Failed repairs and then refused ones are one run of failed attempts, which is long enough sooner.
        repeated = next((streak for streak in failures if len(streak.sightings) > 1), None)
        refusals = activity.refusals_since(repeated.started_at) if repeated else []
        if len(refusals) < max(2, needed - 1):
            return
    loop = start_loop("edit_rejected", _subject(path), refusals, step.settings.tolerance)
    step.report_unless_covered(loop, lambda: Finding(Place(path or None, refusal.line), refusals))
    if failures and activity.active_subject == loop.subject:
        # The failures that these edits are meant to mend are the same loop.
        streaks = step.context.state.edit(STREAKS, step.event.header.session_id)
        for streak in failures:
            streaks.attach(streak, loop.subject)


def observe_accepted(path: str, file: FileEdits, step: Step) -> None:
    """An accepted edit is the pass of this kind of loop, unless a failing check is part of it."""
    file.refusals = []
    if step.activity.loops:
        streaks = step.context.state.get(STREAKS, step.event.header.session_id)
        over = {_subject(path), _subject("")} - set(streaks.awaited if streaks else ())
        step.end_in_pass(lambda loop: loop.subject in over)


def _subject(path: str) -> str:
    return f"refusals {path}"


def _failures_without_advice(step: Step) -> list[Streak]:
    streaks = step.context.state.get(STREAKS, step.event.header.session_id)
    return [
        streak
        for streak in (streaks.open if streaks else [])
        if not streak.loop and step.is_recent(streak.seen_s) and step.activity.is_lately(streak.seen_at)
    ]
