"""Telling repair from other work: debug prints, new tests, prose."""

import re
from collections import Counter

from loopwatch.languages import IDIOMS, formats, patterns

_DEBUG_CALL = rf"(?:{'|'.join(patterns(IDIOMS.debug_calls))})\("
_DEBUG_SUPPORT = re.compile("|".join(patterns(IDIOMS.debug_imports)))
_NEW_TEST = re.compile(rf"\s*+(?:{'|'.join(patterns(IDIOMS.test_lines))})")
_DEBUG_LINE = re.compile(
    rf"(?:import \w+; ?)?(?:if [^:]{{1,200}}: )?{_DEBUG_CALL}|{'|'.join(patterns(IDIOMS.debug_lines))}"
)
_COMMENT = re.compile(r"#(?![a-z\[!])|//")
_DEBUG_IN_SCRIPT = re.compile(rf"(?:\\n|[\\\"'/]|\d[ia]) *+{_DEBUG_CALL}|DEBUG\b(?! ?=)|/p?print\b")
_OPENING_TEXT = re.compile(r"""["'`](?:\\n)*+([^"'`\\{}%$]{6,40})""")
_UNBOUNDED = re.compile(
    r"^\s*+(?:\} ?)?(?:while\b|loop\b|for ?(?:\{|\(;;\)))|\.(?:[wW]ait|acquire|Lock|recv|accept)\(|\binput\("
)
_DECORATOR = re.compile(r"\s*+@[a-z]")


def is_prose(path: str) -> bool:
    return path.endswith(formats.DOCUMENTS)


def only_adds_tests(before: list[str], after: list[str]) -> bool:
    """Whether the new lines keep all the old ones, and open with a test."""
    if len(after) <= len(before):
        return False
    old, new = Counter(before), Counter(after)
    first = next((line for line in new - old if line.strip() and not _DECORATOR.match(line)), "")
    return not old - new and bool(_NEW_TEST.match(first))


def is_probe_edit(before: list[str], after: list[str]) -> bool:
    """Whether these lines differ only in debug output."""
    old, new = Counter(before), Counter(after)
    has_debug_line = False
    for more, fewer in ((old, new), (new, old)):
        open_brackets = 0
        for line in (line.strip() for line, times in more.items() if times > fewer.get(line, 0)):
            if open_brackets > 0 or _DEBUG_LINE.match(line):
                has_debug_line = True
                open_brackets += line.count("(") - line.count(")")
            elif line and not (_DEBUG_SUPPORT.match(line) or _COMMENT.match(line)):
                return False
    return has_debug_line


def may_hang(before: list[str], after: list[str]) -> bool:
    """Whether the edit adds a loop with no fixed end, or a call that blocks."""
    return any(_UNBOUNDED.search(line[:200]) for line in set(after).difference(before))


def printed_words(lines: list[str]) -> list[str]:
    """For each line of debug output, the fixed text that it begins with, or "" if it has none."""
    printing = (line for line in map(str.strip, lines) if _DEBUG_LINE.match(line))
    return [text[1].strip() if (text := _OPENING_TEXT.search(line[:200])) else "" for line in printing]


def adds_debug_output(script: str) -> bool:
    """Whether an editing script, for sed or Python, holds debug output as the text to put in or take out."""
    return bool(_DEBUG_IN_SCRIPT.search(script))
