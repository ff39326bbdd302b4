"""Masks keys, tokens and passwords in any text.

Each rule gives the spans of the secrets that it finds. Rules start from a cheap substring search and
look a bounded way around each hit, so time is linear and most text never meets a regular expression.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from loopwatch.analysis.cues import Cues
from loopwatch.analysis.secrets import assignments, key_blocks, known_values, places, tokens
from loopwatch.analysis.secrets.known_values import MAX_KNOWN
from loopwatch.analysis.secrets.spoken import spoken_secrets
from loopwatch.analysis.secrets.values import APP_PASSWORD, MASK, Span, occurrences

__all__ = ["MASK", "MAX_KNOWN", "mask_secrets", "secret_values", "secrets_quoted_in", "spoken_secrets"]

# Masking one secret can change how the text beside it reads, so passes repeat until nothing is left.
_MAX_PASSES = 4
_LONG_CHARS = 5000
# Judging a place takes some microseconds. Past this many, each is masked unjudged, to the end of its line.
MAX_JUDGED_PLACES = 10_000
# A secret takes longer, so the same holds once this many have been found.
_MAX_NAMED_SECRETS = 1_000
_SIGNS = (*assignments.STEMS, *places.MARKERS)
_SIGN_CUES = Cues(_SIGNS)
# Bounds on the search for what a message quotes.
_MAX_MESSAGE_CHARS = 4000
_MAX_WORDS = 12
_MAX_OCCURRENCES = 8
_REACH_CHARS = 200
_LIKE_A_PASSWORD = re.compile(r"\d[A-Za-z]|[a-z][A-Z]{2}|[!#$%&*+]")
_WORD = re.compile(
    rf"""(?P<quote>["'`\u2018\u201c])?(?P<word>\w[\w!#$%&*+/@^~-]{{5,}}|(?<=["'`]){APP_PASSWORD})"""
)


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Replace each secret with `MASK`. Lines keep their numbers, and code that parsed still parses.

    Mask BEFORE quoting a part of a text or cutting it short: a password is recognised by the
    `PASSWORD =` in front of it, and a summary that quotes only the value has lost that. Where the
    part is already taken, pass `known=secret_values(whole)`; those values are masked wherever they stand,
    whole or cut short, up to `MAX_KNOWN` of them.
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


def secrets_quoted_in(message: str, source: str) -> list[str]:
    """Return the secrets on those lines of `source` that share a likely value with `message`."""
    found: list[str] = []
    for word in _likely_values(message[:_MAX_MESSAGE_CHARS]):
        for at in islice(occurrences(source, word), _MAX_OCCURRENCES):
            # The line above may hold the name of a value that has a line to itself.
            low, high = max(at - _REACH_CHARS, 0), at + len(word) + _REACH_CHARS
            start = source.rfind("\n", low, max(source.rfind("\n", low, at), 0))
            end = source.find("\n", at, high)
            if _LIKE_A_PASSWORD.search(word):
                # What tells it, such as the name of a Terraform variable, may stand some lines off.
                start, end = low, high
            found += _secrets_of(source[max(start, low) : end if end >= 0 else high])
    return found


# A loop repeats its messages and most of its lines.
@lru_cache(maxsize=2048)
def _likely_values(message: str) -> tuple[str, ...]:
    """Return the words that are quoted, or are not letters alone."""
    words = (m["word"] for m in _WORD.finditer(message) if m["quote"] or not m["word"].isalpha())
    return tuple(islice(dict.fromkeys(words), _MAX_WORDS))


_secrets_of = lru_cache(maxsize=4096)(secret_values)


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
    return _recent_search(text) if len(text) > _LONG_CHARS else _short_search(text)


# A detector and then the pipeline ask about the same versions of a file.
@lru_cache(maxsize=4)
def _recent_search(text: str) -> list[Span]:
    return _search(text)


# A loop repeats its errors and the code that is quoted with them.
@lru_cache(maxsize=512)
def _short_search(text: str) -> list[Span]:
    return _search(text)


def _search(text: str) -> list[Span]:
    # One byte a character, so that offsets hold in the copies.
    narrow = text.encode("ascii", "replace")
    lower = text.lower() if text.isascii() else narrow.lower().decode()
    found: list[Span] = []
    if tokens.SHORTEST_RUN in (shape := narrow.translate(tokens.SHAPE).decode()):
        found += tokens.spans(text, shape)
    if not (present := _SIGN_CUES.found_in(lower)):
        return _merged(text, found) if found else found
    if "key" in present:
        found += key_blocks.spans(text)
    if len(text) > _LONG_CHARS and "pass" in present:
        # A test run prints this on every line, which must not use up the places that are judged.
        lower = lower.replace(" passed", " " * 7)
        present = _SIGN_CUES.found_in(lower)
    signs = [sign for sign in _SIGNS if sign in present]
    has_too_many = len(text) > 2 * MAX_JUDGED_PLACES and sum(map(lower.count, signs)) > MAX_JUDGED_PLACES
    rest = islice(re.finditer(_any_of(signs), lower), MAX_JUDGED_PLACES, None) if has_too_many else None
    if rest and (unjudged := next(rest, None)):
        found += _rests_of_lines(signs, lower, unjudged.start())
        lower = lower[: unjudged.start()]
    if any(sign in assignments.STEMS for sign in signs):
        for count, (start, end) in enumerate(assignments.spans(text, lower)):
            found.append((start, end))
            # A list's values have no names of their own, so it is read to its end.
            if count >= _MAX_NAMED_SECRETS and any(
                stem in lower[found[-2][1] : start] for stem in assignments.STEMS
            ):
                found += _rests_of_lines(signs, lower, found[-2][1])
                break
    for marker in dict.fromkeys(signs):
        if marker in places.MARKERS:
            found += places.spans(text, lower, marker)
    return _merged(text, found) if found else found


def _any_of(signs: list[str]) -> str:
    return "|".join(map(re.escape, signs))


def _rests_of_lines(signs: list[str], lower: str, start: int) -> list[Span]:
    return [match.span() for match in re.compile(rf"(?:{_any_of(signs)})[^\r\n]*").finditer(lower, start)]


def _merged(text: str, spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return [(start, end) for start, end in merged if text[start:end] not in (MASK, "")]
