"""Private key blocks: whole, cut off at either end, in a diff, or spread over string literals.

Only the base64 is masked, line by line, so quotes, escapes and line breaks stay.
"""

import re
from collections.abc import Iterable, Iterator

from loopwatch.analysis.secrets.values import Span, looks_random

_MARKER = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
# Whatever stands between the lines of a key is matched first, to be passed over.
_PIECE = re.compile(
    r"""(?<!\\)\\++[nrt] | (?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]* | \b[bru]{1,2}(?=["'])
      | (?<![^\s])\d{1,6}(?=[\s:|\u2192]) | (?P<run>[A-Za-z0-9/][A-Za-z0-9+/]*=*)""",
    re.VERBOSE,
)
_MAX_GAP_CHARS = 200
_LINE_CHARS = 40


def spans(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    markers = list(_MARKER.finditer(text))
    for before, after in zip([None, *markers], [*markers, None], strict=True):
        opens = before is not None and before[1] == "BEGIN"
        closes = after is not None and after[1] == "END"
        if not (opens or closes):
            continue
        start, end = before.end() if before else 0, after.start() if after else len(text)
        runs = [piece.span() for piece in _PIECE.finditer(text, start, end) if piece["run"]]
        if opens and closes and _is_only_a_key(text, start, end):
            yield from runs
            continue
        if opens:
            yield from _body(text, runs, start)
        if closes:
            yield from _body(text, reversed(runs), end)


def _is_only_a_key(text: str, start: int, end: int) -> bool:
    """Code that merely names both markers has quotes or brackets between them."""
    return end - start < 20_000 and not any(char in text[start:end] for char in "\"'`(){};")


def _body(text: str, runs: Iterable[Span], edge: int) -> Iterator[Span]:
    """Walk away from a marker while the runs are base64. The first and last lines may be short."""
    previous: Span = edge, edge
    short: Span | None = None
    lines = 0
    for start, end in runs:
        if max(start - previous[1], previous[0] - end) > _MAX_GAP_CHARS:
            break
        previous, run = (start, end), text[start:end]
        if len(run) >= _LINE_CHARS or looks_random(run) or run.startswith(("MII", "MHc", "MC4", "b3Blbn")):
            if short:
                yield short
            yield start, end
            short, lines = None, lines + 1
        elif short is None and (lines or end <= edge):
            short = start, end
        else:
            break
    if short and lines and _is_cut(text, *short):
        yield short


def _is_cut(text: str, start: int, end: int) -> bool:
    run = text[start:end]
    is_word = run.isalpha() and (run.islower() or run.istitle() or run.isupper())
    return not is_word and (start == 0 or text[end : end + 1] in ("", "\n", "\r", "\\", "\u2026"))
