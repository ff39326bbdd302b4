"""Masks keys, tokens and passwords in any text.

Each rule gives the spans of the secrets that it finds. Rules start from a cheap substring search and
look a bounded way around each hit, so time is linear and most text never meets a regular expression.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from loopwatch.analysis.secrets import assignments, go_addresses, key_blocks, known_values, phrases, tokens
from loopwatch.analysis.secrets.values import MASK, Span

__all__ = ["MASK", "mask_secrets", "secret_values"]

# Masking one secret can change how the text beside it reads, so passes repeat until nothing is left.
_MAX_PASSES = 4
_LONG_CHARS = 5000
# Judging a place takes some microseconds. Past this many, each is masked unjudged, to the end of its line.
MAX_JUDGED_PLACES = 20_000
_SIGNS = (*assignments.STEMS, *phrases.MARKERS, *go_addresses.MARKERS)
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_SIGNED_REST = re.compile(rf"(?:{_SIGN.pattern})[^\r\n]*")


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Replace each secret with `MASK`. Lines keep their numbers, and code that parsed still parses.

    Mask BEFORE quoting a part of a text or cutting it short: a password is recognised by the
    `PASSWORD =` in front of it, and a summary that quotes only the value has lost that. Where the
    part is already taken, pass `known=secret_values(whole)`; those values are masked wherever they stand,
    whole or cut short.
    """
    spans = _spans(text)
    if known:
        spans = _merged(text, [*spans, *known_values.spans(text, known)])
    for _ in range(_MAX_PASSES):
        if not spans:
            break
        text = _replaced(text, spans)
        spans = _spans(text)
    return text


def secret_values(text: str) -> list[str]:
    """Return the secrets in `text`, longest first, for `mask_secrets(other_text, known=...)`."""
    return sorted(dict.fromkeys(text[start:end] for start, end in _spans(text)), key=len, reverse=True)


def _replaced(text: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        # A bare word is not JSON, so a number stays a number.
        is_number = text[start:end].isdigit() and text[max(start - 3, 0) : start].rstrip()[-2:] == '":'
        pieces += text[done:start], "0" if is_number else MASK
        done = end
    return "".join(pieces) + text[done:]


def _spans(text: str) -> list[Span]:
    return _recent_search(text) if len(text) > _LONG_CHARS else _search(text)


# A detector and then the pipeline ask about the same versions of a file.
@lru_cache(maxsize=4)
def _recent_search(text: str) -> list[Span]:
    return _search(text)


def _search(text: str) -> list[Span]:
    # One byte a character, so that offsets hold in the copies.
    narrow = text.encode("ascii", "replace")
    lower = text.lower() if text.isascii() else narrow.lower().decode()
    found: list[Span] = []
    if tokens.SHORTEST_RUN in (shape := narrow.translate(tokens.SHAPE).decode()):
        found += tokens.spans(text, shape)
    if "key" in lower:
        found += key_blocks.spans(text)
    if len(text) > 2 * MAX_JUDGED_PLACES and sum(map(lower.count, _SIGNS)) > MAX_JUDGED_PLACES:
        unjudged = next(islice(_SIGN.finditer(lower), MAX_JUDGED_PLACES, None), None)
        if unjudged:
            found += [match.span() for match in _SIGNED_REST.finditer(lower, unjudged.start())]
            lower = lower[: unjudged.start()]
    if (
        "key" in lower
        or "pass" in lower
        or "token" in lower
        or "secret" in lower
        or "pw" in lower
        or "auth" in lower
        or "cred" in lower
        or "sig=" in lower
        or "signature=" in lower
    ):
        found += assignments.spans(text, lower)
    for marker in phrases.MARKERS:
        if marker in lower:
            found += phrases.spans(text, lower, marker)
    if "@" in lower:
        found += go_addresses.spans(text, lower)
    return _merged(text, found) if found else found


def _merged(text: str, spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return [(start, end) for start, end in merged if text[start:end] not in (MASK, "")]
