"""Secrets that a person types into a sentence, with no name in front of them."""

import re

from loopwatch.analysis.secrets.values import (
    is_hex,
    is_placeholder,
    looks_generated,
    mixes_letters_and_digits,
)

_WORD = re.compile(r"""[^\s"'`()<>]{8,200}""")
_TOPIC = re.compile(r"passw|passphrase|secret|credential|(?:log|sign)[ -]?in|\b(?:key|token|pwd?)s?\b", re.I)
_SYMBOL = re.compile(r"[!#$%^&*]|@(?![\d^~]|[\w-]+\.)")
_DIGITS_INSIDE = re.compile(r"[a-z]\d+[a-z]")
_MIN_HEX_CHARS = 32
# Where a sentence hands over a credential.
_HANDED_OVER = re.compile(
    r"(?:\b(?:key|token|secret) is|\b(?:with|as|use|login:?|credentials:?) [\w.@-]{1,80}+ /) (\S{8,200}+)"
    r"|\buse (\S{8,200}+) (?:as|for) (?:the |my |your )?(?:\w{1,20} )?pass(?:word|phrase)",
    re.I,
)
# What is called a digest or an id stays readable, whatever the topic.
_NO_SECRET = re.compile(
    r"\b(?:commit|sha\d*|hash|checksum|digest|revert|cache key):? `?([0-9a-f]{32,128}+)\b"
    r"|\b(sha\d{1,3}-[\w+/=]++)",
    re.I,
)


def spoken_secrets(prose: str) -> list[str]:
    """Return words that look generated and, where credentials are the topic, those spelt like a password."""
    words = dict.fromkeys(word.rstrip(".,;:?") for word in _WORD.findall(prose))
    is_on_topic = _TOPIC.search(prose) is not None
    found = [word for word in words if looks_generated(word) or (is_on_topic and _is_like_a_password(word))]
    if is_on_topic:
        given = (word.strip("\"'`.,;:?") for word in _groups(_HANDED_OVER, prose))
        found += [word for word in given if _is_credential(word)]
    digests = set(_groups(_NO_SECRET, prose)) if found else ()
    return [word for word in found if word not in digests]


def _groups(pattern: re.Pattern[str], prose: str) -> list[str]:
    return [match[match.lastindex or 0] for match in pattern.finditer(prose)]


def _is_credential(word: str) -> bool:
    is_uuid = is_hex(word) and len(word) >= _MIN_HEX_CHARS
    return is_uuid or (word[:1].isupper() and not word.isupper() and mixes_letters_and_digits(word))


def _is_like_a_password(word: str) -> bool:
    if is_placeholder(word) or "/" in word or not re.search(r"\d", word):
        return False
    if is_hex(word):
        return len(word) >= _MIN_HEX_CHARS and word.isalnum()
    is_mixed = word.isalnum() and not word.islower() and len(_DIGITS_INSIDE.findall(word)) > 1
    return is_mixed or _SYMBOL.search(word) is not None
