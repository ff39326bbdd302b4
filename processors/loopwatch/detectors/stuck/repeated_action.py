"""`repeated_action`: a cycle of up to eight calls whose results do not change."""

import re

from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.failures.environment import missing_program
from loopwatch.analysis.quoting import excerpt
from loopwatch.detectors.stuck.activity import Call, RecentCall, digest
from loopwatch.detectors.stuck.advice import Situation, Words
from loopwatch.detectors.stuck.diagnoses import no_program
from loopwatch.detectors.stuck.loops import Loop

_WORDS = Words("The same calls have given the same results {count} times. The calls")

_LONGEST_CYCLE = 8
_MAX_LABEL_CHARS = 60
# Calls this far apart are waiting for something, whatever they are.
_SLOW_CALL_S = 60.0

# Their durations are their results.
_MEASURES = re.compile(r"bench|hyperfine|timeit|\b(?:perf|ping)\b|^time ")
# What a shell or a tool counts by itself: script lines, calls and requests.
_COUNTERS = re.compile(
    r"(?<=sh: )(?:line )?\d++(?=:)|(?<!\d)\d++(?= times?\b)|(?:attempt|retry|call|request) #?\d++"
    r"|(?:request|trace|correlation|ray)[ _-]?id\W{1,4}[\w-]++",
    re.IGNORECASE,
)
_COUNTER_CUES = ("sh: ", " time", "attempt", "retry", "call ", "request", "trace", "correlation", "ray")
# Python warns of some things only when it first compiles a file.
_WARNING = re.compile(r"^\S++ (?:Deprecation|Syntax)Warning: .*+\n(?:  .*+\n)?", re.MULTILINE)
_MAX_STEADIED_CHARS = 1000
_SLEEP = re.compile(r"\bsleep [\d.]++")


def observe(result: str | None, call: Call) -> None:
    event, activity = call.event, call.activity
    earlier = activity.latest_calls
    if earlier and not call.is_recent(earlier[-1].sighting.time_s):
        earlier = []
    made = _remembered(result, call, earlier)
    repeats = activity.repeats + [0] * (_LONGEST_CYCLE - len(activity.repeats))
    activity.repeats = [
        count + 1 if len(earlier) >= length and earlier[-length].whole == made.whole else 0
        for length, count in enumerate(repeats, 1)
    ]
    activity.latest_calls = [*earlier, made][-_LONGEST_CYCLE:]
    if activity.loops and not any(activity.repeats) and not (event.error or event.exit_code):
        call.end_in_pass(
            lambda loop: (
                loop.kind == "repeated_action"
                and made.whole not in loop.subject
                and (activity.passed_at == activity.calls or made.request in loop.errors)
            )
        )
    for length, count in enumerate(activity.repeats if any(activity.repeats) else [], 1):
        cycle = activity.latest_calls[-length:]
        rounds, into_round = divmod(count + length, length)
        waits = any(member.waits for member in cycle)
        if rounds >= (call.settings.polling_after if waits else call.settings.repeated_action_after):
            if not into_round:
                _report(cycle, rounds, call)
            return


def _remembered(result: str | None, call: Call, earlier: list[RecentCall]) -> RecentCall:
    event = call.event
    command = event.command and _SLEEP.sub("sleep", event.command)
    request = digest(event.tool, event.path, command, event.input, event.old_string, event.new_string)
    is_slow = bool(earlier) and event.header.timestamp_s - earlier[-1].sighting.time_s >= _SLOW_CALL_S
    waits = is_slow or call.activity.waited_at == call.activity.calls
    whole = digest(
        request, str(event.exit_code), f"unknown {call.activity.calls}" if result is None else result
    )
    # Masking costs more than all the rest, so only a call that repeats gets its text kept.
    is_repeat = any(made.whole == whole for made in earlier)
    label = f"{event.tool} {event.command or event.path or event.input or ''}" if is_repeat else ""
    return RecentCall(request, whole, waits, call.sighting(label and excerpt(label, _MAX_LABEL_CHARS)))


def result_of(call: Call) -> str | None:
    """What the call showed, less what differs every time. None if the event does not show it."""
    event = call.event
    parts = (event.content_after, event.output, event.error)
    if all(part is None for part in (*parts, event.exit_code, event.new_string)):
        return None
    text = "\n".join(filter(None, parts))
    is_measured = event.command and _MEASURES.search(event.command)
    if event.content_after is not None or is_measured:
        return text
    if call.command.checks and "Warning: " in text:
        text = _WARNING.sub("", text)
    if len(text) <= _MAX_STEADIED_CHARS:
        return _without_counters(stable_text(text))
    # A long text that no check printed is a file or a search, where only a tool's last words may vary.
    if call.command.checks:
        return stable_text(text)
    return text[:-100] + _without_counters(text[-100:])


def _without_counters(text: str) -> str:
    lower = text.lower()
    return _COUNTERS.sub("", text) if any(cue in lower for cue in _COUNTER_CUES) else text


def _report(cycle: list[RecentCall], rounds: int, call: Call) -> None:
    subject = " ".join(sorted(made.whole for made in cycle))
    requests = [made.request for made in cycle]
    now_s = call.event.header.timestamp_s
    loop = Loop("repeated_action", subject, None, requests, rounds, now_s, call.settings.tolerance)
    summary = call.sighting("; ".join(made.sighting.message for made in cycle))
    sightings = [*(made.sighting for made in cycle[:-1]), summary]
    diagnosis = no_program(missing_program(call.event.error or call.event.output or ""))
    call.report_unless_covered(
        loop, lambda: Situation(_WORDS, sightings, call.event.path, diagnosis=diagnosis)
    )
