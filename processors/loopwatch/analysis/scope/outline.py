"""A file's definitions and imports, from its syntax tree where that can be trusted, else from its layout."""

import re
from functools import cached_property, lru_cache

from loopwatch.analysis.languages import Language
from loopwatch.analysis.lines import split_lines
from loopwatch.analysis.parsing import parse_or_give_up
from loopwatch.analysis.scope import from_layout, from_tree
from loopwatch.analysis.scope.definitions import Definition
from loopwatch.analysis.scope.syntax import SYNTAX

# A larger file is read by its layout alone, and only as far as `MAX_READ_CHARS`.
_MAX_PARSED_BYTES = 200_000
MAX_READ_CHARS = 1_000_000
_MINIFIED_CHARS_PER_LINE = 500


class Outline:
    def __init__(self, source: str, language: Language) -> None:
        self.syntax = SYNTAX[language]
        self.source = source[:MAX_READ_CHARS].removeprefix("\ufeff")
        # True if it was parsed, and without an error.
        self.is_sound = False
        # In order of their first lines; an outer one comes before those inside it.
        self.definitions = _with_owners(self._read(language))

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.source)

    @cached_property
    def code_lines(self) -> list[str]:
        """The lines, with comments dropped and strings emptied."""
        code = re.sub(self.syntax.not_code, _emptied, self.source, flags=re.DOTALL)
        lines = split_lines(code)
        return lines + [""] * (len(self.lines) - len(lines))

    @cached_property
    def imports(self) -> list[Definition]:
        return [definition for definition in self.definitions if definition.kind == "import"]

    def enclosing(self, line: int) -> list[Definition]:
        """Return the functions and classes around `line`, innermost first."""
        return [d for d in reversed(self.definitions) if d.kind in ("function", "class") and d.holds(line)]

    def code_of(self, start_line: int, end_line: int) -> str:
        return "\n".join(self.code_lines[start_line - 1 : end_line])

    def _read(self, language: Language) -> list[Definition]:
        if len(self.source) > _MINIFIED_CHARS_PER_LINE * (self.source.count("\n") + 10):
            return []
        parsed: list[tuple[Definition, bool]] = []
        encoded = self.source.encode(errors="replace")
        is_small = len(encoded) <= _MAX_PARSED_BYTES
        if is_small and (root := parse_or_give_up(language, encoded, "\n".join(self.code_lines))):
            parsed = list(from_tree.definitions_in(root, encoded, self.syntax))
            if not root.has_error:
                self.is_sound = True
                return [definition for definition, _ in parsed]
        return _reconciled(parsed, from_layout.definitions_in(self.code_lines, self.syntax))


# The regions and the causes of one failure, and the steps of one loop, ask about the same few files.
@lru_cache(maxsize=16)
def outline_of(source: str, language: Language) -> Outline:
    return Outline(source, language)


def _emptied(match: re.Match[str]) -> str:
    text = match[0]
    breaks = "\n" * text.count("\n")
    # What follows a string of several lines must not look as if it began a block.
    return breaks if text[0] in "#/" else '""' + (breaks and breaks + "\t" * 20 + '""')


def _reconciled(
    parsed: list[tuple[Definition, bool]], laid_out: list[tuple[Definition, bool]]
) -> list[Definition]:
    """Where both readings have a definition, the layout says where it ends."""
    by_line = {definition.start_line: (definition, closed) for definition, closed in laid_out}
    kept = []
    for definition, has_error in parsed:
        # Decorators and return types may stand above the line that the layout knows.
        lines = range(definition.start_line, min(definition.start_line + 8, definition.end_line) + 1)
        twins = (by_line[line] for line in (lines if definition.name else lines[:1]) if line in by_line)
        twin, closed = next(((d, c) for d, c in twins if d[:2] == definition[:2]), (None, False))
        if twin:
            del by_line[twin.start_line]
            is_longer = twin.end_line > definition.end_line
            if closed or has_error or is_longer:
                definition = definition._replace(end_line=twin.end_line)
        elif has_error and definition.start_line in by_line:
            continue
        elif definition.name in ("if", "for", "while", "switch", "catch"):
            # Recovery takes a statement that has slipped out of its function for a method.
            continue
        kept.append(definition)
    taken = {d.start_line for d in kept if d.kind != "value"}
    return kept + [definition for line, (definition, _) in by_line.items() if line not in taken]


def _with_owners(definitions: list[Definition]) -> list[Definition]:
    rank = {"class": 0, "function": 1, "value": 2, "import": 3}
    owned: list[Definition] = []
    around: list[Definition] = []
    for definition in sorted(definitions, key=lambda d: (d.start_line, -d.end_line, rank[d.kind])):
        while around and around[-1].end_line < definition.start_line:
            around.pop()
        if around and around[-1].kind == "class" and not definition.owner:
            definition = definition._replace(owner=around[-1].name)
        if definition.kind in ("function", "class"):
            around.append(definition)
        owned.append(definition)
    return owned
