import pytest

from tests.detectors.corrections.events import CART, DAY_S, FIXED, OWN, prompt, read, standing, swap, write
from tests.driver import Driver, bash, edit

BOTH = OWN + "\n\n" + CART


def test_a_persons_fix_of_an_agents_line_is_a_correction(driver):
    (correction,) = driver.send(write(), edit("user", CART, FIXED))
    assert (correction["source"], correction["pattern"], correction["revision"]) == ("silent", "bug_fix", 1)
    assert ">= 0" in correction["ai_content"] and "count > 0" in correction["user_content"]
    assert "return acc" not in correction["ai_content"]
    candidate = correction["correction_candidate"]
    assert candidate["ai_response"] == "if item.count >= 0:"
    assert candidate["user_message"] == candidate["correction_text"]
    assert candidate["context_before"] == ["File: cart.py", "Pattern: bug_fix"]
    assert (candidate["correction_type"], candidate["confidence"]) == ("behavior", 0.9)


@pytest.mark.parametrize("actor", ["agent", "tool", "unknown"])
def test_nobody_else_corrects(driver, actor):
    assert driver.send(write(), edit(actor, CART, FIXED, session_id="s2"), read(FIXED)) == []


def test_only_hunks_on_agent_lines_count(driver):
    after = BOTH.replace("fee = 3", "fee = 4").replace(">= 0", "> 0")
    (correction,) = driver.send(edit("agent", OWN, BOTH), edit("user", BOTH, after))
    assert "fee" not in correction["user_content"] + correction["diff_summary"]
    assert correction["diff_analysis"]["lines_modified"] == 1


@pytest.mark.parametrize(
    ("after", "counts"),
    [
        (CART.replace("    return", "    log(acc)\n    return"), True),
        (CART.replace("        acc = min(acc, limit)\n", ""), True),
        (CART + "    cleanup()\n", True),
        ("@cache\n" + CART, True),
        ("# In cents.\n" + CART, True),
        ("# Licence: MIT\n\n" + CART, False),
        ("from shop import limit\n\n" + CART, True),
        ("", True),
        ("import os\n\n" + CART, False),
        (CART + "\n\n" + OWN, False),
        (BOTH, False),
        (CART.replace("    return", "\n    return"), False),
        ("\ufeff" + CART.replace("\n", "\r\n"), False),
    ],
)
def test_what_is_among_an_agents_lines(driver, after, counts):
    assert len(driver.send(write(), edit("user", CART, after))) == counts


def test_restoring_what_an_agent_deleted_is_a_revert(driver):
    without = CART.replace("        acc = min(acc, limit)\n", "")
    (correction,) = driver.send(edit("agent", CART, without), edit("user", without, CART))
    assert correction["pattern"] == "revert"


def test_the_same_line_added_elsewhere_restores_nothing(driver):
    without = BOTH.replace("    acc = 0\n", "")
    elsewhere = without.replace("    fee = 3\n", "    acc = 0\n    fee = 3\n")
    assert driver.send(edit("agent", BOTH, without), edit("user", without, elsewhere)) == []


def test_a_revert_may_go_back_one_edit_or_several(driver):
    second = FIXED.replace("min(", "max(")
    for target in (FIXED, CART):
        events = edit("agent", CART, FIXED), edit("agent", FIXED, second), edit("user", second, target)
        assert [output["pattern"] for output in Driver().send(*events)] == ["revert"]


def test_lines_stay_the_agents_through_a_formatter(driver):
    wrote, formatted = "x = f('a', 1)\n", 'x = f(\n    "a",\n    1,\n)\n'
    driver.send(write(wrote), edit("tool", wrote, formatted))
    assert len(driver.send(edit("user", formatted, formatted.replace("1", "2")))) == 1


def test_lines_that_git_replaced_are_no_longer_the_agents(driver):
    assert (
        driver.send(write(), edit("tool", CART, FIXED), edit("user", FIXED, FIXED.replace("> 0", "> 1")))
        == []
    )


def test_an_agent_does_not_own_what_it_only_laid_out(driver):
    wide = OWN.replace("    ", "\t")
    assert driver.send(edit("agent", OWN, wide), edit("user", wide, wide.replace("3", "4"))) == []


@pytest.mark.parametrize(("age_s", "count"), [(30 * DAY_S - 1, 1), (30 * DAY_S + 1, 0)])
def test_ownership_lasts_thirty_days_of_event_time_across_sessions(driver, age_s, count):
    driver.send(write(timestamp=1000), read(CART, timestamp=2000))
    assert len(driver.send(edit("user", CART, FIXED, timestamp=1000 + age_s, session_id="s2"))) == count


def test_ownership_is_per_workspace(driver):
    assert driver.send(write(workspace="a"), edit("user", CART, FIXED, workspace="b")) == []


@pytest.mark.parametrize(
    ("between", "count"),
    [
        (prompt(), 1),
        ({"tool": "Grep", "input": "acc"}, 1),
        (bash("make", workspace="other"), 1),
        (bash("make"), 0),
        (bash("make", session_id="s2"), 0),
        ({"tool": "Agent", "input": "tidy up"}, 0),
        ({"tool": "NotebookEdit", "file_path": "cart.py"}, 0),
    ],
)
@pytest.mark.parametrize("sight", [read(FIXED), edit("agent", FIXED, FIXED + "\nX = 1\n")])
def test_an_unexplained_change_is_the_persons_unless_a_command_ran(driver, between, count, sight):
    driver.send(bash("ls"), write(), between, sight)
    assert len(standing(driver)) == count


def test_a_read_after_the_command_makes_inference_possible_again(driver):
    assert len(driver.send(write(), bash("make"), read(CART), read(FIXED))) == 1


@pytest.mark.parametrize(("place", "count"), [({}, 0), ({"workspace": "w"}, 1)])
def test_inference_across_sessions_needs_a_named_workspace(driver, place, count):
    assert len(driver.send(write(**place), read(FIXED, session_id="s2", **place))) == count


def test_an_edit_with_strings_and_its_result_shows_an_earlier_change(driver):
    result = FIXED.replace("min(", "max(")
    (correction,) = driver.send(write(), swap("agent", "min(", "max(", content_after=result))
    assert "max" not in correction["user_content"]


def test_writing_over_a_known_file_as_if_new_is_not_a_persons_deletion(driver):
    assert driver.send(write(), write(OWN)) == []


def test_confidence_is_lower_when_inferred_or_late():
    def confidence(*events):
        (correction,) = Driver().send(write(), *events)
        return correction["confidence"]

    save = edit("user", CART, FIXED)
    assert confidence(save) == confidence(prompt(), save) == 0.9
    assert confidence(prompt(), prompt(), save) == 0.8
    assert confidence(read(FIXED)) == 0.75
    assert confidence(edit("user", CART, CART.replace("= 0\n", "= 0  # cents\n"))) == 0.6


@pytest.mark.parametrize("start", [write(), swap("agent", "pass", CART.rstrip())])
def test_edits_given_as_strings(driver, start):
    (correction,) = driver.send(start, swap("user", ">= 0", "> 0"))
    assert "item.count > 0" in correction["user_content"]
    driver.send(swap("user", "count > 0", "count >= 0"))
    assert standing(driver) == []


@pytest.mark.parametrize(
    ("save", "count"),
    [
        (swap("user", "fee = 3", "fee = 4"), 0),
        (swap("user", "acc = 0", "acc = 1"), 0),
        (
            swap(
                "user",
                "        if item.count >= 0:\n            acc +=",
                "        if item.count > 0:\n            acc +=",
            ),
            1,
        ),
        (swap("user", CART, FIXED), 1),
        (edit("user", BOTH, BOTH.replace(">= 0", "> 0")), 1),
        (edit("user", BOTH, BOTH.replace("acc = 0", "acc = 1")), 0),
    ],
)
def test_a_file_that_was_never_seen_whole(driver, save, count):
    loop = "acc = 0\n    for item in items:\n        if item.count"
    driver.send(swap("agent", f"{loop}:", f"{loop} >= 0:"), swap("agent", "import a", "import b"))
    assert len(driver.send(save)) == count


def test_an_edit_without_an_actor_is_the_persons_change_of_the_agents_text(driver):
    second = FIXED.replace("min(", "max(")
    for before, after in [(CART, FIXED), (FIXED, second), (CART, FIXED), (FIXED, CART)]:
        driver.send(edit(None, before, after))
    seen = [(output["type"], output["revision"], output["retracted"]) for output in driver.outputs]
    assert seen == [("correction", number, number == 4) for number in (1, 2, 3, 4)]


def test_a_refused_edit_changes_nothing(driver):
    assert driver.send(write(), edit("user", CART, FIXED, error="read-only"), read(CART)) == []


@pytest.mark.parametrize(
    ("path", "frame", "line", "checked"),
    [
        ("a.py", "def f(a):\n{}", "    return a.x\n", "    if a is None:\n        return None\n{}"),
        ("a.ts", "function f(a) {{\n{}}}\n", "  use(a.x);\n", "  if (!a) throw new Error();\n{}"),
        (
            "a.go",
            "func f() {{\n{}\tend()\n}}\n",
            "\terr := g()\n",
            "{}\tif err != nil {{\n\t\treturn\n\t}}\n",
        ),
    ],
)
def test_a_guard_beside_an_agents_line_corrects_it(driver, path, frame, line, checked):
    own, agents, guarded = (frame.format(body) for body in ("", line, checked.format(line)))
    (correction,) = driver.send(edit("agent", own, agents, path), edit("user", agents, guarded, path))
    assert correction["pattern"] == "error_handling"


def test_a_guard_of_other_names_does_not(driver):
    agents = OWN.replace("    fee = 3", "    start()\n    fee = 3")
    guarded = agents.replace("    start()", "    if not amount:\n        return 0\n    start()")
    assert driver.send(edit("agent", OWN, agents), edit("user", agents, guarded)) == []


@pytest.mark.parametrize(
    ("tool", "inferred"), [("apply_patch", 0), ("run_shell_command", 0), ("TodoWrite", 1), ("Grep", 1)]
)
def test_other_makers_tools_may_explain_a_change(driver, tool, inferred):
    assert len(driver.send(write(), {"tool": tool, "input": "…"}, read(FIXED))) == inferred
