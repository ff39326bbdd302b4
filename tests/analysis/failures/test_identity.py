import re

import pytest

from loopwatch.analysis.failures import error_identity, read_failures, stable_text
from tests.analysis.failures.recorded import EXPECTED, OUTPUTS, ROOT


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("timed out after {}", "1.52s", "340 ms"),
        ("took {}", "1m3.2s", "59 seconds"),
        ("<Cart object at {}> is empty", "0x7f3a2c1d9e50", "0x10b2f4"),
        ("expected shop.Cart@{}", "1b6d3586", "4554617c"),
        ("<Mock id='{}'> was not called", "140234871623", "139872340011"),
        ("no file {}/out.json", "/tmp/tmpk3x9_a1b", "/tmp/tmpqwertyui"),
        ("no file /tmp/pytest-of-dev/{}/test_a0/x", "pytest-3", "pytest-14/popen-gw2"),
        ("no file {}", "/var/folders/ab/c12/T/tmpab12cd34/x", "/tmp/tmpzz99yy88/x"),
        ("no file C:\\Users\\dev\\AppData\\Local\\Temp\\{}\\x", "tmpab12cd34", "tmpzz99yy88"),
        ("GET http://127.0.0.1:{}/cart gave 404", "41233", "50871"),
        ("Pool(host='localhost', port={}) is closed", "41233", "50871"),
        ("cannot bind ('127.0.0.1', {})", "41233", "50871"),
        ("order {} is gone", "3f2b8c1e-9a4d-4e6f-8b1a-0c2d3e4f5a6b", "00000000-1111-4222-8333-444444444444"),
        ("expired at {}", "2026-01-05T10:00:01.5Z", "2026-01-06T11:30:00Z"),
        ("expected an indented block after 'if' on line {}", "12", "40"),
        ("redeclared at cart.go:{}", "3:6", "19:2"),
        ("worker pid {} died", "4242", "977"),
    ],
)
def test_what_varies_between_runs_is_ignored(template, one, other):
    assert error_identity("E", template.format(one)) == error_identity("E", template.format(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 2 == 3", "assert 1 == 3"),
        ("name 'tax' is not defined", "name 'rate' is not defined"),
        ("expected 0x10", "expected 0x20"),
        ("no file /tmp/prices.csv", "no file /tmp/taxes.csv"),
        ("no file data/a.json", "no file data/b.json"),
        ("localhost:5432 said no", "localhost:6379 said no"),
        ("status 404", "status 500"),
        ("3 items", "4 items"),
    ],
)
def test_different_errors_stay_different(one, other):
    assert error_identity("E", one) != error_identity("E", other)
    assert stable_text(one) != stable_text(other)


def identities(output):
    return [failure.identity for failure in read_failures(output, ROOT)]


@pytest.mark.parametrize("name", EXPECTED)
def test_moved_lines_keep_their_identity(name):
    moved = re.sub(r'(\.[a-z]{1,4}(?::\[?|\(|", line ))(?=\d)', r"\g<1>1", OUTPUTS[name])
    assert identities(moved) == identities(OUTPUTS[name])


def test_a_shared_raise_site_in_a_library_merges_nothing():
    output = OUTPUTS["python_library"]
    [first] = read_failures(output, ROOT)
    [other_message] = read_failures(output.replace("Expecting property name", "Extra data"), ROOT)
    [other_caller] = read_failures(output.replace("shop/cart.py", "shop/tax.py"), ROOT)
    assert other_message.identity != first.identity
    assert other_caller.path != first.path


def test_summaries_cut_to_the_terminals_width_stay_apart():
    assert len(set(identities("FAILED t.py::test_a - Assertio...\nFAILED t.py::test_b - Assertio...\n"))) == 2
