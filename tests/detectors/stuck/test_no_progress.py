import pytest

from tests.detectors.stuck.steps import advice, cart, patch, read, repairs, story
from tests.driver import bash, edit

STALLED = ["no_progress change_approach"]


def showing(output="total: 41"):
    return bash("python show.py", output)


def tool(name, n, **result):
    return {"tool": name, "actor": "agent", "input": {"query": f"word{n}"}} | result


def test_three_rounds_of_edits_with_one_output_and_then_a_new_one():
    assert story(showing(), *repairs(2, showing)) == []
    assert story(showing(), *repairs(3, showing), patch(4), showing("total: 42")) == [*STALLED, "recovered"]


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([{"tool": "Prompt", "text": "Refactor it"}, *repairs(9, showing)], id="refactoring"),
        pytest.param(repairs(9, lambda: showing("All checks passed")), id="it says that all is well"),
        pytest.param(repairs(9, lambda: showing("")), id="it prints nothing"),
        pytest.param([showing("0"), *repairs(4, showing)], id="an edit has changed it before"),
        pytest.param(
            [e for n in range(9) for e in (edit("agent", cart(0, n), cart(0, n + 1)), showing())], id="adding"
        ),
        pytest.param([tool("create_issue", n, output="ok") for n in range(30)], id="batch of writes"),
        pytest.param([bash(f"mkdir d{n}") for n in range(30)], id="batch of commands"),
        pytest.param([bash(f"ruff check f{n}.py", "All checks passed!") for n in range(30)], id="of checks"),
        pytest.param(
            [
                bash(f"sed -n {n}0,{n}9p a.py", "".join(f"x{n}_{k} = 1\n" for k in range(50)))
                for n in range(30)
            ],
            id="paging",
        ),
        pytest.param(
            [tool("Grep", n, output="No matches" if n % 8 else f"a.py:{n}") for n in range(30)],
            id="some hits",
        ),
    ],
)
def test_quiet(events):
    assert story(*events) == []


@pytest.mark.parametrize(
    ("call", "needed"),
    [
        (lambda n: tool("search", n, output=f'No matches found for "word{n}"'), 11),
        (lambda n: tool("fetch_page", n, error=f"403 Forbidden (request id: a{n}f)"), 6),
        (
            lambda n: bash(f"sed -n {n + 1},{n + 40}p cart.py", "".join(cart().splitlines(True)[n : n + 40])),
            10,
        ),
    ],
)
def test_calls_that_show_nothing_new(call, needed):
    assert story(read(cart()), *map(call, range(needed - 1))) == []
    assert story(read(cart()), *map(call, range(needed)), patch(1)) == [*STALLED, "recovered"]


def test_a_report_of_a_bug_in_a_renaming_is_no_refactoring():
    task = {"tool": "Prompt", "text": "rename_field() crashes on an empty table"}
    assert story(task, showing(), *repairs(3, showing)) == STALLED


@pytest.mark.parametrize(
    "outputs",
    [["a: 1", "a: 2", "a: 1", "a: 2", "a: 1", "a: 2"], [f"basket {n}\na is wrong" for n in range(4)]],
    ids=["back and forth", "one complaint amid other output"],
)
def test_results_that_were_seen_before_are_no_progress(outputs):
    runs = map(showing, outputs)
    (alert,) = advice(next(runs), *repairs(len(outputs) - 1, lambda: next(runs)))
    assert "only repeats earlier results or complaints" in alert["message"]


@pytest.mark.parametrize(
    ("page", "is_stuck"), [(lambda n: "<p>1</p>", True), (lambda n: f"<p>{n}</p>", False)]
)
def test_a_build_is_judged_by_the_file_that_the_agent_looks_at_next(page, is_stuck):
    rounds = [(patch(n + 1), showing("wrote out.html"), bash("cat out.html", page(n))) for n in range(5)]
    found = advice(*(event for events in rounds for event in events))
    assert ['as shown by "cat out.html"' in alert["message"] for alert in found] == [True] * is_stuck


def test_debug_output_that_never_appears():
    printing = edit("agent", cart(2), cart(2).replace("        tried", "        print(1)\n        tried"))
    (alert,) = advice(showing(), *repairs(2, showing), printing, showing())
    assert 'The debug output added to "cart.py" did not appear' in alert["diagnosis"]


def replace(old, new):
    return {"tool": "Edit", "actor": "agent", "file_path": "a.go", "old_string": old, "new_string": new}


def test_one_insertion_is_a_loop_only_in_one_place():
    again = replace("// routes\n", "// routes\nget(health)\n")
    assert "3 copies" in advice(*[again] * 3)[0]["diagnosis"]
    assert (
        story(*(replace(f"func Test{n}() {{\n", f"func Test{n}() {{\nt.Parallel()\n") for n in range(9)))
        == []
    )


def test_one_edit_by_line_number_made_again_and_again():
    assert "the lines have shifted" in advice(*[replace(None, "x = 1\n")] * 3)[0]["diagnosis"]


def test_a_fixer_that_takes_an_edit_out_is_named():
    (alert,) = advice(
        *[replace("x := 1", "x := 1 //nolint"), bash("golangci-lint run --fix", "0 issues.")] * 4
    )
    assert '"golangci-lint run --fix" has taken it out' in alert["diagnosis"]


def test_slips_that_are_taken_back_at_once_are_no_oscillation():
    slips = [
        (patch(n), edit("agent", cart(n), cart(-n)), edit("agent", cart(-n), cart(n))) for n in (1, 2, 3)
    ]
    assert story(*(event for events in slips for event in events)) == []


def test_one_rollback_of_replaced_strings_is_no_oscillation():
    there = [replace(f"a{n}", f"b{n}") for n in range(3)]
    back = [replace(f"b{n}", f"a{n}") for n in reversed(range(3))]
    assert story(*there, *back) == []
    assert story(*there, *back, *there) == ["oscillation change_approach"]
