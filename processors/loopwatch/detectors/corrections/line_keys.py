"""Checksums by which a line is recognised later, and the lines that an edit gains and loses.

A loose key ignores spaces, the kind of quotes and a trailing comma or semicolon. A placed key is exact,
and also covers the line above and the indentation relative to it.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import islice

from loopwatch.analysis.lines import Hunk, indent_of
from loopwatch.detectors.corrections.versions import Diff

MAX_PHRASE_CHARS = 300
WORD = re.compile(r"\w+")
_MAX_BLANK_RUN = 5
# Of each side of an edit.
_MAX_READ_LINES = 20_000
_TOKEN = re.compile(r"\w+|[-+*/%=<>!&|^~?]+|\S")

Places = dict[bytes, list[int]]


class Edit:
    """A line that only moves is neither gained nor lost."""

    def __init__(self, diff: Diff, hunks: Sequence[Hunk], placed: bool) -> None:
        self.diff, self.placed = diff, placed
        removed = self._changed(diff.old, ((hunk.old_start, hunk.old_end) for hunk in hunks))
        added = self._changed(diff.new, ((hunk.new_start, hunk.new_end) for hunk in hunks))
        self.lost = {key: at for key, at in removed.items() if len(at) > len(added.get(key, ()))}
        self.gained = {key: at for key, at in added.items() if len(at) > len(removed.get(key, ()))}

    @cached_property
    def result(self) -> Places:
        """Every line of the new text. This reads the whole file, so it is only for confirming a finding."""
        return self._places(self.diff.new, range(len(self.diff.new)))

    @cached_property
    def lost_phrases(self) -> str:
        return "\n".join(phrase_of(self.diff.old[at[0]]) for at in self.lost.values())

    @cached_property
    def gained_phrases(self) -> dict[int, str]:
        return {index: phrase_of(self.diff.new[index]) for at in self.gained.values() for index in at}

    def _changed(self, lines: Sequence[str], ranges: Iterable[tuple[int, int]]) -> Places:
        if self.placed:
            # The line after a hunk gets another line above it.
            ranges = ((start, max(end, (_beside(lines, end - 1, 1) or 0) + 1)) for start, end in ranges)
        indexes = (index for start, end in ranges for index in range(start, min(end, len(lines))))
        return self._places(lines, dict.fromkeys(islice(indexes, _MAX_READ_LINES)))

    def _places(self, lines: Sequence[str], indexes: Iterable[int]) -> Places:
        places: Places = {}
        for index in indexes:
            if self.placed and lines[index].strip():
                places.setdefault(_placed_key(lines, index), []).append(index)
            elif WORD.search(lines[index]):
                places.setdefault(_loose_key(lines[index]), []).append(index)
        return places


def neighbours_of(lines: Sequence[str], start: int, end: int) -> list[bytes]:
    """The loose keys of the lines above and below a range, but for those without a word."""
    indexes = (_beside(lines, start, -1), _beside(lines, end - 1, 1))
    return [_loose_key(lines[index]) for index in indexes if index is not None and WORD.search(lines[index])]


def tokens_of(line: str) -> list[str]:
    return _TOKEN.findall(line[:MAX_PHRASE_CHARS].replace("'", '"'))


def phrase_of(line: str) -> str:
    """Spaced so that one phrase is in another only as whole tokens."""
    return f" {' '.join(tokens_of(line))} "


def _beside(lines: Sequence[str], index: int, direction: int) -> int | None:
    indexes = range(index + direction, index + direction * (_MAX_BLANK_RUN + 2), direction)
    return next((at for at in indexes if 0 <= at < len(lines) and lines[at].strip()), None)


def _checksum(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=6).digest()


def _loose_key(line: str) -> bytes:
    return _checksum("".join(line.split()).replace("'", '"').rstrip(",;"))


def _placed_key(lines: Sequence[str], index: int) -> bytes:
    at = _beside(lines, index, -1)
    line, above = lines[index], "" if at is None else lines[at]
    return _checksum(f"{above.strip()}\n{indent_of(line) - indent_of(above)}\n{line.strip()}")
