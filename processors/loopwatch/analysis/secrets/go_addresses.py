"""Passwords in Go's MySQL addresses. These have no scheme, so their sign follows the password."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import Span, is_placeholder, occurrences

_ANY_PASSWORD = re.compile(r".*?:(?!\d{1,5}\)|%\[\d\])(.{3,})")
# `@(` and `@/` also stand in paths, globs and matrix products.
_PLAIN_PASSWORD = re.compile(r"[^:]*+:([^/\\()\[\]{}]{3,})$")
# For each marker: the address that starts with it, and the password before it.
_RULES = {
    "@tcp": (re.compile(r"@tcp[46]?[(/]"), _ANY_PASSWORD),
    "@unix(": (re.compile(r"@unix\("), _ANY_PASSWORD),
    "@cloudsql": (re.compile(r"@cloudsql[\w-]{0,20}\("), _ANY_PASSWORD),
    "@(": (re.compile(r"@\([\w.:%${}\[\]-]{1,300}\)/"), _PLAIN_PASSWORD),
    "@/": (re.compile(r"@/[\w-]{0,64}+(?!/|\.\w)"), _PLAIN_PASSWORD),
}
MARKERS = tuple(_RULES)
_REACH_CHARS = 500
_WORD_END = re.compile(r"""[\s"'`]|://""")


def spans(text: str, lower: str) -> Iterator[Span]:
    for marker in MARKERS:
        yield from _before(text, lower, marker)


def _before(text: str, lower: str, marker: str) -> Iterator[Span]:
    address, password = _RULES[marker]
    done = 0
    for at in occurrences(lower, marker):
        if not address.match(lower, at):
            continue
        word = _WORD_END.split(text[max(at - _REACH_CHARS, done) : at])[-1]
        match = password.match(text, at - len(word), at)
        done = at
        if match and not is_placeholder(match[1]):
            yield match.span(1)
