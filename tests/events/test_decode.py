from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Envelope, ToolUse
from loopwatch.events.wire import EnvelopeRecord, Packet, ToolUsageRecord
from tests.driver import failure

FALLBACKS = Fallbacks(session_id="from-key", event_id="offset-7", timestamp_s=99.0)


def decode(record):
    return decode_event(record, FALLBACKS)


def with_packet(**packet):
    return decode({"metadata": {"rebanker_raw": packet}})


def test_missing_common_fields_fall_back():
    header = decode({"tool": "Bash", "unheard_of": [1]}).header
    assert (header.session_id, header.project, header.workspace) == ("from-key",) * 3
    assert (header.event_id, header.timestamp_s, header.ack) == ("offset-7", 99.0, False)
    assert not header.names_event_id
    assert not header.names_workspace


def test_stated_common_fields_win():
    stated = {"session_id": "s", "project": "p", "workspace": "w", "event_id": "e", "ack": True}
    header = decode(failure(timestamp=0, **stated)).header
    assert {name: getattr(header, name) for name in stated} == stated
    assert header.timestamp_s == 0
    assert header.names_event_id
    assert header.names_workspace


def test_a_record_of_no_session_is_bad():
    with pytest.raises(BadInputError) as raised:
        decode_event(failure(), Fallbacks(session_id=None, event_id="e", timestamp_s=0))
    assert raised.value.cause is Cause.NO_SESSION


@pytest.mark.parametrize(
    ("packet", "failed", "passed"),
    [
        ({"line": 3, "status": "clean"}, True, False),
        ({"code": "SYN.BRACKET", "status": "no_output"}, True, False),
        ({"line": 0}, True, False),
        ({"status": "clean"}, False, True),
        ({"status": "no_output", "line": None, "code": ""}, False, True),
        ({"status": "timeout", "message": "gave up"}, False, False),
        ({}, False, False),
    ],
)
def test_a_packet_fails_passes_or_says_nothing(packet, failed, passed):
    envelope = with_packet(**packet)
    assert (envelope.failure is not None, envelope.passed) == (failed, passed)


def test_a_packets_spellings_come_to_one():
    error = with_packet(
        file=".\\src\\a.ts", line=" 42", column=0, code=2304, severity={"label": "ERROR"}
    ).failure
    assert (error.file, error.path) == (".\\src\\a.ts", "src/a.ts")
    assert (error.line, error.column, error.code, error.severity) == (42, 0, "2304", "ERROR")


def test_a_whole_number_may_be_written_with_a_point():
    packet = with_packet(line=10.0, column="4.0").failure
    call = decode({"tool": "Bash", "exit_code": 1.0, "turn_number": 2.0})
    assert repr((packet.line, packet.column, call.exit_code, call.turn_number)) == "(10, 4, 1, 2)"
    with pytest.raises(BadInputError, match="line"):
        with_packet(line=10.5)


def test_the_older_packet_is_read_when_there_is_no_newer():
    older = {"rebanker_result": {"line": 1}}
    assert decode({"metadata": older}).failure.line == 1
    assert decode({"metadata": older | {"rebanker_raw": None}}).failure.line == 1
    assert decode({"metadata": older | {"rebanker_raw": {"line": 2}}}).failure.line == 2


@pytest.mark.parametrize(
    ("record", "actor", "before_is_agents"),
    [
        ({"tool": "Edit", "content_before": "a", "content_after": "b"}, "user", True),
        ({"tool": "Edit", "content_before": "a", "content_after": "b", "actor": "user"}, "user", False),
        ({"tool": "Edit", "content_before": "a", "content_after": "b", "actor": "tool"}, "tool", False),
        ({"tool": "Write", "content_before": None, "content_after": "b"}, "agent", False),
        ({"tool": "Edit", "old_string": "a", "new_string": "b"}, "agent", False),
        ({"tool": "Prompt", "text": "no"}, "user", False),
        ({"tool": "Bash"}, "agent", False),
    ],
)
def test_who_acted(record, actor, before_is_agents):
    event = decode(record)
    assert (event.actor, event.before_is_agents) == (actor, before_is_agents)


def test_null_content_is_a_new_file_and_missing_content_is_unknown():
    assert decode({"tool": "Write", "content_before": None, "content_after": "b"}).creates_file
    assert not decode({"tool": "Write", "content_after": "b"}).creates_file


def test_structured_input_is_the_same_text_in_any_key_order():
    assert decode({"tool": "Grep", "input": {"b": 1, "a": [2]}}).input == '{"a":[2],"b":1}'


@pytest.mark.parametrize(
    ("record", "named"),
    [
        ({"tool": 5}, "tool"),
        ({"tool": "Edit", "actor": "robot"}, "actor"),
        ({"tool": "Edit", "content_after": ["x"]}, "content_after"),
        ({"tool": "Bash", "exit_code": "one"}, "exit_code"),
        ({"tool": "Bash", "turn_number": -1}, "turn_number"),
        ({"tool": "Bash", "session_id": "s" * 2000}, "session_id"),
        ({"metadata": "none"}, "metadata"),
        ({"envelope": []}, "envelope"),
        (failure(line="ten"), "line"),
        (failure(line=True), "line"),
        (failure(line=-4), "line"),
        (failure(line="9" * 5000), "line"),
        (failure(timestamp="yesterday"), "timestamp"),
    ],
)
def test_a_wrong_type_names_its_field(record, named):
    with pytest.raises(BadInputError, match=named) as raised:
        decode(record)
    assert raised.value.cause is Cause.WRONG_TYPE


FIELDS = [name for kind in (EnvelopeRecord, ToolUsageRecord, Packet) for name in kind.__struct_fields__]
KEYS = st.sampled_from([*FIELDS, "envelope", "content", "meta", "rebanker_raw", "rebanker_hash", "type"])
SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=5) | st.just("patch_envelope")
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_record_is_decoded_skipped_or_called_bad(record):
    with suppress(BadInputError):
        assert isinstance(decode(record), Envelope | ToolUse | None)
