import pytest

from loopwatch.analysis.changes.comparison import compare
from loopwatch.analysis.parsing import parse_or_give_up
from loopwatch.languages import LANGUAGES


def test_a_character_may_stand_across_two_reads():
    source = ("é = 1\n" * 200).encode()
    assert not parse_or_give_up(LANGUAGES["python"], source, source.decode()).has_error


@pytest.mark.parametrize("word", ["a", "é", "字", "😀"])
def test_unclosed_comments_are_given_up_on(word):
    source = "/*\n" + (f"{word}/*" * 20 + "\n") * 150
    assert parse_or_give_up(LANGUAGES["tsx"], source.encode(), "") is None


@pytest.mark.parametrize(("path", "line"), [("a.py", ":-" * 30), ("a.c", "/* !]é" * 20)])
def test_a_change_to_degenerate_code_is_read_as_tokens(path, line):
    assert compare(path, "x = 1\n", f"{line}\n" * 300).reading == "tokens"
