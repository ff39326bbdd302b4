"""Which code is likely to cause a failure. `ranking` says how it works."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from loopwatch.analysis.causes.codebase import Address, Codebase, SeenFiles
from loopwatch.analysis.causes.ranking import MAX_CLUES, Change, rank_causes
from loopwatch.analysis.causes.symptoms import Clue
from loopwatch.analysis.causes.units import SourceFile, Unit, is_test_file, read_file
from loopwatch.events.wire import Place
from loopwatch.languages import Language

__all__ = [
    "MAX_CLUES",
    "Address",
    "Change",
    "Clue",
    "Codebase",
    "SourceFile",
    "Unit",
    "causes_among",
    "is_test_file",
    "rank_causes",
    "read_file",
]


def causes_among(
    clue: Clue,
    files: Iterable[tuple[str, str]],
    output: str = "",
    language: str | None = None,
    changed: Iterable[tuple[str, int, int]] = (),
) -> list[Place]:
    """Rank without a checkout. `files` are (path, content), the failing one first, and are read lazily.

    `language` is that of the first file, if its name does not tell. `changed` holds the paths and lines
    of the edits between the check's last pass and its first failure.
    """
    changes = [Change(*lines) for lines in changed]
    return rank_causes([clue], SeenFiles(clue, files, language, changes), output, changes)


class LikelyCause(NamedTuple):
    file: str | None
    name: str
    start_line: int
    end_line: int
    reason: str


def likely_causes(
    path: str | None,
    source: str,
    language: Language | None,
    line: int | None,
    message: str,
    other_files: Iterable[tuple[str, str]] = (),
    test: str | None = None,
) -> list[LikelyCause]:
    clue = Clue(message, [(path or "", line)] if line else [], test)
    places = causes_among(
        clue, chain([(path or "", source)], other_files), "", language.name if language else None
    )
    return [LikelyCause(p.file or None, p.name, p.start_line, p.end_line, p.why) for p in places[:4]]
