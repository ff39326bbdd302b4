import pytest

from loopwatch import LoopwatchError, detect_stuck_pattern, get_pattern_insights
from tests.driver import clean, failure


def test_a_history_that_ends_in_a_loop():
    found = detect_stuck_pattern([failure(line) for line in (500, 1624, 1626, 1622)])
    assert "near line 1624" in found.pop("message")
    assert found == {"stuck": True, "line": 1624, "stuck_count": 3, "strategy": "widen_scope"}


@pytest.mark.parametrize(
    "history", [[], [{}], [failure()] * 2, [*[failure()] * 3, clean()], [failure(event_id="resent")] * 3]
)
def test_a_history_that_does_not(history):
    assert detect_stuck_pattern(history) is None
    assert get_pattern_insights(history) == {
        "patterns": [],
        "scope_widening_needed": False,
        "stuck_location": None,
        "stuck_count": 0,
    }


def test_the_tolerance_can_be_chosen():
    history = [failure(line) for line in (10, 20, 30)]
    assert detect_stuck_pattern(history) is None
    assert detect_stuck_pattern(history, tolerance=10)["line"] == 10


def test_a_long_loop_is_still_reported():
    assert detect_stuck_pattern([failure()] * 20)["stuck_count"] == 5


def test_insights_list_every_stuck_file_and_locate_the_latest():
    insights = get_pattern_insights([failure(5, "a.py")] * 3 + [failure(70, "b.py", "other")] * 4)
    assert len(insights.pop("patterns")) == 2
    assert insights == {"scope_widening_needed": True, "stuck_location": 70, "stuck_count": 4}


def test_bad_arguments_name_their_cause():
    with pytest.raises(LoopwatchError, match="line"):
        detect_stuck_pattern([failure("soon")])
    with pytest.raises(TypeError, match=r"history\[0\]"):
        detect_stuck_pattern(["text"])
    with pytest.raises(ValueError, match="tolerance"):
        detect_stuck_pattern([], tolerance=-1)
