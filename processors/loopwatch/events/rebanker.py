"""The wrappers and the packet hash of the ReBanker debugger."""

import hashlib
import json
from collections.abc import Iterator

import orjson

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import Json, parse_object
from loopwatch.events.wire import CommonFields


def unwrap(record: Json) -> Json | None:
    """Return the bare envelope with its wrappers' common fields, or None for other chat records."""
    if record.get("envelope") is not None:
        return _bare(record)
    message = record.get("message")
    if not (isinstance(message, dict) and "content" in message):
        message = record
    if "content" not in message or holds_packet(record):
        return record
    content = _chat_content(message["content"])
    if content is None:
        return None
    meta = message.get("meta") or record.get("meta")
    implied = {
        "session_id": record.get("session") or (meta.get("threadId") if isinstance(meta, dict) else None),
        "timestamp": message.get("timestamp", message.get("ts")),
    }
    return _bare(content) | _common_fields(implied) | _common_fields(record)


def holds_packet(record: Json) -> bool:
    metadata = record.get("metadata")
    return isinstance(metadata, dict) and ("rebanker_raw" in metadata or "rebanker_result" in metadata)


def _bare(wrapper: Json) -> Json:
    """A chat record's content may hold a whole `{action, envelope}` result, or be the envelope itself."""
    envelope = wrapper.get("envelope")
    if envelope is None and holds_packet(wrapper):
        return wrapper
    if not isinstance(envelope, dict):
        raise BadInputError(Cause.WRONG_TYPE, "`envelope` is not an object")
    return (envelope if envelope.get("envelope") is None else _bare(envelope)) | _common_fields(wrapper)


def _common_fields(record: Json) -> Json:
    return {name: record[name] for name in CommonFields.__struct_fields__ if record.get(name) is not None}


def _chat_content(content: object) -> Json | None:
    if isinstance(content, str) and "patch_envelope" in content:
        try:
            content = parse_object(content.encode())
        except BadInputError as error:
            if error.cause is Cause.TOO_DEEP:
                raise
            return None
    return content if isinstance(content, dict) and content.get("type") == "patch_envelope" else None


def check_packet_hash(packet: Json, stated: str) -> None:
    stated = stated.lower()
    if not any(hashlib.sha256(form).hexdigest() == stated for form in _hashed_forms(packet)):
        raise BadInputError(Cause.HASH_MISMATCH, "`rebanker_hash` is not the SHA-256 of the error packet")


def _hashed_forms(packet: Json) -> Iterator[bytes]:
    yield orjson.dumps(packet, option=orjson.OPT_SORT_KEYS)
    yield json.dumps(packet, sort_keys=True, separators=(",", ":")).encode()
    yield orjson.dumps(_keeping_keys(packet, packet), option=orjson.OPT_SORT_KEYS)


def _keeping_keys(value: object, allowed: Json) -> object:
    """The TypeScript emitter passes the packet's keys to JSON.stringify, which drops all others."""
    if isinstance(value, dict):
        return {key: _keeping_keys(item, allowed) for key, item in value.items() if key in allowed}
    if isinstance(value, list):
        return [_keeping_keys(item, allowed) for item in value]
    return value
