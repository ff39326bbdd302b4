"""A caller's event to the record that Kafka gets. It is checked as the processor will check it."""

import json
import os
import time
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import ToolUse
from loopwatch.events.json_codec import MAX_DEPTH, MAX_RECORD_BYTES, parse_object
from loopwatch.events.timestamps import to_datetime


class EncodedEvent(NamedTuple):
    event_id: str
    project: str
    value: bytes


def encode_event(event: Mapping[str, Any], require_actor: bool) -> EncodedEvent:
    if not isinstance(event, Mapping):
        raise BadInputError(Cause.NOT_AN_OBJECT, f"an event is a dict, not a {type(event).__name__}")
    record = parse_object(_as_json(event))
    now_s = time.time()
    decoded = decode_event(record, Fallbacks(session_id=None, event_id=uuid.uuid4().hex, timestamp_s=now_s))
    if decoded is None:
        raise BadInputError(Cause.WRONG_TYPE, "it has no `tool`, and its `content` is no patch envelope")
    if require_actor and isinstance(decoded, ToolUse) and record.get("actor") is None:
        raise BadInputError(Cause.WRONG_TYPE, "tool usage needs an `actor`: agent, user, tool or unknown")
    header = decoded.header
    record["event_id"] = header.event_id
    if header.timestamp_s == now_s:
        record["timestamp"] = to_datetime(now_s)
    value = orjson.dumps(record)
    if len(value) > MAX_RECORD_BYTES:
        raise BadInputError(Cause.TOO_LARGE, f"{len(value)} bytes; the limit is {MAX_RECORD_BYTES}")
    return EncodedEvent(header.event_id, header.project, value)


def _as_json(event: Mapping[str, Any]) -> bytes:
    try:
        return orjson.dumps(event, default=_plain)
    except TypeError:
        pass  # The standard library also takes half characters and numbers as keys, and names the cause.
    try:
        return json.dumps(event, default=_plain).encode()
    except RecursionError:
        raise BadInputError(Cause.TOO_DEEP, f"nested more than {MAX_DEPTH} levels deep") from None
    except (TypeError, ValueError) as error:
        raise BadInputError(Cause.NOT_JSON, str(error)) from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime):
        return value.isoformat()
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")
