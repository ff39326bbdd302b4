import pytest

from loopwatch.detectors.corrections import overwrites
from tests.detectors.corrections.events import CART, DAY_S, FIXED, OWN, prompt, read, swap, write
from tests.driver import Driver, bash, edit

GUARD = "    if not items:\n        raise ValueError('no items')\n"
GUARDED = CART.replace("    acc = 0\n", GUARD + "    acc = 0\n")
CAP = "        acc = min(acc, limit)\n"
CORRECTED = {
    "operator": FIXED,
    "rename": CART.replace("acc", "subtotal"),
    "insertion": GUARDED,
    "deletion": CART.replace(CAP, ""),
    "dedent": CART.replace(CAP, CAP[4:]),
    "order": CART.replace(CAP, "").replace("        if item", CAP + "        if item"),
    "argument": CART.replace("limit)\n    return", "limit, 100)\n    return"),
}
LATER = {"session_id": "s2"}


def corrected_to(after, before=CART, path="cart.py"):
    driver = Driver()
    driver.send(write(before, path), edit("user", before, after, path))
    assert len(driver.outputs) == 1
    return driver


def warnings(driver, *events):
    return [output for output in driver.send(*events) if output["type"] == "overwrite"]


def test_the_warning_says_where_and_what():
    driver = corrected_to(FIXED)
    (warning,) = warnings(driver, edit("agent", FIXED, OWN + CART, **LATER))
    assert warning["divergence_id"] == driver.outputs[0]["divergence_id"]
    assert (warning["file"], warning["start_line"], warning["end_line"]) == ("cart.py", 7, 7)
    assert "count > 0" in warning["user_content"] and "count > 0" in warning["message"]


@pytest.mark.parametrize("kind", CORRECTED)
class TestEachKindOfCorrection:
    def test_is_protected_inside_a_larger_edit(self, kind):
        after = CORRECTED[kind]
        assert len(warnings(corrected_to(after), edit("agent", after, OWN + CART + "X = 1\n", **LATER))) == 1

    def test_is_protected_when_the_code_moves(self, kind):
        after, long = CORRECTED[kind], "".join(f"X{n} = {n}\n" for n in range(30))
        driver = corrected_to(after + long, CART + long)
        assert len(warnings(driver, edit("agent", after + long, long + CART, **LATER))) == 1

    def test_is_protected_after_the_files_state_expired(self, kind):
        for content, count in [(CART, 1), (CORRECTED[kind], 0)]:
            driver = corrected_to(CORRECTED[kind])
            driver.arrival_s += 80 * DAY_S
            assert len(warnings(driver, write(content, **LATER))) == count

    def test_may_be_kept_moved_indented_or_deleted_with_its_function(self, kind):
        after = CORRECTED[kind]
        indented = "class Cart:\n" + "".join(f"    {line}\n" for line in after.splitlines())
        for content in (OWN + after, after + "X = 1\n", indented, OWN):
            assert warnings(corrected_to(after), edit("agent", after, content, **LATER)) == []

    def test_is_released_when_the_person_undoes_it(self, kind):
        after = CORRECTED[kind]
        for between in ([], [prompt()]):
            driver = corrected_to(after)
            driver.send(*between, edit("user", after, CART), edit("agent", CART, after, **LATER))
            assert warnings(driver, edit("agent", after, CART, **LATER)) == []


def test_the_rejected_form_is_found_in_a_line_that_changed_otherwise():
    changed = CART.replace(">= 0", ">= 0 and item.ok")
    assert len(warnings(corrected_to(FIXED), edit("agent", FIXED, changed))) == 1


@pytest.mark.parametrize(
    ("corrected", "after"),
    [
        (FIXED, FIXED.replace("> 0", "> 0 and item.ok")),
        (FIXED, FIXED.replace("> 0", "> 5")),
        (FIXED, FIXED + "def other(item):\n        if item.count >= 0:\n            pass\n"),
        (GUARDED, GUARDED.replace("no items", "no items given")),
    ],
)
def test_building_on_a_correction_does_not_undo_it(corrected, after):
    assert warnings(corrected_to(corrected), edit("agent", corrected, after)) == []


def test_changing_a_twin_of_the_corrected_line_does_not_undo_it():
    css = ".card {{\n  margin: {}px;\n}}\n.list {{\n  margin: {}px;\n}}\n".format
    driver = corrected_to(css(12, 12), css(8, 12), "a.css")
    assert warnings(driver, edit("agent", css(12, 12), css(12, 8), "a.css")) == []
    assert len(warnings(driver, edit("agent", css(12, 8), css(8, 8), "a.css"))) == 1


def test_undoing_in_two_steps():
    driver, middle = corrected_to(FIXED), CART.replace(">= 0", "!= 0")
    assert len(warnings(driver, edit("agent", FIXED, middle), edit("agent", middle, CART))) == 1


@pytest.mark.parametrize("undo", [swap("agent", "count > 0", "count >= 0"), edit("agent", FIXED, CART)])
@pytest.mark.parametrize(
    "made",
    [
        [write(), edit("user", CART, FIXED)],
        [swap("agent", "count", "count >= 0"), swap("user", "count >= 0", "count > 0")],
    ],
)
def test_either_edit_may_be_given_as_a_part_of_a_line(driver, made, undo):
    driver.send(*made)
    driver.arrival_s += 2 * DAY_S
    assert len(warnings(driver, undo | LATER)) == 1


def test_a_session_is_told_once():
    driver, undo, redo = corrected_to(FIXED), edit("agent", FIXED, CART), edit("agent", CART, FIXED)
    assert len(warnings(driver, undo, edit("agent", CART, CART + OWN), write(FIXED), undo, redo)) == 1
    assert len(warnings(driver, undo | LATER)) == 1


def test_a_correction_made_twice_brings_one_warning():
    driver = corrected_to(FIXED)
    driver.send(prompt(), edit("agent", FIXED, CART), edit("user", CART, FIXED))
    assert len(warnings(driver, edit("agent", FIXED, CART, **LATER))) == 1


def test_an_inferred_correction_is_protected_from_the_edit_that_shows_it(driver):
    outputs = driver.send(write(), edit("agent", FIXED, CART))
    assert [output["type"] for output in outputs] == ["correction", "overwrite"]


def test_git_and_other_checkouts_overwrite_nothing():
    driver = corrected_to(FIXED)
    assert warnings(driver, edit("agent", CART, CART + OWN, workspace="other")) == []
    assert warnings(driver, bash("git stash"), read(CART), edit("agent", CART, CART + OWN)) == []


def test_protection_ends_after_ninety_days():
    driver = corrected_to(FIXED)
    driver.arrival_s += 92 * DAY_S
    assert warnings(driver, edit("agent", FIXED, CART, **LATER)) == []


def test_the_oldest_protection_of_a_full_project_goes(driver, monkeypatch):
    monkeypatch.setattr(overwrites, "MAX_PER_PROJECT", 2)
    paths = ["a.py", "b.py", "c.py"]
    for path in paths:
        driver.send(write(CART, path), edit("user", CART, FIXED, path))
    told = warnings(driver, *(edit("agent", FIXED, CART, path) for path in paths))
    assert [warning["file"] for warning in told] == ["b.py", "c.py"]


def test_an_agent_that_undoes_it_again_in_a_later_turn_is_told_again(driver):
    undo, restore = edit("agent", FIXED, CART), edit("agent", CART, FIXED)
    driver.send(write(), edit("user", CART, FIXED), undo, restore, prompt(), undo)
    assert len(driver.of_type("overwrite")) == 2
