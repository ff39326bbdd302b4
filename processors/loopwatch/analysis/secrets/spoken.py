"""Secrets that a person types into a sentence, with no name in front of them."""

import re

from loopwatch.analysis.secrets.values import is_hex, is_placeholder, looks_generated

_WORD = re.compile(r"""[^\s"'`()<>]{8,200}""")
_TOPIC = re.compile(r"passw|passphrase|secret|credential|(?:log|sign)[ -]?in|\b(?:key|token|pwd?)s?\b", re.I)
_SYMBOL = re.compile(r"[!#$%^&*]|@(?![\d^~]|[\w-]+\.)")
_DIGITS_INSIDE = re.compile(r"[a-z]\d+[a-z]")
_MIN_HEX_CHARS = 32


def spoken_secrets(prose: str) -> list[str]:
    """Return words that look generated and, where credentials are the topic, those spelt like a password."""
    words = dict.fromkeys(word.rstrip(".,;:?") for word in _WORD.findall(prose))
    is_on_topic = _TOPIC.search(prose) is not None
    return [word for word in words if looks_generated(word) or (is_on_topic and _is_like_a_password(word))]


def _is_like_a_password(word: str) -> bool:
    if is_placeholder(word) or "/" in word or not re.search(r"\d", word):
        return False
    if is_hex(word):
        return len(word) >= _MIN_HEX_CHARS and word.isalnum()
    is_mixed = word.isalnum() and not word.islower() and len(_DIGITS_INSIDE.findall(word)) > 1
    return is_mixed or _SYMBOL.search(word) is not None
