"""Telling a broken environment from broken code."""

import re
from collections.abc import Iterator

from loopwatch import toolchains
from loopwatch.analysis.failures.identity import without_colour
from loopwatch.toolchains.toolchain import MESSAGE, Error, Lines, Printed, Reader

_HEAD_AND_TAIL_CHARS = 8000
_MAX_LINE_CHARS = 1000

_RUNNERS = toolchains.PROGRAM.pattern
_RUNNER = rf"(?<![\w.-])(?:{_RUNNERS})"

# Matched against lower-case text.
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
        "no module named": r"no module named '?(?:pytest|tox|nose|pip|flake8|ruff|mypy)'?$",
        "50": r"(?:http(?:/[\d.]{1,3})?(?: error)?|status(?: code)?|returned error):? 50[234]\b|\be50[234]\b",
        "429": r"(?:http(?:/[\d.]{1,3})?(?: error)?|status(?: code)?|error(?: code)?):? 429\b|\be429\b",
        "memoryerror": r"memoryerror(?::|$)",
        "killed": r"^killed$|\d killed\b|signal: killed|killed signal terminated",
    }.items()
}
# A test that expects an outage, a passing test named after one, or source code that handles one.
_ONLY_MENTIONS = re.compile(
    r"assert|\bexpect|\bwant\b|did not raise|\.\.\. ok$|\bpassed\b|warning:"
    # A mistake about a name that happens to spell an outage.
    r"|name '|no attribute|not defined(?! correctly)|undefined|undeclared|cannot find|keyerror|syntaxerror"
    r"|^(?:[✓✔#+>]|//|--- pass|=== run|ok |raise |throw |except |if |return |with |class |def |\d++[:\t]"
    r"|[\w./-]++[:-]\d++[:-](?:  |\t|\w))"
)


def is_environmental(text: str) -> bool:
    """Whether an error's text blames the network, the machine or the harness, which no patch mends."""
    if len(text) > 2 * _HEAD_AND_TAIL_CHARS:
        text = f"{text[:_HEAD_AND_TAIL_CHARS]}\n{text[-_HEAD_AND_TAIL_CHARS:]}"
    text = without_colour(text).lower()
    phrases = [phrase for phrase in _PHRASES if phrase in text]
    patterns = [(cue, pattern) for cue, pattern in _PATTERNS.items() if cue in text]
    if not phrases and not patterns:
        return False
    for whole_line in text.splitlines():
        line = whole_line.strip()[:_MAX_LINE_CHARS]
        blames = any(phrase in line for phrase in phrases) or any(
            cue in line and pattern.search(line) for cue, pattern in patterns
        )
        if blames and not _ONLY_MENTIONS.search(line):
            return True
    return False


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
