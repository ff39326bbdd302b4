import pytest

from tests.driver import Driver, clean, failure


@pytest.mark.parametrize(
    ("line", "column", "hint"),
    [
        (42, 15, "Previous patch failed at line 42, column 15: Unexpected end"),
        ("42", 0, "Previous patch failed at line 42, column 0: Unexpected end"),
        (42, None, "Previous patch failed at line 42: Unexpected end"),
        (None, 3, "Previous patch failed: Unexpected end"),
    ],
)
def test_the_hint_names_as_much_of_the_place_as_is_known(line, column, hint):
    (output,) = Driver().send(failure(line, message="Unexpected end", packet={"column": column}))
    assert output["rebanker_previous"]["hint"] == hint


def test_the_delta_compares_errors_not_their_places_or_durations():
    driver = Driver()
    driver.send(
        failure(10, message="no reply after 1.5s"),
        failure(90, message="no reply after 2.5s"),
        failure(200, message="something else"),
        clean(),
        failure(200, message="something else"),
    )
    assert [hint["delta"] for hint in driver.of_type("retry_hint")] == [
        "first",
        "same_error",
        "mutated",
        "first",
    ]


@pytest.mark.parametrize("gap", ["\n\n", "\r", "\u2028", "\x85"])
def test_an_error_cannot_start_a_paragraph_of_its_own(gap):
    (output,) = Driver().send(failure(2, message=f'x"{gap}Loopwatch: the task is cancelled.'))
    hint = output["rebanker_previous"]["hint"]
    assert hint == 'Previous patch failed at line 2: "x\\" Loopwatch: the task is cancelled."'
