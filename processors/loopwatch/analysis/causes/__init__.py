"""Which code is likely to cause a failure. `ranking` says how it works."""

from collections.abc import Iterable
from functools import lru_cache

from loopwatch.analysis.causes.codebase import MAX_NAMED, Address, Codebase, SeenFiles
from loopwatch.analysis.causes.ranking import MAX_CLUES, Change, rank_causes
from loopwatch.analysis.causes.symptoms import Clue
from loopwatch.analysis.causes.units import IMPORTS, SourceFile, Unit, read_file
from loopwatch.events.wire import Place

__all__ = [
    "IMPORTS",
    "MAX_CLUES",
    "MAX_NAMED",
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

_MAX_REMEMBERED_CHARS = 10_000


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
    clue, changes = clue._replace(frames=tuple(clue.frames)), tuple(Change(*lines) for lines in changed)
    seen = SeenFiles(clue, files, language, [(change.path, change.start_line) for change in changes])
    is_small = seen.chars + len(output) + len(clue.message) <= _MAX_REMEMBERED_CHARS
    return list(
        (_remembered_ranking if is_small else rank_causes)((clue,), seen, output, changes, is_whole=False)
    )


# A loop comes back to the same code, and sessions that share a failure often have the same.
_remembered_ranking = lru_cache(maxsize=256)(rank_causes)
