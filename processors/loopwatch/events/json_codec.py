"""Bytes to a JSON object, within the limits on size and depth."""

import codecs
import json
import re
from typing import Any

import orjson

from loopwatch.events.bad_input import BadInputError, Cause

Json = dict[str, Any]

MAX_RECORD_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 100

_SHORT_BYTES = 8000
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_object(raw: bytes, max_bytes: int = MAX_RECORD_BYTES) -> Json:
    if len(raw) > max_bytes:
        raise BadInputError(Cause.TOO_LARGE, f"{len(raw)} bytes; the limit is {max_bytes}")
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        value = _parse_leniently(raw, error)
    if not isinstance(value, dict):
        raise BadInputError(Cause.NOT_AN_OBJECT, f"expected a JSON object, got {_json_type(value)}")
    # Counting brackets spares a short record the walk. A long one is mostly text, and quicker to walk.
    if (len(raw) > _SHORT_BYTES or raw.count(b"{") + raw.count(b"[") > MAX_DEPTH) and _is_too_deep(value):
        raise _too_deep()
    return value


def _parse_leniently(raw: bytes, refusal: orjson.JSONDecodeError) -> object:
    """Accept a byte-order mark, and the half characters left when a publisher cuts UTF-16 text."""
    try:
        value = json.loads(raw.removeprefix(codecs.BOM_UTF8).decode())
        if _is_too_deep(value):
            raise _too_deep()
        return orjson.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise _too_deep() from None
    except UnicodeDecodeError as error:
        raise BadInputError(Cause.NOT_JSON, f"not UTF-8 at byte {error.start}") from None
    except ValueError:
        raise BadInputError(Cause.NOT_JSON, f"{refusal.msg} at character {refusal.pos}") from None


def _is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def _too_deep() -> BadInputError:
    return BadInputError(Cause.TOO_DEEP, f"nested more than {MAX_DEPTH} levels deep")


def _json_type(value: object) -> str:
    names = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")
