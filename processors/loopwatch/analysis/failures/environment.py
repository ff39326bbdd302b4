"""Telling a broken environment from broken code."""

import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase
from urllib.parse import unquote

from loopwatch import toolchains
from loopwatch.analysis.cues import Cues
from loopwatch.analysis.failures.identity import without_colour
from loopwatch.toolchains.toolchain import MESSAGE, Error, Lines, Printed, Reader

_HEAD_AND_TAIL_CHARS = 8000
_MAX_LINE_CHARS = 1000
# Behind more of its line, a package's name would be cut from the excerpts of an error.
_MAX_OPENING_CHARS = 40

_RUNNERS = toolchains.PROGRAM.pattern
_RUNNER = rf"(?<![\w.-])(?:{_RUNNERS})"

# Matched against lower-case lines, with their line breaks.
_PHRASES = (
    # An outage or a rate limit.
    "service unavailable",
    "service temporarily unavailable",
    "bad gateway",
    "gateway time-out",
    "gateway timeout",
    "too many requests",
    "rate limit exceeded",
    "rate limit reached",
    "rate limited",
    "ratelimiterror",
    "quota exceeded",
    # The network.
    "connection refused",
    "actively refused it",
    "connection reset by peer",
    "connection timed out",
    "read timed out",
    "i/o timeout",
    "handshake timeout",
    "network is unreachable",
    "no route to host",
    "could not reach host",
    "failed to establish a new connection",
    "couldn't connect to server",
    "could not connect to server",
    "could not resolve host",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "name or service not known",
    "nodename nor servname",
    "no such host",
    "getaddrinfo failed",
    "unknownhostexception",
    "econnrefused",
    "econnreset",
    "enotfound ",
    "etimedout",
    "eai_again",
    # The machine.
    "no space left on device",
    "not enough space on the disk",
    "disk is full",
    "read-only file system",
    "too many open files",
    "address already in use",
    "out of memory",
    "cannot allocate memory",
    "oomkilled",
    *toolchains.BROKEN_SETUP,
)
# Each pattern runs only on lines that hold its cue.
_PATTERNS = {
    cue: re.compile(pattern)
    for cue, pattern in {
        "not found": rf"{_RUNNER}: (?:command )?not found|command not found: (?:{_RUNNERS})$",
        "no such file": rf"env: .?(?:{_RUNNERS}).?: no such file|/bin/(?:{_RUNNERS}): no such file",
        "is not recognized": rf"'(?:{_RUNNERS})' is not recognized",
        "50": r"(?:http(?:/[\d.]{1,3})?(?: error)?|status(?: code)?|returned error):? 50[234]\b|\be50[234]\b",
        "429": r"(?:http(?:/[\d.]{1,3})?(?: error)?|status(?: code)?|error(?: code)?):? 429\b|\be429\b",
        "memoryerror": r"memoryerror(?::|$)",
        "killed": r"^killed$|\d killed\b|signal: killed|killed signal terminated",
    }.items()
}
_NO_PROGRAM = re.compile(
    r"command not found: (\S++)|(?<!\S)([^\s:]++): command not found|sh: \d++: ([^\s:]++): not found"
    r"|'([^\s']++)' is not recognized|make(?:\[\d++\])?: (?!\*)([^\s:]++): No such file or directory"
)
# A test that expects an outage, a passing test named after one, or source code that handles one.
_ONLY_MENTIONS = re.compile(
    r"assert|\bexpect|\bwant\b|did not raise|\.\.\. ok$|\bpassed\b|warning:"
    # A mistake about a name that happens to spell an outage.
    r"|name '|no attribute|not defined(?! correctly)|undefined|undeclared|cannot find|keyerror|syntaxerror"
    r"|^(?:[✓✔#+>]|//|--- pass|=== run|ok |raise |throw |except |if |return |with |class |def |\d++[:\t]"
    r"|[\w./-]++[:-]\d++[:-](?:  |\t|\w))"
)
_PHRASE_CUES = Cues(_PHRASES)
_PATTERN_CUES = Cues(_PATTERNS)
_UNFETCHABLE_CUES = Cues(cue for cue, _ in toolchains.UNFETCHABLE)
_QUOTES_AN_ERROR = re.compile(
    r"""(?i:assert|\bexpect|^\W*+warn)|^\s*+(?:[✓✔#+]|//|raise |throw |if |return |\d++[:\t])"""
)
# Unlike `lower`, it keeps the length of any text.
_JOINED_AND_LOWER = str.maketrans(f"\n{ascii_uppercase}", f" {ascii_lowercase}")


def is_environmental(text: str) -> bool:
    """Whether an error's text blames the network, the machine or the harness, which no patch mends."""
    text = f"{without_colour(_ends(text)).lower().rstrip()}\n".replace("\r", "")
    if unfetched(text):
        return True
    phrases = _PHRASE_CUES.found_in(text)
    patterns = [(cue, _PATTERNS[cue]) for cue in _PATTERN_CUES.found_in(text)]
    if not phrases and not patterns:
        return False
    for whole_line in text.splitlines():
        line = whole_line.strip()[:_MAX_LINE_CHARS]
        blames = any(phrase in f"{line}\n" for phrase in phrases) or any(
            cue in line and pattern.search(line) for cue, pattern in patterns
        )
        if blames and not _ONLY_MENTIONS.search(line):
            return True
    return False


def _ends(text: str) -> str:
    is_long = len(text) > 2 * _HEAD_AND_TAIL_CHARS
    return f"{text[:_HEAD_AND_TAIL_CHARS]}\n{text[-_HEAD_AND_TAIL_CHARS:]}" if is_long else text


def unfetched(output: str) -> tuple[str, str] | None:
    """The first package that a package manager could not fetch, and the words in which it says so."""
    text = _ends(output)
    if not (cues := _UNFETCHABLE_CUES.found_in(text.lower())):
        return None
    patterns = [pattern for cue, pattern in toolchains.UNFETCHABLE if cue in cues]
    lines = (line for line in text.splitlines() if not _QUOTES_AN_ERROR.search(line[:_MAX_LINE_CHARS]))
    text = "\n".join(" ".join(line.split()) for line in lines)
    joined = text.translate(_JOINED_AND_LOWER)
    found = min(filter(None, (each.search(joined) for each in patterns)), key=re.Match.start, default=None)
    if found is None:
        return None
    rest_of_line = text[found.end() : found.end() + _MAX_LINE_CHARS].partition("\n")[0]
    opening = text[: found.start()].rpartition("\n")[2]
    words = opening * (len(opening) <= _MAX_OPENING_CHARS) + text[found.start() : found.end()] + rest_of_line
    return unquote(found["package"]).rstrip("/"), words


def unfetchable_package(error: str) -> str | None:
    found = unfetched(error)
    return found[0] if found else None


def missing_program(error: str) -> str | None:
    found = _NO_PROGRAM.search(error[:_MAX_LINE_CHARS])
    return found[found.lastindex or 0] if found else None


def _if_environmental(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    if is_environmental(opening["message"]):
        yield Printed(Error(None, opening["message"]))


# A lone line of any program that blames the environment.
OUTAGE_READER = Reader(
    "shell",
    ("rror", "ERR", "fatal", "curl: ", "not found", "No ", "annot ", "refused", "ailed"),
    r"(?=(?i:error|fatal|npm err(?:or)?)\b|[\w./-]{1,200}+: (?!line \d++: #))" + MESSAGE,
    _if_environmental,
)
