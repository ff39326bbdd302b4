import pytest

from loopwatch.analysis.replacements import Replacement, apply_replacements, undo_replacements


@pytest.mark.parametrize(
    ("before", "replacements", "after"),
    [
        ("a\nb\n", [("a", "c"), ("c\nb", "d")], "d\n"),
        ("a\r\nb\r\n", [("a", "c\nd")], "c\r\nd\r\nb\r\n"),
        ("x\na\r\nb\r\n", [("a\nb", "c\nd")], "x\nc\r\nd\r\n"),
        ("", [("", "new\n")], "new\n"),
    ],
    ids=["in order", "crlf", "mixed line ends", "empty file"],
)
def test_undoing_gives_back_what_was_replaced(before, replacements, after):
    replacements = [Replacement(*each) for each in replacements]
    assert apply_replacements(before, replacements) == after
    assert undo_replacements(after, replacements) == before


@pytest.mark.parametrize("replacement", [("missing", "b"), ("", "b"), ("a", "b" * 10_000, True)])
def test_what_does_not_fit_gives_nothing(replacement):
    assert apply_replacements("a" * 10_000, [Replacement(*replacement)]) is None


@pytest.mark.parametrize("new", ["b", ""])
def test_a_new_string_with_no_single_place_cannot_be_undone(new):
    assert undo_replacements("b b", [Replacement("a", new)]) is None
