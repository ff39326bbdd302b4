"""What a tool's entry is made of.

An entry names the line that opens a failure and a function that reads on from there. The lines it
takes are shown to no other entry and the cursor never goes back, so time is linear as long as each
pattern is: use possessive or bounded repeats, and let no repeat cross a line's end.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from loopwatch.analysis.failures.failure import Error, Finding
from loopwatch.analysis.failures.frames import frame_of

MAX_LINE_CHARS = 2000

PATH = r"(?P<path>(?:[A-Za-z]:[\\/])?+[^\s:]{1,400}+(?: [^\s:]{1,100}+){0,3}+)"
LINE = r"(?P<line>[0-9]{1,9}+)"
COLUMN = r"(?P<column>[0-9]{1,9}+)"
MESSAGE = rf"(?P<message>.{{0,{MAX_LINE_CHARS}}}+)"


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


Reader = Callable[[re.Match[str], Lines], Iterable[Finding]]


def one_line(opening: re.Match[str], _lines: Lines) -> Iterator[Finding]:
    """Read a failure from the groups `message` and, where present, `code`, `path`, `line` and `column`."""
    groups = opening.groupdict()
    yield Finding(
        Error(groups.get("code"), groups["message"]), [frame_of(opening)] if groups.get("path") else []
    )


class Tool:
    def __init__(self, name: str, cues: tuple[str, ...], opening: str, read: Reader = one_line) -> None:
        self.name = name
        self.cues = cues
        """`opening` is looked for only in output that holds one of these."""
        self.opening = re.compile(rf"\n(?:{opening})", re.MULTILINE)
        self.read = read


def headline(lines: Iterable[str]) -> str:
    """A message's first line, with the next few when that one only introduces them."""
    first, *rest = [line.strip() for line in lines] or [""]
    if first and not first.endswith((":", "[", "(", "{")):
        return first
    return " ".join([first, *[line for line in rest if line][:8]]).strip()
