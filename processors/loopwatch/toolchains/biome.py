"""Biome's linter, parser and format check. Its warnings are failures only where they fail the run."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    COLUMN,
    LINE,
    MESSAGE,
    Error,
    Lines,
    Printed,
    Reader,
    Toolchain,
    frame_of,
)

# In some terminals, "at" stands before the path.
_HEADER = (
    rf"(?: at )?(?P<path>[^\s:]{{1,400}}+)(?::{LINE}:{COLUMN})? (?P<category>[a-z][\w/]*+) [A-Z ]*+━++\n\n  "
)


def _diagnostic(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    lines.skip_until(lambda line: line and not line.startswith("  "), limit=8)
    category = opening["category"]
    yield Printed(
        Error("SyntaxError" if category == "parse" else category, opening["message"]), [frame_of(opening)]
    )


TOOLCHAIN = Toolchain(
    tests=(),
    checks=("biome (?:check|lint|ci)",),
    formatters=("biome format",),
    readers=(
        Reader("biome", ("━",), rf"{_HEADER}[\u00d7✖] {MESSAGE}", _diagnostic, codes="lint"),
        Reader(
            "biome", ("Some warnings were emitted",), rf"{_HEADER}[!⚠] {MESSAGE}", _diagnostic, codes="lint"
        ),
    ),
    suppression="biome-ignore",
)
