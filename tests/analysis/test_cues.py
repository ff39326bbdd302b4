import pytest

from loopwatch.analysis.cues import Cues

CUES = ("pass", "password", "sword", "✓ ", "pass")


@pytest.mark.parametrize("text", ["", "nothing", "a password", "é ✓ pass", "\ud83d sword", "pas\udc00s"])
def test_finds_the_cues_that_the_text_holds_even_where_they_overlap(text):
    assert Cues(CUES).found_in(text) == {cue for cue in CUES if cue in text}
