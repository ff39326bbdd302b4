"""Deno: test, check, lint and uncaught errors. Its tests are written like those of `javascript`."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.javascript import COMPARED, stack_frame
from loopwatch.toolchains.toolchain import (
    COLUMN,
    LINE,
    MESSAGE,
    PATH,
    Error,
    Lines,
    Printed,
    Reader,
    Toolchain,
)

_THROWN = rf"(?:(?P<code>\w++)(?<=Error): )?{MESSAGE}"
_REPORT_END = re.compile(r" FAILURES|error: |TS\d++ \[|Found \d|.{1,400} => \S++$")


def _error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    said = [
        line.strip() for line in lines.until(lambda line: stack_frame(line) or _REPORT_END.match(line), 60)
    ]
    stack = list(lines.until(lambda line: not line.startswith("    at ")))
    frames = list(filter(None, map(stack_frame, reversed(stack))))
    if frames and len(said) > 1 and said[-1].startswith(("^", "~")):
        frames[-1] = frames[-1]._replace(source=said[-2])
    message = " ".join([opening["message"], *list(filter(COMPARED.match, said))[:8]])
    yield Printed(Error(opening["code"], message), frames, opening.groupdict().get("test"))


TOOLCHAIN = Toolchain(
    tests=("deno test",),
    checks=("deno (?:check|lint|compile)",),
    formatters=("deno fmt",),
    readers=(
        Reader("deno", (" => ",), rf"(?P<test>.{{1,400}}) => \S++\nerror: {_THROWN}", _error),
        Reader("deno", ("error: Uncaught",), rf"error: Uncaught (?:\(in promise\) )?{_THROWN}", _error),
        Reader(
            "deno",
            (" [ERROR]: ",),
            rf"(?:error: )?(?P<code>TS\d++) \[ERROR\]: {MESSAGE}",
            _error,
            codes="compiler",
        ),
        Reader(
            "deno lint",
            ("error[",),
            rf"error\[(?P<code>[a-z-]++)\]: {MESSAGE}\n"
            rf" *+--> {PATH}(?:(?<=[jt]s)|(?<=[jt]sx)):{LINE}:{COLUMN}",
            codes="lint",
        ),
    ),
    passing_verdict=r"ok \| \d++ passed",
    library_paths=("^(?:https?|jsr|npm|ext):|/deno/npm/",),
    suppression="deno-lint-ignore",
)
