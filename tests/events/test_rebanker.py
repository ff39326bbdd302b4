import hashlib
import json

import pytest

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.decode import Fallbacks, decode_event
from tests.driver import failure

ENVELOPE = failure(line=7, source="x = 1\n")
CONTENT = {"type": "patch_envelope", "envelope": ENVELOPE}
PACKET = {"line": 7, "message": "café", "code": "E1", "severity": {"label": "ERROR", "score": 0.6}}
AS_PYTHON_HASHES = r'{"code":"E1","line":7,"message":"caf\u00e9","severity":{"label":"ERROR","score":0.6}}'
AS_TYPESCRIPT_HASHES = '{"code":"E1","line":7,"message":"café","severity":{}}'


def decode(record):
    return decode_event(record, Fallbacks(session_id="unnamed", event_id="e", timestamp_s=0))


def hashed(packet, text):
    return {"metadata": {"rebanker_raw": packet, "rebanker_hash": hashlib.sha256(text.encode()).hexdigest()}}


@pytest.mark.parametrize(
    "record",
    [
        ENVELOPE | {"session_id": "s", "success": True},
        {"action": "PROMOTE", "envelope": ENVELOPE | {"session_id": "s"}, "extras": {}},
        {"action": "RETRY", "envelope": ENVELOPE | {"session_id": "inner"}, "session_id": "s"},
        {"session": "s", "role": "tool", "content": CONTENT},
        {"session": "s", "role": "tool", "content": json.dumps(CONTENT)},
        {"meta": {"threadId": "s"}, "content": CONTENT},
        {"session": "s", "message": {"role": "tool", "content": CONTENT}},
    ],
)
def test_every_wrapping_gives_the_same_envelope(record):
    assert decode(record) == decode(ENVELOPE | {"session_id": "s"})
    assert decode(record).failure.line == 7


@pytest.mark.parametrize(
    "content", ["try again", "what is a patch_envelope?", {"type": "attempt.start"}, [{"text": "hi"}], None]
)
def test_other_chat_records_are_skipped(content):
    assert decode({"session": "s", "role": "user", "content": content}) is None


@pytest.mark.parametrize(
    "record",
    [
        ENVELOPE | {"envelope": None},
        {"content": ENVELOPE | {"type": "patch_envelope"}},
        {"content": CONTENT | {"envelope": {"action": "RETRY", "envelope": ENVELOPE}}},
    ],
)
def test_a_wrapper_too_few_or_too_many_loses_nothing(record):
    assert decode(record) == decode(ENVELOPE)


def test_a_chat_record_lends_its_time():
    assert decode({"content": CONTENT, "ts": 1_700_000_000_500}).header.timestamp_s == 1_700_000_000.5


@pytest.mark.parametrize("text", [AS_PYTHON_HASHES, AS_TYPESCRIPT_HASHES])
def test_either_emitters_hash_is_accepted(text):
    assert decode(hashed(PACKET, text)).failure.message == "café"


@pytest.mark.parametrize("text", [AS_PYTHON_HASHES, AS_TYPESCRIPT_HASHES])
def test_a_changed_packet_is_refused(text):
    with pytest.raises(BadInputError) as raised:
        decode(hashed(PACKET | {"line": 8}, text))
    assert raised.value.cause is Cause.HASH_MISMATCH
