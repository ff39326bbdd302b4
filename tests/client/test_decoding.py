import orjson
import pytest

from loopwatch import Stuck
from loopwatch.client.decoding import decode_output

STUCK = {
    "type": "stuck",
    "id": "a",
    "timestamp": "2025-01-02T00:00:00Z",
    "kind": "same_error",
    "strategy": "widen_scope",
    "file": None,
    "line": 3,
    "stuck_count": 3,
    "tolerance": 5,
    "message": "Read more.",
    "scope": {"level": "method", "name": "f", "start_line": 1, "end_line": None},
    "related": [],
    "evidence": [{"event_id": "e", "line": None, "message": "broken"}],
}


def test_fields_and_choices_of_a_later_release_are_tolerated():
    later = {
        "schema_version": 2,
        "kind": "daydream",
        "mood": 1,
        "scope": STUCK["scope"] | {"level": "galaxy"},
    }

    output = decode_output(orjson.dumps(STUCK | later))

    assert isinstance(output, Stuck)
    assert (output.kind, output.scope.level, output.evidence[0].event_id) == ("daydream", "galaxy", "e")
    assert output.timestamp.year == 2025


def test_a_type_of_a_later_release_is_passed_over():
    assert decode_output(b'{"type": "praise"}') is None


@pytest.mark.parametrize(
    "value", [[], {"type": []}, {"type": "stuck"}, STUCK | {"line": {}}, STUCK | {"kind": 1}]
)
def test_what_is_no_output_is_refused(value):
    with pytest.raises(ValueError):
        decode_output(orjson.dumps(value))
