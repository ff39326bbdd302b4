""".NET: MSBuild and its compilers, dotnet test and uncaught exceptions."""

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
)

_FRAME = re.compile(rf"\s++at (?:[^\s(.]*+\.)*+(?P<function>[^\s(]*+)\([^()]*+\) in {PATH}:(?:line )?{LINE}")
_STACK_LINE = re.compile(r"\s++(?:at |Stack Trace:|--- End of stack|--- End of inner)|--- End of stack")
_EXCEPTION = re.compile(
    rf"(?: ---> )?(?:\w++\.)++(?P<code>\w++)(?<=Exception)(?:`\d\S*+)?(?: ?: {MESSAGE}|$)"
)
_PROJECT = re.compile(r" \[[^\[\]]{1,500}+\]$")
_TEST_END = re.compile(r"\s*+(?:[Ff]ailed|Passed|Skipped)[ !]")


def _build_error(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    error = Error(opening["code"], _PROJECT.sub("", opening["message"].rstrip()))
    yield Printed(error, [frame_of(opening)] if opening["line"] else [])


def _read_stack(lines: Lines) -> list[Frame]:
    return frames_in(lines.until(lambda line: not _STACK_LINE.match(line)), _FRAME)


def _test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    report = lines.until(lambda line: _STACK_LINE.match(line) or _TEST_END.match(line), limit=60)
    said = " ".join([line.strip() for line in report if line != "  Error Message:"][:6])
    thrown = _EXCEPTION.match(said)
    error = Error(thrown["code"], thrown["message"] or "") if thrown else Error("AssertionError", said)
    yield Printed(error, _read_stack(lines), opening["test"])


def _uncaught(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    """Read a chain as one failure: its first cause, which is printed last and whose stack comes first."""
    said = [opening["message"], *lines.until(_STACK_LINE.match, limit=12)]
    if chain := list(filter(None, map(_EXCEPTION.match, said))):
        yield Printed(Error(chain[-1]["code"], chain[-1]["message"] or ""), _read_stack(lines))


TOOLCHAIN = Toolchain(
    tests=("dotnet test",),
    checks=("dotnet (?:build|publish|pack)", "msbuild"),
    formatters=("dotnet (?:format|csharpier)",),
    readers=(
        Reader(
            "msbuild",
            (": error ",),
            rf" *+(?:\d++>)?(?P<path>[^\s(].{{0,400}}?)(?:\({LINE},{COLUMN}(?:,\d++,\d++)?\)| ): "
            rf"error (?P<code>[A-Z]{{2,8}}+\d++): {MESSAGE}",
            _build_error,
            codes="compiler",
        ),
        Reader(
            "dotnet test",
            ("Error Message:", "failed "),
            r" {0,2}+(?:Failed|failed) (?P<test>\S.{0,400}?) "
            r"(?:\[[<\d ms]++\]$(?=\n  Error Message:)|\((?:\d++[ms] )*+\d++ms\)$(?=\n  ))",
            _test,
        ),
        Reader("dotnet", ("Unhandled ",), rf"Unhandled [Ee]xception[.:] {MESSAGE}", _uncaught),
    ),
    passing_verdict="Passed! ",
    library_folders=(".nuget",),
    broken_setup=(
        "no .net sdks were found",
        "you must install or update .net",
        "unable to load the service index",
    ),
    unfetchable={
        "nu110": f"nu110[123]: unable to find (?:a stable )?package {PACKAGE}",
        "no versions available": f"there are no versions available for the package {PACKAGE}",
    },
    suppression=r"#pragma warning disable|\[SuppressMessage|<NoWarn>",
    suite=Suite(
        files=r"\.cs$",
        declaration=r"(?:\[[^\]]*+\] )?public (?:async )?(?:void|Task) (?P<name>\w++)\(",
        skip=r"\bSkip ?=|\[(?:Ignore|Explicit)\b|Assert\.(?:Ignore|Inconclusive|Skip)",
        assertion=r"Assert\.|\.Should\w*+\(|\.Verify\(",
        leaves_out=r"(?:Name|Category) ?![~=]|<Compile Remove",
        mark=r"\[\w*(?:Fact|Theory|Test)",
    ),
)
