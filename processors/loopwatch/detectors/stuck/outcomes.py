"""What a check's run came to. An exit code of 0 is no pass, and many failures name no line."""

import re
from typing import NamedTuple

from loopwatch.analysis.commands import Check, Command, read_command
from loopwatch.analysis.cues import Cues
from loopwatch.analysis.failures import Failure, error_identity, is_environmental, read_failures
from loopwatch.analysis.failures.environment import missing_program
from loopwatch.analysis.failures.identity import without_colour
from loopwatch.events.inputs import ToolUse

TIMED_OUT = "The command timed out"

_UNREAD = "unread"
_TAIL_LINES = 5
_TAIL_CHARS = 20_000
_TIMEOUT_EXIT_CODE = 124
# The shell's codes for a program that it cannot run or cannot find.
_NOT_STARTED_EXIT_CODES = (126, 127)
_TIMED_OUT = re.compile(
    r"\b(?:command|tests?|process|script|run|execution)\b[^\n]{0,40}timed out", re.IGNORECASE
)
_FAILING_SUMMARY = re.compile(
    r"\b[1-9]\d{0,5} (?:failed|failing|errors?)\b|^\W{0,8}(?:BUILD )?FAIL", re.MULTILINE
)
# Status commands exit with an error until what they watch is done.
_STILL_WORKING = re.compile(
    r"\b(?:pending|in.progress|still running|queued|not (?:yet )?ready|starting|waiting)\b", re.I
)
_ERROR_WORDS = Cues(
    (
        *("error", "fail", "fatal", "cannot", "could n", "couldn", "unable", "refused"),
        *("unavailable", "bad gateway", "gateway time", "too many", "no space"),
    )
)
_SUCCEEDED = re.compile(r"\b(?:succeeded|(?:completed|finished|built) successfully)\b", re.IGNORECASE)
_NOTHING_RAN = re.compile(r"\bno tests? (?:ran|found|files found)|^Ran 0 tests", re.IGNORECASE | re.MULTILINE)
_PASSING_WORD = re.compile(r"\b(?:pass(?:ed|ing)?|ok|success\w*|0 fail\w+)\b|[✓✔]", re.IGNORECASE)


class Outcome(NamedTuple):
    failures: list[Failure]
    # With neither failures nor this, the run says nothing.
    passed: bool = False


_latest: list[tuple[ToolUse, tuple[Command, Outcome]]] = []


def outcome_of(event: ToolUse) -> tuple[Command, Outcome]:
    """What a call's command does, and what its checks came to."""
    if event.tool != "Bash":
        return Command(), Outcome([])
    # Several detectors ask about each event. They share the answer, so none may change it.
    for asked, answer in _latest:
        if asked is event:
            return answer
    command = read_command(event.command, event.header.root) if event.command else Command([Check("")])
    answer = command, read_outcome(event, command) if command.checks else Outcome([])
    _latest[:] = [(event, answer)]
    return answer


def read_outcome(event: ToolUse, command: Command) -> Outcome:
    text = "\n".join(filter(None, (event.output, event.error)))
    if failures := read_failures(text, event.header.root):
        return Outcome([], passed=True) if _were_handled(text, event, command) else Outcome(failures)
    lines = _last_lines(text)
    has_failed = bool(event.exit_code or (event.exit_code is None and event.error))
    if command.hides_exit_code and not lines:
        # As when `grep` finds no error to show.
        has_failed = False
    is_unstarted = event.exit_code in _NOT_STARTED_EXIT_CODES or any(map(missing_program, lines[-1:]))
    if is_unstarted and (complaint := _complaint_of_shell(lines, command)):
        return Outcome([_unread(complaint, complaint, environmental=True)])
    if event.exit_code == _TIMEOUT_EXIT_CODE or (
        event.exit_code != 0 and _TIMED_OUT.search("\n".join(lines[-2:]))
    ):
        return Outcome([_unread(TIMED_OUT, repr(command.checks), environmental=True)])
    if outage := _outage(lines if has_failed else list(filter(_has_error_word, lines))):
        return Outcome([outage])
    tail = "\n".join(lines)
    if has_failed and _STILL_WORKING.search(tail) and not _has_error_word(tail):
        return Outcome([])
    if has_failed or _FAILING_SUMMARY.search(tail):
        telling = next(filter(_has_error_word, reversed(lines)), lines[-1] if lines else None)
        message = telling or f"Exit code {event.exit_code}, with no output"
        return Outcome([_unread(message, f"{event.exit_code} {tail[-800:]} {command.checks}")])
    has_ended = event.exit_code == 0 or event.output is not None
    return Outcome([], passed=has_ended and _shows_verdict(text[-_TAIL_CHARS:], tail, command))


def _has_error_word(text: str) -> bool:
    return bool(_ERROR_WORDS.found_in(text.lower()))


def _were_handled(text: str, event: ToolUse, command: Command) -> bool:
    """A program may log an error that it copes with, and then say that it has done its job."""
    if event.exit_code != 0 or command.hides_exit_code or command.checks[-1].is_test_or_build:
        return False
    ending = "\n".join(_last_lines(text)[-2:])
    return bool(_SUCCEEDED.search(ending)) and not _has_error_word(ending)


def is_unread(outcome: Outcome) -> bool:
    """It failed in words of its own, as a script does that checks something and exits with 1."""
    return any(failure.tool == _UNREAD and not failure.environmental for failure in outcome.failures)


def read_outage(event: ToolUse) -> Failure | None:
    """For calls that are no checks: any of them can meet a full disk or a service that is down."""
    text = event.error or (event.output if event.exit_code else None)
    return _outage(_last_lines(text)) if text else None


def _complaint_of_shell(lines: list[str], command: Command) -> str | None:
    """About the check's own program. A command that a script does not find may be that script's bug."""
    programs = [f"{check.program.partition(' ')[0]}: " for check in command.checks if check.program]
    about = (line for line in lines for name in programs if name in line and f"{name}line " not in line)
    return next(about, None)


def _shows_verdict(text: str, tail: str, command: Command) -> bool:
    """Whether the lack of a failure means a pass. Behind `| head` or `> log; echo`, it need not."""
    if command.hides_exit_code and (command.hides_output or command.checks[-1].runs_tests):
        return bool(_PASSING_WORD.search(without_colour(text)))
    return not _NOTHING_RAN.search(tail)


def _outage(lines: list[str]) -> Failure | None:
    line = next(filter(is_environmental, reversed(lines)), None)
    return _unread(line, line, environmental=True) if line else None


def _last_lines(text: str) -> list[str]:
    lines = (
        without_colour(line).strip()
        for line in text.rstrip()[-_TAIL_CHARS:].rsplit("\n", 2 * _TAIL_LINES)[-2 * _TAIL_LINES :]
    )
    return list(filter(None, lines))[-_TAIL_LINES:]


def _unread(message: str, identifying: str, environmental: bool = False) -> Failure:
    identity = error_identity(None, identifying)
    return Failure(_UNREAD, None, None, None, None, message, None, (), identity, environmental)
