"""A source file cut into the parts that can be named as a cause, each with the words it is found by."""

import re
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct

from loopwatch.analysis.outline import Definition, Outline
from loopwatch.languages import IDIOMS, LANGUAGES, Language, patterns
from loopwatch.toolchains import is_test_file

# A longer range is no advice. What a longer function defines inside itself is named on its own.
MAX_PLACE_LINES = 150
# The name of the unit that holds a file's imports.
IMPORTS = "imports"
_MAX_UNITS = 3000
_MAX_WORDS = 4000
_MAX_COMMENT_LINES = 30
_MAX_IMPORT_GAP_LINES = 10

_WORD = re.compile(r"[A-Z]{2,30}(?![a-z])|[A-Z]?[a-z]{2,30}|[^\W\d_a-zA-Z]{2,30}")
_LINK = re.compile(r"https?://\S+|github\.com/\S+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|ion|ions|ies|es|e|y|(?<!s)s)$")
# Helpers and fixtures, beside the files that hold tests.
_TEST_SUPPORT = re.compile(
    r"(?:^|/)(?:(?:(?:[\w.]{1,80}\.)?[Tt]ests?|spec|__mocks__|testdata)/|conftest\.py)"
)
_TEST_LINE = re.compile("|".join(patterns(IDIOMS.test_lines)))
_INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\n(?:pub )?mod \w+ \{", re.MULTILINE)


class Unit(Struct, frozen=True, array_like=True, cache_hash=True):
    """A function, a type without its methods, a top-level value, or a file's imports."""

    path: str
    kind: Literal["function", "class", "value", "import"]
    name: str
    owner: str | None
    start_line: int
    end_line: int
    is_test: bool = False
    bases: tuple[str, ...] = ()
    # Of its own lines and the comment above them, in order, with spaces between.
    words: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner and self.owner != self.name else self.name


class SourceFile(Struct, array_like=True, dict=True):
    """All that ranking needs of a file, so that an index can store it and a query parses nothing."""

    path: str
    language_name: str
    text: str
    # The same lines, with comments dropped and strings emptied.
    code: str
    is_sound: bool
    is_test: bool
    imported_words: frozenset[str]
    imports: Unit
    # By first line; an outer one comes before those inside it.
    units: list[Unit]

    @property
    def language(self) -> Language:
        return LANGUAGES[self.language_name]

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def code_lines(self) -> list[str]:
        return self.code.split("\n")

    def code_of(self, start_line: int, end_line: int) -> str:
        return "\n".join(self.code_lines[start_line - 1 : end_line])

    def sets_up(self, unit: Unit) -> bool:
        """Whether the unit is a type or a constructor."""
        spellings = self.language.constructors.split()
        return unit.kind == "class" or any(
            unit.name == spelling.format(unit.owner)
            if spelling == "{}" or "{}" not in spelling
            else re.fullmatch(spelling.format(r"\w+"), unit.name)
            for spelling in spellings
        )

    def unit_at(self, line: int) -> Unit | None:
        return next((u for u in reversed(self.units) if u.start_line <= line <= u.end_line), None)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def words_of(text: str) -> list[str]:
    """`parseArgs`, `parse_arg` and "parsing args" give the same two words."""
    return list(map(_stem, spelt_words(text)))


def spelt_words(text: str) -> list[str]:
    """The words of a link, such as `github` and `issues`, say nothing about code."""
    return _WORD.findall(_LINK.sub("", text))


def read_file(path: str, outline: Outline) -> SourceFile:
    code = "\n".join(outline.code_lines)
    is_test = is_test_file(path) or bool(_TEST_SUPPORT.search(path[-400:]))
    inline = _INLINE_TESTS.search(code)
    tests_from = 0 if is_test else code.count("\n", 0, inline.start()) if inline else len(outline.lines)
    chosen = _named_on_their_own(outline)[:_MAX_UNITS]
    # Inner definitions come later, and so take their lines from the outer ones.
    owners = [-1] * (len(outline.lines) + 2)
    for index, definition in enumerate(chosen):
        first, last = _comment_start(outline, definition), min(definition.end_line, len(outline.lines))
        owners[first : last + 1] = [index] * (last + 1 - first)
    own_lines: list[list[str]] = [[] for _ in range(len(chosen) + 1)]
    for index, line in zip(owners[1:], outline.lines, strict=False):
        own_lines[index].append(line)
    units = []
    for index, definition in enumerate(chosen):
        kind, name, start_line, end_line, owner = definition
        if kind == "class" and index + 1 < len(chosen) and start_line < chosen[index + 1].start_line:
            end_line = min(end_line, chosen[index + 1].start_line - 1)
        bases = tuple(outline.bases_of(definition)) if kind == "class" else ()
        words = " ".join(words_of("\n".join(own_lines[index]))[:_MAX_WORDS])
        name = name or "anonymous function"
        units.append(
            Unit(path, kind, name, owner, start_line, end_line, start_line > tests_from, bases, words)
        )
    imports = Unit(path, "import", IMPORTS, None, *_import_block(outline), is_test)
    text, imported = "\n".join(outline.lines), frozenset(outline.imported_words)
    return SourceFile(
        path, outline.language.name, text, code, outline.is_sound, is_test, imported, imports, units
    )


def _named_on_their_own(outline: Outline) -> list[Definition]:
    """Leave out fields, and the closures of a function that is short enough to be read whole."""
    chosen: list[Definition] = []
    whole_until = function_until = 0
    for definition in outline.definitions:
        kind, name, start_line, end_line, owner = definition
        heading = outline.code_of(start_line, start_line)[:400]
        is_inside = owner or (chosen and chosen[-1].kind == "value" and start_line <= chosen[-1].end_line)
        is_field = kind == "value" and is_inside and f"{name}(" not in heading
        if kind == "import" or start_line <= whole_until or is_field:
            continue
        is_whole = bool(name or _TEST_LINE.match(heading.lstrip()))
        if not is_whole and (start_line <= function_until or start_line == end_line):
            continue
        if chosen and chosen[-1][1:3] == (name, start_line):
            chosen.pop()  # The variable that this function is given to.
        if (
            chosen
            and chosen[-1].name == name
            and chosen[-1].owner == owner
            and _is_signature(outline, chosen[-1])
        ):
            chosen.pop()
        chosen.append(definition)
        if kind == "function":
            function_until = max(function_until, end_line)
            if is_whole and end_line - start_line < MAX_PLACE_LINES:
                whole_until = end_line
    return chosen


def _is_signature(outline: Outline, definition: Definition) -> bool:
    """An overload with no body, which only stands above the function that does the work."""
    code = outline.code_of(definition.start_line, definition.end_line).rstrip()
    return definition.kind == "function" and code.endswith(("...", ";")) and "{" not in code


def _comment_start(outline: Outline, definition: Definition) -> int:
    first = min(definition.start_line, len(outline.lines))
    limit = max(first - _MAX_COMMENT_LINES, 1)
    while first > limit and outline.lines[first - 2].strip() and not outline.code_lines[first - 2].strip():
        first -= 1
    return first


def _import_block(outline: Outline) -> tuple[int, int]:
    """Return the lines of the first run of imports or, with none, the line where one would go."""
    blocks = (d.start_line for d in outline.definitions if d.kind in ("function", "class"))
    first_block = next(blocks, len(outline.lines) + 1)
    top = [d for d in outline.imports if not outline.lines[d.start_line - 1][:1].isspace()]
    top = top or [d for d in outline.imports if d.start_line < first_block]
    if not top:
        above = (
            n for n, text in enumerate(outline.lines[:100], 1) if re.match(outline.language.preamble, text)
        )
        line = min(max(above, default=0) + 1, max(len(outline.lines), 1))
        return line, line
    end_line = top[0].end_line
    for definition in top:
        if definition.start_line - end_line <= _MAX_IMPORT_GAP_LINES:
            end_line = definition.end_line
    return top[0].start_line, end_line
