"""Sessions that differ in one telling detail: the one is a loop, the other is not."""

import pytest

from tests.detectors.stuck.steps import cart, crash, failing, passing, patch, refusal, repairs, story
from tests.driver import bash, edit

STUCK = ["same_error widen_scope"]
OUTSIDE = ["environment check_environment"]


def after_edits(*runs, path="cart.py"):
    return [
        e
        for n, run in enumerate(runs)
        for e in (edit("agent", f"{n}\n", f"{n + 1}\n") | {"file_path": path}, run)
    ]


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "is_pass"),
    [
        ("pytest -q | tail -3", "3 passed in 0.1s", 0, True),
        ("pytest -q > run.log", "", 0, True),
        ("pytest -q && echo done", "done", 0, True),
        ("pytest /srv/shop/tests/test_cart.py", "3 passed in 0.1s", 0, True),
        ("pytest -q | head -2", "test session starts\nplatform linux", 0, False),
        ("pytest -q > run.log; echo done", "done", 0, False),
        ("pytest -q &", "", 0, False),
        ("pytest -q", "no tests ran in 0.01s", 0, False),
    ],
)
def test_only_a_run_that_shows_its_verdict_ends_a_loop(command, output, exit_code, is_pass):
    run = bash(command, output, exit_code, root="/srv/shop")
    assert story(*repairs(3), run) == STUCK + ["recovered"] * is_pass


def test_a_check_that_never_started_ends_nothing():
    run = crash(command="pytest t.py")
    lost = bash("pytest t.py", "ERROR: file or directory not found: t.py", 4)
    assert story(patch(1), run, patch(2), run, lost, patch(3), run) == STUCK


def test_a_filter_that_finds_no_error_is_no_failure():
    assert story(*after_edits(*[bash("tsc | grep cart", "", 1)] * 4)) == []


@pytest.mark.parametrize(
    ("path", "report", "words"),
    [
        ("a.go", "./a.go:{line}:1: syntax error: unexpected {word}", ["newline", "comma", "name"]),
        ("a.c", "a.c:{line}:1: error: expected '{word}' before 'return'", ";)}"),
        ("A.java", "A.java:{line}: error: '{word}' expected\n  x\n  ^\n1 error", ";)}"),
        ("a.rs", "error: mismatched closing delimiter: `{word}`\n --> a.rs:{line}:1", "])}"),
    ],
)
def test_syntax_errors_in_one_place_are_one_failure_in_any_language(path, report, words):
    runs = [bash("make", report.format(line=4 + n, word=word), 1) for n, word in enumerate(words)]
    assert story(*after_edits(*runs, path=path)) == STUCK


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "expected"),
    [
        ("bazel test //...", "bash: bazel: command not found", 127, OUTSIDE),
        ("./ci.sh", "bash: ./ci.sh: Permission denied", 126, OUTSIDE),
        ("npm test", 'npm error Missing script: "test"', 1, OUTSIDE),
        ("curl -s localhost/cart", "<h1>502 Bad Gateway</h1>", 0, OUTSIDE),
        ("./ci.sh", "./ci.sh: line 3: biuld: command not found", 127, STUCK),
    ],
)
def test_a_program_that_cannot_start_is_not_the_codes_fault(command, output, exit_code, expected):
    assert story(*after_edits(*[bash(command, output, exit_code)] * 3)) == expected


@pytest.mark.parametrize(("new_ones_fail", "expected"), [(True, []), (False, STUCK)])
def test_tests_that_are_written_first_are_meant_to_fail(new_ones_fail, expected):
    names, events = ["test_a", "test_b", "test_c"], []
    for count in (1, 2, 3):
        before, after = ("".join(f"def {n}():\n    total()\n" for n in names[:k]) for k in (count - 1, count))
        events += [
            edit("agent", before, after) | {"file_path": "tests/test_cart.py"},
            failing(*names[: count if new_ones_fail else 1]),
        ]
    assert story(*events) == expected


def test_prose_is_a_repair_only_of_failures_that_may_lie_in_prose():
    assert story(*after_edits(*[failing()] * 4, path="README.md")) == []
    assert story(*after_edits(*[bash("mkdocs build", "Aborted: broken link", 1)] * 3, path="a.md")) == STUCK


@pytest.mark.parametrize(("program", "expected"), [("{}", []), ("main.py", ["multi_file widen_to_module"])])
def test_one_slip_in_script_after_script_is_batch_work(program, expected):
    paths = ["a.py", "b.py", "c.py"]
    assert (
        story(*after_edits(*(crash(path=p, command=f"python {program.format(p)}") for p in paths)))
        == expected
    )


def test_returns_with_passing_tests_between_them_are_no_oscillation():
    def toggling(*runs):
        return story(
            *(e for n in range(6) for e in (edit("agent", cart(n % 2), cart(1 - n % 2)), *runs[n % 2]))
        )

    assert toggling([passing()], [passing()]) == []
    lint = bash("ruff check", "All checks passed!")
    alternating = [lint, failing("test_a")], [lint, failing("test_b", error="KeyError: 1")]
    assert toggling(*alternating) == ["oscillation change_approach"]


def test_refusals_and_accepted_edits_count_whichever_tool_makes_them():
    rejected = ["edit_rejected reread_file"]
    unapplied = bash("git apply fix.diff", "error: cart.py: patch does not apply", 1)
    assert story(*[unapplied] * 3, bash("git apply fix.diff", "")) == [*rejected, "recovered"]
    assert story(*[refusal() | {"tool": "MultiEdit"}] * 3) == rejected
    assert story(*[refusal() | {"tool": "dispatch"}] * 3) == []
    assert story(refusal(), refusal(), bash("sed -i s/a/b/ cart.py", ""), refusal()) == []


@pytest.mark.parametrize(("command", "expected"), [("./bench", 0), ("pytest", 1)])
def test_durations_are_fresh_data_only_where_they_are_measured(command, expected):
    assert len(story(*(bash(command, f"ok in {100 + n} ms") for n in range(6)))) == expected
