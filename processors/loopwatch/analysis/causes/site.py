"""A failure with its surroundings: the few other files that are worth parsing for it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from loopwatch.analysis.causes.symptoms import Symptoms
from loopwatch.analysis.outline import Definition, Outline, outline_of
from loopwatch.languages import language_of

MAX_SEARCHED_FILES = 500
MAX_SEARCHED_CHARS = 16_000_000
MAX_PARSED_FILES = 6
MAX_PARSED_CHARS = 400_000
_MAX_SCANNED_LINES = 400
_MAX_SCANNED_LINE_CHARS = 400


class Neighbour(NamedTuple):
    path: str | None
    outline: Outline
    # The failing file is this one, imports it, or shares a package with it.
    is_visible: bool


def neighbours_of(
    path: str | None,
    outline: Outline,
    symptoms: Symptoms,
    upstream: list[str],
    files: Iterable[tuple[str, str]],
) -> list[Neighbour]:
    missing = symptoms.missing or ""
    # A name with one slip in it still has one half right.
    halves = [missing[: len(missing) // 2], missing[len(missing) // 2 :]] if len(missing) >= 6 else []
    ranked = []
    searched_chars = 0
    for other, source in islice(files, MAX_SEARCHED_FILES):
        language = language_of(other)
        if other == path or language is None or language.family != outline.language.family:
            continue
        if len(source) > MAX_PARSED_CHARS:
            continue
        if (searched_chars := searched_chars + len(source)) > MAX_SEARCHED_CHARS:
            break
        folder = other.rpartition("/")[0]
        is_imported = not outline.imported_words.isdisjoint(language.import_names(other))
        is_visible = is_imported or (
            outline.language.shares_folder and folder == (path or "").rpartition("/")[0]
        )
        wanted = [*symptoms.mentioned, *upstream, *(symptoms.on_line if is_visible else symptoms.called)]
        present = [name for name in dict.fromkeys(wanted) if len(name) > 1 and name in source]
        if present or any(half in source for half in halves):
            defines = any(_seems_to_define(source, name) for name in present)
            rank = (not defines, not is_imported, not is_visible, missing not in present, other)
            ranked.append((rank, other, source, language, is_visible))
    chosen: list[Neighbour] = []
    budget = MAX_PARSED_CHARS
    for _, other, source, language, is_visible in sorted(ranked, key=lambda each: each[0]):
        if len(source) <= budget and len(chosen) < MAX_PARSED_FILES:
            budget -= len(source)
            chosen.append(Neighbour(other, outline_of(source, language), is_visible))
    return chosen


def _seems_to_define(source: str, name: str) -> bool:
    """Tell a file that defines a name from the many that use it, without parsing."""
    at = source.find(name)
    for _ in range(20):
        if at < 0:
            break
        before = source[max(at - 40, 0) : at].rpartition("\n")[2]
        after = source[at + len(name) : at + len(name) + 200].partition("\n")[0].rstrip()
        follows_keyword = re.search(r"\b(?:def|class|fn|func|function|type|struct|const|define) $", before)
        if not re.match(r"\w", after) and (follows_keyword or after.endswith("{") or not before):
            return True
        at = source.find(name, at + len(name))
    return False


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
