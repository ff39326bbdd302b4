"""Secrets that were recognised in one text, found again in another that quotes them bare or cut short."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.secrets.values import Span, occurrences

# Each known value is searched for in every text.
MAX_KNOWN = 200
# Less of a value would also match ordinary words and numbers.
_MIN_CHARS = 6
# This much of a value is no coincidence, even with no sign of a cut.
_TELLING_CHARS = 16
# More than fit in any field of an output.
_MAX_PLACES = 1000
_CUT_MARKS = ("\u2026", "...")
# After `SECRET_KEY = "development"`, that word must still be readable elsewhere.
_UNPRONOUNCEABLE = "[^aeiouy]{5}|q[^u]|[jv][^aeiouy]|[jqxz].*[jqx]|[bcfghkmpvw][qx]"
_PLAIN_WORD = re.compile(rf"(?=.{{,15}}$)(?!.*(?i:{_UNPRONOUNCEABLE}))(?:[A-Z]?[a-z]+|[A-Z]+)")


def spans(text: str, values: Iterable[str]) -> Iterator[Span]:
    for value in islice(values, MAX_KNOWN):
        if len(value) < _MIN_CHARS or _PLAIN_WORD.fullmatch(value):
            continue
        yield from _pieces(text, value)
        if "\\" in value or '"' in value:
            yield from _pieces(text, value.replace("\\", "\\\\").replace('"', '\\"'))


def _pieces(text: str, value: str) -> Iterator[Span]:
    """Yield the value whole, its head where the rest was cut off, and its tail likewise."""
    for start in islice(occurrences(text, value[:_MIN_CHARS]), _MAX_PLACES):
        end = start + Prefix.similarity(value, text[start : start + len(value)])
        if (
            end - start >= min(len(value), _TELLING_CHARS)
            or end == len(text)
            or text.startswith(_CUT_MARKS, end)
        ):
            yield start, end
    for at in islice(occurrences(text, value[-_MIN_CHARS:]), _MAX_PLACES):
        end = at + _MIN_CHARS
        start = end - Postfix.similarity(value, text[max(end - len(value), 0) : end])
        is_cut = end - start >= _TELLING_CHARS or start == 0 or text.endswith(_CUT_MARKS, 0, start)
        if is_cut and end - start < len(value):
            yield start, end
