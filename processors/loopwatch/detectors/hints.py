"""Retry hints: each failed attempt's error, worded for the next attempt."""

from msgspec import Struct

from loopwatch.detectors.context import Context
from loopwatch.events.inputs import Envelope, ErrorPacket
from loopwatch.events.outputs import Delta, PreviousError, RetryHint
from loopwatch.state.table import Table

MAX_MESSAGE_CHARS = 4000


class LastError(Struct):
    code: str | None = None
    message: str = ""


LAST_ERRORS = Table("last-errors", LastError)


def observe(event: Envelope, context: Context) -> None:
    session_id, failure = event.header.session_id, event.failure
    if event.passed:
        context.state.put(LAST_ERRORS, session_id, value=None)
    if failure is None:
        return
    error = LastError(failure.code, failure.message[:MAX_MESSAGE_CHARS])
    previous = context.state.get(LAST_ERRORS, session_id)
    delta: Delta = "first" if previous is None else "same_error" if previous == error else "mutated"
    context.state.put(LAST_ERRORS, session_id, value=error)
    context.emit(RetryHint(rebanker_previous=_previous_error(failure, error.message), delta=delta))


def _previous_error(failure: ErrorPacket, message: str) -> PreviousError:
    place = ""
    if failure.line is not None:
        place = f" at line {failure.line}" + ("" if failure.column is None else f", column {failure.column}")
    return PreviousError(
        file=failure.file,
        line=failure.line,
        column=failure.column,
        error_code=failure.code,
        error_message=message,
        severity=failure.severity,
        hint=f"Previous patch failed{place}: {message or failure.code or 'no message'}",
    )
