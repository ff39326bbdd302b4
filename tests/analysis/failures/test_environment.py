import pytest

from loopwatch.analysis.failures import is_environmental, read_failures
from loopwatch.analysis.failures.environment import missing_program
from tests.analysis.failures.recorded import OUTPUTS


@pytest.mark.parametrize(
    "text",
    [
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        "curl: (6) Could not resolve host: shop.example",
        "HTTPError: 503 Server Error: Service Unavailable",
        "npm error code E429",
        "OSError: [Errno 28] No space left on device",
        "fatal: write error: Disk quota exceeded",
        "bash: line 1: pytest: command not found",
        "fatal: failed to write commit object",
        "sh: 1: jest: not found",
        "/usr/bin/python3: No module named pytest",
        "docker: Cannot connect to the Docker daemon. Is it running?",
        "bash: ./run: /usr/bin/python2: bad interpreter: No such file or directory",
    ],
)
def test_outages_full_disks_and_broken_harnesses(text):
    assert is_environmental(text)
    assert [failure.environmental for failure in read_failures(text)] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "ModuleNotFoundError: No module named 'shop.tax'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'prices.json'",
        "NameError: name 'RateLimitError' is not defined",
        "ReferenceError: ECONNREFUSED is not defined",
        "AssertionError: assert 'connection refused' in 'ok'",
        "assert 503 == 200",
        "got nil, want connection refused",
        "RecursionError: maximum recursion depth exceeded",
        "bash: pytset: command not found",
        "test_connection_refused ... ok",
        "    raise OSError('no space left on device')",
        "cart.py:429: KeyError",
    ],
)
def test_the_agents_own_bugs(text):
    assert not is_environmental(text)


def test_the_program_that_make_does_not_find():
    assert missing_program("make[1]: protoc: No such file or directory") == "protoc"


def test_of_the_recorded_outputs_only_the_one_caused_by_a_full_disk():
    blamed = [name for name, output in OUTPUTS.items() if any(f.environmental for f in read_failures(output))]
    assert blamed == ["python_outage"]


@pytest.mark.parametrize(
    ("paths", "is_harness"),
    [
        (["/opt/env/bin/pytest"], True),
        (["<frozen runpy>", "/v/lib/python3.11/site-packages/_pytest/config.py"], True),
        (["/opt/env/bin/pytest", "conftest.py"], False),
        (["bin/test"], False),
    ],
)
def test_a_runner_that_crashes_before_it_reaches_the_project(paths, is_harness):
    frames = "".join(f'  File "{path}", line 5, in <module>\n    import x\n' for path in paths)
    (failure,) = read_failures(f"Traceback (most recent call last):\n{frames}ImportError: no name 'main'\n")
    assert (failure.environmental, failure.path is None) == (is_harness, is_harness)
