"""A failure with its surroundings, as the rules see it, and what they answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from loopwatch.analysis.scope.definitions import Definition
from loopwatch.analysis.scope.neighbours import Neighbour
from loopwatch.analysis.scope.outline import Outline
from loopwatch.analysis.scope.symptoms import Symptoms

_MAX_SCANNED_LINES = 400
_MAX_SCANNED_LINE_CHARS = 400


@dataclass(frozen=True)
class LikelyCause:
    """`reason` is a short phrase about the place, made of fixed words and identifiers only."""

    file: str | None
    name: str
    start_line: int
    end_line: int
    reason: str


# A score of about 0 to 100, and a place.
Lead = tuple[int, LikelyCause]


@dataclass(frozen=True)
class Site:
    """`line` is 0 when unknown; `files` begins with the failing one."""

    path: str | None
    outline: Outline
    line: int
    around: list[Definition]
    symptoms: Symptoms
    files: list[Neighbour]
    # Functions whose results the failing line uses, each with the variable that holds it.
    producers: dict[str, str]

    @property
    def own_type(self) -> str | None:
        return next(filter(None, (d.name if d.kind == "class" else d.owner for d in self.around)), None)

    def named_definitions(self) -> Iterator[tuple[Neighbour, Definition, str]]:
        """Yield all but those that hold the failing line, which the reader has in view."""
        for file in self.files:
            for definition in file.outline.definitions:
                if definition.name and not self.is_in(file, definition):
                    yield file, definition, definition.name

    def is_in(self, file: Neighbour, definition: Definition) -> bool:
        return file is self.files[0] and definition.holds(self.line)

    def distance(self, file: Neighbour) -> int:
        """Return what a lead in `file` loses of its score."""
        return 0 if file is self.files[0] else 3 if file.is_visible else 12


def cause_at(file: Neighbour, definition: Definition, reason: str) -> LikelyCause:
    name = definition.name or "anonymous function"
    return LikelyCause(file.path, name, definition.start_line, definition.end_line, reason)


def matches_in(outline: Outline, block: Definition, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    end_line = min(block.end_line, block.start_line + _MAX_SCANNED_LINES)
    for number, code in enumerate(outline.code_lines[block.start_line - 1 : end_line], block.start_line):
        for name in pattern.findall(code[:_MAX_SCANNED_LINE_CHARS]):
            yield number, name
