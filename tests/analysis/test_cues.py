import pytest

from loopwatch.analysis.cues import PIECE_CHARS, Cues

CUES = ("pass", "password", "sword", "✓ ", "pass")


@pytest.mark.parametrize("text", ["", "nothing", "a password", "é ✓ pass", "\ud83d sword", "pas\udc00s"])
def test_finds_the_cues_that_the_text_holds_even_where_they_overlap(text):
    assert Cues(CUES).found_in(text) == {cue for cue in CUES if cue in text}


def test_finds_a_cue_at_any_place_in_a_long_text():
    for at in (*range(PIECE_CHARS - 20, PIECE_CHARS + 2), 2 * PIECE_CHARS):
        assert Cues(CUES).found_in(" " * at + "password") == {"pass", "password", "sword"}
