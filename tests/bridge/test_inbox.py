from datetime import UTC, datetime, timedelta

import pytest

from loopwatch.bridge.inbox import Inbox
from loopwatch.bridge.replies import MAX_UNITS, compose
from loopwatch.events.outputs import Ack, Lesson, Recovered, Stuck


def stuck(output_id="o1", age_s=0, **fields):
    empty = {"file": "a.py", "line": 1, "stuck_count": 3, "tolerance": 5, "scope": None, "related": []}
    common = {
        "session_id": "s1",
        "caused_by": "e1",
        "timestamp": datetime.now(UTC) - timedelta(seconds=age_s),
    }
    loop = {"kind": "same_error", "strategy": "widen_scope", "message": "Stuck.", "evidence": []}
    return Stuck(id=output_id, **empty | common | loop | fields)


@pytest.fixture
def inbox():
    inbox = Inbox()
    inbox.follow("s1")
    return inbox


def test_an_ack_that_overtakes_its_outputs_is_no_answer_yet(inbox):
    inbox.receive(Ack(session_id="s1", caused_by="e1", output_ids=["o1"]))
    assert not inbox.is_answered("s1", "e1")
    inbox.receive(stuck())
    assert inbox.is_answered("s1", "e1")


def test_advice_is_kept_for_the_call_that_caused_it(inbox):
    with inbox.claim(["e1"]):
        inbox.receive(stuck())
        assert inbox.ready("s1") == []
    [advice] = inbox.ready("s1")
    inbox.mark_delivered("s1", [advice])
    assert inbox.ready("s1") == []


def test_advice_that_is_overtaken_is_not_delivered(inbox):
    inbox.receive(stuck("o1"))
    inbox.receive(stuck("o2", step=2))
    assert [advice.id for advice in inbox.ready("s1")] == ["o2"]
    inbox.receive(Recovered(session_id="s1", stuck_id="o1", file="a.py", attempts=4, scope_level=None))
    assert inbox.ready("s1") == []


@pytest.mark.parametrize("fields", [{"shadow": True}, {"age_s": 3600}, {"session_id": "elsewhere"}])
def test_shadow_stale_and_foreign_advice_is_not_delivered(inbox, fields):
    advice = stuck(**fields)
    inbox.receive(advice)
    assert inbox.ready(advice.session_id) == []


def test_the_most_urgent_comes_first_and_the_rest_waits_for_room():
    lessons = [
        Lesson(id=str(n), message="😀" * 9000, pattern="bug_fix", count=3, examples=[]) for n in range(3)
    ]
    text, included = compose([*lessons, stuck(message="Stuck.\x1b")])
    assert text.startswith("Loopwatch: Stuck.\n\n") and len(text.encode("utf-16-le")) <= 2 * MAX_UNITS
    assert [advice.id for advice in included] == ["o1", "0"]
