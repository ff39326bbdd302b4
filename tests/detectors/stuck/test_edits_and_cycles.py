from itertools import pairwise

import pytest

from tests.detectors.stuck.steps import advice, cart, failing, passing, patch, read, refusal, repairs, story
from tests.driver import bash, edit

REREAD = "edit_rejected reread_file"
REPEATED = "repeated_action change_approach"
PROMPT = {"tool": "Prompt", "text": "again"}


def versions(*attempts):
    return [edit("agent", cart(a), cart(b)) for a, b in pairwise(attempts)]


def test_refusals_get_advice_once_then_a_person_and_end_with_an_accepted_edit():
    assert story(*[refusal()] * 2) == []
    assert story(*[refusal()] * 14, patch(1)) == [REREAD, "edit_rejected human_review", "recovered"]


@pytest.mark.parametrize(
    "events",
    [
        [refusal(), patch(1), refusal(), patch(2), refusal()],
        [refusal(f"{name}.py") for name in "abc"],
        [refusal(error="The user doesn't want to proceed with this tool use.")] * 3,
        [refusal() | {"timestamp": 1000 * n} for n in range(4)],
        [failing(), refusal(error="File has not been read yet."), patch(1), failing()],
    ],
)
def test_refusals_that_are_no_loop(events):
    assert story(*events) == []


def test_reading_or_passing_tests_between_refusals_does_not_end_them():
    assert story(refusal(), read(cart()), refusal(), passing(), refusal(None)) == [REREAD]


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        ([failing(), refusal(), patch(1), failing(), refusal(), patch(2), failing()], "edit_rejected"),
        ([*repairs(2), refusal(), refusal("b.py")], "edit_rejected"),
        ([failing(), *[refusal()] * 3, patch(1), failing()], "edit_rejected"),
        ([*repairs(3), *[refusal()] * 3], "same_error"),
    ],
)
def test_refusals_among_failures_are_one_loop(events, kind):
    alert, recovered = advice(*events, patch(9), passing())
    assert (alert["kind"], recovered["stuck_id"]) == (kind, alert["id"])


def test_two_returns_to_earlier_content_are_oscillation():
    assert story(*versions(0, 1, 0)) == []
    assert story(*versions(0, 1, 2, 0, 1)) == ["oscillation change_approach"]
    assert story(*versions(*[0, 1] * 10), passing()) == [
        "oscillation change_approach",
        "oscillation human_review",
        "recovered",
    ]


def test_oscillation_shows_in_replaced_strings_alone():
    def replace(old, new):
        return {"tool": "Edit", "actor": "agent", "file_path": "a.py", "old_string": old, "new_string": new}

    assert story(replace(">", ">="), replace(">=", ">"), replace(">", ">=")) == [
        "oscillation change_approach"
    ]
    assert story(*(replace(f"v{n}", "value") for n in range(5))) == []


def test_only_the_first_round_trip_with_sed_is_a_comparison():
    there, back = bash(r"sed -i '3s/^a\.b/a.c/' x.py"), bash(r"sed -i 's|a\.c|a.b|g' x.py")
    assert story(*[there, failing(), back, failing()] * 2, there, failing()) == ["same_error widen_scope"]
    assert story(there, failing(), back, failing(), there, failing()) == []


def test_returns_that_are_no_oscillation():
    debugging = [edit("agent", "x\n", "print(1)\nx\n"), edit("agent", "print(1)\nx\n", "x\n")] * 3
    asked_for = [event for change in versions(0, 1, 0, 1, 0) for event in (PROMPT, change)]
    by_a_person = [change | {"actor": "user"} for change in versions(0, 1, 0, 1, 0)]
    one, fix, undo, redo = versions(0, 1, 2, 1, 2)
    testing_the_test = [one, fix, passing(), undo, failing(), redo, passing()]
    assert [story(*events) for events in (debugging, asked_for, by_a_person, testing_the_test)] == [[]] * 4


def test_flip_flops_with_a_failing_test_are_one_loop():
    alerts = advice(*(event for change in versions(*[0, 1] * 10) for event in (change, failing())))
    assert [alert["step"] for alert in alerts] == list(range(1, len(alerts) + 1))
    assert alerts[-1]["strategy"] == "human_review"


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_cycle_is_reported_at_its_sixth_round(length):
    cycle = [bash("ls", "a"), read("x"), {"tool": "Grep", "input": {"q": "x"}, "output": ""}][:length]
    assert story(*(cycle * 6)[:-1]) == []
    assert [(a["kind"], a["stuck_count"]) for a in advice(*cycle * 20)] == [
        ("repeated_action", n) for n in (6, 9, 18)
    ]


@pytest.mark.parametrize(
    "poll",
    [
        lambda n: bash(f"sleep {n} && ./status.sh", "running"),
        lambda n: bash("./status.sh", "running", timestamp=120 * n),
        lambda n: {"tool": "BashOutput", "input": {"id": 1}, "output": "running"},
    ],
)
def test_polling_has_a_budget_of_thirty(poll):
    assert story(*map(poll, range(29))) == []
    assert story(*map(poll, range(30))) == [REPEATED]


def test_a_new_result_ends_the_wait():
    assert story(*[bash("./status.sh", "running")] * 6, bash("./status.sh", "done")) == [
        REPEATED,
        "recovered",
    ]


@pytest.mark.parametrize(
    "events",
    [
        [bash("./status.sh", f"step {n}") for n in range(20)],
        [{"tool": "Read", "file_path": "big.py"}] * 20,
        [PROMPT, passing()] * 20,
        repairs(20, passing),
    ],
)
def test_repeats_that_are_no_loop(events):
    assert story(*events) == []
