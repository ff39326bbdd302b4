"""Cut a file down to what is needed to parse its changed lines.

Between the hunks, every run of whole statements is left out. The headers and closers of the blocks
round a hunk stay, so the excerpt parses as the file does. Both versions lose the same lines.
"""

import re
from collections.abc import Sequence

from loopwatch.analysis.changes.dialects import Dialect, comments_and_strings
from loopwatch.analysis.lines import Hunk

_MARGIN_LINES = 3
_STARTS_STATEMENT = re.compile(
    r"(?!(?:else|elif|except|finally|catch|where)\b)(?:[\w@\"'$*(\[]|- |\.\w[^(]*\{|\{.*\},$|<\w)"
)
_CONDITIONAL_COMPILATION = re.compile(r"#(?:if|el|endif)")


def excerpt_lines(old: Sequence[str], hunks: Sequence[Hunk], dialect: Dialect) -> tuple[list[int], list[int]]:
    """Return the indexes of the lines to keep of the old version and of the new."""
    quoted = _lines_begun_in_quotes(old, dialect)
    old_kept: list[int] = []
    new_kept: list[int] = []
    start = 0
    for hunk in hunks:
        gap = _fold_gap(old, start, hunk.old_start, quoted)
        old_kept += [*gap, *range(hunk.old_start, hunk.old_end)]
        new_kept += [index + hunk.new_start - hunk.old_start for index in gap]
        new_kept += range(hunk.new_start, hunk.new_end)
        start = hunk.old_end
    gap = _fold_gap(old, start, len(old), quoted)
    shift = hunks[-1].new_end - hunks[-1].old_end if hunks else 0
    return old_kept + gap, new_kept + [index + shift for index in gap]


def _lines_begun_in_quotes(lines: Sequence[str], dialect: Dialect) -> set[int]:
    text = "\n".join(lines)
    quoted: set[int] = set()
    line = position = 0
    for match in comments_and_strings(dialect).finditer(text):
        if "\n" in match[0]:
            line += text.count("\n", position, match.start())
            position = match.start()
            quoted.update(range(line + 1, line + 1 + match[0].count("\n")))
    return quoted


def _fold_gap(lines: Sequence[str], start: int, end: int, quoted: set[int]) -> list[int]:
    first = start + _MARGIN_LINES if start else 0
    last = end - _MARGIN_LINES if end < len(lines) else end
    if first >= last:
        return list(range(start, end))
    # Nothing above or below the top-level statements next to a hunk has to be looked at.
    if start == 0 and end < len(lines):
        start = first = _top_level_start(lines, range(last, 0, -1), quoted) or 0
    elif start and end == len(lines):
        end = last = _top_level_start(lines, range(first, last), quoted) or end
    return [*range(start, first), *_fold(lines, range(first, last), quoted), *range(last, end)]


def _top_level_start(lines: Sequence[str], indexes: range, quoted: set[int]) -> int | None:
    for index in indexes:
        line = lines[index]
        if line[:1].isalpha() and index not in quoted and not lines[index - 1].strip():
            is_label = line.rstrip().endswith(":") and " " not in line.rstrip()
            if not is_label and _STARTS_STATEMENT.match(line):
                return index
    return None


def _fold(lines: Sequence[str], indexes: range, quoted: set[int]) -> list[int]:
    """Drop a statement as soon as the next one begins at the same indentation."""
    kept: list[int] = []
    # For each open level: its indentation, and where in `kept` its latest statement begins.
    levels: list[tuple[int, int]] = []
    decorated = False
    for index in indexes:
        line = lines[index]
        code = line.lstrip()
        if code.startswith(("#", "//")):
            if _CONDITIONAL_COMPILATION.match(code):
                levels.clear()
            elif index not in quoted and not code.endswith("\\"):
                continue
        elif code and index not in quoted:
            indent = len(line) - len(code)
            while levels and levels[-1][0] > indent:
                levels.pop()
            if not decorated and _STARTS_STATEMENT.match(code):
                if levels and levels[-1][0] == indent:
                    begin = levels.pop()[1]
                    if _is_balanced("".join([lines[at] for at in kept[begin:]])):
                        del kept[begin:]
                levels.append((indent, len(kept)))
            decorated = code[0] == "@"
        kept.append(index)
    return kept


def _is_balanced(text: str) -> bool:
    return text.count("{") == text.count("}") and text.count("(") == text.count(")")
