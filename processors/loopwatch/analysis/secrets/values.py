"""Judges a value alone (could it be a secret?) and a name alone (does it say that its value is one?)."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

MASK = "REDACTED"
# Google hands out passwords for apps as four groups of letters.
APP_PASSWORD = r"""[a-z]{4}(?: [a-z]{4}){3}(?![^\r\n"'`])"""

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
_ONE_WORD = re.compile(r"[\w+/-]++={0,2}")
_LIKE_A_WORD = re.compile(r"(?=.*[aeiouAEIOU])[A-Za-z][a-z]{2,}")
_MAX_PIECE_CHARS = (0, 2.5, 3.2)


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
    if len(value) < 20 or value in (value.lower(), value.upper()) or not _ONE_WORD.fullmatch(value):
        return False
    # The longer a value, the less likely it is that a name falls into such short pieces.
    signs = (len(value) >= 32) + mixes_letters_and_digits(value)
    pieces = _WORDS.findall(value)
    if len(value) >= _MAX_PIECE_CHARS[signs] * len(pieces) or not looks_random(value):
        return False
    return not is_hex(value) and sum(map(len, filter(_LIKE_A_WORD.fullmatch, pieces))) < 0.7 * len(value)


def occurrences(text: str, word: str) -> Iterator[int]:
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))


class Strength(IntEnum):
    NONE = 0
    # `key`: only a generated value is a secret.
    WEAK = 1
    # `token`: any value but a word or a name.
    LIKELY = 2
    # `password`: any value.
    CERTAIN = 3


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These are also found at the end of a longer word, as in PGPASSWORD.
_CERTAIN_ENDINGS = tuple(
    sorted(
        _set(
            "password passwd passphrase passcode secret apikey secretkey accesskey privatekey authtoken"
            " accesstoken apitoken dbpass sshpass storepass keypass requirepass mnemonic psk"
        )
    )
)
_SHORT_FOR_PASSWORD = _set("pass pwd pw")
_OWNERS = _set("db database user admin root smtp mail email ftp redis mysql pg sql proxy auth login ssh key")
_KEY_KINDS = _set(
    "api secret private access signing encryption master license licence auth account app client consumer"
    " subscription service hmac jwt aes admin deploy openai anthropic stripe preshared"
)
_TOKEN_KINDS = _set(
    "api auth access refresh bearer session secret private bot oauth github gh gitlab slack npm pypi hf"
    " vault admin deploy personal security service jwt"
)
_VARIANTS = _set("prod production dev test staging live local value base b hex old new default str plain")
# `password_file` holds something about a password.
_ABOUT = _set(
    "file path dir url uri endpoint name names type kind id ids len length size count field label prompt"
    " env var header prefix suffix pattern regex re error message msg hint policy format method mode arn"
)
_NOT_SECRET_KEYS = _set("public pub publishable cache primary foreign sort idempotency partition row object")
SECRET_WORDS = _SHORT_FOR_PASSWORD | _set("password passwd passphrase secret secrets token key credentials")


@lru_cache(maxsize=4096)
def strength_of(name: str) -> Strength:
    words = words_of(name.rpartition(".")[2]) or [""]
    qualifiers = words_of(name)
    for back in range(1, len(words) + 1):
        word = words[-back]
        if word in _ABOUT:
            break
        previous = qualifiers[-back - 1] if back < len(qualifiers) else ""
        if strength := _of_word(word, previous, name):
            is_variant = all(
                later in _VARIANTS or later.isdigit() for later in words[len(words) - back + 1 :]
            )
            return strength if is_variant else Strength.WEAK
    return Strength.NONE


def _of_word(word: str, previous: str, name: str) -> Strength:
    if word.endswith(_CERTAIN_ENDINGS):
        return Strength.CERTAIN
    if word in _SHORT_FOR_PASSWORD:
        # A bare PASS is a test's verdict.
        if name == "PASS":
            return Strength.NONE
        is_certain = not previous or previous in _OWNERS or (name.isupper() and word != "pass")
        return Strength.CERTAIN if is_certain else Strength.LIKELY
    if word == "token":
        return Strength.CERTAIN if previous in _TOKEN_KINDS else Strength.LIKELY
    if word == "salt":
        return Strength.CERTAIN if name.endswith("_SALT") else Strength.LIKELY
    if word == "key":
        if previous in _KEY_KINDS:
            return Strength.CERTAIN
        return Strength.NONE if previous in _NOT_SECRET_KEYS else Strength.WEAK
    if word in ("credential", "credentials", "creds", "auth", "authorization"):
        return Strength.LIKELY
    return Strength.WEAK if word in ("sig", "signature") else Strength.NONE
