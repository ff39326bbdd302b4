"""Ruby: RSpec, Minitest, RuboCop, uncaught exceptions and syntax errors."""

import re
from collections.abc import Iterator
from itertools import pairwise

from loopwatch.toolchains.toolchain import (
    COLUMN,
    LINE,
    MESSAGE,
    PACKAGE,
    PATH,
    Error,
    Frame,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
    frames_in,
)

_CALL = rf"{PATH}:{LINE}(?::in [`'](?:[\w:]++[#.])?(?P<function>[^'\n]{{1,200}}+)')?"
_FRAME = re.compile(rf"\s*+(?:# |from )?(?!-e:){_CALL}$")
_CLASS = r"(?:[A-Z]\w*+::)*+(?P<code>[A-Z]\w*+)"
_EXCEPTION = re.compile(rf"{_CLASS}:(?: {MESSAGE})?$")
_UNCAUGHT = re.compile(rf"(?P<message>.*) \({_CLASS}\)$")
_REPORT_END = re.compile(r" *+\d++\) |Finished in |\d++ runs, |(?:Failure|Error):$|(?:bin/)?rails test ")


def _read_report(lines: Lines) -> tuple[list[str], list[Frame]]:
    said = [
        line.strip() for line in lines.until(lambda line: _FRAME.match(line) or _REPORT_END.match(line), 60)
    ]
    return said, frames_in(lines.until(lambda line: not _FRAME.match(line)), _FRAME)


def _rspec(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    report, frames = _read_report(lines)
    source, *said = list(filter(None, report)) or [""]
    error = Error("AssertionError", " ".join(said[:4]) or source)
    for text, following in pairwise(said):
        if (thrown := _EXCEPTION.match(text)) and not thrown["message"]:
            error = Error(thrown["code"], following)
            break
    if frames:
        frames[-1] = frames[-1]._replace(source=source.partition("Failure/Error:")[2].strip())
    yield Printed(error, frames, opening["test"])


def _minitest(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    if opening["path"]:
        said = list(lines.until(lambda line: not line, limit=8))
        yield Printed(Error("AssertionError", " ".join(said)), [frame_of(opening)], opening["test"])
    elif thrown := lines.take(_EXCEPTION):
        yield Printed(Error(thrown["code"], thrown["message"] or ""), _read_report(lines)[1], opening["test"])


def _uncaught(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    if thrown := _UNCAUGHT.match(opening["message"].rstrip()):
        start = lines.position
        # The source and suggestions stand between the message and the callers, if there are any.
        lines.skip_until(_FRAME.match, limit=8)
        callers = frames_in(lines.until(lambda line: not _FRAME.match(line)), _FRAME)
        if not callers:
            lines.position = start
        yield Printed(Error(thrown["code"], thrown["message"]), [*callers, frame_of(opening)])


TOOLCHAIN = Toolchain(
    tests=("rspec", r"(?:rake|rails) (?:test|spec)\S*", r"\w+_test\.rb"),
    checks=("rubocop", "standardrb", "rake"),
    launchers=("bundle exec",),
    interpreters=("ruby",),
    other_commands=(r"(?:bundle|gem) \w+",),
    readers=(
        Reader(
            "rspec",
            ("Failure/Error:",),
            r"(?: {2,8}+[\d.]++\) (?P<test>.{1,400}+)|An error occurred .*+)"
            r"(?=\n *+(?:Failure/Error:|Got \d))",
            _rspec,
        ),
        Reader(
            "minitest",
            ("Failure:\n", "Error:\n"),
            rf"(?: *+\d++\) )?(?:Failure|Error):\n(?P<test>[A-Z][^#\n]{{0,200}}+#.{{1,300}}?)"
            rf"(?: \[{PATH}:{LINE}\])?:$",
            _minitest,
        ),
        Reader(
            "rubocop",
            (".rb:",),
            rf"{PATH}:{LINE}:{COLUMN}: [CWEF]: (?:\[Correctable\] )?(?P<code>\w++/[\w/]++): {MESSAGE}",
            codes="lint",
        ),
        Reader("ruby", (":in ",), rf"{_CALL}(?<='): {MESSAGE}", _uncaught),
        Reader("ruby", (".rb:",), rf"(?:\S++ )?{PATH}(?<=\.rb):{LINE}: (?=syntax error){MESSAGE}"),
    ),
    passing_verdict=r"\d++ examples?, 0 failures(?!.*error)|\d++ runs, \d++ assertions, 0 failures, 0 errors",
    library_paths=(r"/gems/[^/]+-\d|/lib/ruby/|(?:^|/)bin/(?:rspec|bundle|rake)$",),
    broken_setup=("could not locate gemfile", "your ruby version is"),
    unfetchable={
        "could not find ": f"could not find (?:a valid )?gem {PACKAGE}",
    },
    suppression=r"rubocop:(?:disable|todo)",
    suite=Suite(
        files=r"(?:_spec|_test|(?:^|/)test_\w+)\.rb$",
        declaration=r"""def (?P<name>test_\w++)"""
        r"""|[xf]?(?:it|specify|scenario|test)[ (]++["'](?P<title>.+?)["'][ ,)]""",
        skip=r"^\s*+(?:skip|pending|x(?:it|specify|scenario|describe|context))\b(?! ?=)|, (?:skip:|:skip)",
        assertion=r"\b(?:expect ?[({]|is_expected|assert|refute|must_)",
        leaves_out=r"--exclude|--tag[ =]~|filter_run_excluding",
        focus=r"^\s*+f(?:it|specify|describe|context)[ (]|, (?:focus: true|:focus)",
    ),
)
