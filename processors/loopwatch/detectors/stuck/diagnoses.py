"""The obstacle behind a failing command, where the events show it. The first that fits is told."""

from loopwatch.analysis.failures import Failure
from loopwatch.analysis.failures.environment import missing_program, unfetchable_package
from loopwatch.analysis.quoting import listing
from loopwatch.detectors.stuck import wrong_copy
from loopwatch.detectors.stuck.activity import Call, is_same_file
from loopwatch.detectors.stuck.advice import Diagnosis, name, span
from loopwatch.detectors.stuck.command_history import ASSERTION, OpenFailure, is_refusal_of_script
from loopwatch.detectors.stuck.outcomes import TIMED_OUT


def diagnose(tracked: OpenFailure, failure: Failure, call: Call) -> Diagnosis | None:
    if tracked.is_environmental:
        return no_program(missing_program(failure.message)) or _no_package(failure.message)
    if failure.message == TIMED_OUT:
        return _hang(tracked, call)
    edited = [path for path in call.activity.edited_since(tracked.started_at) if not call.is_own(path)]
    if not edited and call.own_script:
        return _first_failed_after(tracked) or _own_script(tracked, failure, call.own_script, call)
    # A stack that leaves the script shows for itself which copy ran.
    is_blind = all(call.is_own(path) for path, _ in failure.frames)
    suspicion = wrong_copy.suspicion(edited, call) if is_blind else None
    return wrong_copy.diagnosis(call) or _first_failed_after(tracked) or suspicion


def no_program(program: str | None) -> Diagnosis | None:
    if not program:
        return None
    text = f"The shell finds no program {name(program)}. Until it is installed or on the PATH, or its name "
    return Diagnosis("no_program", text + "is mended, no edit or retry can make it run.", "check_environment")


def silent_debug_output(since: int, call: Call) -> Diagnosis | None:
    files = call.files().items()
    printing = [
        name(path) for path, file in files if file.printed_at == file.edited_at > since and not file.is_own
    ]
    if not printing or call.activity.repaired_at > call.activity.probed_at:
        return None
    text = f"The debug output added to {listing(printing)} did not appear, so those lines did not run"
    return Diagnosis("not_run", text + ": they are not reached, or another copy of the file is loaded.")


def _no_package(error: str) -> Diagnosis | None:
    if not (package := unfetchable_package(error)):
        return None
    text = f"The registry in use has no package {name(package)} in the version asked for"
    return Diagnosis("no_package", text + ", or cannot be reached.", "check_environment")


def _hang(tracked: OpenFailure, call: Call) -> Diagnosis:
    if tracked.began_after:
        text = f"The command ended in time until {_edits(tracked)}, so it probably hangs in that new code."
    else:
        text = f"The command runs {name(call.own_script or '')}, which this session wrote. It may be waiting "
        text += "for input, or for a server, thread or loop that never ends."
    return Diagnosis("hang", text, "change_approach")


def _first_failed_after(tracked: OpenFailure) -> Diagnosis | None:
    if not tracked.began_after:
        return None
    return Diagnosis("began_after", f"The same command did not fail until {_edits(tracked)}.")


def _edits(tracked: OpenFailure) -> str:
    places = [
        f"{name(path)} ({span(*lines)} then)" if lines else name(path) for path, lines in tracked.began_after
    ]
    return f"the edit{'s' * (len(places) > 1)} of {listing(places)}"


def _own_script(tracked: OpenFailure, failure: Failure, script: str, call: Call) -> Diagnosis | None:
    is_touched = any(file.edited_at and is_same_file(p, tracked.path) for p, file in call.files().items())
    if (
        is_touched
        or not tracked.path
        or tracked.likeness == ASSERTION
        or not is_refusal_of_script(failure, call)
    ):
        return None
    lines = [frame.line for frame in failure.stack if frame.line and is_same_file(frame.path, script)]
    text = "Only files that this session wrote have changed since this error began, and it is raised in "
    text += f"code that no edit has touched. The obstacle is probably how {name(script)} sets up or calls it"
    return Diagnosis(
        "own_script", text + (f", at or before its line {lines[-1]}." if lines else "."), "change_approach"
    )
