"""Elixir: ExUnit, compile errors and uncaught exceptions."""

import re
from collections.abc import Iterator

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
    headline,
)

_PLACE = rf"{PATH}(?:(?<=ex)|(?<=\.exs)):{LINE}(?::{COLUMN})?"
_FRAME = re.compile(rf" ++(?:\((?P<app>\w++)[^)]*+\) )?{PATH}:{LINE}: (?:[\w.]*\.(?P<function>\w++[?!]?)/)?")
_RUNTIME = ("elixir", "stdlib", "kernel", "erts", "mix", "ex_unit", "logger", "iex")
_RAISED = rf"\*\* \((?P<code>[\w.]++)\) (?:{_PLACE}: )?{MESSAGE}"
_RAISED_LINE = re.compile(_RAISED)
_POINTER = re.compile(rf" *+└─ {_PLACE}")


def _frames(report: list[str]) -> list[Frame]:
    """Every application's paths start with `lib/`. The outermost that is no runtime is the project."""
    calls = [call for line in reversed(report) if (call := _FRAME.match(line))]
    project = next((call["app"] for call in calls if call["app"] not in (None, *_RUNTIME)), None)
    return [frame_of(call) for call in calls if call["app"] in (None, project)]


def _test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    report = list(lines.until(lambda line: line and not line.startswith("     "), limit=300))
    first, *rest = [line.strip() for line in report] or [""]
    if raised := _RAISED_LINE.match(first):
        error = Error(raised["code"], headline([raised["message"], *rest]))
    else:
        compared = [line for line in rest if line.startswith(("code:", "left:", "right:"))]
        error = Error("AssertionError", " ".join([first, *compared]))
    yield Printed(error, _frames(report) or [frame_of(opening)], opening["test"])


def _raised(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    report = list(lines.until(lambda line: line and not line.startswith("    "), limit=100))
    places = [frame_of(opening)] if opening["path"] else frames_in(report, _POINTER)
    # It only sums up the errors that were printed above it.
    if "errors have been logged" not in opening["message"]:
        yield Printed(Error(opening["code"], opening["message"]), places or _frames(report))


def _compile_error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    lines.skip_until(lambda line: "│" not in line, limit=12)
    if pointer := lines.take(_POINTER):
        yield Printed(Error(None, opening["message"]), [frame_of(pointer)])


TOOLCHAIN = Toolchain(
    tests=(r"mix test\S*",),
    checks=("mix (?:compile|credo|dialyzer)",),
    formatters=("mix format",),
    interpreters=("elixir",),
    readers=(
        Reader(
            "exunit",
            (".exs:",),
            rf" *+\d++\) (?:test|doctest|property) (?P<test>.{{1,400}}) \([\w.]++\)\n ++{_PLACE}$",
            _test,
        ),
        Reader("elixir", ("** (",), _RAISED, _raised),
        Reader("elixir", ("└─ ",), rf" *+error: {MESSAGE}(?=\n *+│)", _compile_error),
    ),
    passing_verdict=r"(?:\d++ \w++, ){1,3}0 failures",
    library_paths=(r"(?:^|/)(?:deps|_build)/.*\.(?:exs?|erl)$",),
    broken_setup=("unchecked dependencies for environment", "could not find hex"),
    unfetchable={
        "no package with name": f"no package with name {PACKAGE}",
        "no matching version": f"no matching version for {PACKAGE}",
        "failed to fetch record": rf"failed to fetch record for '?(?:hexpm/)?{PACKAGE}",
    },
    suppression=r"credo:disable|@dialyzer",
    suite=Suite(
        files=r"_test\.exs$",
        declaration=r'(?:test|property) "(?P<title>.+?)"[ ,]',
        skip=r"@(?:module|describe)?tag :?(?:skip|pending)",
        assertion=r"\b(?:assert|refute)",
        leaves_out=r"--exclude|\bexclude:",
    ),
)
