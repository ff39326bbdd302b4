import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.failures import read_failures
from loopwatch.analysis.failures.reading import MAX_FAILURES, MAX_FRAMES, MAX_MESSAGE_CHARS
from tests.analysis.failures.recorded import EXPECTED, OUTPUTS, ROOT, described, places

LINES = sorted({line for output in OUTPUTS.values() for line in output.splitlines()})


def starting_at(name, marker):
    return OUTPUTS[name][OUTPUTS[name].index(marker) :]


@pytest.mark.parametrize(
    ("name", "marker", "place"),
    [
        ("python", "    total([{}])", "shop/cart.py:5"),
        ("pytest_long", "E       ", "tests/test_cart.py:12"),
        ("pytest_long", "FAILED tests", "tests/test_cart.py:None"),
        ("unittest", "Traceback", "shop/cart.py:5"),
        ("node", "TypeError", "src/cart.js:2"),
        ("jest", "    TypeError", "src/cart.js:2"),
        ("vitest", "TypeError", "src/tax.ts:2"),
        ("go_test", "panic: ", "cart/cart.go:4"),
        ("go_test_verbose", "    cart_test.go:10", "cart_test.go:11"),
        ("cargo_test", "thread 'adds'", "src/lib.rs:14"),
        ("java", "Caused by", "shop/Cart.java:5"),
        ("maven_test", "[INFO] Results", "CartTest.java:7"),
    ],
)
def test_cut_at_the_head(name, marker, place):
    assert place in places(starting_at(name, marker))


@pytest.mark.parametrize(
    ("name", "marker", "place"),
    [
        ("python", "KeyError", "shop/cart.py:5"),
        ("pytest_short", "--- Captured", "tests/test_cart.py:12"),
        ("node", "    at Array", "src/cart.js:2"),
        ("jest", "      at Object.total", "src/cart.js:2"),
        ("go_test", "--- FAIL: TestTable", "cart_test.go:11"),
        ("cargo_build", "  |", "src/lib.rs:8"),
        ("java", "Caused by", "shop/Cart.java:12"),
    ],
)
def test_cut_at_the_tail(name, marker, place):
    assert place in places(OUTPUTS[name].partition(marker)[0])


@pytest.mark.parametrize(
    "stray", ["\n... [4210 characters truncated] ...\nem in items)\n", "Loading\nDone: 3\n"]
)
def test_stray_lines_in_a_traceback(stray):
    lines = OUTPUTS["python"].splitlines(keepends=True)
    for index in range(2, len(lines)):
        assert described("".join([*lines[:index], stray, *lines[index:]])) == described(OUTPUTS["python"])


@pytest.mark.parametrize("name", ["python", "python_syntax"])
def test_a_traceback_that_lost_its_indentation(name):
    output = "\n".join(line.strip() for line in OUTPUTS[name].splitlines())
    assert described(output) == described(OUTPUTS[name])


@pytest.mark.parametrize("name", ["pytest_long", "unittest", "jest", "go_test", "cargo_test", "maven_test"])
def test_a_cut_before_the_last_report_leaves_it_whole(name):
    last = described(OUTPUTS[name])[-1]
    markers = {
        "pytest_long": "__ TestCart",
        "unittest": "FAIL: test_total",
        "jest": "  ● cart \u203a is",
        "go_test": "--- FAIL: TestEmpty",
        "cargo_test": "---- parses",
        "maven_test": "[ERROR] shop.CartTest.adds",
    }
    tail = starting_at(name, markers[name])
    for end in range(0, len(OUTPUTS[name]) - len(tail), 97):
        assert last in described(f"{OUTPUTS[name][:end]}\n[... truncated ...]\n{tail}"), end


def test_failures_are_bounded_in_number():
    output = "".join(f"a.py:{line}:1: F821 undefined name\n" for line in range(1, 5000))
    assert len(read_failures(output)) == MAX_FAILURES


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(
        st.integers(0, len(LINES) - 1).map(LINES.__getitem__)
        | st.text(max_size=8)
        | st.builds(
            lambda name, start, length: OUTPUTS[name][start % len(OUTPUTS[name]) :][:length],
            st.sampled_from(list(EXPECTED)),
            st.integers(0, 10_000),
            st.integers(0, 1500),
        ),
        max_size=12,
    )
)
def test_any_mixture_gives_bounded_failures(parts):
    for failure in read_failures("\n".join(parts), ROOT):
        assert len(failure.message) <= MAX_MESSAGE_CHARS
        assert len(failure.frames) <= MAX_FRAMES
        assert failure.line is None or failure.frames[-1] == (failure.path, failure.line)


def test_a_log_line_where_the_exception_is_due_is_not_the_exception():
    stack = 'Traceback (most recent call last):\n  File "cart.py", line 5, in <module>\n    total()\n'
    (failure,) = read_failures(f"{stack}DEBUG: 3 items\n\nKeyError: 'price'\n")
    assert failure.code == "KeyError"


def test_both_ends_of_an_output_with_very_many_lines_are_read():
    output = OUTPUTS["mypy"] + "working\n" * 150_000 + OUTPUTS["python"]
    assert read_failures(output) == read_failures(OUTPUTS["mypy"] + OUTPUTS["python"])
