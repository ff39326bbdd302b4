"""Turns a ranked unit into a place: the lines worth reading, and a masked excerpt of them."""

import textwrap

from loopwatch.analysis.causes.evidence import Evidence
from loopwatch.analysis.causes.matching import Query
from loopwatch.analysis.causes.units import MAX_PLACE_LINES, SourceFile, Unit, words_of
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.events.wire import Place

_EXCERPT_CHARS = 400
_EXCERPT_LINES = 12
_EXCERPT_LINE_CHARS = 120
_MAX_NAME_CHARS = 100
WINDOW_LINES = 60


def place_of(file: SourceFile, unit: Unit, why: str, evidence: Evidence, query: Query, quotes: bool) -> Place:
    start, end = unit.start_line, min(unit.end_line, len(file.lines))
    if end - start >= MAX_PLACE_LINES:
        start, end = _best_lines(file, start, end, WINDOW_LINES, evidence.lines.get(unit), query)
    # With no imports, their place is only the line where one would go.
    quotes = quotes and (unit.kind != "import" or bool(file.imported_words))
    excerpt = _excerpt(file, start, end, evidence.lines.get(unit), query) if quotes else None
    name = unit.name[:_MAX_NAME_CHARS]
    return Place(file=unit.path, name=name, start_line=start, end_line=end, why=why, excerpt=excerpt)


def _excerpt(file: SourceFile, start: int, end: int, line: int | None, query: Query) -> str:
    """As many lines as fit, without the indentation that they share. `…` stands for those left out."""
    for count in range(_EXCERPT_LINES, 0, -2):
        first, last = _best_lines(file, start, end, count, line, query)
        # Masked with the lines above, which may be what shows a value to be a secret.
        above = max(first - WINDOW_LINES, 1)
        masked = mask_secrets("\n".join(text[:2000] for text in file.lines[above - 1 : last + 2])).split("\n")
        lines = textwrap.dedent("\n".join(masked[first - above : last + 1 - above])).split("\n")
        excerpt = "\n".join(["…"] * (first > start) + list(map(_cut, lines)) + ["…"] * (last < end))
        if len(excerpt) <= _EXCERPT_CHARS:
            break
    return excerpt


def _cut(line: str) -> str:
    """Between words: half of a secret that only the bridge knows would not be masked there."""
    if len(line := line.rstrip()) <= _EXCERPT_LINE_CHARS:
        return line
    return line[:_EXCERPT_LINE_CHARS].rpartition(" ")[0] + " …"


def _best_lines(
    file: SourceFile, start: int, end: int, count: int, line: int | None, query: Query
) -> tuple[int, int]:
    """Choose `count` lines: those around `line`, or else the code that shares most words with the failure."""
    if end - start < count:
        return start, end
    if line and start <= line <= end:
        first = line - count * 2 // 3
    else:
        scores = [
            0.01 + sum(map(query.weights.__getitem__, words_of(text[:400]))) ** 0.5
            if code.strip(' \t"')
            else 0
            for text, code in zip(file.lines[start - 1 : end], file.code_lines[start - 1 : end], strict=False)
        ]
        first = start + max(range(len(scores) - count + 1), key=lambda n: sum(scores[n : n + count]))
    first = min(max(first, start), end - count + 1)
    return first, first + count - 1
