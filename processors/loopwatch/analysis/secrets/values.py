"""Judges a value alone: could it be a secret, or does it only stand for one?"""

import re
from collections.abc import Iterator

MASK = "REDACTED"

Span = tuple[int, int]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PLACEHOLDER = re.compile(
    r"""\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$\d|%\w+%|%(?:\(\w+\))?[-#.\d]*[a-z]|<[^<>]*>|\[[^\[\]]*\]|\W*|[xX*.-]+
      | (?:\\[nrt0])+ | \#[0-9a-f]{6}
      | (?i:your[-_ ].*|none|null|nil|true|false|undefined|yes|no|on|off|required|optional)
      | (?:\.{0,2}|~)(?:/[a-z_.][\w.-]{0,24})+/? | [A-Z]:\\.* | [a-z]+://.*""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(r"\$\{|\$\(|\{\{|\#\{|<%|\{(?:[A-Za-z_][\w.]{0,60}(?:[\[(!:][^{}]{0,60})?|\d?)\}")
_HEX = re.compile(r"(?:0x)?[0-9a-fA-F-]+")
_TOKEN_CHARS = re.compile(r"[\w+/=.~-]+")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def is_placeholder(value: str) -> bool:
    """Tell a variable, template, path or blank from a value."""
    return value == MASK or bool(_PLACEHOLDER.fullmatch(value) or _TEMPLATE.search(value))


def repeats_name(value: str, name: str) -> bool:
    """Tell the name of a field or a header from a value: `PASSWORD = "password"`."""
    return value.isascii() and "".join(words_of(value)) in "".join(words_of(name))


def mixes_letters_and_digits(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def is_hex(value: str) -> bool:
    return _HEX.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Generated text falls into many short pieces where a name falls into a few words."""
    if len(value) < 16 or not _TOKEN_CHARS.fullmatch(value):
        return False
    pieces = _WORDS.findall(value)
    letters = sum(map(len, pieces))
    return letters > 0.8 * len(value) and letters < 3.2 * len(pieces)


def looks_generated(value: str) -> bool:
    """A stricter `looks_random`, for a value that nothing else gives away: no name, digest or path."""
    if len(value) < 20 or not all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d")):
        return False
    is_one_word = value.replace("_", "").replace("-", "").isalnum()
    return is_one_word and looks_random(value) and len(value) < 2.5 * len(_WORDS.findall(value))


def occurrences(text: str, word: str) -> Iterator[int]:
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))
