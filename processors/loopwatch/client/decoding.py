"""An output record to its type, also when a later release wrote it."""

from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec
import orjson

from loopwatch.events.outputs import Ack, Output

_OUTPUT_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(Output)}
_OUTPUTS = msgspec.json.Decoder(Output)
_ACKS = msgspec.json.Decoder(Ack)


def decode_ack(value: bytes) -> Ack:
    return _ACKS.decode(value)


def decode_output(value: bytes) -> Output | None:
    """Return None for a `type` that this release does not know. Raise ValueError for what is no output."""
    output: Output
    try:
        output = _OUTPUTS.decode(value)
    except msgspec.ValidationError:
        record = orjson.loads(value)
        if not (isinstance(record, dict) and isinstance(record.get("type"), str)):
            raise
        if record["type"] not in _OUTPUT_TYPES:
            return None
        try:
            output = _with_open_choices(record, _OUTPUT_TYPES[record["type"]])
        except TypeError as error:
            raise ValueError(str(error)) from None
    return output


def _with_open_choices(value: Any, annotation: Any) -> Any:
    """Like `msgspec.convert`, but a new `kind`, `strategy` or `pattern` comes through as its text."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return msgspec.convert(value, str)
    if origin in (Union, UnionType) and value is not None:
        return _with_open_choices(value, arguments[0])
    if origin is list and isinstance(value, list):
        return [_with_open_choices(item, arguments[0]) for item in value]
    if isinstance(value, dict) and origin is None and issubclass(annotation, msgspec.Struct):
        given = (field for field in msgspec.structs.fields(annotation) if field.name in value)
        return annotation(
            **{field.name: _with_open_choices(value[field.name], field.type) for field in given}
        )
    return msgspec.convert(value, annotation)
