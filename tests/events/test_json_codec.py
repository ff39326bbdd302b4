import codecs

import pytest

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import MAX_DEPTH, MAX_RECORD_BYTES, parse_object


def nested(depth):
    return b'{"a":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def of_size(size):
    return b'{"a":"' + b"x" * (size - 8) + b'"}'


BAD = {
    "empty": (b"", Cause.NOT_JSON, "character 0"),
    "prose": (b"hello", Cause.NOT_JSON, "character 0"),
    "cut": (b'{"a": 1', Cause.NOT_JSON, "character 7"),
    "two objects": (b"{}{}", Cause.NOT_JSON, "character 2"),
    "NaN": (b'{"a": NaN}', Cause.NOT_JSON, "character 6"),
    "Latin-1": (b'{"a": "caf\xe9"}', Cause.NOT_JSON, "not UTF-8 at byte 10"),
    "array": (b"[{}]", Cause.NOT_AN_OBJECT, "an array"),
    "string": (b'"x"', Cause.NOT_AN_OBJECT, "a string"),
    "number": (b"1.5", Cause.NOT_AN_OBJECT, "a number"),
    "null": (b"null", Cause.NOT_AN_OBJECT, "null"),
    "boolean": (b"true", Cause.NOT_AN_OBJECT, "a boolean"),
    "large": (of_size(MAX_RECORD_BYTES + 1), Cause.TOO_LARGE, str(MAX_RECORD_BYTES)),
    "deep": (nested(MAX_DEPTH + 1), Cause.TOO_DEEP, str(MAX_DEPTH)),
    "deeper than any parser goes": (nested(200_000), Cause.TOO_DEEP, str(MAX_DEPTH)),
}


@pytest.mark.parametrize(("raw", "cause", "detail"), BAD.values(), ids=BAD)
def test_a_bad_record_names_its_cause(raw, cause, detail):
    with pytest.raises(BadInputError) as raised:
        parse_object(raw)
    assert raised.value.cause is cause
    assert detail in raised.value.detail


def test_a_record_may_reach_the_limits():
    assert len(parse_object(of_size(MAX_RECORD_BYTES))["a"]) == MAX_RECORD_BYTES - 8
    assert list(parse_object(nested(MAX_DEPTH))) == ["a"]


def test_brackets_in_text_or_side_by_side_are_not_depth():
    assert parse_object(b'{"a": "' + b"[" * 500 + b'"}') == {"a": "[" * 500}
    assert parse_object(b'{"a": [' + b"{}," * 500 + b"{}]}") == {"a": [{}] * 501}


def test_a_byte_order_mark_is_ignored():
    assert parse_object(codecs.BOM_UTF8 + b'{"a": 1}') == {"a": 1}


def test_half_a_character_is_replaced_and_whole_ones_stay():
    assert parse_object(rb'{"a": "\ud83d\ude00 \ud83d"}') == {"a": "😀 \ufffd"}
