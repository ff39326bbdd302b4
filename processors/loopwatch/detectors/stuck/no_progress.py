"""`no_progress`: results that hold no new information, whatever the calls were.

Either a program gives a known result after edit upon edit, or call after call shows only lines that earlier
calls have shown. Neither needs an error. Refactoring, batch work and paging stay quiet: an unchanged result
is their aim, or each of their calls changes something or shows new lines.
"""

import re
import struct
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.quoting import excerpt, listing
from loopwatch.analysis.shell import steps
from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck import diagnoses, wrong_copy
from loopwatch.detectors.stuck.activity import Call, digest, remember
from loopwatch.detectors.stuck.advice import Diagnosis, Situation, Words, name
from loopwatch.detectors.stuck.loops import Sighting, start_loop
from loopwatch.detectors.stuck.outcomes import is_unread
from loopwatch.events.inputs import EDIT_TOOLS
from loopwatch.state.table import Table

_SAME_OUTPUT = Words(
    "{count} rounds of edits have not changed what a command prints. The command",
    outlook="If that output is wrong, the lines edited so far may not be the ones that produce it. "
    "An error raised there on purpose would show whether they run at all.",
)
_KNOWN_OUTPUT = _SAME_OUTPUT._replace(
    opening="After {count} rounds of edits, a command only repeats earlier results or complaints. The command"
)
# Each change of a script may have changed what it prints.
_SAME_OUTPUT_EACH_TIME = _SAME_OUTPUT._replace(
    opening="{count} rounds of edits have each left a command's output as it was just before. The command"
)
_SCRIPT_OUTLOOK = (
    "Either the script does not reach the case that it is meant to show, or the code handles it so."
)
_NOTHING_NEW = Words("The last {count} calls have shown nothing new. The latest result")
_IDLE = "nothing new"

_MAX_RUNS = 6
_MAX_KNOWN = 10
_JUDGED_CHARS = 3000
_MAX_PRODUCT_CHARS = 200_000
# Further rounds that it takes when the output says that all is well.
_BENEFIT_OF_DOUBT = 2
# Of one result, and of all that are remembered. What follows a result's last line here counts as one more.
_MAX_RESULT_LINES = 300
_MAX_SEEN_BYTES = 4 * 800
_SHORT_CHARS = 300
_WORD = re.compile(r"[^\W_]++")
_DIGITS = b"0123456789"
# Calls that only look. Any other that succeeds has done something, however often it answers "ok".
_LOOKING_TOOL = re.compile(r"read|grep|glob|search|fetch|find|list|query|view|(?<![a-z])(?:get|ls)", re.I)
_LOOKING_PROGRAM = re.compile(
    r"cat|head|tail|nl|sed|awk|[ef]?grep|rg|find|fd|ls|tree|wc|sort|which|type|echo|printf|true|cd|pwd|curl"
    r"|git (?:log|status|diff|show|grep)"
)
_COMPLAINT = re.compile(r"No such file or directory|command not found|Permission denied|invalid option")
_SUCCESS = re.compile(r"\b(?:all\b.{0,30}\bpass|tests? passed|ok\b|identical|success)|[✓✔✅]", re.IGNORECASE)
_TROUBLE = re.compile(
    r"(?<!\b0 )(?<!\bno )\b(?:fail(?!\w*+[:=] ?0\b)|bug\b|wrong|mismatch|incorrect|unexpected)|[✗❌]"
    r"|\b(?:pass\w*+|match\w*+|equal|identical|correct)[:?=] ?+false\b",
    re.IGNORECASE,
)


class Run(Struct, array_like=True):
    """The last run of a program that showed no failure."""

    result: str
    at: int
    # The runs after an edit that changed nothing. `error` is the script if only that was edited.
    misses: list[Sighting] = []
    started_at: int = 0
    # An edit of the code has changed the result before, which may be right by now.
    has_responded: bool = False
    # Digests of its earlier results, and whether the misses have gone back and forth between them.
    known: list[str] = []
    has_varied: bool = False
    # A build's real result is what it writes. Digests of the look that followed the run, and of its result.
    look: str = ""
    product: str = ""
    # That look has followed more than one run, so the verdict waits for it.
    awaits_look: bool = False
    is_due: bool = False
    command: str = ""
    count: int = 0
    diagnosis: Diagnosis | None = None
    # A digest of the result less its digits, which may differ by chance.
    wording: str = ""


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
    elif result is not None and (call.outcome.passed or (call.own_script and is_unread(call.outcome))):
        _observe_run(result, results, call)
    elif result and activity.checked_at == activity.calls - 1:
        _observe_product(result, results, call)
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
    is_code_edited = bool(edited) or any(file.printed_at > run.at for file in call.files().values())
    is_script_edited = activity.probe_file == call.own_script and activity.probe_written_at > run.at
    # The same complaints amid other output are the same result.
    complaints = [line for line in result[-_JUDGED_CHARS:].split("\n") if _TROUBLE.search(line)]
    forms = [digest(result), *([digest("complaints", *complaints)] if complaints else [])]
    is_same, is_known = run.result == forms[0], any(form in run.known for form in forms)
    is_second = run.count == 1
    previous_at, run.result, run.at, run.is_due = run.at, forms[0], activity.calls, False
    run.known = [*(form for form in run.known if form not in forms), *forms][-_MAX_KNOWN:]
    wording = run.wording if is_same else f"{crc32(result.encode().translate(None, _DIGITS)):x}"
    if not (is_same or is_known) and _has_only_code_changed(previous_at, call):
        run.has_responded = True
        # A tool's second run may differ from its first by its caches alone.
        if run.command == digest(call.event.command) and (call.own_script or not is_second):
            wrong_copy.rule_out(call, is_certain=wording != run.wording and not is_second)
    run.command, run.count, run.wording = digest(call.event.command), run.count + 1, wording
    if not (is_same or (is_known and edited)):
        # A new script prints new things, which says nothing of the edits to the code.
        run.misses = [miss for miss in run.misses if not ((is_code_edited and not is_known) or miss.error)]
        if run.misses and not complaints and _says_success(result):
            run.misses = []
        if not run.misses:
            call.end_in_pass(lambda loop: loop.subject == subject)
        return
    if not (is_code_edited or is_script_edited) or activity.is_refactoring or not result.strip():
        return
    if not run.misses:
        run.started_at, run.has_varied = previous_at, False
    run.has_varied |= not is_same
    miss = call.sighting(excerpt(call.event.command or ""), "" if is_code_edited else call.own_script or "")
    run.misses = call.with_latest(miss, run.misses, call.settings.stuck_after + _BENEFIT_OF_DOUBT + 1)
    needed = _rounds_needed(run, result, bool(complaints), call)
    run.is_due = needed is not None and len(run.misses) >= needed
    if run.is_due:
        run.diagnosis = _diagnose(run, call)
        if not (run.awaits_look and len(run.misses) == needed):
            _report(subject, run, "", call)


def _has_only_code_changed(since: int, call: Call) -> bool:
    """Then a new result shows that the edits reach the run. The first after a failure may be new anyway."""
    edited = [path for path, file in call.files().items() if file.edited_at > since]
    is_code = all(not (call.own_script and call.is_own(path)) and path[:1] != "/" for path in edited)
    return call.activity.repaired_at > since > call.activity.failed_at and is_code


def _says_success(result: str) -> bool:
    return bool(_SUCCESS.search(result.rstrip()[-_SHORT_CHARS:].rpartition("\n")[2]))


def _rounds_needed(run: Run, result: str, has_complaints: bool, call: Call) -> int | None:
    """The likelier the output is to be right, the longer it takes."""
    needed = call.settings.stuck_after
    says_success = _says_success(result)
    if has_complaints and (call.own_script or not says_success):
        return needed
    # Work that adds to the code and checks that all is still well looks the same, but rewrites nothing.
    is_reworked = any(file.reworked_at > run.started_at for file in call.files().values())
    if says_success:
        return needed + _BENEFIT_OF_DOUBT if is_reworked and call.own_script else None
    return needed + run.has_responded if is_reworked or call.own_script else None


def _observe_product(result: str, results: Results, call: Call) -> None:
    """Take a look at a file that follows a run, if the run has written that file and no edit has."""
    event = call.event
    subject, run = next(reversed(results.runs.items()), ("", None))
    asked = event.command or event.path or ""
    if not (run and run.at == call.activity.calls - 1 and asked and _only_looks(call)) or event.error:
        return
    if any(path.rpartition("/")[2] in asked for path in call.files() if path):
        return
    look, product = digest(asked, event.input), digest(stable_text(result[:_MAX_PRODUCT_CHARS]))
    run.awaits_look, has_changed = look == run.look, product != run.product
    run.look, run.product = look, product
    if run.awaits_look and has_changed:
        run.misses, run.has_responded = [], True
        call.end_in_pass(lambda loop: loop.subject == subject)
    elif run.awaits_look and run.is_due and call.activity.active_at < run.at:
        _report(subject, run, f"What the run writes is the same too, as shown by {name(asked, 200)}.", call)


def _diagnose(run: Run, call: Call) -> Diagnosis | None:
    # If only the script has changed of late, it may be failing to show the effect of earlier edits.
    edited = call.code_edited_since(run.started_at) or call.code_edited_since(0)
    hidden = diagnoses.without_effect(edited, run.started_at, call, is_same_output=True)
    return wrong_copy.diagnosis(call) or hidden or _reached(run, edited, call)


def _reached(run: Run, edited: list[str], call: Call) -> Diagnosis | None:
    """What is left once the run is known to load the edited code."""
    if run.misses[-1].error:
        return None
    if not wrong_copy.is_ruled_out(call):
        if run.has_varied or not (package := wrong_copy.package_beside_script(edited, call)):
            return None
        text = f"The script stands beside {name(package)}, so Python loads the edited copy and no installed "
        text += "one. If the output is wrong, the edited lines are not reached for this input, or do not "
        text += "decide the wrong part."
    elif run.has_varied:
        text = "It does load the checkout's code and no other copy, so whatever stays wrong in all of those "
        text += "results depends on something that the edits have not mended."
    elif run.has_responded:
        text = "An earlier edit did change that output, so the checkout's code does run. If the output is "
        text += "right by now, the edits since were not needed for it; if not, it is decided in other lines."
    else:
        text = "An earlier run showed that it loads the checkout's code and no other copy. So the edited "
        text += "lines are not reached for this input, or do not decide that output."
    return Diagnosis("reached", text)


def _report(subject: str, run: Run, product: str, call: Call) -> None:
    changed = [path for path, file in call.files().items() if path and file.edited_at > run.started_at]
    edited, script = [path for path in changed if not call.is_own(path)], run.misses[-1].error
    file: str | None
    if all(miss.error for miss in run.misses[-2:]):
        rounds = "the last two rounds" if edited else "these rounds"
        file, tried = (
            script,
            f"In {rounds} only the script {name(script)} changed, not the code that it tries.",
        )
    else:
        file = edited[-1] if edited else None
        tried = f"The edits went to {listing([name(path) for path in edited])}." if edited else ""
    words = _KNOWN_OUTPUT if run.has_varied else _SAME_OUTPUT if edited == changed else _SAME_OUTPUT_EACH_TIME
    words = words._replace(outlook=_SCRIPT_OUTLOOK) if file == script else words
    seen = Situation(words, run.misses, file, tried=f"{tried} {product}".strip(), diagnosis=run.diagnosis)
    loop = start_loop("no_progress", subject, run.misses, call.settings.tolerance)
    call.report_unless_covered(loop, lambda: seen)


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
