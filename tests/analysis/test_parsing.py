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
    assert compare(path, "x = 1\n", f"{line}\n" * 150).reading == "tokens"


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (
            "python",
            "".join("\t" * (n // 8) + " " * (n % 8) + "if a:\n" for n in range(512)) + "\t" * 70 + "b('c')",
        ),
        ("python", "".join(" \\\n" * n + " if a:\n" for n in range(512)) + " \\\n" * 512 + " b('c')\n"),
        ("ruby", f"a = <<{'B' * 1019}\nc\n"),
        ("ruby", f"a = <<'{'B ' * 509}B'\nc\n"),
        ("ruby", f"a({'<<B, ' * 203}<<CDEF)\n"),
        ("ruby", "<<B\n#{" * 101 + "<<CDEFGHIJK\n"),
        ("ruby", '"#{' * 203 + "<<CDEF\n"),
    ],
    ids=lambda value: value[:8],
)
def test_text_that_crashes_a_grammar_is_not_parsed(language, source):
    assert parse_or_give_up(LANGUAGES[language], source.encode(), "") is None


@pytest.mark.parametrize(
    "source", ["class A\n@B", "val a = 1\n@B(", ("/* \nclass A\n@" + "B" * 300 + "\n") * 99]
)
def test_the_kotlin_grammar_returns_however_the_text_ends(source):
    root = parse_or_give_up(LANGUAGES["kotlin"], source.encode(), "")
    assert root is None or root.has_error
