"""Small pieces of wording, and the guard that keeps event text from acting on a terminal."""

import re

# Control characters but tab and newline, line separators, marks that reorder text, and half characters.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Spell out every character that a terminal would act on instead of showing."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_json(encoded: bytes) -> bytes:
    """The same value, with JSON's own escapes for those characters."""
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
