"""Biome's linter, parser and format check. Its warnings are not failures."""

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
        Reader(
            "biome",
            ("━",),
            rf"(?: at )?(?P<path>[^\s:]{{1,400}}+)(?::{LINE}:{COLUMN})? (?P<category>[a-z][\w/]*+) "
            rf"[A-Z ]*+━++\n\n  [\u00d7✖] {MESSAGE}",
            _diagnostic,
            codes="lint",
        ),
    ),
    suppression="biome-ignore",
)
