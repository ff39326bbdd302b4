"""The function, class and module around a line."""

from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from loopwatch.analysis.outline import Definition, Outline, focused, outline_of
from loopwatch.languages import Language

_MAX_REGIONS = 12


@dataclass(frozen=True)
class Region:
    """`name` is None for the module and for an anonymous function."""

    level: Literal["method", "class", "module"]
    name: str | None
    start_line: int
    end_line: int


def enclosing_regions(source: str, language: Language | None, line: int | None) -> list[Region]:
    """Return the regions around `line`, innermost first. The last is always the module."""
    line_count = max(source.count("\n") + (not source.endswith("\n")), 1)
    module = Region("module", None, 1, line_count)
    if language is None or line is None or not 1 <= line <= line_count + 1:
        return [module]
    outline = outline_of(focused(source, language, [line]), language)
    around = outline.enclosing(line)
    if not outline.is_sound:
        # An unclosed block is reported where its end should be, which may be past its last code.
        last = next(
            (n for n in range(min(line, len(outline.lines)), 0, -1) if outline.code_of(n, n).strip()), 0
        )
        above = outline.enclosing(last)[:_MAX_REGIONS]
        around = list(dropwhile(lambda d: not (d.holds(line) or _is_unclosed(outline, d)), above))
    if language.loops_by_blocks and any(d.kind == "function" and d.name for d in around):
        around = list(dropwhile(lambda d: not d.name, around))
    regions = [
        Region("method" if d.kind == "function" else "class", d.name, d.start_line, d.end_line)
        for d in around
    ]
    if around and around[-1].kind == "function" and around[-1].owner:
        regions.append(_type_with_methods(outline, around[-1]))
    return [*regions[:_MAX_REGIONS], module]


def _is_unclosed(outline: Outline, block: Definition) -> bool:
    code = outline.code_of(block.start_line, block.end_line).rstrip()
    return code.endswith(":") or sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))


def _type_with_methods(outline: Outline, method: Definition) -> Region:
    """Go and C++ define methods outside their type; the class is the stretch that holds them all."""
    parts = [
        d
        for d in outline.definitions
        if d.owner == method.owner or (d.kind == "class" and d.name == method.owner)
    ]
    return Region("class", method.owner, parts[0].start_line, max(d.end_line for d in parts))
