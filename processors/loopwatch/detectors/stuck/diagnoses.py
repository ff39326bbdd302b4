"""The obstacle behind a failing command, where the events show it. The first that fits is told."""

import re
from posixpath import basename

from loopwatch.analysis.failures import Failure, is_library
from loopwatch.analysis.failures.environment import missing_program, unfetchable_package
from loopwatch.analysis.quoting import listing
from loopwatch.detectors.stuck import wrong_copy
from loopwatch.detectors.stuck.activity import Call, digest, is_same_file
from loopwatch.detectors.stuck.advice import Diagnosis, name, span
from loopwatch.detectors.stuck.command_history import (
    ASSERTION,
    SYNTAX,
    OpenFailure,
    is_refusal_of_script,
    may_hang_in,
)
from loopwatch.detectors.stuck.outcomes import TIMED_OUT, is_unread

_LAST_CHARS = 400
_MAX_NAMED_FILES = 4
_SHORT_STACK = 2
_SERVING = re.compile(
    r"(?:start\w++|quit|running)\b.{0,30}\bserver|\b(?:listening|serving|running) (?:on|at|http)"
    r"|\b(?:ctrl|control)[+-]c\b|watching for|waiting for (?:file )?changes",
    re.IGNORECASE,
)
_PROMPTING = re.compile(r"(?:\(Pdb\)|>>>|\[y/n\]|\(y/n\)|password)\W{0,3}$", re.IGNORECASE)
_NO_PATH = re.compile(r"no such file|(?:file|directory|path) (?:not found|does not exist)", re.IGNORECASE)
_NO_PROXY = re.compile(r"(?:connect to|resolve) proxy|proxyconnect", re.IGNORECASE)
_CATCHES = re.compile(r"\b(?:except|catch|rescue)\b")
_SHOWS_STACK = re.compile(r"traceback|\.stack\b|StackTrace|backtrace|\.exception\(")


def diagnose(tracked: OpenFailure, failure: Failure, call: Call) -> Diagnosis | None:
    if failure.message == TIMED_OUT and (waiting := _never_ends(call)):
        return waiting
    if tracked.is_environmental:
        missing = no_program(missing_program(failure.message)) or _no_package(failure.message)
        return missing or (_too_slow(call) if failure.message == TIMED_OUT else _proxy(failure.message))
    if is_unread(call.outcome) and (missing := no_program(missing_program(_ending(call)))):
        # A name that a script does not find may be that script's own typo.
        return missing._replace(strategy=None)
    if failure.message == TIMED_OUT:
        return _hang(tracked, call)
    edited = call.code_edited_since(tracked.started_at)
    if missing := _missing_input(tracked, failure, call):
        return missing
    if not edited and call.own_script:
        own_fault = _first_failed_after(tracked) or _own_script(tracked, failure, call.own_script, call)
        return (
            own_fault
            or wrong_copy.diagnosis(call)
            or _caught(failure, call)
            or _untouched(tracked, failure, call)
        )
    is_reworded = tracked.predates_edits and call.activity.probe_written_at > tracked.started_at
    if (
        is_reworded
        and call.own_script
        and (own_fault := _own_script(tracked, failure, call.own_script, call))
    ):
        return own_fault
    # A stack that enters the edited package shows for itself which copy ran.
    packages = {f"/{path.partition('/')[0]}/" for path in edited if "/" in path}
    is_blind = all(
        call.is_own(path) or (call.own_script and not any(package in f"/{path}" for package in packages))
        for path, _ in failure.frames
    )
    return (
        wrong_copy.diagnosis(call)
        or wrong_copy.stale_build(edited, call)
        or _first_failed_after(tracked)
        or without_effect(edited if is_blind else [], tracked.started_at, call, is_same_output=False)
        or _caught(failure, call)
        or _off_the_stack(edited, tracked, failure)
    )


def _missing_input(tracked: OpenFailure, failure: Failure, call: Call) -> Diagnosis | None:
    """Any copy of the code fails alike on a missing input. What the script opens may be the code's output."""
    message, script = failure.message[:_LAST_CHARS], call.own_script
    if not (script and tracked.predates_edits and _NO_PATH.search(message)) or call.is_own(failure.path):
        return None
    path, source = message.rpartition(": ")[2].strip("'\". "), wrong_copy.source_of_script(call)
    last = path.rpartition("/")[2]
    if failure.code in call.activity.reported_errors or not last or last not in source:
        return None
    text = f"{name(path)} was missing before any edit of the project's code. "
    text += f"The obstacle is probably how {name(script)} makes or names that path."
    if "symlink" in source:
        text += " A link's relative target starts at the link's own folder, not at the current one."
    return Diagnosis("own_script", text, "change_approach")


def _is_crash(tracked: OpenFailure, failure: Failure) -> bool:
    """Only then does the stack say where to look. That of an assertion never holds the code under test."""
    return len(failure.stack) > _SHORT_STACK and tracked.likeness not in (ASSERTION, SYNTAX)


def _off_the_stack(edited: list[str], tracked: OpenFailure, failure: Failure) -> Diagnosis | None:
    names = {basename(frame.path) for frame in failure.stack}
    if not (edited and _is_crash(tracked, failure)) or any(basename(path) in names for path in edited):
        return None
    text = f"The stack shows no line of {listing([name(path) for path in edited[-_MAX_NAMED_FILES:]])}. "
    text += "Edits there can affect this error only through what that code returns or sets up beforehand."
    return Diagnosis("off_stack", text)


def _untouched(tracked: OpenFailure, failure: Failure, call: Call) -> Diagnosis | None:
    """The script may be showing the very bug, while the agent goes on changing the script."""
    if not _is_crash(tracked, failure) or call.code_edited_since(0) or "" in call.activity.edited:
        return None
    frame = failure.stack[-1]
    if call.is_own(frame.path) or is_library(frame.path) or not frame.line:
        return None
    text = "So far only files that this session wrote have been edited. The error is raised in other code, "
    return Diagnosis("untouched", text + f"at line {frame.line} of {name(frame.path, 200)}.")


def without_effect(edited: list[str], since: int, call: Call, *, is_same_output: bool) -> Diagnosis | None:
    """Signs that the edited code does not run, short of a path that proves it."""
    silent, suspected = _silent_debug_output(since, call, is_same_output), wrong_copy.suspicion(edited, call)
    if silent and suspected:
        return Diagnosis(silent.name, f"{silent.text} {suspected.text}")
    if silent and not wrong_copy.is_ruled_out(call):
        return silent._replace(text=f"{silent.text} Either they are not reached, or another copy is loaded.")
    return silent or suspected


def no_program(program: str | None) -> Diagnosis | None:
    if not program:
        return None
    text = f"The shell finds no program {name(program)}. Until it is installed or on the PATH, or its name "
    return Diagnosis("no_program", text + "is mended, no edit or retry can make it run.", "check_environment")


def _silent_debug_output(since: int, call: Call, is_same_output: bool) -> Diagnosis | None:
    printing = {path: file.prints for path, file in call.files().items() if file.printed_at > since}
    has_words = any(text in prints for prints in printing.values() for text in wrong_copy.debug_words(call))
    if not (has_words or (printing and is_same_output)) or wrong_copy.shows_debug_output(call):
        return None
    # What follows the command in a pipe may have dropped it.
    if call.command.hides_exit_code:
        return None
    text = f"The debug output added to {listing([name(path) for path in printing])} did not appear. "
    return Diagnosis("not_run", text + "Unless it is captured or switched off, those lines did not run.")


def _caught(failure: Failure, call: Call) -> Diagnosis | None:
    if failure.path or failure.stack or is_unread(call.outcome) or not call.own_script:
        return None
    source = wrong_copy.source_of_script(call)
    if not _CATCHES.search(source) or _SHOWS_STACK.search(source):
        return None
    text = f"No run has shown where this error is raised: {name(call.own_script)} catches errors and prints "
    return Diagnosis("caught", text + "only their text. The stack trace would name the code that fails.")


def _ending(call: Call) -> str:
    return (call.event.output or call.event.error or "").rstrip()[-_LAST_CHARS:]


def _too_slow(call: Call) -> Diagnosis | None:
    if not call.command.checks or digest(repr(call.command.checks)) in call.activity.finished:
        return None
    text = (
        "No run of this command has been seen to end, so it may need more time than it is given, or wait for "
    )
    text += "a service. A longer limit or a run of a smaller part would tell these from a hang in the code."
    return Diagnosis("too_slow", text, "check_environment")


def _never_ends(call: Call) -> Diagnosis | None:
    ending = _ending(call)
    if _PROMPTING.search(ending):
        text = "The output ends in a prompt, so the command is waiting for input and is not slow."
    elif _SERVING.search("\n".join(ending.split("\n")[-3:])):
        text = "The output ends with the start of a server or watcher, which runs until it is stopped. "
        text += "In the foreground it will time out whatever the code does; in the background it would not."
    else:
        return None
    return Diagnosis("never_ends", text, "change_approach")


def _no_package(error: str) -> Diagnosis | None:
    if not (package := unfetchable_package(error)):
        return None
    text = f"The registry in use has no package {name(package)} in the version asked for"
    return Diagnosis("no_package", text + ", or cannot be reached.", "check_environment")


def _proxy(error: str) -> Diagnosis | None:
    if not _NO_PROXY.search(error):
        return None
    text = "The connection that fails is to a proxy, not to the host that was asked for. A proxy is usually "
    text += "set by `http_proxy` or `https_proxy`, and is skipped for the hosts in `no_proxy`."
    return Diagnosis("proxy", text, "check_environment")


def _hang(tracked: OpenFailure, call: Call) -> Diagnosis | None:
    if tracked.began_after:
        text = f"The command ended in time until {_edits(tracked)}, so it probably hangs in that new code."
    elif paths := may_hang_in(call):
        text = (
            f"The edits of {listing([name(path) for path in paths])} added a loop or a wait, and the command "
        )
        text += "has not ended since, so it probably hangs in that new code."
    elif call.own_script:
        text = f"The command runs {name(call.own_script)}, which this session wrote. It may be waiting "
        text += "for input, or for a server, thread or loop that never ends."
    else:
        return None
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
    # An error that is raised in the file being mended is likely to be the bug itself.
    is_touched = any(is_same_file(path, tracked.path) for path in call.code_edited_since(0))
    if (
        is_touched
        or not tracked.path
        or call.is_own(tracked.path)
        or tracked.likeness == ASSERTION
        or not is_refusal_of_script(failure, call)
    ):
        return None
    lines = [frame.line for frame in failure.stack if frame.line and is_same_file(frame.path, script)]
    if call.code_edited_since(tracked.started_at):
        text = "This error was there before any edit of the project's code, and it is raised on purpose."
    else:
        text = "Only files that this session wrote have changed since this error began, and it is raised in "
        text += "code that no edit has touched."
    text += f" The obstacle is probably how {name(script)} sets up or calls that code"
    return Diagnosis(
        "own_script", text + (f", at or before its line {lines[-1]}." if lines else "."), "change_approach"
    )
