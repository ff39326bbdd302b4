"""Retry hints: each failed attempt's error, worded for the next attempt."""

from loopwatch.detectors.context import Context
from loopwatch.detectors.memory.scopes import learned_level
from loopwatch.detectors.stuck.line_history import LINE_HISTORIES, MAX_CODE_CHARS, PacketDigest, digest_packet
from loopwatch.events.inputs import Envelope, ErrorPacket, Event
from loopwatch.events.outputs import Delta, PreviousError, RetryHint


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, Envelope) or event.failure is None:
        return
    digest = digest_packet(event.failure)
    # Kept with the session's histories, which a pass clears: one stored value serves both detectors.
    histories = context.state.edit(LINE_HISTORIES, event.header.session_id)
    previous, histories.last_error = histories.last_error, digest.error
    delta: Delta = "first" if previous is None else "same_error" if previous == digest.error else "mutated"
    context.emit(
        RetryHint(
            rebanker_previous=_previous_error(event.failure, digest),
            delta=delta,
            start_with_scope=learned_level(context.state, digest.error),
        )
    )


def _previous_error(failure: ErrorPacket, digest: PacketDigest) -> PreviousError:
    place = ""
    if failure.line is not None:
        place = f" at line {failure.line}" + ("" if failure.column is None else f", column {failure.column}")
    return PreviousError(
        file=failure.file,
        line=failure.line,
        column=failure.column,
        error_code=digest.code,
        error_message=digest.message,
        severity=failure.severity and failure.severity[:MAX_CODE_CHARS],
        hint=f"Previous patch failed{place}: {digest.wording}",
    )
