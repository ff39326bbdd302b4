"""The failures that a session's checks still show, each with the attempts it has survived."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.commands import Check
from loopwatch.analysis.failures import Failure
from loopwatch.detectors.stuck.following import Patch
from loopwatch.detectors.stuck.loop import Sighting
from loopwatch.state.table import Table

MAX_STREAKS = 40
SYNTAX = "syntax"
ASSERTION = "assertion"

_SYNTAX = re.compile(r"SyntaxError|IndentationError|TabError|E999|invalid-syntax|syntax|TS1\d{3}$")
# Compilers that have no code for it.
_SYNTAX_MESSAGE = re.compile(
    r"syntax error|Parsing error|expected (?:one of )?['\u2018`][^\w\s]|'[^\w\s]' expected"
    r"|reached end of file|(?:this file contains an )?unclosed delimiter|\w+ closing delimiter"
)
_ASSERTION = re.compile(r"Assertion|\bassert|\bexpect\(|\bwant\b|ComparisonFailure")


class Streak(Struct, kw_only=True):
    error: str
    # Equal for two wordings of one mistake; see `likeness`.
    likeness: str
    path: str | None
    test: str | None
    test_file: str | None
    is_environmental: bool
    started_at: int
    line: int | None = None
    # The attempts that count, oldest first.
    sightings: list[Sighting] = []
    # Where this error stood before it moved to this file.
    trail: list[tuple[str, Sighting]] = []
    # Of the latest run that showed it.
    seen_at: int = 0
    seen_s: float = 0.0
    command: str = ""
    checks: list[Check] = []
    # The fewest failures that those checks have shown beside it, itself included.
    fewest: int = 0
    # The subject of the loop that it is part of.
    loop: str = ""

    def is_covered_by(self, checks: Sequence[Check]) -> bool:
        # A runner takes a test as `tests/test_cart.py::TestCart::test_total`, or in dotted form.
        file = self.test_file or self.path or ""
        names = (f"{file}::{self.test.replace('.', '::')}", self.test) if self.test else (file,)
        return all(any(check.covers(own, names) for check in checks) for own in self.checks)

    def distance_to(self, failure: Failure) -> int:
        return abs((self.line or 0) - (failure.line or 0))

    def move_to(self, line: int | None) -> None:
        self.line = line
        for sighting in self.sightings:
            sighting.line = line


class Streaks(Struct):
    # The latest seen comes last.
    open: list[Streak] = []
    # By subject, the checks that must pass for a loop to be over. Its failures may have ended before that.
    awaited: dict[str, Streak] = {}

    def attach(self, streak: Streak, subject: str) -> None:
        streak.loop = subject
        self.awaited[subject] = replace(streak, sightings=[], trail=[])

    def follow(self, path: str, patch: Patch) -> bool:
        """Move the file's failures through a change. Return whether it rewrote a failing line."""
        rewrote = False
        for streak in self.open:
            if streak.line and is_same_file(streak.path, path):
                rewrote = rewrote or any(hunk.old_start < streak.line <= hunk.old_end for hunk in patch.hunks)
                streak.line = patch.line_after(streak.line)
                for sighting in streak.sightings:
                    sighting.line = sighting.line and patch.line_after(sighting.line)
        return rewrote


STREAKS = Table("streaks", Streaks)


def is_same_file(one: str | None, other: str | None) -> bool:
    """A container or a subfolder sees the checkout under another root."""
    if one is None or other is None:
        return one == other
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def likeness(failure: Failure) -> str:
    """A syntax error stays one whatever the parser calls it, and an assertion whatever value it got."""
    if _SYNTAX.match(failure.code or "") or (
        not (failure.code or failure.test) and _SYNTAX_MESSAGE.match(failure.message)
    ):
        return SYNTAX
    return (
        ASSERTION if _ASSERTION.search(f"{failure.code or ''} {failure.message[:20]}") else failure.identity
    )
