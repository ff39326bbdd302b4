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
_PACKAGE = r"['\"`]?(?P<name>[@\w][\w@/.:-]{0,120}?)(?:['\"`=<>!~\[ ,]|@[\^~v\d<>*l]|:(?:jar|pom):|[.:]?$)"
# What package managers say of a package that no registry gives them, by cue.
_UNFETCHABLE = {
    cue: re.compile(pattern)
    for cue, pattern in {
        "no matching distribution": f"no matching distribution found for {_PACKAGE}",
        "satisfies the requirement": f"find a version that satisfies the requirement {_PACKAGE}",
        "in the package registry": f"because {_PACKAGE}was not found in the package registry",
        "no matching version": f"no matching version found for {_PACKAGE}",
        "is not in this registry": f"404 ++{_PACKAGE}.{{0,40}}is not in this registry",
        "not found - get": rf"404 not found - get \w++://[^/ ]++/(?:[\w.-]++/)*+{_PACKAGE}",
        "no matching package": f"no matching package named {_PACKAGE}",
        "could not find artifact": f"could not find artifact {_PACKAGE}",
        "could not find gem": f"could not find gem {_PACKAGE}",
        "unable to locate package": f"unable to locate package {_PACKAGE}",
        "unable to find package": f"unable to find package {_PACKAGE}",
        "unknown revision": f"^go: {_PACKAGE}.*unknown revision",
        ": reading http": f"^go: (?:module )?{_PACKAGE}.*(?:404 not found|410 gone)",
    }.items()
}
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
} | _UNFETCHABLE
_NO_PROGRAM = re.compile(
    r"command not found: (\S++)|(?<!\S)([^\s:]++): command not found|sh: \d++: ([^\s:]++): not found"
    r"|'([^\s']++)' is not recognized"
)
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
    text = f"{without_colour(text).lower().rstrip()}\n".replace("\r", "")
    phrases = [phrase for phrase in _PHRASES if phrase in text]
    patterns = [(cue, pattern) for cue, pattern in _PATTERNS.items() if cue in text]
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


def unfetchable_package(error: str) -> str | None:
    line = error[:_MAX_LINE_CHARS].lower()
    found = (pattern.search(line) for cue, pattern in _UNFETCHABLE.items() if cue in line)
    return next((match["name"] for match in found if match), None)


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
