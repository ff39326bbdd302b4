"""Two versions of a file, read as tokens around the lines that differ.

Only an excerpt is read. Between the hunks, every run of whole statements is left out. The headers and closers
of the blocks around a hunk stay, so the excerpt parses as the file does. Both versions lose the same lines.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from loopwatch.analysis.changes.syntax import read_syntax
from loopwatch.analysis.changes.tokens import Token, lex, mark_trailing_commas
from loopwatch.analysis.lines import Hunk, diff_files, file_lines
from loopwatch.analysis.tokens import split_tokens
from loopwatch.languages import Dialect, Language, dialect_of, formats, language_of
from loopwatch.languages.notebooks import is_notebook

MAX_EXCERPT_CHARS = 150_000
MAX_EXCERPT_TOKENS = 12_000
MAX_LINE_CHARS = 5_000
_LINE = attrgetter("line")
Reading = Literal["syntax", "tokens", "binary", "oversize"]
_MARGIN_LINES = 3
_STARTS_STATEMENT = re.compile(rf"(?!{formats.GOES_ON})" r"(?:[\w@\"'$*(\[]|- |\.\w[^(]*\{|\{.*\},$|<\w)")
_CONDITIONAL_COMPILATION = re.compile(r"#(?:if|el|endif)")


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
    language: Language | None
    dialect: Dialect
    reading: Reading
    old: Version
    new: Version
    # Every difference, also those that the caller does not ask about.
    hunks: list[Hunk]


# A change is first sifted for layout and then analysed; both use one reading.
@lru_cache(maxsize=1)
def compare(path: str, before: str, after: str) -> Comparison:
    old, new = file_lines(before), file_lines(after)
    language = language_of(path, "python" if is_notebook(path) else None)
    dialect, hunks = dialect_of(path, after), diff_files(before, after)

    def unread(reading: Reading) -> Comparison:
        return Comparison(path, language, dialect, reading, Version(old, [], []), Version(new, [], []), hunks)

    if _is_binary(before) or _is_binary(after):
        return unread("binary")
    if sum(max(h.old_end - h.old_start, h.new_end - h.new_start) for h in hunks) > MAX_EXCERPT_TOKENS:
        return unread("oversize")
    old_numbers, new_numbers = _excerpt_lines(old, hunks, dialect)
    old_part, new_part = [old[index] for index in old_numbers], [new[index] for index in new_numbers]
    if _is_oversize(old_part) or _is_oversize(new_part):
        return unread("oversize")

    old_tokens = new_tokens = None
    if language:
        old_changed = {line for hunk in hunks for line in range(hunk.old_start, hunk.old_end)}
        new_changed = {line for hunk in hunks for line in range(hunk.new_start, hunk.new_end)}
        old_tokens = read_syntax(old_part, old_numbers, language, old_changed)
        if old_tokens is not None:
            new_tokens = read_syntax(new_part, new_numbers, language, new_changed)
    reading: Reading = "syntax"
    if old_tokens is None or new_tokens is None:
        reading = "tokens"
        old_tokens, new_tokens = lex(old_part, old_numbers, dialect), lex(new_part, new_numbers, dialect)
    if dialect.optional_commas:
        for tokens in (old_tokens, new_tokens):
            mark_trailing_commas(tokens, has_tuples=bool(language and language.has_tuples))
    versions = Version(old, old_numbers, old_tokens), Version(new, new_numbers, new_tokens)
    return Comparison(path, language, dialect, reading, *versions, hunks)


def _is_binary(text: str) -> bool:
    """Text in another encoding has a few undecodable bytes; other content has NULs or many."""
    head = text[:8000]
    return "\0" in head or head.count("\ufffd") > max(8, 0.3 * len(head))


def _is_oversize(lines: list[str]) -> bool:
    sizes = [len(line) + 1 for line in lines]
    if sum(sizes) > MAX_EXCERPT_CHARS or max(sizes, default=0) > MAX_LINE_CHARS:
        return True
    return sum(sizes) > MAX_EXCERPT_TOKENS and len(split_tokens("\n".join(lines))) > MAX_EXCERPT_TOKENS


def _excerpt_lines(
    old: Sequence[str], hunks: Sequence[Hunk], dialect: Dialect
) -> tuple[list[int], list[int]]:
    """Return the indexes of the lines to keep of the old version and of the new."""
    quoted = _lines_begun_in_quotes(old, dialect)
    old_kept: list[int] = []
    new_kept: list[int] = []
    start = 0
    for hunk in hunks:
        gap = _fold_gap(old, start, hunk.old_start, quoted)
        old_kept += [*gap, *range(hunk.old_start, hunk.old_end)]
        new_kept += [index + hunk.new_start - hunk.old_start for index in gap]
        new_kept += range(hunk.new_start, hunk.new_end)
        start = hunk.old_end
    gap = _fold_gap(old, start, len(old), quoted)
    shift = hunks[-1].new_end - hunks[-1].old_end if hunks else 0
    return old_kept + gap, new_kept + [index + shift for index in gap]


def _lines_begun_in_quotes(lines: Sequence[str], dialect: Dialect) -> set[int]:
    text = "\n".join(lines)
    quoted: set[int] = set()
    line = position = 0
    for match in dialect.comments_and_strings.finditer(text):
        if "\n" in match[0]:
            line += text.count("\n", position, match.start())
            position = match.start()
            quoted.update(range(line + 1, line + 1 + match[0].count("\n")))
    return quoted


def _fold_gap(lines: Sequence[str], start: int, end: int, quoted: set[int]) -> list[int]:
    first = start + _MARGIN_LINES if start else 0
    last = end - _MARGIN_LINES if end < len(lines) else end
    if first >= last:
        return list(range(start, end))
    # Nothing above or below the top-level statements next to a hunk has to be looked at.
    if start == 0 and end < len(lines):
        start = first = _top_level_start(lines, range(last, 0, -1), quoted) or 0
    elif start and end == len(lines):
        end = last = _top_level_start(lines, range(first, last), quoted) or end
    return [*range(start, first), *_fold(lines, range(first, last), quoted), *range(last, end)]


def _top_level_start(lines: Sequence[str], indexes: range, quoted: set[int]) -> int | None:
    for index in indexes:
        line = lines[index]
        if line[:1].isalpha() and index not in quoted and not lines[index - 1].strip():
            is_label = line.rstrip().endswith(":") and " " not in line.rstrip()
            if not is_label and _STARTS_STATEMENT.match(line):
                return index
    return None


def _fold(lines: Sequence[str], indexes: range, quoted: set[int]) -> list[int]:
    """Drop a statement as soon as the next one begins at the same indentation."""
    kept: list[int] = []
    # For each open level: its indentation, and where in `kept` its latest statement begins.
    levels: list[tuple[int, int]] = []
    decorated = False
    for index in indexes:
        line = lines[index]
        code = line.lstrip()
        if code.startswith(("#", "//")):
            if _CONDITIONAL_COMPILATION.match(code):
                levels.clear()
            elif index not in quoted and not code.endswith("\\"):
                continue
        elif code and index not in quoted:
            indent = len(line) - len(code)
            while levels and levels[-1][0] > indent:
                levels.pop()
            if not decorated and _STARTS_STATEMENT.match(code):
                if levels and levels[-1][0] == indent:
                    begin = levels.pop()[1]
                    if _is_balanced("".join([lines[at] for at in kept[begin:]])):
                        del kept[begin:]
                levels.append((indent, len(kept)))
            decorated = code[0] == "@"
        kept.append(index)
    return kept


def _is_balanced(text: str) -> bool:
    return text.count("{") == text.count("}") and text.count("(") == text.count(")")
