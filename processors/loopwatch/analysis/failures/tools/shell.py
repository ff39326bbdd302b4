"""Lone error lines, for output in which no tool's report was found."""

import re
from collections.abc import Iterator

from loopwatch.analysis.failures.environment import is_environmental
from loopwatch.analysis.failures.failure import Error, Finding
from loopwatch.analysis.failures.tool import MESSAGE, Lines, Tool, one_line


def _if_environmental(opening: re.Match[str], _lines: Lines) -> Iterator[Finding]:
    if is_environmental(opening["message"]):
        yield Finding(Error(None, opening["message"]))


def _unless_example(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    if not any(line.startswith(">>> ") for line in lines.before(opening, 4)):
        yield from one_line(opening, lines)


TOOLS = (
    # The last line is all that `tail -1` leaves of a traceback.
    Tool(
        "python",
        ("Error: ",),
        rf"(?:\w++\.)*+(?P<code>[A-Z]\w++)(?<=Error): {MESSAGE}(?=\s*+\Z)",
        _unless_example,
    ),
    Tool("pytest", ("ERROR: ",), rf"ERROR: (?=file or directory not found: |not found: ){MESSAGE}"),
    Tool("maven", ("[ERROR] Failed",), rf"\[ERROR\] (?=Failed to execute goal ){MESSAGE}"),
    Tool(
        "cargo",
        ("error: ",),
        rf"error: (?=no matching package|failed to (?:select|parse)|linking with){MESSAGE}",
    ),
    Tool(
        "shell",
        ("Segmentation fault",),
        r"(?:\S{1,200}+ line \d++: ++\d++ )?(?P<message>Segmentation fault)(?: {2}| \(core|$)",
    ),
    Tool(
        "shell",
        ("rror", "ERR", "fatal", "curl: ", "not found", "No ", "annot ", "refused", "ailed"),
        r"(?=(?i:error|fatal|npm err(?:or)?)\b|[\w./-]{1,200}+: (?!line \d++: #))" + MESSAGE,
        _if_environmental,
    ),
)
