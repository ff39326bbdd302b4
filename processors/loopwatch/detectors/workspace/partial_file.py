"""A stand-in for a file that was never seen whole: the parts that edits have shown, with gaps between."""

from collections import Counter

from loopwatch.analysis.lines import indent_of
from loopwatch.detectors.workspace.authorship import (
    Authors,
    Ownership,
    Version,
    lines_of,
    spans_of,
)

GAP = "\n...\n"
_MAX_PARTS = 64
# Parts that share less than this may stand in different places.
_MIN_OVERLAP_CHARS = 8
_MAX_OVERLAP_TRIES = 50


def including(partial: str, shown: str) -> str:
    """Return `partial` with `shown` in it, joined to a part that it overlaps."""
    if shown in partial:
        return partial
    kept = []
    for part in partial.split(GAP) if partial else []:
        if len(part.strip()) >= _MIN_OVERLAP_CHARS and part.strip() in shown:
            continue
        if joined := _joined(part, shown) or _joined(shown, part):
            shown = joined
        else:
            kept.append(part)
    return GAP.join([*kept[1 - _MAX_PARTS :], shown])


def relocated(partial: Version, text: str) -> Version:
    """Find the partial file's lines in `text`, which shows more of the same file."""
    if text == partial.text or not partial.ownership.spans:
        return partial if text == partial.text else Version(text, Ownership())
    old, new = lines_of(partial.text), lines_of(text)
    before = partial.ownership.authors(len(old))
    old_counts, new_counts = Counter(map(str.strip, old)), Counter(map(str.strip, new))
    places = {line.strip(): index for index, line in enumerate(new) if new_counts[line.strip()] == 1}
    authors: Authors = [None] * len(new)
    flat = text.replace("\r\n", "\n")
    start = 0
    for part in partial.text.replace("\r\n", "\n").split(GAP, _MAX_PARTS):
        end = start + part.count("\n") + 1
        if part.strip() and flat.count(part) == 1:
            first = flat.count("\n", 0, flat.index(part))
            found = [(index, first + index - start) for index in range(start, min(end, len(old)))]
        else:
            lines = enumerate(map(str.strip, old[start:end]), start)
            found = [
                (index, places[line]) for index, line in lines if line in places and old_counts[line] == 1
            ]
        for index, place in found:
            if before[index] and old[index].strip() and place < len(new):
                authors[place] = before[index]
        start = end + 1
    return Version(text, Ownership(spans_of(authors)))


def _joined(first: str, second: str) -> str | None:
    """Join the two if `first` ends as `second` begins, and they share more than a few characters."""
    head = second[: indent_of(second) + _MIN_OVERLAP_CHARS]
    if len(second.strip()) < _MIN_OVERLAP_CHARS:
        return None
    at = max(len(first) - len(second), 0) - 1
    for _ in range(_MAX_OVERLAP_TRIES):
        at = first.find(head, at + 1)
        if at < 0:
            break
        if second.startswith(first[at:]):
            return first[:at] + second
    return None
