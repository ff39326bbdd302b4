"""What stays the same when an error happens again.

Every pattern starts at a literal or at the first digit of a number, and repeats are possessive or
bounded, so time is linear. Cheap substring tests keep most of the patterns from running at all.
"""

import re
from functools import lru_cache
from hashlib import blake2b

from loopwatch.analysis.cues import Cues

_MAX_IDENTITY_CHARS = 1000

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\([AB0])")
_DIGIT = re.compile(r"[0-9]")
# Consuming the digit before looking behind it lets the engine skip quickly to digits.
_FIRST_DIGIT = r"[0-9](?<![\w.][0-9])"
_NAME = r"[^\s/\\'\":,)\]]"
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)

_Rule = tuple[list[str], re.Pattern[str], str]


def _rule(cues: str, pattern: str, replacement: str) -> _Rule:
    """The pattern runs only on a text that holds one of `cues`. In them, a 0 stands for any digit."""
    return cues.split("|"), re.compile(pattern), replacement


_SCRATCH = (
    _rule("/var/folders/", rf"(?:/private)?/var/folders/{_NAME}++/{_NAME}++/T\b", "/tmp"),
    _rule("Temp", rf"[A-Za-z]:[\\/]++Users[\\/]++{_NAME}++[\\/]++AppData[\\/]++Local[\\/]++Temp\b", "/tmp"),
    _rule("pytest-", r"pytest-\d++(?=[/\\])(?:[/\\]++popen-gw\d++)?", "pytest-N"),
    # Directly under the temporary folder, a name is made up unless it is a plain file name.
    _rule("/tmp", rf"/tmp[/\\]++(?![A-Za-z_-]++\d?\.[a-z]{{1,4}}(?!{_NAME})){_NAME}++", "/tmp/*"),
    _rule(
        "tmp",
        r"tmp(?<![A-Za-z0-9]tmp)(?:_rebank_\w++|[a-z0-9_]{8}(?=\.\w|[/\\])|\.?\w{0,8}\d\w{3,}+)",
        "tmp*",
    ),
)
_NUMBERED = (
    # Short hexadecimal numbers are values, not addresses.
    _rule("0x", r"0x(?:(?<=at 0x)[0-9a-fA-F]++|[0-9a-fA-F]{9,}+)", "0x*"),
    _rule("@", r"@(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.\w)", "@*"),
    _rule("id=0|id='0", r"id='?\d{9,}+'?", "id=*"),
    _rule("-", r"-(?<=[0-9a-f]{8}-)(?:[0-9a-f]{4}-){3}[0-9a-f]{12}", "\0"),
    _rule("\0", r"[0-9a-f]{8}\x00", "<uuid>"),
    _rule(
        "0:00:00",
        rf"{_FIRST_DIGIT}(?:\d{{3}}[-/]\d\d[-/]\d\d[T ]\d)?\d?:\d\d:\d\d(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d)?",
        "<time>",
    ),
    _rule(
        ":00000| 00000|=00000",
        r"((?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1?\]?)(?::|', )|port[ =])[3-6]\d{4}\b",
        r"\1*",
    ),
    _rule(
        "0s|0 s|0m|0 m|0n|0 n|0u|0 u|0µ|0 µ",
        rf"{_FIRST_DIGIT}\d*+(?:h\d++)?(?:m ?\d++)?(?:\.\d++)? ?"
        r"(?:[mnuµ]?s|secs?|(?:milli)?seconds?|min(?:ute)?s?)\b",
        "<duration>",
    ),
    _rule(
        "pid|PID|node:|==0|seed|SEED",
        r"(pid[ =:]|PID[ =:]|\(node:|seed[:= ] *+|SEED=|==(?=\d++==))\d++",
        r"\1*",
    ),
)
# Positions quoted in a message move with every edit above them.
_POSITIONS = (
    _rule("ine 0|column 0|position 0", r"\b([Ll]ine|column|position) \d++", r"\1 *"),
    _rule(":0", r"(\.[A-Za-z]{1,4}):\d++(?::\d++)?", r"\1"),
    _rule("(0", r"\(\d++:\d++\)", ""),
)
_CUES = Cues(cue for cues, _, _ in (*_SCRATCH, *_NUMBERED, *_POSITIONS) for cue in cues)


def without_colour(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def _apply(rules: tuple[_Rule, ...], text: str) -> str:
    present = _cues_in(text)
    for cues, pattern, replacement in rules:
        if not present.isdisjoint(cues):
            text, count = pattern.subn(replacement, text)
            present = _cues_in(text) if count else present
    return text


def _cues_in(text: str) -> set[str]:
    return _CUES.found_in(text.encode(errors="replace").translate(_DIGITS_TO_ZERO).decode())


def stable_text(text: str) -> str:
    """Return `text` without colour, durations, addresses, scratch paths and times, for comparing."""
    text = without_colour(text)
    if "mp" in text or "/var/folders/" in text:
        text = _apply(_SCRATCH, text)
    return _apply(_NUMBERED, text) if _DIGIT.search(text) else text


def error_identity(code: str | None, message: str | None) -> str:
    """A short digest, equal for one error wherever and whenever it happens."""
    return _identity(code, (message or "")[: 2 * _MAX_IDENTITY_CHARS])


# Errors come again, and several detectors ask about each.
@lru_cache(maxsize=256)
def _identity(code: str | None, message: str) -> str:
    text = stable_text(message)
    if _DIGIT.search(text):
        text = _apply(_POSITIONS, text)
    text = " ".join(text.split())[:_MAX_IDENTITY_CHARS]
    return blake2b(f"{code or ''}\n{text}".encode(errors="replace"), digest_size=6).hexdigest()
