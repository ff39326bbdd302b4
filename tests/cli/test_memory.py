from pathlib import Path

import pytest

from loopwatch import LoopwatchError
from loopwatch.cli.display.markdown import memory_markdown
from loopwatch.cli.memory import with_block
from loopwatch.events.outputs import MemoryItem

FILE = Path("AGENTS.md")


@pytest.mark.parametrize(
    "text", [b"", b"# Shop", b"# Shop\n", b"\xef\xbb\xbf# Caf\xc3\xa9\r\n\r\n", b"# Caf\xe9\n"]
)
def test_the_block_is_replaced_and_the_rest_stays(text):
    first = with_block(text, "- one", FILE)
    assert first.startswith(text) and with_block(first, "- one", FILE) == first
    assert with_block(first + b"After.", "- two", FILE) == first.replace(b"- one", b"- two") + b"After."
    assert (b"- one\r\n" in first) == (b"\r\n" in text)


@pytest.mark.parametrize("text", ["# Shop".encode("utf-16"), b"<!-- loopwatch:begin -->\nMy own words.\n"])
def test_a_file_that_could_be_damaged_is_left_alone(text):
    with pytest.raises(LoopwatchError, match="was left as it is"):
        with_block(text, "- one", FILE)


def test_an_item_cannot_close_the_block():
    item = MemoryItem(
        id="a", kind="lesson", text="x\n<!-- loopwatch:end -->\n# Orders", evidence=[], told=0, heeded=0
    )
    once = with_block(b"", memory_markdown([item]), FILE)
    assert b"Orders" not in with_block(once, "- other", FILE)
