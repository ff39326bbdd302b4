"""rustc, cargo test and panics."""

import re
from collections.abc import Iterator

from loopwatch.analysis.failures.failure import Error, Finding, named_only
from loopwatch.analysis.failures.frames import frame_of
from loopwatch.analysis.failures.tool import COLUMN, LINE, MESSAGE, PATH, Lines, Tool

_PLACE = rf"{PATH}:{LINE}:{COLUMN}"
_ERROR = r"error(?:\[(?P<code>E\d++)\])?: "
_LABEL = re.compile(r" *+\|[ |_-]*+\^++[ -]*+(?P<label>.++)")
_FRAME = re.compile(rf" ++at {_PLACE}")
_MESSAGE_END = re.compile(r"$|note: |stack backtrace:|---- |test |thread '|error: |FAILED|ok$")
_BACKTRACE = re.compile(r"stack backtrace:")


def _compile_error(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    message = opening["message"]
    snippet = lines.until(lambda line: not line or line[0].isalpha())
    labels = [match["label"] for line in snippet if (match := _LABEL.match(line))]
    # "mismatched types" alone would make all type errors one.
    if labels and "`" not in message:
        message = f"{message}: {labels[0]}"
    yield Finding(Error(opening["code"], message), [frame_of(opening)])


def _panic(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    message = opening["quoted"] or " ".join(lines.until(_MESSAGE_END.match, limit=6))
    frames = [frame_of(opening)]
    if lines.take(_BACKTRACE):
        stack = lines.until(lambda line: not line.startswith(" "))
        frames[:0] = reversed([frame_of(match) for line in stack if (match := _FRAME.match(line))])
    thread = opening["thread"]
    test = None if thread in ("main", "<unnamed>") else thread
    yield Finding(Error("panic", message), frames, test, may_be_logged=thread != "main")


def _returned_error(opening: re.Match[str], _lines: Lines) -> Iterator[Finding]:
    yield Finding(Error(None, opening["message"]), test=opening["test"])


def _summary(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    listed = map(str.strip, lines.until(lambda line: not line.startswith("    ")))
    return map(named_only, [opening["test"]] if opening["test"] else listed)


TOOLS = (
    Tool("cargo", ("-->",), rf"{_ERROR}{MESSAGE}\n *+--> {_PLACE}", _compile_error),
    Tool("cargo", (".rs:",), rf"{PATH}(?<=\.rs):{LINE}:{COLUMN}: {_ERROR}{MESSAGE}"),
    Tool(
        "cargo",
        ("panicked at",),
        r"thread '(?P<thread>[^'\n]{1,400}+)' (?:\(\d++\) )?panicked at "
        rf"(?:'(?P<quoted>.{{1,400}})', )?{_PLACE}",
        _panic,
    ),
    Tool("cargo", ("FAIL",), rf"---- (?P<test>\S++) stdout ----\n(?:Error|note): {MESSAGE}", _returned_error),
    Tool(
        "cargo",
        ("FAIL",),
        r"test (?P<test>.{1,400}?)(?: - should panic)? \.\.\. FAILED$|failures:$",
        _summary,
    ),
)
