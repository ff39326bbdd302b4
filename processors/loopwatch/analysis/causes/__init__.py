"""Which code is likely to cause a failure. `ranking` says how it works."""

from collections.abc import Iterable

from loopwatch.analysis.causes.codebase import Address, Codebase, SeenFiles
from loopwatch.analysis.causes.ranking import MAX_CLUES, Change, rank_causes
from loopwatch.analysis.causes.symptoms import Clue
from loopwatch.analysis.causes.units import SourceFile, Unit, read_file
from loopwatch.events.wire import Place

__all__ = [
    "MAX_CLUES",
    "Address",
    "Change",
    "Clue",
    "Codebase",
    "SourceFile",
    "Unit",
    "causes_among",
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
