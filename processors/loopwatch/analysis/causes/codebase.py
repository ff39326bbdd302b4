"""What ranking asks of a body of code, and the answers for a few files held in memory."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple, Protocol

from loopwatch.analysis.causes.symptoms import CALLED, IDENTIFIER, Clue, names_under_test, read_symptoms
from loopwatch.analysis.causes.units import SourceFile, Unit, read_file
from loopwatch.analysis.outline import focused, outline_of
from loopwatch.languages import Language, language_of

MAX_NAMED = 25
_MAX_SEARCHED_FILES = 500
_MAX_SEARCHED_CHARS = 4_000_000
_MAX_FRAME_FILES = 3
_MAX_CHANGED_FILES = 2
_MAX_OTHER_FILES = 4
_MAX_OTHER_CHARS = 200_000
_MAX_WANTED_NAMES = 24
_MAX_FOCUSED_LINES = 50
_LINES_BACK = 15
_DEFINING_WORD = re.compile(r"\b(?:def|class|fn|fun|func|function|type|struct|interface|const|define) $")


class Address(NamedTuple):
    """A unit whose file need not have been loaded."""

    path: str
    position: int
    owner: str | None
    is_test: bool


class Codebase(Protocol):
    @property
    def size(self) -> int:
        """The number of units outside the tests."""

    def file(self, path: str) -> SourceFile | None: ...

    def unit(self, address: Address) -> Unit:
        """It costs far less than the unit's file."""

    def paths_named(self, file_name: str) -> Sequence[str]:
        """The files with this last part of a path."""

    def named(self, name: str, near: SourceFile | None = None) -> Sequence[Address]:
        """The units of this name, test code included.

        Of more than `MAX_NAMED`, it may give any that many or, with `near`, those that this file can see.
        """

    def search(self, words: Sequence[str]) -> Sequence[Address]:
        """Units outside the tests, among them those that match best. The first words matter most."""

    def share_with(self, word: str) -> float:
        """The share of the units outside the tests that hold the word."""


class SeenFiles:
    """The few of a session's files that are worth parsing for one failure, chosen by searching their text."""

    def __init__(
        self,
        clue: Clue,
        files: Iterable[tuple[str, str]],
        stated_language: str | None,
        changed: Sequence[tuple[str, int]] = (),
    ) -> None:
        sources: dict[str, tuple[str, Language]] = {}
        budget = _MAX_SEARCHED_CHARS
        for path, text in islice(files, _MAX_SEARCHED_FILES):
            if language := language_of(path, None if sources and path else stated_language):
                sources.setdefault(path, (text, language))
                if (budget := budget - len(text)) < 0:
                    break
        on_stack = [
            (path, line)
            for printed, line in reversed(clue.frames)
            for path in ([printed] if printed in sources else sources)
            if f"/{path}".endswith(f"/{printed}") or printed.endswith(f"/{path}")
        ]
        paths = list(dict.fromkeys(path for path, _ in on_stack))[:_MAX_FRAME_FILES]
        edited = dict.fromkeys(path for path, _ in changed if path in sources and path not in paths)
        paths += list(edited)[:_MAX_CHANGED_FILES]
        symptoms = read_symptoms(clue.message, "")
        wanted = [*symptoms.mentioned, *names_under_test(clue.test or "")]

        def read(path: str) -> SourceFile:
            text, language = sources.pop(path)
            lines = [line for own, line in (*on_stack, *changed) if own == path]
            return _read(path, focused(text, language, lines[:_MAX_FOCUSED_LINES], wanted), language)

        self._files = {path: read(path) for path in paths}
        frames = [(self._files[path], line) for path, line in on_stack if path in self._files]
        budget = _MAX_OTHER_CHARS
        # First what the failing code uses, then what that uses.
        for count in (_MAX_OTHER_FILES - 1, _MAX_OTHER_FILES) if sources else ():
            wanted += [name for frame in frames[:2] for name in _names_around(*frame)]
            files_so_far, used = [file for file, _ in frames], []
            for path in _worth_parsing(wanted, symptoms.missing or "", files_so_far, sources):
                if len(self._files) < len(paths) + count and len(sources[path][0]) <= budget:
                    budget -= len(sources[path][0])
                    self._files[path] = file = read(path)
                    used += [(wanted.index(u.name), file, u.end_line) for u in file.units if u.name in wanted]
            if not used:
                break
            frames, wanted = [(file, line) for _, file, line in sorted(used, key=itemgetter(0))], []
        self._contents = tuple((path, file.language_name, file.text) for path, file in self._files.items())
        self.chars = sum(len(text) for _, _, text in self._contents)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SeenFiles) and self._contents == other._contents

    def __hash__(self) -> int:
        return hash(self._contents)

    @cached_property
    def _units(self) -> dict[Address, Unit]:
        return {
            Address(path, position, unit.owner, unit.is_test): unit
            for path, file in sorted(self._files.items())
            for position, unit in enumerate(file.units)
        }

    @cached_property
    def _searchable(self) -> dict[Address, set[str]]:
        return {address: set(unit.words.split()) for address, unit in self._units.items() if not unit.is_test}

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self._searchable.values()))

    @cached_property
    def _named(self) -> dict[str, list[Address]]:
        named: dict[str, list[Address]] = {}
        for address, unit in self._units.items():
            named.setdefault(unit.name, []).append(address)
        return named

    @property
    def size(self) -> int:
        return len(self._searchable)

    def file(self, path: str) -> SourceFile | None:
        return self._files.get(path)

    def unit(self, address: Address) -> Unit:
        return self._units[address]

    def paths_named(self, file_name: str) -> Sequence[str]:
        return sorted(path for path in self._files if path.rpartition("/")[2] == file_name)

    def named(self, name: str, near: SourceFile | None = None) -> Sequence[Address]:
        return self._named.get(name, ())

    def search(self, words: Sequence[str]) -> Sequence[Address]:
        return [address for address, own in self._searchable.items() if not own.isdisjoint(words)]

    def share_with(self, word: str) -> float:
        return self._counts[word] / (len(self._searchable) + 1)


# The steps of one loop ask about the same few files.
@lru_cache(maxsize=32)
def _read(path: str, text: str, language: Language) -> SourceFile:
    return read_file(path, outline_of(text, language))


def _names_around(file: SourceFile, line: int) -> list[str]:
    unit = file.unit_at(line)
    owner = unit.owner if unit else None
    return [
        *IDENTIFIER.findall(file.code_of(line, line)[:400]),
        *filter(None, [owner]),
        *(base for other in file.units if other.name == owner for base in other.bases),
        *reversed(CALLED.findall(file.code_of(max(line - _LINES_BACK, 1), line)[-2000:])),
    ]


def _worth_parsing(
    wanted: list[str], missing: str, users: list[SourceFile], sources: dict[str, tuple[str, Language]]
) -> list[str]:
    """Return the files that seem to define a wanted name, or that `users` import, the likeliest first."""
    imported = {word for file in users for word in file.imported_words}
    # A name with one slip in it still has one half right.
    halves = [missing[: len(missing) // 2], missing[len(missing) // 2 :]] if len(missing) >= 6 else []
    wanted = [name for name in dict.fromkeys(wanted) if len(name) > 1][:_MAX_WANTED_NAMES]
    ranked = []
    for path, (text, language) in sources.items():
        if not text or (users and language.family != users[0].language.family):
            continue
        defined = sum(_seems_to_define(text, name) for name in wanted)
        is_imported = not imported.isdisjoint(language.import_names(path))
        if defined or is_imported or not path or any(half in text for half in halves):
            is_named = not set(wanted).isdisjoint(language.import_names(path))
            ranked.append((not (defined or (is_named and is_imported)), not is_imported, -defined, path))
    return [path for *_, path in sorted(ranked)]


def _seems_to_define(text: str, name: str) -> bool:
    """Tell a file that defines a name from the many that use it, without parsing."""
    at = -len(name)
    for _ in range(20):
        if (at := text.find(name, at + len(name))) < 0:
            break
        before = text[max(at - 40, 0) : at].rpartition("\n")[2]
        after = text[at + len(name) : at + len(name) + 200].partition("\n")[0].rstrip()
        opens = after.endswith(("{", "}")) or (after.endswith(");") and before.strip().isidentifier())
        if not re.match(r"\w", after) and (opens or not before or _DEFINING_WORD.search(before)):
            return True
    return False
