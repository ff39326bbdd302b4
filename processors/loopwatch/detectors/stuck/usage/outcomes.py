"""What a check's run came to. An exit code of 0 is no pass, and many failures name no line."""

import re
from typing import NamedTuple

from loopwatch.analysis.commands import Command
from loopwatch.analysis.failures import Failure, error_identity, is_environmental, read_failures
from loopwatch.analysis.failures.identity import without_colour
from loopwatch.events.inputs import ToolUse

# The `tool` of a failure that only the exit code or the last lines show.
UNREAD = "unread"

_TAIL_CHARS = 2000
_TAIL_LINES = 5
_TIMEOUT_EXIT_CODE = 124
_TIMED_OUT = re.compile(
    r"\b(?:command|tests?|process|script|run|execution)\b[^\n]{0,40}timed out", re.IGNORECASE
)
_FAILING_SUMMARY = re.compile(
    r"\b[1-9]\d{0,5} (?:failed|failing|errors?)\b|^\W{0,8}(?:BUILD )?FAIL", re.MULTILINE
)
_ERROR_WORD = re.compile(r"error|fail|fatal|cannot|could ?n|unable|refused|unavailable", re.IGNORECASE)


class Outcome(NamedTuple):
    failures: list[Failure]
    # With neither failures nor this, the run says nothing.
    passed: bool = False


def read_outcome(event: ToolUse, command: Command) -> Outcome:
    text = "\n".join(filter(None, (event.output, event.error)))
    if failures := read_failures(text, event.header.root):
        return Outcome(failures)
    lines = [line.strip() for line in without_colour(text[-_TAIL_CHARS:]).split("\n") if line.strip()]
    lines = lines[-_TAIL_LINES:]
    has_failed = bool(event.exit_code or (event.exit_code is None and event.error))
    if event.exit_code == _TIMEOUT_EXIT_CODE or (
        event.exit_code != 0 and _TIMED_OUT.search("\n".join(lines[-2:]))
    ):
        return Outcome([_unread("The command timed out", repr(command.checks), environmental=True)])
    for line in reversed(lines):
        if (has_failed or _ERROR_WORD.search(line)) and is_environmental(line):
            return Outcome([_unread(line, line, environmental=True)])
    tail = "\n".join(lines)
    if has_failed or _FAILING_SUMMARY.search(tail):
        telling = next(filter(_ERROR_WORD.search, reversed(lines)), lines[-1] if lines else None)
        message = telling or f"Exit code {event.exit_code}, with no output"
        return Outcome([_unread(message, f"{event.exit_code} {tail[-800:]} {command.checks}")])
    return Outcome([], passed=event.exit_code == 0 or event.output is not None)


def _unread(message: str, identifying: str, environmental: bool = False) -> Failure:
    identity = error_identity(None, identifying)
    return Failure(UNREAD, None, None, None, None, message, None, (), identity, environmental)
