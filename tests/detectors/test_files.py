import pytest

from loopwatch.detectors.workspace.files import MAX_FILE_BYTES, file_content, known_paths
from loopwatch.state.transaction import State
from tests.detectors.corrections.events import read, swap
from tests.driver import Driver


def state_after(*events):
    driver = Driver()
    driver.send(*events)
    return State(driver.store, driver.pipeline.retention, "shop", 0.0)


@pytest.mark.parametrize(
    ("event", "content"),
    [
        (swap("agent", "a", "c"), "c\r\nb\r\na\r\n"),
        (swap("agent", "a", "c", replace_all=True), "c\r\nb\r\nc\r\n"),
        (swap("agent", "a\nb", "c\nd"), "c\r\nd\r\na\r\n"),
        (swap("agent", "a", "c", error="refused"), "a\r\nb\r\na\r\n"),
        (swap("agent", "missing", "c"), None),
        (swap("agent", "a", "c" * (MAX_FILE_BYTES // 2), replace_all=True), None),
        (read(None), "a\r\nb\r\na\r\n"),
    ],
    ids=["first", "all", "crlf", "refused", "misfit", "too large", "partial read"],
)
def test_the_last_known_content(event, content):
    assert file_content(state_after(read("a\r\nb\r\na\r\n"), event), "shop", "cart.py") == content


def test_very_long_paths_are_not_listed():
    assert known_paths(state_after(read("x", "a.py"), read("x", "d/" * 1000 + "b.py")), "shop") == ["a.py"]
