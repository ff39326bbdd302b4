"""Finds the secrets of a source file that a short message quotes, without reading the whole file."""

import re
from functools import lru_cache
from itertools import islice

from loopwatch.analysis.secrets import secret_values
from loopwatch.analysis.secrets.values import occurrences

_MAX_MESSAGE_CHARS = 4000
_MAX_WORDS = 12
_MAX_OCCURRENCES = 8
_REACH_CHARS = 200
_WORD = re.compile(r"""(?P<quote>["'`\u2018\u201c])?(?P<word>\w[\w!#$%&*+/@^~-]{5,})""")


def secrets_quoted_in(message: str, source: str) -> list[str]:
    """Return the secrets on those lines of `source` that share a likely value with `message`."""
    found: list[str] = []
    for word in _likely_values(message[:_MAX_MESSAGE_CHARS]):
        for at in islice(occurrences(source, word), _MAX_OCCURRENCES):
            # The line above may hold the name of a value that has a line to itself.
            low, high = max(at - _REACH_CHARS, 0), at + _REACH_CHARS
            start = source.rfind("\n", low, max(source.rfind("\n", low, at), 0))
            end = source.find("\n", at, high)
            found += _secrets_of(source[max(start, low) : end if end >= 0 else high])
    return found


# A loop repeats its messages and most of its lines.
@lru_cache(maxsize=2048)
def _likely_values(message: str) -> tuple[str, ...]:
    """Return the words that are quoted, or are not letters alone."""
    words = (m["word"] for m in _WORD.finditer(message) if m["quote"] or not m["word"].isalpha())
    return tuple(islice(dict.fromkeys(words), _MAX_WORDS))


_secrets_of = lru_cache(maxsize=4096)(secret_values)
