"""Corrections on a later day, under another path, or in a commit."""

import pytest

from loopwatch.detectors.workspace import agent_lines
from tests.detectors.corrections.events import CART, DAY_S, FIXED, OWN, read, write
from tests.driver import bash, edit


def commit(before=CART, after=FIXED, **fields):
    return edit("user", before, after, **{"commit": "c1", "session_id": "git"} | fields)


def types(outputs):
    return [output["type"] for output in outputs]


def on_day(driver, day, *events):
    driver.arrival_s = day * DAY_S
    return driver.send(*(event | {"timestamp": day * DAY_S + 1} for event in events))


@pytest.mark.parametrize("change", [edit("user", OWN + CART, OWN + FIXED), commit(OWN + CART, OWN + FIXED)])
@pytest.mark.parametrize(("day", "count"), [(29, 1), (31, 0)])
def test_lines_stay_an_agents_after_its_session_has_expired(driver, change, day, count):
    on_day(driver, 0, write())
    assert len(on_day(driver, day, change)) == count


def test_later_work_on_the_file_keeps_the_earlier_lines(driver):
    text = OWN + CART
    on_day(driver, 0, edit("agent", OWN, text))
    for day in range(2, 20, 2):
        on_day(driver, day, edit("agent", text, text := f"{text}X{day} = 1\n"))
    own, text = text, text.replace("fee = 3", "fee = 4")
    assert on_day(driver, 21, edit("user", own, text)) == []
    assert len(on_day(driver, 23, edit("user", text, text.replace(">= 0", "> 0")))) == 1


def test_work_on_another_branch_keeps_them_too(driver):
    driver.send(write(), edit("tool", CART, OWN), edit("agent", OWN, OWN + "X = 1\n"))
    assert len(driver.send(commit())) == 1


def test_an_unexplained_change_days_later_is_not_blamed_on_a_person(driver):
    assert driver.send(write(timestamp=1), read(FIXED, timestamp=3 * DAY_S)) == []


def test_a_commit_counts_once_wherever_it_is_seen_and_is_protected(driver):
    driver.send(write(workspace="a"))
    rebased = commit(OWN + CART, OWN + FIXED, commit="c2")
    assert types(driver.send(commit(workspace="b"), commit(workspace="a"), rebased)) == ["correction"]
    pull, undo = edit("tool", CART, FIXED, workspace="a"), edit("agent", FIXED, CART, workspace="a")
    assert types(driver.send(pull, undo)) == ["overwrite"]


def test_a_commit_says_nothing_of_the_working_file(driver):
    assert types(driver.send(write(), commit(), read(CART))) == ["correction"]


@pytest.mark.parametrize("after", [FIXED, CART.replace("        acc = min(acc, limit)\n", "")])
@pytest.mark.parametrize(("actor", "count"), [("user", 1), ("agent", 0)])
def test_committing_what_was_seen_before_adds_no_correction(driver, after, actor, count):
    on_day(driver, 0, write())
    on_day(driver, 3, edit(actor, CART, after), commit(CART, after, workspace="b"))
    assert len(driver.outputs) == count


def test_a_commit_of_layout_or_of_other_lines_corrects_nothing(driver):
    driver.send(edit("agent", OWN, OWN + CART))
    for after in (OWN + CART.replace(" = 0", "  =  0"), OWN.replace("3", "4") + CART):
        assert driver.send(commit(OWN + CART, after)) == []


@pytest.mark.parametrize(
    ("move", "path"),
    [
        (edit("tool", FIXED, FIXED, "b.py", renamed_from="src/cart.py"), "b.py"),
        (bash("cd src && git mv cart.py b.py"), "src/b.py"),
        (bash("mv src/cart.py lib"), "lib/cart.py"),
        (bash("git mv src lib"), "lib/cart.py"),
    ],
)
def test_lines_and_protections_follow_a_rename(driver, move, path):
    on_day(driver, 0, write(CART, "src/cart.py"), edit("user", CART, FIXED, "src/cart.py"), move)
    later = FIXED.replace("acc = 0", "acc = 1")
    outputs = on_day(driver, 3, edit("user", FIXED, later, path), swap_back(later, path))
    assert types(outputs) == ["correction", "overwrite"]


def swap_back(text, path):
    return edit("agent", text, text.replace("> 0", ">= 0"), path)


def test_a_project_keeps_the_lines_of_only_so_many_files(driver, monkeypatch):
    monkeypatch.setattr(agent_lines, "MAX_FILES", 2)
    paths = ["a.py", "b.py", "c.py"]
    driver.send(*(write(CART, path) for path in paths))
    assert [x["file_path"] for x in driver.send(*(commit(path=path) for path in paths))] == ["b.py", "c.py"]
