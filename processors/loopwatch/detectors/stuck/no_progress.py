"""`no_progress`: results that hold no new information, whatever the calls were.

Either a program prints the same after edit upon edit, or call after call shows only lines that earlier calls
have shown. Neither needs an error. Refactoring, batch work and paging stay quiet: an unchanged result is
their aim, or each of their calls changes something or shows new lines.
"""

import re
import struct
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.quoting import excerpt, listing
from loopwatch.analysis.shell import steps
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck import diagnoses, wrong_copy
from loopwatch.detectors.stuck.activity import Call, digest, remember
from loopwatch.detectors.stuck.advice import Diagnosis, Situation, Words, name
from loopwatch.detectors.stuck.loops import Sighting, start_loop
from loopwatch.events.inputs import EDIT_TOOLS
from loopwatch.state.table import Table

_SAME_OUTPUT = Words(
    "{count} rounds of edits have not changed what a command prints. The command",
    outlook="If that output is wrong, the lines edited so far may not be the ones that produce it.",
)
_NOTHING_NEW = Words("The last {count} calls have shown nothing new. The latest result")
_IDLE = "nothing new"

_MAX_RUNS = 6
# Further rounds that it takes when the output may be right.
_BENEFIT_OF_DOUBT = 2
# Of one result, and of all that are remembered. What follows a result's last line here counts as one more.
_MAX_RESULT_LINES = 300
_MAX_SEEN_BYTES = 4 * 800
_SHORT_CHARS = 300
_WORD = re.compile(r"[^\W_]++")
# Calls that only look. Any other that succeeds has done something, however often it answers "ok".
_LOOKING_TOOL = re.compile(r"read|grep|glob|search|fetch|find|list|query|view|(?<![a-z])(?:get|ls)", re.I)
_LOOKING_PROGRAM = re.compile(
    r"cat|head|tail|nl|sed|awk|[ef]?grep|rg|find|fd|ls|tree|wc|sort|which|type|echo|printf|true|cd|pwd|curl"
    r"|git (?:log|status|diff|show|grep)"
)
_COMPLAINT = re.compile(r"No such file or directory|command not found|Permission denied|invalid option")
_SUCCESS = re.compile(r"\b(?:all\b.{0,30}\bpass|ok\b|identical|success)|[✓✔✅]", re.IGNORECASE)
_TROUBLE = re.compile(r"\b(?:fail|bug\b|wrong|mismatch|incorrect|unexpected)|[✗❌]", re.IGNORECASE)


class Run(Struct, array_like=True):
    """The last run of a program that showed no failure."""

    result: str
    at: int
    # The runs after an edit that changed nothing. `error` is the script if only that was edited.
    misses: list[Sighting] = []
    started_at: int = 0
    # An edit of the code has changed the result before, which may be right by now.
    has_responded: bool = False


class Results(Struct):
    # Checksums of the lines of the latest results, oldest first.
    seen: bytes = b""
    # The calls since the last that showed or changed anything, and how many of them were errors.
    idle_calls: int = 0
    idle_errors: int = 0
    idle_s: float = 0.0
    runs: dict[str, Run] = {}


RESULTS = Table("results", Results)


def observe(result: str | None, call: Call) -> None:
    event, activity = call.event, call.activity
    results = call.context.state.edit(RESULTS, event.header.session_id)
    if activity.passed_at == activity.calls:
        call.end_in_pass(
            lambda loop: loop.kind == "no_progress" and activity.tests_passed_at == activity.calls
        )
    elif result is not None and call.outcome.passed:
        _observe_run(result, results, call)
    has_changed = event.tool in EDIT_TOOLS or activity.repaired_at == activity.calls
    if has_changed and not event.error:
        _end_idling(results, call)
    elif result is not None and not has_changed:
        _observe_result(result, results, call)


def forget(context: Context) -> None:
    context.state.put(RESULTS, context.header.session_id, value=None)


def _observe_run(result: str, results: Results, call: Call) -> None:
    activity, subject = call.activity, f"output {digest(repr(call.command.checks))}"
    run = remember(results.runs, subject, results.runs.get(subject) or Run("", activity.calls), _MAX_RUNS)
    edited = [path for path in activity.edited_since(run.at) if not (call.own_script and call.is_own(path))]
    printing = [path for path, file in call.files().items() if file.printed_at > run.at and not file.is_own]
    is_script_edited = activity.probe_file == call.own_script and activity.probe_written_at > run.at
    is_same, previous_at = run.result == digest(result), run.at
    run.result, run.at = digest(result), activity.calls
    if not is_same:
        # A new script prints new things, which says nothing of the edits to the code.
        is_response = bool(edited or printing)
        run.misses = [miss for miss in run.misses if not (is_response or miss.error)]
        if is_response and not is_script_edited:
            run.has_responded = True
            wrong_copy.rule_out(call)
        if not run.misses:
            call.end_in_pass(lambda loop: loop.subject == subject)
        return
    is_as_meant = activity.is_refactoring or not result.strip()
    if not (edited or printing or is_script_edited) or is_as_meant:
        return
    run.started_at = run.started_at if run.misses else previous_at
    only_script = "" if edited or printing else call.own_script or ""
    needed = call.settings.stuck_after
    miss = call.sighting(excerpt(call.event.command or ""), only_script)
    run.misses = call.with_latest(miss, run.misses, needed + _BENEFIT_OF_DOUBT)
    tail = result.rstrip()[-_SHORT_CHARS:]
    if not _TROUBLE.search(tail):
        # Work that adds to the code and checks that all is still well looks the same, but rewrites nothing.
        is_reworked = any(file.reworked_at > run.started_at for file in call.files().values())
        if _SUCCESS.search(tail.rpartition("\n")[2]) or not (is_reworked or call.own_script):
            return
        needed += _BENEFIT_OF_DOUBT * run.has_responded
    if len(run.misses) >= needed:
        loop = start_loop("no_progress", subject, run.misses, call.settings.tolerance)
        call.report_unless_covered(loop, lambda: _same_output(run, call))


def _same_output(run: Run, call: Call) -> Situation:
    edited = [path for path in call.activity.edited_since(run.started_at) if path and not call.is_own(path)]
    tried = f"The edits went to {listing([name(path) for path in edited])}." if edited else ""
    if all(miss.error for miss in run.misses):
        only = f"Only the script {name(run.misses[-1].error)} has changed, and not the code that it tries."
        return Situation(_SAME_OUTPUT, run.misses, call.own_script, tried=only)
    diagnosis = wrong_copy.diagnosis(call) or diagnoses.silent_debug_output(run.started_at, call)
    diagnosis = diagnosis or wrong_copy.suspicion(edited, call)
    file = edited[-1] if edited else None
    return Situation(_SAME_OUTPUT, run.misses, file, tried=tried, diagnosis=diagnosis)


def _observe_result(result: str, results: Results, call: Call) -> None:
    event, activity = call.event, call.activity
    lines = _checksums(result, call)
    if not all(lines[at : at + 4] in results.seen for at in range(0, len(lines), 4)):
        results.seen = (results.seen + lines)[-_MAX_SEEN_BYTES:]
        results.idle_calls = results.idle_errors = 0
        return
    # An exact cycle has its own rule, and so has waiting.
    is_cycle = any(count >= length for length, count in enumerate(activity.repeats, 1))
    if is_cycle or activity.waited_at == activity.calls:
        return
    is_error = bool(event.error or call.outcome.failures or _COMPLAINT.search(result[:_SHORT_CHARS]))
    if not (is_error or _only_looks(call)):
        _end_idling(results, call)
        return
    if not call.is_recent(results.idle_s):
        results.idle_calls = results.idle_errors = 0
    results.idle_calls, results.idle_s = results.idle_calls + 1, event.header.timestamp_s
    # The same error for another request says more than a search that finds nothing.
    results.idle_errors += is_error
    if results.idle_calls + results.idle_errors >= call.settings.no_progress_after:
        latest = [call.sighting(excerpt(result) or "(empty)")]
        loop = start_loop("no_progress", _IDLE, latest, call.settings.tolerance)
        loop.count, diagnosis = results.idle_calls, diagnoses.no_program(activity.missing_program)
        if results.idle_errors == results.idle_calls and not diagnosis:
            diagnosis = Diagnosis("one_answer", "The errors do not depend on how the calls are worded.")
        call.report_unless_covered(loop, lambda: Situation(_NOTHING_NEW, latest, diagnosis=diagnosis))


def _end_idling(results: Results, call: Call) -> None:
    results.idle_calls = results.idle_errors = 0
    if call.activity.loops:
        call.end_in_pass(lambda loop: loop.subject == _IDLE)


def _checksums(result: str, call: Call) -> bytes:
    """Four bytes a line. A short result loses the words of its request, as in `No match for "x"`."""
    lines = list(filter(None, result.encode().split(b"\n", _MAX_RESULT_LINES)))
    if len(result) <= _SHORT_CHARS and not call.command.checks:
        event = call.event
        asked = set(_WORD.findall(f"{event.command} {event.input} {event.path}"[: 10 * _SHORT_CHARS]))
        kept = ([word for word in _WORD.findall(line.decode()) if word not in asked] for line in lines)
        lines = [" ".join(words).encode() for words in kept if words]
    return struct.pack(f"<{len(lines)}I", *map(crc32, lines))


def _only_looks(call: Call) -> bool:
    if call.event.tool != "Bash":
        return bool(_LOOKING_TOOL.search(call.event.tool))
    return all(
        _LOOKING_PROGRAM.fullmatch(" ".join([step.program, *step.arguments[: step.program == "git"]]))
        and not (step.edits_in_place or set(step.redirects) - {"/dev/null"})
        for step in steps(call.event.command or "")
    )
