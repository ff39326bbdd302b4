"""Finds definitions by how lines begin and are indented, for code that does not parse.

A missing brace or colon misleads a parser about all that follows, but leaves the indentation true.
"""

import re
from collections.abc import Iterator
from functools import cache

from loopwatch.analysis.lines import indent_of
from loopwatch.analysis.scope.definitions import MAX_NAME_CHARS, Definition, Kind
from loopwatch.analysis.scope.syntax import Syntax

_MAX_HEAD_CHARS = 200
_MAX_FLAT_LINES = 200
# Lines that belong to a block although they are not indented under it.
_CONTINUES = re.compile(r"[)\]{>#:]|\}.*[{(]$|where\b|throws\b|\w+(?: slots)?:$(?<!else:)(?<!try:)")
_BARE_CALL = re.compile(r"(?!(?:if|for|while|switch|return)\b)[\w:~]+ ?\(")
_CONTINUES_PYTHON = re.compile(r"[)\]}]")


def definitions_in(code_lines: list[str], syntax: Syntax) -> list[tuple[Definition, bool]]:
    """Return each definition, and whether a brace at its own indentation closes it."""
    has_braces = syntax.family != "python"
    continues = _CONTINUES if has_braces else _CONTINUES_PYTHON
    found: list[tuple[Definition, bool]] = []
    opened: list[tuple[int, Definition]] = []
    last = 0
    for number, indent, text in _lines(code_lines):
        if opened and indent <= opened[-1][0] and not continues.match(text):
            while opened and indent <= opened[-1][0]:
                own_indent, definition = opened.pop()
                closes = has_braces and indent == own_indent and text[0] == "}"
                found.append((definition._replace(end_line=number if closes else last), closes))
        # In C a function's type may stand on the line above its name.
        typed = f"int {text}" if syntax.family == "c" and not indent and _BARE_CALL.match(text) else text
        if head := _head(typed, number, syntax):
            if head.kind == "function" and text.endswith("}") and text.count("{") == text.count("}"):
                found.append((head, False))
            else:
                opened.append((indent, head))
        last = number
    found += [(definition._replace(end_line=last), False) for _, definition in opened]
    found.sort(key=lambda pair: pair[0].start_line)
    if not has_braces:
        return found
    limits = [definition.start_line - 1 for definition, _ in found[1:]] + [last]
    return [
        (_by_braces(definition, code_lines, limit), closes)
        for (definition, closes), limit in zip(found, limits, strict=False)
    ]


def _lines(code_lines: list[str]) -> Iterator[tuple[int, int, str]]:
    for number, line in enumerate(code_lines, 1):
        if text := line.strip():
            margin = line[: indent_of(line)]
            yield number, len(margin.expandtabs(4)), " ".join(text[:_MAX_HEAD_CHARS].split())


@cache
def _heads(syntax: Syntax) -> list[tuple[Kind, re.Pattern[str]]]:
    return [
        ("import", re.compile(syntax.import_line)),
        ("class", re.compile(syntax.class_line)),
        ("function", re.compile(syntax.function_line)),
    ]


def _head(text: str, number: int, syntax: Syntax) -> Definition | None:
    for kind, pattern in _heads(syntax):
        if match := pattern.match(text):
            groups = match.groupdict()
            names = [text for group, text in groups.items() if text and group.startswith("name")]
            name = names[0][:MAX_NAME_CHARS] if names else None
            return Definition(kind, name, number, number, groups.get("owner"))
    return None


def _by_braces(definition: Definition, code_lines: list[str], limit: int) -> Definition:
    """Where a body is not indented, count braces, at most up to the next definition."""
    start, end = definition.start_line, definition.end_line
    if end > start + 1 or definition.kind == "import":
        return definition
    depth = 0
    for number in range(start, min(limit, start + _MAX_FLAT_LINES) + 1):
        line = code_lines[number - 1]
        depth += line.count("{") - line.count("}")
        if number >= end and line.strip():
            end = number
            if depth <= 0:
                break
    return definition._replace(end_line=end)
