from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.detectors.workspace.agent_lines import AGENT_LINES
from loopwatch.state.transaction import State
from tests.driver import Driver, edit

texts = st.text("ab \r\n\n", max_size=12).map("first\n".__add__)


def checksums(*versions):
    driver = Driver()
    driver.send(*map(edit, ["agent"] * len(versions), [None, *versions], versions))
    return (
        State(driver.store, driver.pipeline.retention, "shop", 0)
        .get(AGENT_LINES, "cart.py")
        .versions[0]
        .checksums
    )


@settings(max_examples=50)
@given(texts, texts, texts)
def test_edits_leave_the_checksums_of_the_last_version(first, second, last):
    assert checksums(first, second, last) == checksums(last)
