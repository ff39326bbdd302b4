"""Cutting text into tokens without a grammar. Stored rules and fingerprints depend on these cuts."""

import re
from functools import cache

from loopwatch.languages import Dialect

_PLAIN_TOKEN = re.compile(r"\w+|[-+*/%=<>!&|^~?]+|\S")
_OPERATOR = r"===|!==|\.\.\.|[-+*/%&|^<>=!:]=|&&|\|\||\?[.?]|->|=>|::|\+\+|--|\*\*|<<"


def split_tokens(text: str) -> list[str]:
    """Return the words, operators and other marks of a fragment, whose comments and strings are unknown."""
    return _PLAIN_TOKEN.findall(text)


@cache
def scanner(dialect: Dialect) -> re.Pattern[str]:
    """Match each token. The last group is its kind: `comment`, `string`, `number`, `name` or `symbol`."""
    name = r"\w+" if dialect.kind == "code" and not dialect.line_based else r"(?:--?|#)?\w++(?:['-]\w++)*+"
    prefix = r"(?:[bfruBFRU]{1,2}(?=[\"']))?" if dialect.kind == "code" else ""
    number = r"\d[\w%]*+(?:\.\d\w*+)*+(?!-\w)"
    return re.compile(
        rf"(?P<comment>{dialect.comment})|(?P<string>{prefix}(?:{dialect.string}))"
        rf"|(?P<number>{number})|(?P<name>{name})|(?P<symbol>-{{3,}}|{_OPERATOR}|\S)"
    )


def code_of(text: str, dialect: Dialect) -> str:
    """Drop the comments and empty the strings. Every line keeps its number."""

    def emptied(match: re.Match[str]) -> str:
        breaks = "\n" * match[0].count("\n")
        if match.end() > len(text):
            # It is never closed, and a parser reads what follows as code.
            return match[0]
        if dialect.is_comment(match):
            return breaks
        # What follows a string of several lines must not look as if it began a block.
        return '""' + (breaks and breaks + "\t" * 20 + '""')

    return dialect.comments_and_strings.sub(emptied, text + "\n")[:-1]
