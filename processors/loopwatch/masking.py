"""Masks secrets in every text field of every output, whatever the detectors have already done.

Fields are found from the types, so a new one is masked without being listed. Detectors quote values
without the `PASSWORD =` that gives them away, so the secrets of the event and of the file that an
output is about are looked up first, and masked wherever they stand.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

from msgspec import Struct, inspect, structs

from loopwatch.analysis.secrets import mask_secrets, secret_values, secrets_quoted_in
from loopwatch.detectors.context import Context
from loopwatch.detectors.workspace.files import MAX_FILE_BYTES, file_content
from loopwatch.events.inputs import Envelope, Event, Proposal
from loopwatch.events.outputs import (
    Correction,
    KnownFix,
    Lesson,
    LoopStatus,
    Memory,
    Output,
    Recovered,
    RetryHint,
    Stuck,
)

# Consumers route and match by these, and publishers choose them.
UNMASKED_FIELDS = frozenset(
    {"id", "caused_by", "event_id", "stuck_id", "loop_id", "divergence_id", "session_id", "project"}
)
_MAX_REMEMBERED_CHARS = 1000

_S = TypeVar("_S", bound=Struct)


def masked_outputs(event: Event, context: Context) -> list[Output]:
    return [_masked_output(output, _known_secrets(output, event, context)) for output in context.outputs]


def _masked_output(output: Output, known: Sequence[str]) -> Output:
    if isinstance(output, Stuck) and output.cause and output.evidence and known:
        # A cause is its error without paths and numbers, and a secret with parts gone is not recognised.
        error = output.evidence[-1].message
        if (masked := mask_secrets(error, known)) != error:
            output = structs.replace(output, cause=masked)
    return _masked(output, known)


def _known_secrets(output: Output, event: Event, context: Context) -> Sequence[str]:
    if isinstance(output, RetryHint):
        # Every failed attempt gives a hint, so its source is not read whole.
        source = event.source if isinstance(event, Envelope) else None
        return secrets_quoted_in(output.rebanker_previous.error_message, source) if source else ()
    if isinstance(output, Lesson | Recovered | KnownFix | LoopStatus | Memory):
        # They quote nothing of this event.
        return ()
    path = output.file_path if isinstance(output, Correction) else output.file
    texts = dict.fromkeys(filter(None, _quotable_texts(event, context, path)))
    found = (secret_values(text[:MAX_FILE_BYTES]) for text in texts)
    return list(dict.fromkeys(value for values in found for value in values))


def _quotable_texts(event: Event, context: Context, path: str | None) -> Iterator[str | None]:
    if isinstance(event, Proposal):
        event = event.call
    if isinstance(event, Envelope):
        yield from (event.source, event.failure.message if event.failure else None)
    else:
        yield from (event.old_string, event.new_string, event.command, event.text)
        yield from (event.input, event.output, event.error)
    if change := context.change:
        yield from (change.known, change.before, change.after)
    if path:
        yield file_content(context.state, event.header.workspace, path)


def _masked(struct: _S, known: Sequence[str]) -> _S:
    """Return a copy where anything changes, as a detector may share a part with its state."""
    for name in _text_fields(type(struct)):
        value = getattr(struct, name)
        if value and (masked := _masked_value(value, known)) is not value and masked != value:
            struct = structs.replace(struct, **{name: masked})
    return struct


def _masked_value(value: Any, known: Sequence[str]) -> Any:
    if isinstance(value, str):
        return mask_secrets(value, known) if known or len(value) > _MAX_REMEMBERED_CHARS else _recall(value)
    if isinstance(value, list):
        return [_masked_value(item, known) for item in value]
    return _masked(value, known) if isinstance(value, Struct) else value


_recall = lru_cache(maxsize=4096)(mask_secrets)


@cache
def _text_fields(struct_type: type[Struct]) -> tuple[str, ...]:
    info = inspect.type_info(struct_type)
    assert isinstance(info, inspect.StructType)
    return tuple(f.name for f in info.fields if f.name not in UNMASKED_FIELDS and _may_hold_text(f.type))


def _may_hold_text(info: inspect.Type) -> bool:
    if isinstance(info, inspect.UnionType):
        return any(map(_may_hold_text, info.types))
    return isinstance(info, inspect.StrType | inspect.ListType | inspect.StructType)
