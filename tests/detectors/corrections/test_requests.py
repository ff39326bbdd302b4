"""An edit that the person asks for is no overwrite, and any other still is."""

import pytest

from loopwatch.detectors.corrections import overwrites
from tests.detectors.corrections.events import CART, FIXED, OWN, prompt, read, state_of, write
from tests.driver import edit

LOAD = "def load(url):\n    reply = get(url, timeout={})\n{}    return reply.json()\n".format
CHECK = "    reply.raise_for_status()\n"
AGENTS, LONGER, CHECKED = LOAD(30, ""), LOAD(90, ""), LOAD(30, CHECK)


def warnings(driver, call, **fields):
    """Those before the call and after it."""
    outputs = driver.send({"tool": "Proposal", "actor": "tool", "proposed": call} | fields, call | fields)
    return len([output for output in outputs if output["type"] in ("overwrite", "notice")])


@pytest.mark.parametrize(
    ("persons", "said"),
    [
        (LONGER, "change it back to 30"),
        (LONGER, "Hm, that was worse. Can you put it back?"),
        (LONGER, "Actually set the timeout to 30 seconds"),
        (LONGER, "Add a docstring and use 30 instead of 90."),
        (LONGER, "revert the timeout"),
        (LONGER, "Throw away all local changes, then pull."),
        (CHECKED, "Please remove raise_for_status from load"),
        (CHECKED, "Move the `raise_for_status` call into a helper."),
    ],
)
def test_an_edit_that_was_asked_for_goes_through_and_ends_the_protection(driver, persons, said):
    driver.send(write(AGENTS), edit("user", AGENTS, persons), prompt(said))
    assert warnings(driver, edit("agent", persons, AGENTS)) == 0
    assert overwrites.list_protected(state_of(driver)) == []


@pytest.mark.parametrize(
    ("persons", "said"),
    [
        (LONGER, "Don't change it back to 30."),
        (LONGER, "Why did you set it to 30?"),
        (LONGER, "You ignored me and set it to 30"),
        (LONGER, "30 was too short. Use 90, not 30."),
        (LONGER, "Change the other timeouts from 30 to 90"),
        (LONGER, "Use a longer timeout everywhere."),
        (LONGER, "Undo your last change"),
        (LONGER, "Revert everything you did to the docs"),
        (LONGER, "Go back to the parser."),
        (LONGER, "Try again."),
        (LONGER, "Address the review comments."),
        (CHECKED, "Remove the unused imports."),
        (CHECKED, "Never remove raise_for_status."),
    ],
)
def test_other_prompts_leave_it_guarded(driver, persons, said):
    driver.send(write(AGENTS), edit("user", AGENTS, persons), prompt(said))
    assert warnings(driver, edit("agent", persons, AGENTS)) == 2


def test_a_request_covers_only_its_own_lines(driver):
    both = LONGER + "\n\n" + FIXED
    driver.send(write(AGENTS + "\n\n" + CART), edit("user", AGENTS + "\n\n" + CART, both))
    [warning] = driver.send(prompt("Set it to 30"), write(AGENTS + "\n\n" + CART))[-1:]
    assert (warning["type"], warning["start_line"], warning["end_line"]) == ("overwrite", 9, 9)


def test_a_request_holds_for_sub_agents_and_until_the_next_prompt(driver):
    driver.send(write(AGENTS), edit("user", AGENTS, LONGER), prompt("Set it to 30"))
    proposal = {"tool": "Proposal", "actor": "tool", "proposed": edit("agent", LONGER, AGENTS)}
    assert driver.send(proposal | {"session_id": "s1/agent-a"}) == []
    assert len(driver.send(proposal | {"session_id": "s2"})) == 1
    assert driver.send(prompt("Write the docs first."), proposal)[-1]["type"] == "overwrite"


def test_it_does_not_mean_a_correction_of_long_ago(driver):
    driver.send(write(AGENTS), edit("user", AGENTS, LONGER), prompt(), prompt(), prompt("Change it back."))
    assert warnings(driver, edit("agent", LONGER, AGENTS)) == 2


@pytest.mark.parametrize(
    ("said", "count"),
    [("Try again, with a test first.", 0), ("Skip empty items, and log them.", 0), ("Write the docs.", 2)],
)
def test_work_that_was_rewound_may_be_asked_for_again(driver, said, count):
    change = edit("agent", CART, FIXED)
    driver.send(prompt("Skip empty items."), change, edit("user", FIXED, CART), prompt(said))
    assert warnings(driver, change) == count


@pytest.mark.parametrize(
    ("note", "said", "count"),
    [
        ("    # claude: check the status\n", "Go on.", 0),
        ("    # TODO check the status\n    # before it is read\n", "Go on.", 0),
        ("    # The status is not checked.\n", "Address my comments.", 0),
        ("    # The status is not checked.\n", "Go on.", 2),
    ],
)
def test_a_note_goes_once_it_is_acted_on(driver, note, said, count):
    noted = LOAD(30, note)
    driver.send(write(AGENTS), edit("user", AGENTS, noted), prompt(said), read(noted))
    assert warnings(driver, write(CHECKED)) == count


@pytest.mark.parametrize(("said", "count"), [("Delete the rate function.", 0), ("Delete the old tests.", 2)])
def test_a_persons_own_lines_may_be_asked_to_go(driver, said, count):
    driver.send(write(), edit("user", CART, CART + "\n\n" + OWN), prompt(said))
    assert warnings(driver, write()) == count
