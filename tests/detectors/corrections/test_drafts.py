import pytest

from tests.detectors.corrections.events import CART, FIXED, OWN, prompt, standing, write
from tests.driver import edit

TWICE = FIXED.replace("return acc", "return round(acc)")


@pytest.fixture(autouse=True)
def corrected(driver):
    driver.send(write(), edit("user", CART, FIXED))


@pytest.mark.parametrize("session_id", ["s1", "editor"])
def test_later_saves_revise_retract_and_renew(driver, session_id):
    for before, after in [(FIXED, TWICE), (TWICE, CART), (CART, FIXED)]:
        driver.send(edit("user", before, after, session_id=session_id))
    assert [(output["revision"], output["retracted"]) for output in driver.outputs] == [
        (1, False),
        (2, False),
        (3, True),
        (4, False),
    ]
    assert len({output["divergence_id"] for output in driver.outputs}) == 1
    assert ">= 0" in driver.outputs[1]["ai_content"] and "round" in driver.outputs[1]["user_content"]


def test_a_save_that_leaves_the_correction_as_it_is_says_nothing(driver):
    assert (
        driver.send(edit("user", FIXED, FIXED + "\n\nX = 1\n"), edit("user", FIXED + "\n\nX = 1\n", FIXED))
        == []
    )


@pytest.mark.parametrize("session_id", ["s1", "editor"])
def test_the_next_turn_has_its_own_correction(driver, session_id):
    driver.send(prompt(), edit("user", FIXED, TWICE, session_id=session_id))
    assert [correction["diff_analysis"]["lines_modified"] for correction in standing(driver)] == [1, 1]


def test_a_session_of_saves_follows_the_agents_turns(driver):
    third = TWICE.replace("acc = 0", "acc = 1")
    driver.send(prompt(), edit("user", FIXED, TWICE, session_id="editor"))
    driver.send(prompt(), edit("user", TWICE, third, session_id="editor"))
    assert len(standing(driver)) == 3


def test_another_agents_work_on_the_file_is_corrected_apart(driver):
    more = FIXED + "\n\n" + OWN
    driver.send(
        edit("agent", FIXED, more, session_id="s2"),
        edit("user", more, more.replace("3", "4"), session_id="s2"),
    )
    assert len(standing(driver)) == 2


def test_a_corrected_line_is_the_persons_in_later_turns(driver):
    assert driver.send(prompt(), edit("user", FIXED, FIXED.replace("> 0", "> 1"))) == []


@pytest.mark.parametrize("actor", ["agent", "tool"])
def test_what_others_change_between_saves_is_not_the_persons(driver, actor):
    top = OWN + "\n\n"
    driver.send(edit(actor, FIXED, top + FIXED), edit("user", top + FIXED, top + TWICE))
    (correction,) = standing(driver)
    assert correction["diff_analysis"]["lines_added"] == 2 and "fee" not in correction["diff_summary"]
    driver.send(edit("user", top + TWICE, top + CART))
    assert standing(driver) == []


def test_a_correction_that_an_agent_built_on_stays_in_later_revisions(driver):
    built_on = FIXED.replace("> 0", "> 0 and item.ok")
    again = built_on.replace("return acc", "return round(acc)")
    driver.send(edit("agent", FIXED, built_on), edit("user", built_on, again))
    (correction,) = standing(driver)
    assert "count > 0:" in correction["user_content"] and "round" in correction["user_content"]
    driver.send(edit("user", again, built_on))
    (correction,) = standing(driver)
    assert "round" not in correction["user_content"]
