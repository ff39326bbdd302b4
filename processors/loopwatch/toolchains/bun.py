"""Bun: bun test, and the errors of a script. Its tests are written like those of `javascript`."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.javascript import COMPARED, stack_frame
from loopwatch.toolchains.toolchain import (
    CHECKING_TASK,
    MESSAGE,
    Error,
    Lines,
    Printed,
    Reader,
    Toolchain,
    named_only,
)

_FAILED = r"(?:\(fail\)|✗) (?P<test>.{1,400}?)(?: \[[\d.]++m?s\])?$"
_VERDICT = re.compile(_FAILED)


def _error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    said = list(
        lines.until(lambda line: stack_frame(line) or _VERDICT.match(line) or line.startswith("Bun v"), 60)
    )
    stack = list(lines.until(lambda line: not line.startswith("    ")))
    frames = list(filter(None, map(stack_frame, reversed(stack))))
    verdict = lines.take(_VERDICT)
    message = " ".join([opening["message"], *list(filter(COMPARED.match, said))[:8]])
    yield Printed(
        Error(opening["code"], message),
        frames,
        verdict["test"] if verdict else None,
        may_be_logged=not verdict,
    )


TOOLCHAIN = Toolchain(
    tests=(r"bun test\S*",),
    checks=(f"bun {CHECKING_TASK}",),
    formatters=("bun (?:format|fmt)",),
    launchers=("bunx", "bun x"),
    readers=(
        Reader("bun", ("^\n",), rf" *+\d++ \| .*+\n *+\^\n(?:error|(?P<code>\w++)): {MESSAGE}", _error),
        Reader("bun", ("(fail) ",), rf"(?=\(){_FAILED}", lambda opening, _: [named_only(opening["test"])]),
    ),
    passing_verdict=r" 0 fail\n(?! \d++ error)",
    library_folders=(".bun",),
    library_paths=("^(?:bun:|native$)",),
)
