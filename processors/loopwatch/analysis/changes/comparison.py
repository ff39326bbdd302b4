"""Two versions of a file, read as tokens round the lines that differ."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from loopwatch.analysis.changes.dialects import Dialect, dialect_of
from loopwatch.analysis.changes.excerpt import excerpt_lines
from loopwatch.analysis.changes.lexer import lex
from loopwatch.analysis.changes.syntax import read_syntax
from loopwatch.analysis.changes.tokens import Token, mark_trailing_commas
from loopwatch.analysis.languages import language_of
from loopwatch.analysis.lines import Hunk, diff_lines, split_lines

MAX_EXCERPT_CHARS = 150_000
MAX_EXCERPT_TOKENS = 30_000
MAX_LINE_CHARS = 5_000
_ROUGH_TOKEN = re.compile(r"\w+|\S")
_LINE = attrgetter("line")

Reading = Literal["syntax", "tokens", "binary", "oversize"]


@dataclass(frozen=True)
class Version:
    lines: list[str]
    # The lines that were read.
    excerpt: list[int]
    tokens: list[Token]

    def span(self, start_line: int, end_line: int) -> slice:
        return slice(*(bisect_left(self.tokens, line, key=_LINE) for line in (start_line, end_line)))

    def between(self, start_line: int, end_line: int) -> list[Token]:
        return self.tokens[self.span(start_line, end_line)]


@dataclass(frozen=True)
class Comparison:
    path: str
    dialect: Dialect
    reading: Reading
    old: Version
    new: Version
    # Every difference, also those that the caller does not ask about.
    hunks: list[Hunk]


# A change is first sifted for layout and then analysed; both use one reading.
@lru_cache(maxsize=1)
def compare(path: str, before: str, after: str) -> Comparison:
    old, new = split_lines(before.removeprefix("\ufeff")), split_lines(after.removeprefix("\ufeff"))
    dialect, hunks = dialect_of(path, after), diff_lines(old, new)

    def unread(reading: Reading) -> Comparison:
        return Comparison(path, dialect, reading, Version(old, [], []), Version(new, [], []), hunks)

    if _is_binary(before) or _is_binary(after):
        return unread("binary")
    old_numbers, new_numbers = excerpt_lines(old, hunks, dialect)
    old_part, new_part = [old[index] for index in old_numbers], [new[index] for index in new_numbers]
    if _is_oversize(old_part) or _is_oversize(new_part):
        return unread("oversize")

    language = language_of(path)
    old_tokens = new_tokens = None
    if language:
        old_changed = {line for hunk in hunks for line in range(hunk.old_start, hunk.old_end)}
        new_changed = {line for hunk in hunks for line in range(hunk.new_start, hunk.new_end)}
        old_tokens = read_syntax(old_part, old_numbers, language, dialect, old_changed)
        if old_tokens is not None:
            new_tokens = read_syntax(new_part, new_numbers, language, dialect, new_changed)
    reading: Reading = "syntax"
    if old_tokens is None or new_tokens is None:
        reading = "tokens"
        old_tokens, new_tokens = lex(old_part, old_numbers, dialect), lex(new_part, new_numbers, dialect)
    if dialect.optional_commas:
        for tokens in (old_tokens, new_tokens):
            mark_trailing_commas(tokens, has_tuples=language in ("python", "rust"))
    versions = Version(old, old_numbers, old_tokens), Version(new, new_numbers, new_tokens)
    return Comparison(path, dialect, reading, *versions, hunks)


def _is_binary(text: str) -> bool:
    """Text in another encoding has a few undecodable bytes; other content has NULs or many."""
    head = text[:8000]
    return "\0" in head or head.count("\ufffd") > max(8, 0.3 * len(head))


def _is_oversize(lines: list[str]) -> bool:
    sizes = [len(line) + 1 for line in lines]
    if sum(sizes) > MAX_EXCERPT_CHARS or max(sizes, default=0) > MAX_LINE_CHARS:
        return True
    return (
        sum(sizes) > MAX_EXCERPT_TOKENS and len(_ROUGH_TOKEN.findall("\n".join(lines))) > MAX_EXCERPT_TOKENS
    )
