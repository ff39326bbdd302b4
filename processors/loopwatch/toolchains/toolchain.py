"""What a toolchain's module fills in, and the parts that its readers are made of.

A reader names the line that opens a failure and a function that reads on from there. The lines it
takes are shown to no other reader and the cursor never goes back, so time is linear as long as each
pattern is: use possessive or bounded repeats, and let no repeat cross a line's end.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

MAX_LINE_CHARS = 2000

PATH = r"(?P<path>(?:[A-Za-z]:[\\/])?+[^\s:]{1,400}+(?: [^\s:]{1,100}+){0,3}+)"
LINE = r"(?P<line>[0-9]{1,9}+)"
COLUMN = r"(?P<column>[0-9]{1,9}+)"
MESSAGE = rf"(?P<message>.{{0,{MAX_LINE_CHARS}}}+)"
PACKAGE = r"""['"`]?(?P<package>[@\w](?:[\w/%-]|\.(?=\w)){0,120}+)"""
# Of Maven and Gradle, without the version.
ARTIFACT = r"(?P<package>[a-z][\w.-]{0,120}+:[a-z][\w.-]{0,120}+):"
# What projects call the tasks and scripts that check their code.
CHECKING_TASK = r"(?:build|check|lint|typecheck|compile|verify|all)\S*"


class Suite(NamedTuple):
    """Patterns for how tests are written."""

    files: str
    """The paths that may hold tests."""
    declaration: str
    """The start of a test's first line, without indentation. The group `name` or `title` names the test."""
    skip: str
    """What keeps a test from running, or from counting."""
    assertion: str
    leaves_out: str = ""
    """The options and settings that leave named tests out of a run."""
    mark: str = ""
    """What makes a function a test, where its name does not."""
    focus: str = ""
    """What makes a runner pass over every other test of the file."""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """Commands are patterns of `program` or `program subcommand`, with spaces only between the two."""

    tests: tuple[str, ...]
    """Commands that run every test when they are given no target."""
    checks: tuple[str, ...]
    """Likewise, those that build, lint or check types."""
    formatters: tuple[str, ...] = ()
    launchers: tuple[str, ...] = ()
    """Commands that only start the command after them."""
    interpreters: tuple[str, ...] = ()
    """Programs whose first argument is the script that they run."""
    other_commands: tuple[str, ...] = ()
    readers: tuple["Reader", ...]
    fallback_readers: tuple["Reader", ...] = ()
    """Tried only when the `readers` of every toolchain find nothing."""
    line_prefixes: tuple[str, ...] = ()
    """What a runner of several tasks puts in front of each line of theirs."""
    passing_verdict: str = ""
    """The start of the line with which a test runner says that all passed."""
    library_folders: tuple[str, ...] = ()
    """Names of the folders that hold installed packages."""
    library_paths: tuple[str, ...] = ()
    """Patterns for the other paths that are not the project's own."""
    runner_paths: tuple[str, ...] = ()
    """Patterns for the test runner's own files."""
    broken_setup: tuple[str, ...] = ()
    """Phrases, in lower case, with which a tool says that it is not set up or cannot get a package."""
    unfetchable: dict[str, str] = field(default_factory=dict)
    """By a cue that it holds, each pattern with which a tool names a `PACKAGE` that it cannot fetch.

    Both are in lower case, and see the text with its lines joined, since some tools wrap them.
    """
    suppression: str = ""
    """What tells a linter or compiler to overlook a line."""
    suite: Suite | None = None


class Frame(NamedTuple):
    path: str
    line: int | None = None
    column: int | None = None
    function: str = ""
    source: str = ""
    """The line of code, where the tool quotes it."""


def frame_of(match: re.Match[str]) -> Frame:
    """Build a frame from the groups `path` and, where present, `line`, `column` and `function`."""
    groups = match.groupdict()
    line, column = groups.get("line"), groups.get("column")
    return Frame(
        groups["path"],
        int(line or 0) or None,
        int(column) if column else None,
        groups.get("function") or "",
    )


def frames_in(innermost_first: Iterable[str], pattern: re.Pattern[str]) -> list[Frame]:
    """Return the frames on those lines of a stack that match, outermost first."""
    return [frame_of(match) for line in innermost_first if (match := pattern.match(line))][::-1]


class Error(NamedTuple):
    code: str | None
    message: str


@dataclass(slots=True)
class Printed:
    """A failure as a tool printed it."""

    error: Error
    frames: list[Frame] = field(default_factory=list)
    """Outermost first, libraries included."""
    test: str | None = None
    causes: str = ""
    """Text of the errors that led to this one."""
    subject: str | None = None
    """What a summary calls this failure, if not `test`."""
    is_summary: bool = False
    """Dropped if the same subject was also printed in detail."""
    may_be_logged: bool = False
    """A stack that nothing marks as fatal. A test runner's verdict overrules it."""
    is_lint: bool = False
    """Its code is a linter's rule, though the reader's other codes are not."""


def named_only(test: str) -> Printed:
    """A test that is known to have failed, but not why."""
    return Printed(Error(None, f"{test} failed"), test=test, is_summary=True)


class Lines:
    """A forward cursor over the lines of a text that starts and ends with a line break."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        """The line break before the next line."""

    def peek(self) -> str | None:
        start = self.position + 1
        if start >= len(self.text):
            return None
        return self.text[start : start + MAX_LINE_CHARS].partition("\n")[0].rstrip()

    def until(self, stop: Callable[[str], object], limit: int = -1) -> Iterator[str]:
        """Take at most `limit` lines, up to the first for which `stop` is true, which stays."""
        text = self.text
        while limit and (end := text.find("\n", self.position + 1)) >= 0:
            line = text[self.position + 1 : min(end, self.position + 1 + MAX_LINE_CHARS)].rstrip()
            if stop(line):
                return
            self.position = end
            limit -= 1
            yield line

    def skip(self) -> None:
        self.position = max(self.position, self.text.find("\n", self.position + 1))

    def skip_until(self, stop: Callable[[str], object], limit: int = -1) -> None:
        for _ in self.until(stop, limit):
            pass

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Take the next line if it matches."""
        line = self.peek()
        match = None if line is None else pattern.match(line)
        if match:
            self.skip()
        return match

    def before(self, opening: re.Match[str], count: int) -> list[str]:
        """The last few lines above an opening, nearest first."""
        window = self.text[max(0, opening.start() - MAX_LINE_CHARS) : opening.start()]
        return [line.rstrip() for line in window.rsplit("\n", count)[: -count - 1 : -1]]


def one_line(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    """Read a failure from the groups `message` and, where present, `code`, `path`, `line` and `column`."""
    groups = opening.groupdict()
    yield Printed(
        Error(groups.get("code"), groups["message"]), [frame_of(opening)] if groups.get("path") else []
    )


class Reader:
    def __init__(
        self,
        name: str,
        cues: tuple[str, ...],
        opening: str,
        read: Callable[[re.Match[str], Lines], Iterable[Printed]] = one_line,
        codes: Literal["exception", "compiler", "lint"] = "exception",
    ) -> None:
        self.name = name
        self.cues = cues
        """`opening` is looked for only in output that holds one of these."""
        self._opening = opening
        self.read = read
        self.codes = codes
        """What the codes of its errors name: a class of exception, or a compiler's or linter's rule."""

    @cached_property
    def opening(self) -> re.Pattern[str]:
        return re.compile(rf"\n(?:{self._opening})", re.MULTILINE)


def headline(lines: Iterable[str]) -> str:
    """A message's first line, with the next few when that one only introduces them."""
    first, *rest = [line.strip() for line in lines] or [""]
    if first and not first.endswith((":", "[", "(", "{")):
        return first
    return " ".join([first, *[line for line in rest if line][:8]]).strip()
