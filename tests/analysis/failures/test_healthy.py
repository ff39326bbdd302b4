from pathlib import Path

import pytest

import loopwatch
from loopwatch.analysis.failures import read_failures
from tests.analysis.failures.recorded import HEALTHY, OUTPUTS, ROOT

LOGGED = (
    "Internal Server Error: /cart\nTraceback (most recent call last):\n"
    '  File "/home/dev/shop/views.py", line 4, in cart\n    total()\nKeyError: 1\n'
)


@pytest.mark.parametrize("name", HEALTHY)
def test_passing_runs_with_warnings_and_logged_errors(name):
    assert read_failures(OUTPUTS[name], ROOT) == []


@pytest.mark.parametrize(
    "output",
    [
        "",
        f"{LOGGED}.\n{'-' * 70}\nRan 1 test in 0.01s\n\nOK\n",
        f"{LOGGED}.\n1 passed in 0.01s\n",
        "shop/cart.py:12:    raise ValueError('no price')\nshop/cart.py:20:except KeyError as error:\n",
        'cart.go:12:\t\tpanic("error: no price")\ncart.go:14:3:return errors.New("x")\n',
        "src/cart.js:3:  throw new Error('connection refused');\n",
        "Cart.java:9:        throw new java.io.IOException(error);\n",
        "docs/errors.md:3:error: no space left on device\n",
        "package shop;\nimport java.io.IOException;\n// see Cart.java:3\njava.lang.Exception\n",
        "2026-01-05 10:00:01 ERROR retrying\n2026-01-05 10:00:02 INFO 0 errors\n",
        "2026/01/05 10:00:01 main.go:12: error budget is fine\n",
        "shop/cart.py:3: DeprecationWarning: old\n  total()\n",
        "lint.py:3: note: Revealed type is 'int'\nSuccess: no issues found in 1 source file\n",
        '>>> total(None)\nTraceback (most recent call last):\n  File "<stdin>", line 1\nTypeError: no\n',
        '  File "a.py", line 3, in <module>\n    show()\n  File "a.py", line 1, in show\n    stack()\nok\n',
        "cart.zig:4:9: warning: unused\ncart.lua:3: returns the total\nListening at shop.example.com:8080\n",
        "a1b2c3d Fix TypeError: bad price\n",
        "not ok 1 - later # TODO\n  ---\n  error: 'not yet'\n  ...\n",
    ],
)
def test_text_that_only_speaks_of_errors(output):
    assert read_failures(output, ROOT) == []


def test_a_logged_traceback_counts_when_no_runner_overrules_it():
    assert [failure.code for failure in read_failures(LOGGED, ROOT)] == ["KeyError"]


def test_source_code_shown_with_cat_or_grep():
    for path in Path(loopwatch.__file__).with_name("analysis").rglob("*.py"):
        source = path.read_text()
        grepped = "\n".join(f"{path.name}:{n}:{line}" for n, line in enumerate(source.splitlines(), 1))
        assert read_failures(source) == read_failures(grepped) == [], path


def test_an_error_that_python_ignores_at_its_start():
    output = (
        "Error processing line 1 of /v/site-packages/a.pth:\n\n  Traceback (most recent call last):\n"
        "    File \"<string>\", line 1, in <module>\n  ModuleNotFoundError: No module named 'hack'\n\n"
        "Remainder of file ignored\n"
    )
    assert read_failures(output) == []
