import copy
import time
from datetime import UTC, datetime
from pathlib import PurePosixPath

import orjson
import pytest

from loopwatch import BadInputError
from loopwatch.client.encoding import encode_event
from loopwatch.events.timestamps import parse_timestamp

PROMPT = {"tool": "Prompt", "actor": "user", "session_id": "s", "text": "go"}


def sent(event):
    return orjson.loads(encode_event(event, require_actor=True).value)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def test_id_and_time_are_filled_in_on_a_copy():
    event = copy.deepcopy(PROMPT)
    first, second = sent(event), sent(event)

    assert event == PROMPT
    assert first["event_id"] != second["event_id"]
    assert abs(parse_timestamp(first["timestamp"]) - time.time()) < 60


def test_a_wrapped_envelope_keeps_its_own_id_time_and_project():
    envelope = {"session_id": "s", "project": "p", "event_id": "e", "timestamp": 0}

    encoded = encode_event({"envelope": envelope}, require_actor=True)

    assert encoded[:2] == ("e", "p")
    assert "timestamp" not in orjson.loads(encoded.value)


def test_the_session_stands_in_for_the_project():
    assert encode_event(PROMPT, require_actor=True).project == "s"


@pytest.mark.parametrize(("text", "expected"), [("é", "é"), ("cut \ud83d", "cut \ufffd")])
def test_paths_times_and_half_characters_are_taken(text, expected):
    moment = datetime(2025, 1, 2, tzinfo=UTC)

    record = sent(PROMPT | {"text": text, "root": PurePosixPath("/repo"), "timestamp": moment})

    assert (record["text"], record["root"]) == (expected, "/repo")
    assert parse_timestamp(record["timestamp"]) == moment.timestamp()


def test_actor_may_be_left_out_on_request():
    assert b"actor" not in encode_event({"tool": "Bash", "session_id": "s"}, require_actor=False).value


@pytest.mark.parametrize(
    ("event", "complaint"),
    [
        ("{}", "not a str"),
        (PROMPT | {"actor": None}, "needs an `actor`"),
        (PROMPT | {"actor": "robot"}, "robot"),
        (PROMPT | {"session_id": None}, "session_id"),
        (PROMPT | {"turn_number": "3"}, "turn_number"),
        (PROMPT | {"timestamp": "yesterday"}, "timestamp"),
        (PROMPT | {"text": b"go"}, "type bytes"),
        (PROMPT | {"text": "x" * (4 * 2**20 - 80)}, "too_large"),
        (PROMPT | {"input": nested(200)}, "too_deep"),
        (PROMPT | {"input": nested(5000)}, "too_deep"),
        ({"session": "s", "content": "hello"}, "no patch envelope"),
        (
            {"session_id": "s", "metadata": {"rebanker_raw": {"line": 1}, "rebanker_hash": "0"}},
            "hash_mismatch",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(event, complaint):
    with pytest.raises(BadInputError, match=complaint):
        sent(event)
