"""`repeated_action`: a cycle of one to three calls whose results do not change."""

import re

from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck.advice import Finding
from loopwatch.detectors.stuck.loop import Loop
from loopwatch.detectors.stuck.places import Place
from loopwatch.detectors.stuck.usage.activity import Call, digest
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.events.inputs import ToolUse

_LONGEST_CYCLE = 3
_MAX_LABEL_CHARS = 60
# Calls this far apart are waiting for something, whatever they are.
_SLOW_CALL_S = 60.0

# Their durations are their results.
_MEASURES = re.compile(r"bench|hyperfine|timeit|\b(?:perf|ping)\b|^time ")
_SLEEP = re.compile(r"\bsleep [\d.]++")


def observe(step: Step) -> None:
    event, activity = step.event, step.activity
    earlier = activity.latest_calls
    if earlier and not step.is_recent(earlier[-1].sighting.time_s):
        earlier = []
    call = _call(step, earlier)
    repeats = activity.repeats or [0] * _LONGEST_CYCLE
    activity.repeats = [
        count + 1 if len(earlier) >= length and earlier[-length].whole == call.whole else 0
        for length, count in enumerate(repeats, 1)
    ]
    activity.latest_calls = [*earlier, call][-_LONGEST_CYCLE:]
    if activity.loops and not any(activity.repeats) and not (event.error or event.exit_code):
        step.end_in_pass(
            lambda loop: (
                loop.kind == "repeated_action"
                and call.whole not in loop.subject
                and (activity.passed_at == activity.calls or call.request in loop.errors)
            )
        )
    for length, count in enumerate(activity.repeats, 1):
        cycle = activity.latest_calls[-length:]
        rounds, into_round = divmod(count + length, length)
        waits = any(member.waits for member in cycle)
        if rounds >= (step.settings.polling_after if waits else step.settings.repeated_action_after):
            if not into_round:
                _report(cycle, rounds, step)
            return


def _call(step: Step, earlier: list[Call]) -> Call:
    event = step.event
    command = event.command and _SLEEP.sub("sleep", event.command)
    request = digest(event.tool, event.path, command, event.input, event.old_string, event.new_string)
    is_slow = bool(earlier) and event.header.timestamp_s - earlier[-1].sighting.time_s >= _SLOW_CALL_S
    waits = is_slow or step.activity.waited_at == step.activity.calls
    whole = digest(request, _result(event) or f"unknown {step.activity.calls}")
    # Masking costs more than all the rest, so only a call that repeats gets its text kept.
    is_repeat = any(call.whole == whole for call in earlier)
    label = f"{event.tool} {event.command or event.path or event.input or ''}" if is_repeat else ""
    return Call(request, whole, waits, step.sighting(label and excerpt(label, _MAX_LABEL_CHARS)))


def _result(event: ToolUse) -> str | None:
    """None if the event does not show it: two partial reads of one file may be of different parts."""
    parts = (event.content_after, event.output, event.error, event.exit_code, event.new_string)
    if all(part is None for part in parts):
        return None
    is_measured = event.command and _MEASURES.search(event.command)
    output = event.output if is_measured else stable_text(event.output or "")
    return digest(event.content_after, output, event.error, str(event.exit_code))


def _report(cycle: list[Call], rounds: int, step: Step) -> None:
    subject = " ".join(sorted(call.whole for call in cycle))
    requests = [call.request for call in cycle]
    now_s = step.event.header.timestamp_s
    loop = Loop("repeated_action", subject, None, requests, rounds, now_s, step.settings.tolerance)
    summary = step.sighting("; ".join(call.sighting.message for call in cycle))
    sightings = [*(call.sighting for call in cycle[:-1]), summary]
    step.report_unless_covered(loop, lambda: Finding(Place(step.event.path), sightings))
